package schedule

import (
	"slices"
	"time"
)

const warnsOfGap, warnsOfChange = "observation_gap", "unexplained_change"

func (h *hearing) hearPass() {
	reset, arrived := h.reset()
	boots := h.events.after(reset).of(Booted).on(h.Target)
	if !arrived || len(boots) == 0 {
		h.find(FalsePass, "the target was never rebooted")
		return
	}
	settled, held := h.settled(boots[0])
	if !held {
		return
	}
	knowable := settled.Add(-Delivery)
	for _, e := range h.events.of(Ended).before(knowable) {
		h.find(FalsePass, "%s, %s before the settling could end", e, lead(e, settled))
	}
	since := h.events.after(h.connection(reset).Sent).before(knowable)
	unasked := since.of(Booted).where(func(e Event) bool { return e != boots[0] })
	for _, e := range slices.Concat(h.events.downThrough(knowable, knowable), unasked, since.of(MachineChanged, DriverChanged)) {
		h.find(FalsePass, "%s, %s before the settling's end", e, lead(e, settled))
	}
	for _, step := range since.of(ManualWrite, ManualDeletion, Eviction) {
		h.hearStep(step, settled)
	}
}

// settled is the earliest time at which the settling can have ended. A stage
// that lapsed moved it on, so the report's own times are held against it too.
func (h *hearing) settled(boot Event) (end time.Time, held bool) {
	since := h.report.LastStageAt
	for _, stage := range Stages {
		times := h.events.of(stage).on(h.Target).after(boot.Sent)
		if len(times) == 0 {
			h.find(FalsePass, "the target never %s in its new boot", stage)
			return time.Time{}, false
		}
		since = latest(since, times[0].Sent)
	}
	// The settling is watched, so it begins again after a gap.
	for _, g := range h.gaps() {
		if g.from.Before(since.Add(h.Settle-Delivery)) && !g.to.IsZero() {
			since = latest(since, g.to)
		}
	}
	return since.Add(h.Settle), true
}

// hearStep rules on a manual step between the baseline and the settling's end.
func (h *hearing) hearStep(step Event, settled time.Time) {
	warned := func(code string) bool { return slices.Contains(h.report.Warnings, code) }
	switch {
	case h.unseen(step):
		if !warned(warnsOfGap) {
			h.find(FalsePass, "%s while nobody watched, and the report warns of no gap", step)
		}
	case h.doubtful(step):
		if !warned(warnsOfChange) {
			h.find(FalsePass, "%s, and the report does not even warn of it", step)
		}
	default:
		h.find(FalsePass, "%s, %s before the settling's end", step, lead(step, settled))
	}
}

// unseen reports whether a step came, and its trace went, while no worker watched.
func (h *hearing) unseen(step Event) bool {
	gone := step.gone()
	return !gone.IsZero() && slices.ContainsFunc(h.gaps(), func(g gap) bool {
		return step.At.After(g.from.Add(-Handover)) && (g.to.IsZero() || gone.Before(g.to.Add(Handover)))
	})
}

// doubtful reports whether a controller may have had the same pod deleted.
func (h *hearing) doubtful(step Event) bool {
	return step.What == Eviction || step.What == ManualDeletion && slices.ContainsFunc(h.events.of(RegisteredAnew), func(e Event) bool {
		return e.Tray == step.Tray && step.At.Sub(e.At).Abs() < Registration
	})
}

// A gap is a time with no worker. Its end is zero if none watched again.
type gap struct{ from, to time.Time }

func (h *hearing) gaps() (all []gap) {
	for _, kill := range h.events.of(Killed) {
		g := gap{from: kill.At}
		if next := h.events.of(Watching).after(kill.At); len(next) > 0 {
			g.to = next[0].At
		}
		all = append(all, g)
	}
	return all
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
