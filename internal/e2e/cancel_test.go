package e2e

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/controlplane"
	"github.com/rejoin/rejoin/internal/lab/scenario"
)

func TestCancelInEveryStep(t *testing.T) {
	t.Parallel()
	for how, cancel := range map[string]func(*process, execution){
		"Ctrl-C":   func(p *process, _ execution) { p.Signal(os.Interrupt) },
		"Temporal": func(_ *process, run execution) { run.cancel() },
	} {
		for when, moments := range map[string][]moment{
			"before the reboot": {locking, drainCheck, halfAProbe, formation, lastGuards},
			"after it":          {requesting, nodeDown, recovering, settling},
		} {
			t.Run(how+" "+when, func(t *testing.T) {
				t.Parallel()
				b := newBench(t, briskRack)
				b.config.Settle = time.Hour
				proxy := b.proxy(controlplane.Hidden{})
				var resets []*lab.Tray
				for _, m := range moments {
					began := time.Now()
					got := b.cancelAt(m, proxy, cancel)
					assert.Equal(t, "cancelled", got.Reason, "%s: %s", m.name, got.Message)
					if assert.Equal(t, when == "after it", got.RebootRequestedAt != nil, m.name); got.RebootRequestedAt != nil {
						resets = append(resets, b.Target())
						b.awaitReturn(began)
					}
					b.assertResets(resets...)
					b.assertNothingLeft()
				}
			})
		}
	}
}

func (b *bench) cancelAt(m moment, proxy *controlplane.Proxy, cancel func(*process, execution)) report {
	b.t.Helper()
	p, release := b.startUntil(m, proxy)
	defer release()
	run := b.execution(p)
	cancel(p, run)
	// A cancellation waits for a step that writes, and for no other.
	if slices.Contains([]string{locking.name, halfAProbe.name, lastGuards.name, requesting.name}, m.name) {
		run.awaitCancellation()
		release()
	}
	ended := p.wait()
	assertQuietLog(b.t, ended.stderr)
	return ended.report()
}

// The run is one step from its reboot, and `rejoin cancel` is the worker that wakes it.
func TestCancelAKilledRun(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	proxy := b.proxy(controlplane.Hidden{})
	cancelled := scenario.Outcome{Verdict: "error", Reason: "cancelled"}

	p, release := b.startUntil(lastGuards, proxy)
	id := p.announcedRun()
	p.Kill()
	release()
	b.assertOutcome(b.run("cancel", id, "-o", "json").report(), cancelled)

	// NVIDIA's harness follows its SIGINT with SIGKILL.
	p, release = b.startUntil(lastGuards, proxy)
	run := b.execution(p)
	p.Signal(os.Interrupt)
	run.awaitCancellation()
	p.Kill()
	release()
	b.assertOutcome(b.certify(), cancelled)
}

func TestCleanAfterTerminate(t *testing.T) {
	t.Parallel()
	b := newBenchIn(t, privateLab(t), briskRack) // `clean` sweeps a whole cluster
	p, release := b.startUntil(recovering, nil)
	run := b.execution(p)
	spared := b.run("clean")
	assert.Equal(t, "nothing to remove\n", spared.stdout)
	assert.Contains(t, spared.stderr, "rejoin cancel "+run.id)
	assert.Equal(t, 2, b.run("clean", "--abandon", run.id).code, "an open run is cancelled, not abandoned")

	require.NoError(t, run.TerminateWorkflow(b.ctx, run.id, "", "test"))
	terminated := p.wait()
	assert.Equal(t, "error", terminated.report().Verdict)
	assert.Contains(t, terminated.stdout, "rejoin clean")
	release()

	stranger := b.elsewhere() // whose Temporal cannot know that the run is dead
	assert.Regexp(t, `^kept the probe .*\nkept the lock .*\n  why: .*does not know the run.*\n  hint: .*rejoin clean --abandon `+run.id+`\n$`, stranger.run("clean").stdout)
	assert.Regexp(t, `^would remove the probe .*\nwould remove the lock .*\n$`, stranger.run("clean", "--abandon", run.id, "--dry-run").stdout)
	assert.Contains(t, b.run("clean", "--dry-run").stdout, "would remove the lock")
	require.NotEmpty(t, b.leftovers())

	cleaned := b.run("clean")
	assert.Zero(t, cleaned.code)
	assert.Contains(t, cleaned.stdout, "removed the probe")
	b.assertNothingLeft()
	assert.Len(t, b.leases("record"), 1)

	// Revived without its probe, the run must not blame the node.
	b.startService()
	execution{b.console(), run.id}.resetBefore("ConfirmReboot")
	assert.Equal(t, "already_rebooted", b.run("resume", run.id, "-o", "json").report().Reason)
	b.assertResets(b.Target())
}
