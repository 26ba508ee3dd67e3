package e2e

import (
	"cmp"
	"slices"
	"time"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/controlplane"
	"github.com/rejoin/rejoin/internal/lab/schedule"
)

// note takes a missing time to be now.
func (g *game) note(e schedule.Event) {
	e.At = cmp.Or(e.At, time.Now())
	e.Sent = cmp.Or(e.Sent, e.At)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.events = append(g.events, e)
}

var eventOfStep = map[lab.Step]schedule.What{
	lab.PowerLost: schedule.WentDown, lab.Died: schedule.WentDown, lab.PoweredOff: schedule.WentDown,
	lab.Booted: schedule.Booted, lab.Registered: schedule.RegisteredAnew,
	lab.NodeSchedulable: schedule.NodeHeld, lab.LabelPublished: schedule.LabelHeld, lab.DaemonReady: schedule.DaemonHeld,
	lab.DomainReady: schedule.DomainHeld, lab.WorkloadReady: schedule.WorkloadHeld,
}

// log has all that the lab saw of a run that has ended, and nothing that the run said.
func (g *game) log() schedule.Log {
	g.mu.Lock()
	events := slices.Clone(g.events)
	g.mu.Unlock()
	if fact, formed := g.formation(); formed {
		events = append(events, schedule.Event{What: schedule.Formed, Sent: fact.Sent, At: fact.At})
	}
	for _, tray := range g.Rack.Trays {
		for _, fact := range tray.Truth() {
			if what, matters := eventOfStep[fact.Step]; matters && fact.At.After(g.built) {
				events = append(events, schedule.Event{What: what, Tray: tray.Name, Sent: fact.Sent, At: fact.At})
			}
		}
	}
	// A write on the Node goes with the Node.
	anew := lastFact(g.Target(), lab.Registered)
	for i, e := range events {
		if (e.Cause == schedule.Cordon || e.Cause == schedule.LabelOperand) && e.Sent.Before(anew.Sent) && (e.Gone.IsZero() || anew.At.Before(e.Gone)) {
			events[i].Gone = anew.At
		}
	}
	return schedule.Log{
		Target: g.Target().Name, Settle: g.config.Settle, Heartbeat: lab.DefaultGrace / 5,
		Events: append(events, g.returns(events)...), Leftovers: g.leftovers(),
	}
}

// returns has the first request for a watch after each kill.
func (g *game) returns(events []schedule.Event) (watching []schedule.Event) {
	for _, kill := range events {
		if kill.What != schedule.Killed {
			continue
		}
		requests := g.api.Requests()
		if i := slices.IndexFunc(requests, func(r controlplane.Request) bool {
			return r.Verb == "watch" && r.At.After(kill.At.Add(schedule.Delivery))
		}); i >= 0 {
			watching = append(watching, schedule.Event{What: schedule.Watching, Sent: requests[i].At, At: requests[i].At})
		}
	}
	return watching
}
