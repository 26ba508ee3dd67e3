package e2e

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/controlplane"
	"github.com/rejoin/rejoin/internal/lab/redfish"
	"github.com/rejoin/rejoin/internal/lab/schedule"
)

// A game is one schedule being played against the binary, on a rack of its own.
type game struct {
	*bench
	schedule.Schedule
	api *controlplane.Proxy // only if a worker is to be killed: it shows when the next one watches

	built            time.Time       // what the trays did before is no part of the run
	running          context.Context // ends with the run
	started, lagging chan struct{}

	mu     sync.Mutex
	events []schedule.Event // beside those that the trays note themselves
}

func newGame(t *testing.T, s schedule.Schedule) *game {
	b := newBench(t, lab.RackSpec{
		Trays: s.Trays, Driver: lab.Driver{Toolkit: s.Has(schedule.DeleteToolkit)},
		Timing: lab.Timing{Quick: true, Down: schedule.Down, Recovery: schedule.Recovery},
	})
	b.config.Settle = schedule.Settle
	b.config.NoEvidence = s.BMCLag > 0                       // or the faults that wait for the lag would all strike before the guards begin
	b.config.Timeouts["reboot_confirmed"] = 30 * time.Second // a kill may leave the request unsent
	if s.MayTimeOut() {
		for _, key := range lab.Timeouts {
			b.config.Timeouts[key] = 20 * time.Second
		}
	}
	g := &game{bench: b, Schedule: s, built: time.Now(), started: make(chan struct{}), lagging: make(chan struct{})}
	if s.Has(schedule.Kill) {
		g.api = b.proxy(controlplane.Hidden{})
	}
	return g
}

// play returns the run's report. A fault whose moment has not come by then never strikes.
func (g *game) play() report {
	var faults sync.WaitGroup
	defer faults.Wait()
	var end func()
	g.running, end = context.WithCancel(g.ctx)
	defer end()

	g.wireBMCs()
	onWorker := make(chan schedule.Fault, len(g.Faults))
	for _, f := range g.Faults {
		faults.Go(func() {
			switch {
			case !g.reach(f.At) || lab.Pause(g.running, f.Delay) != nil:
			case f.Kind.OnRun():
				onWorker <- f
			default:
				g.strike(f)
			}
		})
	}
	got := g.follow(onWorker)
	g.note(schedule.Event{What: schedule.Ended})
	return got
}

func (g *game) wireBMCs() {
	target := g.Target()
	for _, tray := range g.Rack.Trays {
		tray.BMC.OnReset(func() {
			g.note(schedule.Event{What: schedule.ResetArrived, Tray: tray.Name})
			if tray == target {
				g.armReboot()
			}
		})
	}
	lag := sync.OnceFunc(func() { close(g.lagging) })
	target.BMC.OnHandshake(func() {
		e := schedule.Event{What: schedule.Connected, Tray: target.Name, Sent: time.Now()}
		if _, formed := g.formation(); formed && g.BMCLag > 0 {
			lag()
			e.Cause = schedule.LaggingBMC
			_ = lab.Pause(g.running, g.BMCLag)
		}
		g.note(e)
	})
	if g.Has(schedule.ReplyDropped) {
		target.BMC.SetReply(redfish.Drop)
	}
}

// reach waits for a landmark, and reports false if the run ends first.
func (g *game) reach(l schedule.Landmark) bool {
	for !g.reached(l) {
		if lab.Pause(g.running, pollInterval/2) != nil {
			return false
		}
	}
	return true
}

func (g *game) reached(l schedule.Landmark) bool {
	truth := g.Target().Recovery()
	switch l {
	case schedule.Forming:
		return isClosed(g.started)
	case schedule.BeforeReset:
		_, formed := g.formation()
		return formed
	case schedule.SlowBMC:
		return isClosed(g.lagging)
	case schedule.WhileDown:
		return !truth.Reset.IsZero()
	case schedule.AtBoot:
		return !truth.Booted.IsZero()
	case schedule.MidRecovery:
		return !truth.Booted.IsZero() && lastFact(g.Target(), lab.PluginUp).At.After(truth.Booted)
	default:
		return !slices.ContainsFunc([]time.Time{truth.Node, truth.Label, truth.Domain}, time.Time.IsZero)
	}
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// formation is the write that first had the probe Ready on every tray.
func (g *game) formation() (last lab.Fact, formed bool) {
	for _, tray := range g.Rack.Trays {
		facts := tray.Truth()
		i := slices.IndexFunc(facts, func(f lab.Fact) bool { return f.Step == lab.WorkloadReady })
		if i < 0 {
			return lab.Fact{}, false
		}
		if facts[i].Sent.After(last.Sent) {
			last = facts[i]
		}
	}
	return last, true
}
