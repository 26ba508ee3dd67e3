package lab_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/redfish"
)

func TestFaultStrikesTheTargetAloneAndOnlyUntilItsRepair(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault  lab.Fault
		struck lab.Step
	}{
		"stuck in firmware": {lab.Fault{StuckAt: redfish.PCIEnumeration}, lab.PowerLost},
		"in another clique": {lab.Fault{Clique: "2"}, lab.LabelPublished},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, rack := newRack(t, lab.RackSpec{Trays: 2, Fault: c.fault, Timing: lab.Timing{Quick: true, Recovery: time.Second}})
			target, peer := rack.Target(), rack.Trays[1]
			rebootsWell := func(tray *lab.Tray) {
				now := time.Now()
				tray.PowerCycle()
				require.NoError(t, tray.AwaitAfter(ctx, lab.PowerLost, now))
				require.NoError(t, tray.Await(ctx, lab.Booted, lab.LabelPublished))
				assert.Equal(t, rack.Clique, tray.Node().Labels[lab.LabelClique], tray.Name)
			}
			target.PowerCycle()
			require.NoError(t, target.Await(ctx, lab.PowerLost, c.struck))
			rebootsWell(peer)

			require.NoError(t, target.Repair(ctx))
			assert.True(t, nodeReady(target.Node()))
			assert.Equal(t, rack.Clique, target.Node().Labels[lab.LabelClique])
			rebootsWell(target)
		})
	}
}

func TestRepairRevivesTheDeadAndLeavesTheSoundAlone(t *testing.T) {
	t.Parallel()
	ctx, rack := newRack(t, lab.RackSpec{Trays: 2, Timing: lab.Timing{Quick: true, Recovery: time.Second}})
	require.NoError(t, rack.Target().PowerOff(ctx))
	for _, tray := range rack.Trays {
		before := tray.Node().Status.NodeInfo.BootID
		require.NoError(t, tray.Repair(ctx))
		assert.Equal(t, tray == rack.Target(), tray.Node().Status.NodeInfo.BootID != before, "%s has booted", tray.Name)
	}
}
