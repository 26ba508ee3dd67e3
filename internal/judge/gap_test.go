package judge

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
)

const cannotTell = "error evidence_unavailable"

// overnight is the events, and then silence until every deadline has passed.
func overnight(events ...event) []event { return append(slices.Clip(events), after(8*time.Hour)) }

func TestGapIsJudgedByTheObjectsOwnTimes(t *testing.T) {
	for _, skew := range []time.Duration{0, time.Hour, -time.Hour} {
		t.Run("skew "+skew.String(), func(t *testing.T) {
			missed := func(events []event) api.Report {
				return rebooting(t, skewed(skew)).miss(overnight(events...)...).verdict()
			}

			got := missed(lateBy(workload, 5*time.Minute))
			assert.Equal(t, pass, gist(got), got.Message)
			assert.InDelta(t, 5*60+1, got.Stages.DomainReady.ElapsedSeconds, 0)
			assert.Len(t, warned(got, api.WarnObservationGap), 1)

			assert.Equal(t, noLabel, gist(missed(lateBy("stamp", 16*time.Minute))))
			assert.Equal(t, noDomain, gist(missed(lateBy(workload, 31*time.Minute))))
			assert.Equal(t, cannotTell+" -domain", gist(missed(lateBy("entry", 31*time.Minute))), "the last write to a status may be about another member")
			assert.Equal(t, notConfirmed, gist(missed(append([]event{after(31 * time.Minute)}, recovers()...))))
			assert.Equal(t, noDaemon, gist(missed(recovers(daemon))))
			assert.Equal(t, cannotTell+" -label", gist(missed(lateBy("stamp", 15*time.Minute))), "too close to call")
		})
	}
}

func TestGapHidesNoOldContainer(t *testing.T) {
	restarted := func(more ...event) []event {
		return overnight(slices.Concat([]event{after(time.Minute), starts(daemon), after(time.Minute)}, more, recovers(daemon))...)
	}
	assert.Equal(t, noDaemon, gist(rebooting(t).miss(restarted()...).verdict()))

	reportsAgain := func(w *world) { w.node().ReportingSince = w.bootedAt }
	got := rebooting(t).miss(append(restarted(), dropsEvents, reportsAgain)...).verdict()
	assert.Equal(t, cannotTell+" -daemon -domain", gist(got), "without the Event, nothing proves when the node booted")

	got = rebooting(t).miss(slices.Concat([]event{starts(daemon), skewed(-time.Hour)}, recovers(daemon))...).verdict()
	assert.Equal(t, cannotTell+" -daemon -domain", gist(got), "the boot has set the clock back")
}

func TestGapHidesNoSecondBoot(t *testing.T) {
	got := rebooting(t).miss(append(recovers(), recovers()...)...).verdict()
	assert.Equal(t, "fail unexpected_reboot", gist(got))

	dropsItsEvent := func(w *world) { w.Events = w.Events[:len(w.Events)-1] }
	got = rebooting(t).miss(slices.Concat(recovers(), []event{boots, dropsItsEvent}, recovers("boot"))...).verdict()
	assert.Equal(t, "fail unexpected_reboot", gist(got), "only the first has left an Event")
}

func TestGapOverAQuickReboot(t *testing.T) {
	stayedReady := func(w *world) { w.node().Ready = true }
	got := rebooting(t).miss(overnight(append(recovers("ready"), stayedReady)...)...).verdict()
	assert.Equal(t, pass, gist(got), got.Message)
	assert.Equal(t, got.Stages.RebootConfirmed.At, got.Stages.NodeRegistered.At)
}

func TestWhatLeavesNoTimeCannotBeDatedInAGap(t *testing.T) {
	w := rebooting(t).play(boots, cordoned("gpu-operator")).play(recovers("boot")...)
	assert.Equal(t, cannotTell+" -node", gist(w.miss(overnight(uncordoned)...).verdict()))

	inClique := func(id string) event { return func(w *world) { w.peer().Labels[kube.CliqueLabel] = id } }
	w = rebooting(t).play(append(amid(inClique("U.2")), after(time.Minute))...)
	assert.Equal(t, cannotTell+" -label", gist(w.miss(after(time.Hour), inClique(clique)).verdict()))
}

func TestStampsFromOutsideTheGapProveNothing(t *testing.T) {
	for _, hidden := range []time.Duration{-3 * time.Hour, 30 * time.Hour} {
		w := rebooting(t).play(boots, turnsReady)
		events := slices.Concat([]event{skewed(hidden), after(time.Hour)}, recovers("boot", "ready", discovery, "stamp", "entry"), []event{skewed(0)})
		got := w.play(starts(discovery), stamps, updatesEntry, after(time.Minute)).miss(events...).verdict()
		assert.Equal(t, cannotTell+" -daemon -domain", gist(got), "a clock that was off by %s", hidden)
	}
}

func TestSettlingIsWatched(t *testing.T) {
	w := rebooting(t).play(recovers()...).miss(after(time.Hour))
	assert.False(t, w.ledger.Decided())
	assert.Equal(t, pass, gist(w.verdict()))

	w = rebooting(t).play(recovers()...).miss(after(time.Hour), starts(workload))
	assert.Equal(t, noDomain, gist(w.verdict()), "it lapsed unseen, and returned too late")
}
