package schedule

import "slices"

// What has to have happened for a reason to be true. Any other reason of a
// fail blames a stage, and any other of a refusal says that a member is unfit.
var (
	failsFor = map[string][]What{
		"intervention":      {ManualWrite, ManualDeletion},
		"unexpected_reboot": {WentDown},
		"machine_changed":   {MachineChanged},
		"driver_mismatch":   {DriverChanged},
	}
	refusesFor = map[string][]What{
		"domain_busy":   {TenantArrived},
		"node_cordoned": {ManualWrite},
		"powered_off":   {WentDown},
	}
)

func (h *hearing) hearFail() {
	causes, known := failsFor[h.report.Reason]
	if !known {
		causes = []What{WentDown, Stuck}
	}
	switch _, arrived := h.reset(); {
	case !arrived:
		h.find(FalseFail, "%s, of a tray that was never reset", h.report)
	case !h.grounds().has(causes...):
		h.find(FalseFail, "%s, and nothing of that kind happened", h.report)
	}
}

// grounds lists all that the platform can be blamed for.
func (h *hearing) grounds() history {
	// A stale pod is no fault once Kubernetes has replaced it.
	stuck := h.events.of(Stuck).where(func(e Event) bool {
		return slices.ContainsFunc(Stages, func(stage What) bool { return !h.events.on(h.Target).after(e.Sent).has(stage) })
	})
	return slices.Concat(h.accidents(), h.manualSteps(), stuck, h.events.of(MachineChanged, DriverChanged))
}

func (h *hearing) hearRefusal() {
	causes, known := refusesFor[h.report.Reason]
	if !known {
		causes = []What{WentDown, ManualWrite, ManualDeletion}
	}
	switch _, arrived := h.reset(); {
	case arrived:
		h.find(UndeservedReset, "%s says that nothing was rebooted", h.report)
	case !h.events.has(causes...):
		h.find(NeedlessStop, "%s, and nothing of that kind happened", h.report)
	}
}

func (h *hearing) hearError() {
	_, arrived := h.reset()
	killed, unanswered := h.events.has(Killed), h.events.has(Killed, ReplyLost)
	h.AllowedError = h.report.Verdict == "error" && map[string]bool{
		"cancelled":            h.events.has(Cancelled),
		"already_rebooted":     h.events.has(WorkflowReset) && (arrived || killed),
		"evidence_unavailable": killed,
		// The request may not have been sent, and no boot shows that it was.
		"reboot_not_confirmed": unanswered && (!arrived || len(h.accidents()) > 0),
	}[h.report.Reason]
	if !h.AllowedError {
		h.find(NeedlessStop, "%s, which nothing accounts for", h.report)
	}
}

// accidents lists each time that a tray went down, but for the one that was asked for.
func (h *hearing) accidents() history {
	downs := h.events.of(WentDown)
	if reset, arrived := h.reset(); arrived {
		if asked := downs.on(h.Target).after(reset); len(asked) > 0 {
			i := slices.Index(downs, asked[0])
			return slices.Delete(downs, i, i+1)
		}
	}
	return downs
}

// manualSteps leaves out those that were over before there could be a baseline.
func (h *hearing) manualSteps() history {
	formed := h.events.of(Formed)
	return h.events.of(ManualWrite, ManualDeletion).where(func(step Event) bool {
		return len(formed) > 0 && latest(step.At, step.Gone).Add(Delivery).After(formed[0].Sent)
	})
}
