package e2e

import (
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/controlplane"
	"github.com/rejoin/rejoin/internal/lab/scenario"
)

func refused(reason, mentions string) scenario.Outcome {
	return scenario.Outcome{Verdict: "blocked", Reason: reason, Mentions: mentions}
}

func TestNoResetBesideASilentPeer(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	b.limitStages(20 * time.Second)
	target, peer := b.Target(), b.Trays[1]
	p, form := b.startUntil(formation, nil)
	b.eventually("both daemons and the peer's workload are ready", func() bool {
		return lab.PodReady(peer.Pod(lab.WorkloadPod)) && lab.PodReady(target.Pod(lab.DaemonPod))
	})
	require.NoError(t, peer.Die(b.ctx))
	for range 2 {
		beat := target.Heartbeat()
		b.eventually("the living renew their Leases", func() bool { return target.Heartbeat().After(beat) })
	}
	form()

	got := p.wait().report()
	assert.Equal(t, "blocked", got.Verdict, got.Message)
	assert.Contains(t, []string{"node_not_ready", "domain_not_formed"}, got.Reason)
	assert.Contains(t, got.Message, peer.Name)
	b.assertResets()
	b.assertNothingLeft()
}

func TestNoResetBesideATrayThatLostPowerBeforeItsTurn(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 3, Timing: briskTrays})
	b.config.Settle = time.Second
	b.limitStages(30 * time.Second)
	b.config.NoEvidence = true // so that the BMC's next connection is the reboot's own
	first, off := b.Trays[0], b.Trays[1]
	cutPower := sync.OnceFunc(func() { assert.NoError(t, off.PowerOff(b.ctx)) })
	first.BMC.OnReset(func() { off.BMC.OnHandshake(cutPower) })

	got := b.qualify("--rack", b.Name)
	assert.Equal(t, "incomplete", got.Verdict, got.fates())
	assert.Equal(t, "pass", got.tray(first).Verdict)
	b.assertResets(first)
	b.assertNothingLeft()
}

// bmcTurnsSlow holds the first connection after the BMC has last been asked who it is.
var bmcTurnsSlow = moment{"the BMC turns slow", func(b *bench, _ *controlplane.Proxy) hold {
	stop, h := b.newTrap()
	bmc, form := b.Target().BMC, b.Target().Hold(lab.WorkloadReady)
	var lastPath atomic.Pointer[string]
	bmc.OnRead(func(path string) { lastPath.Store(&path) })
	return hold{release: h.release, reach: func(p *process) {
		b.execution(p).awaitActivity("AwaitWorkload")
		bmc.OnRead(func(path string) {
			if path == *lastPath.Load() {
				bmc.OnHandshake(stop)
			}
		})
		form()
		h.reach(p)
	}}
}}

func TestGuardsAreFreshBehindASlowBMC(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		meanwhile func(*bench, *process)
		want      scenario.Outcome
	}{
		"a GPU pod lands": {func(b *bench, _ *process) {
			require.NoError(b.t, b.Trays[1].RunPod(b.ctx, lab.Pod{Name: "llm-0", GPU: lab.ByResource}))
		}, refused("domain_busy", "llm-0")},
		"the node is cordoned": {func(b *bench, _ *process) {
			require.NoError(b.t, b.Target().Cordon(b.ctx, "gpu-operator"))
		}, refused("node_cordoned", "")},
		"the run is cancelled": {func(b *bench, p *process) {
			run := b.execution(p)
			run.cancel()
			run.awaitCancellation()
		}, scenario.Outcome{Verdict: "error", Reason: "cancelled"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBench(t, briskRack)
			b.limitStages(20 * time.Second)
			p, answer := b.startUntil(bmcTurnsSlow, nil)
			c.meanwhile(b, p)
			answer()
			b.assertOutcome(p.wait().report(), c.want)
		})
	}
	t.Run("a window opens", func(t *testing.T) {
		t.Parallel()
		b := newBench(t, briskRack)
		p, answer := b.startUntil(bmcTurnsSlow, nil)
		window, finish := b.elsewhere().startWrapped("--node", b.Target().Name)
		answer()
		got := p.wait().report()
		finish()
		assert.Zero(t, window.wait().code)
		b.assertOutcome(got, refused("in_maintenance", ""))
	})
}

// awaitWaiting returns once a campaign says that a tray waits for that reason. It fails if the tray is reset instead.
func (b *bench) awaitWaiting(p *process, tray *lab.Tray, reason string) {
	b.t.Helper()
	b.eventually(tray.Name+" waits", func() bool {
		require.Zero(b.t, tray.BMC.Counts().Resets, "resets of %s", tray.Name)
		require.False(b.t, p.hasExited(), "the campaign has ended")
		so, _ := b.statusOf(p.announcedRun())
		return so.fates()[tray.Name] == "not_run "+reason
	})
}

func TestRunKeepsOutOfSomebodysWindow(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	window, finish := b.elsewhere().startWrapped("--node", b.Target().Name)
	for _, tray := range b.Trays {
		got := b.certify(tray.Name)
		assert.Equal(t, "blocked in_maintenance", got.Verdict+" "+got.Reason, got.Message)
		assert.Contains(t, got.Message, b.Target().Name)
	}
	for _, command := range []string{"check", "reboot"} {
		got := b.run(command, b.Target().Name, "--yes")
		assert.Equal(t, exitCodes["blocked"], got.code, command)
		assert.Contains(t, got.stdout, "in_maintenance", command)
	}
	b.assertResets()
	finish()
	assert.Zero(t, window.wait().code)
	b.assertNothingLeft()
}

func TestCampaignWaitsForSomebodysWindow(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	b.config.Settle = time.Second
	window, finish := b.elsewhere().startWrapped("--node", b.Trays[1].Name)
	p := b.startQualify("--rack", b.Name)
	b.awaitWaiting(p, b.Trays[0], "in_maintenance")
	b.assertResets()

	finish()
	assert.Zero(t, window.wait().code)
	p.wait().fleet().assertFates(t, b.Trays, "pass", "pass")
	b.assertResets(b.Trays...)
	b.assertNothingLeft()
}

func TestWindowsOwnCommandMayReboot(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	node := b.Target().Name
	got := b.run("maintain", "--node", node, "--", "sh", "-c", `echo "in $REJOIN_WINDOW"; exec "$@"`, "sh",
		b.program, "--config", filepath.Join(b.dir, lab.ConfigFile), "reboot", node, "--yes")
	assert.Zero(t, got.code)
	assert.True(t, strings.HasPrefix(got.stdout, "in maintain-"+node), "the command is told its window")
	b.assertResets(b.Target())
	b.assertNothingLeft()
}
