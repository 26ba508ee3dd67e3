package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
)

// NVSentinel's kinds are cluster-wide, so these tests have a lab of their own.
func TestRepairsByNVSentinel(t *testing.T) {
	t.Parallel()
	l := privateLab(t)
	require.NoError(t, l.InstallJanitor(t.Context()))
	tests := []struct {
		name string
		test func(*bench)
		b    *bench
	}{
		{name: "an open request blocks", test: openRequestBlocks},
		{name: "the clique waits for a reboot that is asked for", test: cliqueWaitsForRebootNode},
		{name: "a reboot that was signalled is an intervention", test: signalledRebootIsAnIntervention},
	}
	// Trays that joined later would be quarantined for their start-up faults.
	for i := range tests {
		tests[i].b = newBenchIn(t, l, briskRack)
	}
	_, err := l.InstallSentinel(t.Context(), lab.SentinelSpec{})
	require.NoError(t, err)
	for _, c := range tests {
		t.Run(c.name, func(t *testing.T) {
			c.b.t, c.b.config.Settle = t, time.Second
			c.test(c.b)
		})
	}
}

func (b *bench) requestRepair(tray *lab.Tray, kind lab.RepairKind) lab.Repair {
	b.t.Helper()
	repair, err := tray.RequestRepair(b.ctx, kind)
	require.NoError(b.t, err)
	return repair
}

func openRequestBlocks(b *bench) {
	for _, kind := range []lab.RepairKind{lab.ExternalRemediationRequest, lab.MaintenanceRequest} {
		repair := b.requestRepair(b.Target(), kind)
		b.assertOutcome(b.certify(), refused("node_cordoned", repair.Name))
		require.NoError(b.t, repair.Complete(b.ctx))
	}
	assert.Zero(b.t, b.run("check", b.Target().Name).code, "once both have ended")
}

// https://github.com/NVIDIA/NVSentinel/issues/1280
func cliqueWaitsForRebootNode(b *bench) {
	t, first, next := b.t, b.Trays[0], b.Trays[1]
	down, boot := b.holdDown(first)
	p := b.startQualify("--rack", b.Name)
	down()
	repair := b.requestRepair(first, lab.RebootNode)
	boot()
	b.awaitWaiting(p, next, "in_maintenance")
	b.assertResets(first)

	require.NoError(t, repair.Complete(b.ctx))
	got := p.wait().fleet()
	got.assertFates(t, b.Trays, "pass", "pass")
	warnings := got.tray(first).Warnings
	assert.True(t, slices.ContainsFunc(warnings, func(w warning) bool {
		return w.Code == "unexplained_change" && strings.Contains(w.Message, repair.Name)
	}), "%s is not named in %v", repair.Name, warnings)
	b.assertResets(first, next)
	b.assertNothingLeft()
}

func signalledRebootIsAnIntervention(b *bench) {
	down, boot := b.holdDown(b.Target())
	p := b.startCertify()
	down()
	repair := b.requestRepair(b.Target(), lab.RebootNode)
	require.NoError(b.t, repair.Signal(b.ctx))
	boot()
	want := named(b.t, "uncordon").Want
	want.Mentions = repair.Name
	b.assertOutcome(p.wait().report(), want)
}
