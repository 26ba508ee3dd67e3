package judge

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/api"
)

// lateBy is a recovery whose named step comes that long after the boot, and last.
func lateBy(name string, d time.Duration) []event {
	i := slices.IndexFunc(recovery, func(s step) bool { return s.name == name })
	return append(recovers(name), func(w *world) {
		w.now = w.bootedAt.Add(d - w.skew)
		recovery[i].event(w)
	})
}

func TestEachStageHasItsOwnDeadline(t *testing.T) {
	tell(t, map[string]story{
		"boot at its deadline":  {events: append([]event{after(30*time.Minute - time.Second)}, recovers()...), want: pass},
		"boot a second late":    {events: append([]event{after(30 * time.Minute)}, recovers()...), want: notConfirmed, says: "after its timeout"},
		"node at its deadline":  {events: lateBy("ready", 10*time.Minute), want: pass},
		"node a second late":    {events: lateBy("ready", 10*time.Minute+time.Second), want: "fail node_not_registered -node"},
		"label at its deadline": {events: lateBy("stamp", 15*time.Minute), want: pass},
		"label a second late":   {events: lateBy("stamp", 15*time.Minute+time.Second), want: noLabel},
		"daemon a second late":  {events: lateBy(daemon, 25*time.Minute+time.Second), want: "fail daemon_not_rescheduled -daemon"},
		"domain a second late":  {events: lateBy(workload, 30*time.Minute+time.Second), want: noDomain},
		"given up for good":     {events: append(recovers("stamp", workload), after(16*time.Minute), stamps, starts(workload)), want: noLabel},
	})
}

func TestTimesCountFromTheRequest(t *testing.T) {
	got := rebooting(t).play(recovers("stamp")...).verdict()
	var elapsed []float64
	for _, stage := range api.AllStages() {
		elapsed = append(elapsed, got.Stages.Of(stage).ElapsedSeconds)
	}
	assert.Equal(t, []float64{1, 2, 1 + 15*60, 6, 8}, elapsed)
	assert.True(t, got.Stages.CliqueLabelRepublished.At.IsZero())
	assert.Equal(t, api.CliqueLabelRepublished, got.FailedStage)
}

func TestSlowRecoveryPassesWithAWarning(t *testing.T) {
	got := rebooting(t).play(lateBy(workload, 20*time.Minute)...).verdict()
	assert.Equal(t, pass, gist(got))
	assert.Len(t, warned(got, api.WarnSlow), 1)
	assert.InDelta(t, 20*60+1, got.PostReboot.ElapsedSeconds, 0, "without the settling")
}

func TestStagesMustSettleTogether(t *testing.T) {
	w := rebooting(t).play(recoversThen(after(29 * time.Second))...)
	assert.False(t, w.ledger.Decided())
	assert.Equal(t, "error evidence_unavailable", gist(w.ledger.Conclude(api.Report{})), "undecided is never a pass")

	w.play(goesDown, turnsReady, after(29*time.Second))
	assert.False(t, w.ledger.Decided(), "a lapse starts the settling again")
	assert.True(t, w.play(after(time.Second)).ledger.Decided())
}

func TestNoStageIsLatched(t *testing.T) {
	got := rebooting(t).play(recoversThen(goesDown, after(20*time.Minute), turnsReady)...).verdict()
	assert.Equal(t, pass, gist(got), "it has until the last stage's deadline to return")
	assert.InDelta(t, 20*60+11, got.Stages.NodeRegistered.ElapsedSeconds, 0)
	assert.Len(t, warned(got, api.WarnRegressed), 1)

	got = rebooting(t).play(recoversThen(goesDown, after(30*time.Minute), turnsReady)...).verdict()
	assert.Equal(t, "fail node_not_registered -node", gist(got))
}

func TestReasonsRankInterventionThenRebootThenEarliestStage(t *testing.T) {
	peerBoots := func(w *world) { w.peer().BootID = "other" }
	broken := recovers("stamp", workload)
	tell(t, map[string]story{
		"stage":        {events: broken, want: noLabel + " -domain"},
		"reboot":       {events: append([]event{peerBoots}, broken...), want: "fail unexpected_reboot -label -domain"},
		"intervention": {events: append([]event{peerBoots, cordoned("kubectl"), uncordoned}, broken...), want: "fail intervention -label -domain"},
	})
}
