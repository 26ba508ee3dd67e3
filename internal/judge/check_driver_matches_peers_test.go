package judge

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
)

func TestCliqueNeedsOneGPUDriver(t *testing.T) {
	const mismatch = "fail driver_mismatch"
	upgradesPeer := func(w *world) { w.peer().Labels[driverLabel] = otherDriver }
	slice := func(version string) event {
		return func(w *world) {
			w.Slices = append(w.Slices, kube.Slice{Meta: kube.Meta{UID: w.newID("gpus"), Created: w.now}, Driver: "gpu.nvidia.com", GPUDriver: version})
		}
	}
	bySlice := together(driverPublishes, slice("580.95.5"), unlabelled(driverLabel))
	late := func(more ...event) []event {
		return slices.Concat(recovers(discovery, "stamp"), []event{after(2 * time.Minute), after(time.Minute), starts(discovery)}, more)
	}
	tell(t, map[string]story{
		"no stage waits for its label":  {setup: driverPublishes, events: late(runsDriver(otherDriver), stamps), want: mismatch},
		"which has no stamp either":     {setup: together(driverPublishes, noTimestamp), events: late(runsDriver(otherDriver)), want: mismatch},
		"or a stamp that is stuck":      {setup: driverPublishes, events: late(runsDriver(otherDriver)), want: mismatch},
		"it returns on another":         {events: amid(runsDriver(otherDriver)), want: mismatch, says: "n1 runs the GPU driver 590.44.01, and n2 runs 580.95.05"},
		"its peer moves":                {events: amid(upgradesPeer), want: mismatch},
		"both move":                     {events: amid(runsDriver(otherDriver), upgradesPeer), want: pass},
		"it no longer tells":            {events: amid(unlabelled(driverLabel)), want: mismatch, says: "has not published"},
		"a slice tells":                 {setup: bySlice, events: recoversThen(slice("580.95.5")), want: pass},
		"a slice tells of other":        {setup: bySlice, events: recoversThen(slice("590.44.1")), want: mismatch},
		"the old label and a new slice": {events: recoversThen(slice("590.44.1")), want: mismatch},
	})
}

func TestFeatureDiscoveryIsWaitedForEvenIfNoStageNeedsIt(t *testing.T) {
	w := rebooting(t, driverPublishes).play(append(recovers(discovery, "stamp"), after(time.Minute), after(time.Minute))...)
	assert.False(t, w.ledger.Decided())
	status := func(r api.Report) api.CheckStatus {
		return r.Checks[slices.IndexFunc(r.Checks, func(c api.CheckResult) bool { return c.Name == "driver_matches_peers" })].Status
	}
	assert.Equal(t, api.CheckOff, status(w.verdict()), "it never ran")
	assert.Equal(t, api.CheckPass, status(rebooting(t, driverPublishes, noTimestamp).play(recovers("stamp")...).verdict()))
}

func TestMismatchFromBeforeBlocksTheReboot(t *testing.T) {
	w := healthy()
	assert.Empty(t, w.subject.Hopeless(w.survey()))
	runsDriver(otherDriver)(w)
	if got := w.subject.Hopeless(w.survey()); assert.Len(t, got, 1) {
		assert.Equal(t, api.DriverMismatch, got[0].Reason)
		assert.Equal(t, "n1 runs the GPU driver 590.44.01, and n2 runs 580.95.05", got[0].Message)
	}
}
