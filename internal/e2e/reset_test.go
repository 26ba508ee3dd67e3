package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/internal/lab"
)

func TestResetDuringTheRun(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	p, form := b.startUntil(formation, nil)
	run := b.execution(p)
	boot := b.Target().Hold(lab.Booted)

	run.resetBefore("Preflight")
	run.awaitActivity("AwaitWorkload")
	form()
	run.awaitActivity("ConfirmReboot")

	daemon := b.Target().Hold(lab.DaemonReady)
	run.resetBefore("Reboot")
	run.awaitActivity("ConfirmReboot")
	boot()
	run.awaitActivity("AwaitDomain")

	run.resetBefore("Reboot")
	run.awaitActivity("AwaitDomain")
	run.resetBefore("ConfirmReboot")
	daemon()
	b.assertOutcome(p.wait().report(), passes)
}

// These lose the baseline. The second takes a fresh one, under the new boot ID.
func TestResetToBeforeTheBaselineNeverRebootsAgain(t *testing.T) {
	t.Parallel()
	for activity, at := range map[string]moment{"Preflight": nodeDown, "CaptureBootID": recovering} {
		t.Run(activity, func(t *testing.T) {
			t.Parallel()
			b := newBench(t, briskRack)
			p, release := b.startUntil(at, nil)
			b.execution(p).resetBefore(activity)
			release()

			got := p.wait().report()
			assert.Equal(t, "already_rebooted", got.Reason, got.Message)
			b.assertResets(b.Target())
			b.assertNothingLeft()
		})
	}
}

func TestResetToEveryPointAfterTheEnd(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	b.startService()
	got := b.certify()
	b.assertOutcome(got, passes)

	run := execution{b.console(), got.RunID}
	points := slices.CompactFunc(run.resetPoints(), func(x, y resetPoint) bool { return x.event == y.event })
	decided := false
	for _, point := range points {
		run.reset(point)
		again := b.run("resume", run.id, "-o", "json").report()
		if decided = decided || point.activity == "CleanUp"; decided {
			assert.Equal(t, "pass", again.Verdict, "before %s: %s", point.activity, again.Message)
		} else {
			assert.Equal(t, "already_rebooted", again.Reason, "before %s: %s", point.activity, again.Message)
		}
		b.assertResets(b.Target())
		b.assertNothingLeft()
	}
	assert.True(t, decided)
	assert.Regexp(t, run.id+`@\S+ +saved report .* pass`, b.run("status").stdout, "the report that the first Reset replaced")
	assert.Equal(t, "certified", b.states(b.Target().Name))
}
