package e2e

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/controlplane"
)

// briskRack is the least that has a domain, and reboots in about two seconds.
var briskRack = lab.RackSpec{Trays: 2, Timing: briskTrays}

// A moment is a point in a run at which a test can hold it still.
type moment struct {
	name string
	// arm prepares the hold. The run stays in it until release.
	arm func(*bench, *controlplane.Proxy) hold
}

type hold struct {
	reach   func(*process)
	release func()
}

// The moments of a run, in order.
var (
	locking     = atRequest("taking the lock", call{"create", "leases", ""})
	drainCheck  = atRequest("the drain check", call{"", "leases", "clique-"}, call{"list", "poddisruptionbudgets", ""})
	halfAProbe  = atRequest("creating the probe", call{"create", "daemonsets", ""})
	formation   = atGate("waiting for the workload", lab.WorkloadReady, "AwaitWorkload")
	lastGuards  = atRequest("the last guards", call{"get", "leases", "reboot-"}, call{"update", "leases", "clique-"})
	recording   = atRequest("between record and request", call{"get", "leases", "reboot-"}, call{"update", "leases", "clique-"}, call{"create", "leases", ""})
	requesting  = moment{"the BMC has the request", atReset}
	nodeDown    = atGate("the node is down", lab.Booted, "ConfirmReboot")
	recovering  = moment{"the stages", atNewDaemon}
	settling    = moment{"settling", atSettle}
	cleaningUp  = atRequest("removing the probe", call{"delete", "computedomains", ""})
	releaseLock = atRequest("releasing the lock", call{"delete", "leases", "clique-"})
)

// A call matches requests to the API, but no dry run. An empty verb matches any, and name is a prefix.
type call struct{ verb, resource, name string }

func (c call) matches(r controlplane.Request) bool {
	return (c.verb == "" || c.verb == r.Verb) && c.resource == r.Resource && strings.HasPrefix(r.Name, c.name) && !strings.Contains(r.URL, "dryRun=")
}

// atRequest holds the last of some calls, which come in that order.
func atRequest(name string, calls ...call) moment {
	return moment{name, func(b *bench, proxy *controlplane.Proxy) hold {
		stop, h := b.newTrap()
		var mu sync.Mutex
		due := slices.Clone(calls)
		proxy.OnRequest(func(r controlplane.Request) {
			mu.Lock()
			next := len(due) > 0 && due[0].matches(r)
			if next {
				due = due[1:]
			}
			last := next && len(due) == 0
			mu.Unlock()
			if last {
				stop()
			}
		})
		return h
	}}
}

func atReset(b *bench, _ *controlplane.Proxy) hold {
	stop, h := b.newTrap()
	b.Target().BMC.OnReset(stop)
	return h
}

// longSettle outlasts the seconds for which a server that has just restarted
// can leave an activity in its queue.
const longSettle = 30 * time.Second

// atSettle has nothing to hold, so it lengthens the settling of the next run to start.
func atSettle(b *bench, _ *controlplane.Proxy) hold {
	b.config.Settle = max(b.config.Settle, longSettle)
	return hold{reach: func(p *process) { b.execution(p).awaitActivity("Settle") }, release: func() {}}
}

// atGate holds a step of the target while an activity waits for it.
func atGate(name string, gate lab.Step, activity string) moment {
	return moment{name, func(b *bench, _ *controlplane.Proxy) hold {
		return hold{reach: func(p *process) { b.execution(p).awaitActivity(activity) }, release: b.Target().Hold(gate)}
	}}
}

// atNewDaemon holds the daemon of the next boot, and lets the one before the reset be.
func atNewDaemon(b *bench, _ *controlplane.Proxy) hold {
	target := b.Target()
	gate := sync.OnceValue(func() func() { return target.Hold(lab.DaemonReady) })
	if truth := target.Recovery(); !truth.Reset.IsZero() && truth.Booted.IsZero() {
		gate()
	}
	target.BMC.OnReset(func() { gate() })
	return hold{reach: func(p *process) { b.execution(p).awaitActivity("AwaitDomain") }, release: func() { gate()() }}
}

// newTrap returns a hold that is reached when stop is called. Stop returns at its release.
func (b *bench) newTrap() (stop func(), _ hold) {
	reached, released := make(chan struct{}), make(chan struct{})
	spring := sync.OnceFunc(func() { close(reached) })
	stop = func() {
		spring()
		select {
		case <-released:
		case <-b.ctx.Done():
		}
	}
	return stop, hold{release: sync.OnceFunc(func() { close(released) }), reach: func(p *process) {
		select {
		case <-reached:
		case <-p.Done():
			require.FailNow(b.t, "rejoin exited before it was held")
		case <-b.ctx.Done():
			require.FailNow(b.t, "rejoin never came to its hold")
		}
	}}
}

// startUntil starts a run on the target, and returns when it is held at a moment.
func (b *bench) startUntil(m moment, proxy *controlplane.Proxy) (_ *process, release func()) {
	b.t.Helper()
	h := m.arm(b, proxy)
	p := b.startCertify()
	h.reach(p)
	return p, h.release
}

// awaitReturn waits until the target has booted since a time, and is fit for another run.
func (b *bench) awaitReturn(since time.Time) {
	b.t.Helper()
	require.NoError(b.t, b.Target().AwaitAfter(b.ctx, lab.Booted, since))
	b.await(lab.NodeSchedulable, lab.PluginUp, lab.LabelPublished)
}

// pauseUntil lets a deadline pass.
func (b *bench) pauseUntil(t time.Time) {
	b.t.Helper()
	require.NoError(b.t, lab.Pause(b.ctx, time.Until(t)))
}

// limitStages gives the reboot and each stage after it one timeout.
func (b *bench) limitStages(timeout time.Duration) {
	for _, stage := range lab.Timeouts[1:] {
		b.config.Timeouts[stage] = timeout
	}
}
