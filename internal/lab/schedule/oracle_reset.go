package schedule

import "slices"

func (h *hearing) hearResets() {
	for i, reset := range h.events.of(ResetArrived) {
		switch {
		case reset.Tray != h.Target:
			h.find(UndeservedReset, "%s was reset, and the target is %s", reset.Tray, h.Target)
		case i > 0:
			h.find(UndeservedReset, "a second reset arrived")
		default:
			for _, e := range h.objections(reset) {
				h.find(UndeservedReset, "%s, %s before the reset", e, lead(e, reset.At))
			}
		}
	}
}

// objections lists what the last look before a reset could have known.
func (h *hearing) objections(reset Event) history {
	looked := latest(h.connection(reset.At).At, reset.At.Add(-LastLook))
	known := h.events.before(looked)
	// To Reset a cancelled workflow is to ask for its reboot again.
	cancelled := known.of(Cancelled).where(func(e Event) bool {
		return !slices.ContainsFunc(h.events.after(e.Sent).of(WorkflowReset), func(r Event) bool { return r.Sent.Before(reset.At) })
	})
	cordoned := h.events.before(looked.Add(-Delivery)).on(h.Target).where(func(e Event) bool {
		return e.Cause == Cordon && e.Gone.After(reset.At.Add(Delivery))
	})
	dead := h.events.downThrough(looked.Add(-h.Heartbeat-HeartbeatSlack), reset.At)
	return slices.Concat(known.of(TenantArrived), cancelled, cordoned, dead)
}
