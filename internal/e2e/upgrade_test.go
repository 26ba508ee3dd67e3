package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/internal/lab/scenario"
)

// One build starts a run and is killed. The other finishes it, from the same
// state folder. An older one passes no reboot by checks that it lacks.
func TestUpgradeAndRollBack(t *testing.T) {
	type change struct {
		name, from, to string
		back           bool
	}
	var changes []change
	for _, commit := range releases(t) {
		released := releasedBinary(t, commit)
		changes = append(changes, change{"from " + commit, released, binary(t), false}, change{"back to " + commit, binary(t), released, true})
	}
	t.Parallel()
	for _, c := range changes {
		for _, m := range []moment{formation, nodeDown, recovering} {
			t.Run(c.name+"/run/"+m.name, func(t *testing.T) {
				t.Parallel()
				b := newBench(t, briskRack)
				b.program = c.from
				p, release := b.startUntil(m, nil)
				p.Kill()
				release()

				b.program = c.to
				got := b.certify()
				assert.Equal(t, p.announcedRun(), got.RunID)
				if c.back && m.name != formation.name {
					b.assertOutcome(got, scenario.Outcome{Verdict: "error", Reason: "evidence_unavailable", AnyStages: true, Resets: 1})
				} else {
					b.assertOutcome(got, passes)
				}
			})
		}
		t.Run(c.name+"/campaign", func(t *testing.T) {
			t.Parallel()
			b := newBench(t, threeBriskTrays)
			b.program = c.from
			p, boot := b.qualifyUntilDown(b.Trays[1])
			b.execution(p).child().child().awaitActivity("ConfirmReboot")
			p.Kill()
			boot()

			b.program = c.to
			got := b.qualify("--all")
			assert.Equal(t, p.announcedRun(), got.RunID)
			assert.Equal(t, !c.back, got.Success, got.Message)
			got.assertFates(t, b.Trays, "pass", map[bool]string{false: "pass", true: "error evidence_unavailable"}[c.back], "pass")
			if !c.back {
				assert.Equal(t, "certified certified certified", b.states(), "what the release saved counts")
			}
			b.assertResets(b.Trays...)
			assertOneAtATime(t, b.Trays...)
			b.assertNothingLeft()
		})
	}
}
