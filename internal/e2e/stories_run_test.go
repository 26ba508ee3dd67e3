package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
)

var runStories = map[string]story{
	"run-pass":              played("quick"),
	"run-slow":              played("slow"),
	"run-on-a-tenant":       played("rebuilt-domain-renamed"),
	"run-stage-failed":      played("label-stale"),
	"run-daemon-failed":     played("daemon-crashloop"),
	"run-never-down":        played("never-down"),
	"run-intervention":      played("uncordon"),
	"run-unexpected-reboot": played("second-reboot"),
	"run-reply-lost":        played("reply-lost"),
	"run-no-domain":         played("no-status"),
	"run-blocked":           blockedInTheWorkflow("busy"),
	"run-skipped":           blockedInTheWorkflow("host-managed"),

	"run-cancelled-early": cancelledAt(formation),
	"run-cancelled-down":  cancelledAt(nodeDown),
	"run-cancelled-late":  cancelledAt(recovering),

	"run-host-qualified": func(t *testing.T) *bench {
		b, host := contractBench(t)
		old := b.targetBootID()
		b.publishHost(host, old)
		p := b.serveRelease().startCertify()
		b.eventually("the target has booted", func() bool { return b.targetBootID() != old })
		b.publishHost(host, b.targetBootID())
		b.assertOutcome(p.wait().report(), passes)
		return b
	},
	"run-host-not-qualified": func(t *testing.T) *bench {
		b, host := contractBench(t)
		b.limitStages(40 * time.Second)
		b.publishHost(host, b.targetBootID())
		got := b.serveRelease().certify()
		assert.Equal(t, "fail host_not_qualified", got.Verdict+" "+got.Reason)
		return b
	},
	"run-bad-input": func(t *testing.T) *bench {
		b := newBench(t, briskRack).serveRelease()
		run := b.console().startWorkflow("CertifyNode", map[string]string{"nod": b.Target().Name})
		require.ErrorContains(t, run.GetWorkflow(b.ctx, run.id, "").Get(b.ctx, nil), "invalid_request")
		return b
	},
	"run-across-a-kill": func(t *testing.T) *bench {
		b := newBench(t, briskRack)
		b.program = recordedBinary(t)
		p, boot := b.startUntil(nodeDown, nil)
		p.Kill()
		boot()
		b.await(lab.PowerLost, lab.WorkloadReady)
		b.assertOutcome(b.serveRelease().certify(), passes)
		return b
	},
	"run-after-a-reset": func(t *testing.T) *bench {
		b := newBench(t, briskRack).serveRelease()
		p, boot := b.startUntil(nodeDown, nil)
		b.execution(p).resetBefore("Preflight")
		boot()
		assert.Equal(t, "already_rebooted", p.wait().report().Reason)
		return b
	},
	"reboot": func(t *testing.T) *bench {
		b := newBench(t, briskRack).serveRelease()
		assert.True(t, b.startReboot(b.Target()).wait().rebootReport().Success)
		return b
	},
	"window": func(t *testing.T) *bench {
		b := newBench(t, briskRack).serveRelease()
		open := b.run("maintain", "--rack", b.Name, "-o", "json").window()
		assert.Equal(t, "closed", b.run("maintain", "--end", open.RunID, "-o", "json").window().State)
		return b
	},
	"window-expired": func(t *testing.T) *bench {
		b := newBench(t, briskRack).serveRelease()
		open := b.run("maintain", "--rack", b.Name, "--for", "15s", "-o", "json").window()
		assert.True(t, b.run("resume", open.RunID, "-o", "json").window().Expired)
		return b
	},
}

var guardedStories = map[string]story{
	"sentinel-run": func(t *testing.T) *bench {
		g := guardedRelease(t)
		g.Target().Arm(lab.Fault{RecreatesNode: true})
		g.assertOutcome(g.certify(), passes)
		return g.bench
	},
	"sentinel-rack": func(t *testing.T) *bench {
		g := guardedRelease(t)
		g.qualify("--all").assertFates(t, g.Trays, "pass", "pass")
		assert.Zero(t, g.sentinel.Quarantines())
		return g.bench
	},
	"sentinel-breaker": func(t *testing.T) *bench {
		g := guardedRelease(t)
		p, boot := g.qualifyUntilDown(g.Trays[0])
		require.NoError(t, g.sentinel.Trip(g.ctx))
		boot()
		assert.Equal(t, "breaker_tripped", p.wait().fleet().Reason)
		return g.bench
	},
}

func guardedRelease(t *testing.T) *guarded {
	g := newGuarded(t, privateLab(t), 2, lab.SentinelSpec{})
	g.serveRelease()
	return g
}

func played(scenario string) story {
	return func(t *testing.T) *bench {
		s := named(t, scenario)
		b := stage(t, s).serveRelease()
		b.assertOutcome(b.certify(s.Args(b.Rack)...), s.Want)
		return b
	}
}

// blockedInTheWorkflow starts the run as the UI does, since `rejoin run` would stop at its plan.
func blockedInTheWorkflow(scenario string) story {
	return func(t *testing.T) *bench {
		s := named(t, scenario)
		b := stage(t, s).serveRelease()
		run := b.console().startWorkflow("CertifyNode", b.Target().Name)
		b.assertOutcome(b.run("resume", run.id, "-o", "json").report(), s.Want)
		return b
	}
}

func cancelledAt(m moment) story {
	return func(t *testing.T) *bench {
		b := newBench(t, briskRack).serveRelease()
		p, release := b.startUntil(m, nil)
		defer release()
		b.execution(p).cancel()
		assert.Equal(t, "cancelled", p.wait().report().Reason)
		return b
	}
}
