package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/controlplane"
)

func TestPassListsItsProofsAndAsksNothingWhileTheNodeIsDown(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 2})
	proxy := b.proxy(controlplane.Hidden{})
	got := b.certify()
	b.assertOutcome(got, passes)

	want := map[string]string{"host_qualified": "off"}
	for _, name := range slices.Concat(lab.Timeouts[1:], []string{"same_machine", "peers_connected", "driver_matches_peers", "settled", "node_alive", "unaided", "single_reboot"}) {
		want[name] = "pass"
	}
	assert.Equal(t, 3, got.TestVersion)
	assert.Equal(t, want, got.statuses())
	for _, c := range got.Checks {
		assert.NotEmpty(t, c.Evidence, c.Name)
	}

	target, requests := b.Target(), proxy.Requests()
	down, back := lastFact(target, lab.PowerLost).At, lastFact(target, lab.Booted).Sent
	for _, r := range requests {
		ownRecord := r.Resource == "leases" && strings.HasPrefix(r.Name, "reboot-")
		assert.False(t, r.At.After(down) && r.At.Before(back) && !ownRecord, "%s %s while the node was down", r.Verb, r.URL)
	}
	settled := target.Recovery().Domain.Add(b.config.Settle - timeTolerance)
	for _, tray := range b.Trays {
		assert.True(t, slices.ContainsFunc(requests, func(r controlplane.Request) bool {
			return r.Namespace == corev1.NamespaceNodeLease && r.Name == tray.Name && r.At.After(settled)
		}), "the Lease of %s is read after the settling", tray.Name)
	}
}

func lastFact(tray *lab.Tray, step lab.Step) (last lab.Fact) {
	for _, fact := range tray.Truth() {
		if fact.Step == step {
			last = fact
		}
	}
	return last
}

// A cordon that is lifted leaves no trace, so only the run itself can remember it.
func TestInterventionOutlivesAReset(t *testing.T) {
	t.Parallel()
	for name, killed := range map[string]bool{"on the same worker": false, "on a new worker": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBench(t, briskRack)
			p, boot := b.startUntil(nodeDown, nil)
			b.await(lab.PowerLost)
			require.NoError(t, b.Target().Cordon(b.ctx, lab.Kubectl))
			require.NoError(t, b.Target().Uncordon(b.ctx, lab.Kubectl))
			p.awaitOutput("intervention:")

			run := b.execution(p)
			run.resetBefore("ConfirmReboot")
			if killed {
				p.Kill()
				p = b.startCertify()
				run = b.execution(p)
			}
			run.awaitActivity("ConfirmReboot")
			boot()
			b.assertOutcome(p.wait().report(), named(t, "uncordon").Want)
		})
	}
}

func TestCampaignBlocksOnlyTheTrayOnAnotherGPUDriver(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 3, Timing: briskTrays})
	b.config.Settle = time.Second
	odd := b.Trays[0]
	require.NoError(t, odd.LoadGPUDriver(b.ctx, "590.44.01"))

	got := b.qualify("--rack", b.Name)
	got.assertFates(t, b.Trays, "blocked driver_mismatch", "pass", "pass")
	assert.Equal(t, "incomplete", got.Verdict)
	assert.Contains(t, got.tray(odd).Message, "590.44.01")
	assert.Contains(t, got.tray(odd).Message, lab.GPUDriver)
	b.assertResets(b.Trays[1:]...)
	b.assertNothingLeft()
}
