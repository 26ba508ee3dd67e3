// Package isvctl lays out a result as the output of a step in NVIDIA's
// validation harness. Each function returns a value to be written as JSON.
package isvctl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/render/view"
	"github.com/rejoin/rejoin/internal/seq"
)

// outcome holds the keys by which isvctl tells a skip or a failure from a
// pass. These and "message" are all that reach its summary and its JUnit file.
type outcome struct {
	Skipped    bool   `json:"skipped,omitempty"`
	SkipReason string `json:"skip_reason,omitempty"`
	Error      string `json:"error,omitempty"`
	ErrorType  string `json:"error_type,omitempty"`
}

// outcomeOf never makes a skip of a blocked run: to isvctl, "skipped"
// overrides everything else in the object.
func outcomeOf(s view.State, reason api.Reason, why string) outcome {
	switch kind := view.Clean(cmp.Or(string(reason), string(s))); s {
	case view.Passed:
		return outcome{}
	case view.Skipped:
		return outcome{Skipped: true, SkipReason: view.Clean(why)}
	default:
		return outcome{Error: cmp.Or(view.Clean(why), kind), ErrorType: kind}
	}
}

func (o outcome) success() bool { return o.ErrorType == "" }

func aside(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}

// Report is a run on one node. Its error says on one line why the run did not
// pass and which run it was; its message ends with every check.
func Report(r view.Run) any {
	why := view.Join(": ", string(r.FailedStage), cmp.Or(r.Message, string(r.Reason)))
	if fix := seq.Head(r.Findings).Fix; !strings.Contains(why, fix) {
		why += "; hint: " + fix
	}
	o := outcomeOf(r.State, r.Reason, why+aside(view.Prefixed("run ", r.RunID)))
	if r.Reached() {
		r.Message += aside(view.Join(", ", seq.Map(r.Checks, brief)...))
	}
	r.Success, r.Platform, r.Message = o.success(), view.Platform, view.Clean(r.Message)
	return struct {
		api.Report
		outcome
	}{r.Report, o}
}

func brief(c view.Check) string {
	switch {
	case c.Stage > 0 && c.State == view.Passed:
		return fmt.Sprintf("%s %.1fs", c.Name, c.ElapsedSeconds)
	case c.Stage > 0 && c.State == view.Failed:
		return fmt.Sprintf("%s failed after %.1fs", c.Name, c.ElapsedSeconds)
	default:
		return c.Name + " " + string(c.State)
	}
}

// Campaign opens with the contract of a single node, so that one harness
// configuration judges both. A stage is true only if it is true for every tray
// to which the test applies, and there is such a tray.
func Campaign(c view.Campaign) any {
	var reason api.Reason
	switch i := slices.IndexFunc(c.Failures, func(g api.FailureGroup) bool { return g.Verdict == api.Fail }); {
	case c.Running:
		reason = api.StillRunning
	case c.State == view.Failed && i >= 0:
		reason = c.Failures[i].Reason
	}
	c.Message = view.Join("; ", c.Message, c.Counts.Tally())
	o := outcomeOf(c.State, reason, c.Message+aside(view.Prefixed("run ", c.RunID)))
	for _, t := range c.StageTimes {
		c.Message += fmt.Sprintf("; %s p50 %.1fs, p95 %.1fs, max %.1fs", t.Stage, t.P50, t.P95, t.Max)
	}
	c.Message = view.Clean(c.Message)
	all := sumUp(c.Nodes)
	return struct { // these keys hide those of the campaign
		Success         bool           `json:"success"`
		Platform        string         `json:"platform"`
		NodeID          string         `json:"node_id"`
		RebootConfirmed bool           `json:"reboot_confirmed"`
		BootIDChanged   bool           `json:"boot_id_changed"`
		PostReboot      api.PostReboot `json:"post_reboot"`
		api.Campaign
		outcome
	}{o.success(), view.Platform, "", all.RebootConfirmed, all.BootIDChanged, all.PostReboot, c.Campaign, o}
}

func sumUp(trays []api.Report) api.Report {
	trays = slices.DeleteFunc(slices.Clone(trays), func(r api.Report) bool { return r.Verdict == api.Skipped })
	all := seq.Head(trays)
	for _, r := range trays {
		all.RebootConfirmed, all.BootIDChanged = all.RebootConfirmed && r.RebootConfirmed, all.BootIDChanged && r.BootIDChanged
		a, b := all.PostReboot, r.PostReboot
		all.PostReboot = api.PostReboot{
			NodeRegistered:         a.NodeRegistered && b.NodeRegistered,
			CliqueLabelRepublished: a.CliqueLabelRepublished && b.CliqueLabelRepublished,
			DaemonRescheduled:      a.DaemonRescheduled && b.DaemonRescheduled,
			DomainReady:            a.DomainReady && b.DomainReady,
			ElapsedSeconds:         max(a.ElapsedSeconds, b.ElapsedSeconds),
			InterventionRequired:   a.InterventionRequired || b.InterventionRequired,
		}
	}
	return all
}

// Check is a preflight. What blocks a node counts before what merely skips one.
func Check(c api.Check) any {
	message := view.OfCheck(c).Subject
	if c.Success {
		return preflight(message, outcome{}, c.Nodes...)
	}
	var worst api.Plan
	for _, p := range c.Nodes {
		if p.Verdict != api.Pass && (worst.Verdict == "" || worst.Verdict == api.Skipped && p.Verdict != api.Skipped) {
			worst = p
		}
	}
	f := seq.Head(worst.Findings)
	return preflight(message, outcomeOf(view.OfVerdict(worst.Verdict), f.Reason, view.Join(": ", message, f.Message)), c.Nodes...)
}

const dryRun = "dry run: nothing was rebooted"

// Plan is a dry run. One that nothing would stop is a skip: it tested nothing.
func Plan(p api.Plan) any {
	if f := seq.Head(p.Findings); p.Verdict != api.Pass {
		return preflight(dryRun, outcomeOf(view.OfVerdict(p.Verdict), f.Reason, cmp.Or(f.Message, dryRun)), p)
	}
	return preflight(dryRun, outcomeOf(view.Skipped, "", dryRun), p)
}

// FleetPlan is the dry run of a campaign, and likewise a skip at best.
func FleetPlan(p view.FleetPlan) any {
	o := outcomeOf(view.Skipped, "", dryRun)
	if f := seq.Head(p.Findings); !p.Success {
		o = outcomeOf(view.Blocked, f.Reason, cmp.Or(f.Message, p.Head().Subject))
	}
	return struct {
		view.FleetPlan
		outcome
	}{p, o}
}

// Window is a maintenance window, and likewise a skip at best.
func Window(w api.Window) any {
	o := outcomeOf(view.Skipped, "", "a maintenance window tests nothing")
	if !w.Success {
		o = outcomeOf(view.Errored, w.Reason, w.Message)
	}
	return struct {
		api.Window
		outcome
	}{w, o}
}

func preflight(message string, o outcome, plans ...api.Plan) any {
	return struct {
		Success  bool   `json:"success"`
		Platform string `json:"platform"`
		Message  string `json:"message"`
		outcome
		Nodes []api.Plan `json:"nodes"`
	}{o.success(), view.Platform, message, o, plans}
}
