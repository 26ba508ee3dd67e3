package judge

import (
	"testing"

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
	tell(t, map[string]story{
		"it returns on another":         {events: amid(runsDriver(otherDriver)), want: mismatch, says: "n1 runs the GPU driver 590.44.01, and n2 runs 580.95.05"},
		"its peer moves":                {events: amid(upgradesPeer), want: mismatch},
		"both move":                     {events: amid(runsDriver(otherDriver), upgradesPeer), want: pass},
		"it no longer tells":            {events: amid(unlabelled(driverLabel)), want: mismatch, says: "has not published"},
		"a slice tells":                 {setup: bySlice, events: recoversThen(slice("580.95.5")), want: pass},
		"a slice tells of other":        {setup: bySlice, events: recoversThen(slice("590.44.1")), want: mismatch},
		"the old label and a new slice": {events: recoversThen(slice("590.44.1")), want: mismatch},
	})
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
