package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rejoin/rejoin/api"
)

const platform = "kubernetes"

// stepOutcome holds the keys by which isvctl tells a skip or a failure from a
// pass. These and "message" are all that reach its summary and its JUnit file.
type stepOutcome struct {
	Skipped    bool   `json:"skipped,omitempty"`
	SkipReason string `json:"skip_reason,omitempty"`
	Error      string `json:"error,omitempty"`
	ErrorType  string `json:"error_type,omitempty"`
}

// outcomeOf never makes a skip of a blocked run: to isvctl, "skipped"
// overrides everything else in the object.
func outcomeOf(verdict api.Verdict, reason api.Reason, why string) stepOutcome {
	switch verdict {
	case api.Pass:
		return stepOutcome{}
	case api.Skipped:
		return stepOutcome{Skipped: true, SkipReason: Clean(why)}
	default:
		kind := cmp.Or(string(reason), string(verdictState(verdict)))
		return stepOutcome{Error: Clean(cmp.Or(why, kind)), ErrorType: Clean(kind)}
	}
}

func (o stepOutcome) success() bool { return o.ErrorType == "" }

type nodeStep struct {
	api.Report
	stepOutcome
}

func reportStep(r api.Report) nodeStep {
	outcome := outcomeOf(r.Verdict, r.Reason, cause(r))
	r.Success, r.Platform = outcome.success(), platform
	r.Message = Clean(r.Message)
	if hasStages(r) {
		r.Message += " (" + stageTimings(r) + ")"
	}
	return nodeStep{r, outcome}
}

// cause says on one line why a run did not pass, and which run it was.
func cause(r api.Report) string {
	why := join(": ", string(r.FailedStage), cmp.Or(r.Message, string(r.Reason)))
	if len(r.Findings) > 0 && !strings.Contains(why, r.Findings[0].Fix) {
		why += "; hint: " + r.Findings[0].Fix
	}
	return why + runSuffix(r.RunID)
}

func runSuffix(runID string) string {
	if runID == "" {
		return ""
	}
	return " (run " + runID + ")"
}

func stageTimings(r api.Report) string {
	var parts []string
	for _, s := range stagesOf(r) {
		switch s.State {
		case passed:
			parts = append(parts, fmt.Sprintf("%s %.1fs", s.Name, s.ElapsedSeconds))
		case failed:
			parts = append(parts, fmt.Sprintf("%s failed after %.1fs", s.Name, s.ElapsedSeconds))
		default:
			parts = append(parts, fmt.Sprintf("%s %s", s.Name, s.State))
		}
	}
	return strings.Join(parts, ", ")
}

// fleetStep opens with the contract of a single node, so that one harness
// configuration judges both. Its keys hide those of the campaign.
type fleetStep struct {
	Success         bool           `json:"success"`
	Platform        string         `json:"platform"`
	NodeID          string         `json:"node_id"`
	RebootConfirmed bool           `json:"reboot_confirmed"`
	BootIDChanged   bool           `json:"boot_id_changed"`
	PostReboot      api.PostReboot `json:"post_reboot"`
	api.Campaign
	stepOutcome
}

func campaignStep(c api.Campaign) fleetStep {
	verdict, reason := c.Verdict, api.Reason("")
	switch {
	case c.Running:
		verdict, reason = api.Error, api.StillRunning
	case verdict == api.Fail:
		for _, group := range c.Failures {
			if group.Verdict == api.Fail {
				reason = cmp.Or(reason, group.Reason)
			}
		}
	}
	why := join("; ", c.Message, trayCounts(traysOf(c)).tally())
	outcome := outcomeOf(verdict, reason, why+runSuffix(c.RunID))
	for _, t := range c.StageTimes {
		why += fmt.Sprintf("; %s p50 %.1fs, p95 %.1fs, max %.1fs", t.Stage, t.P50, t.P95, t.Max)
	}
	c.Message = Clean(why)

	step := fleetStep{Success: outcome.success(), Platform: platform, Campaign: c, stepOutcome: outcome}
	step.sumUp(c.Nodes)
	return step
}

// sumUp makes a stage true only if it is true for every tray to which the test
// applies, and there is such a tray.
func (s *fleetStep) sumUp(reports []api.Report) {
	first, post := true, &s.PostReboot
	all := func(sum *bool, value bool) { *sum = (first || *sum) && value }
	for _, r := range reports {
		if r.Verdict == api.Skipped {
			continue
		}
		all(&s.RebootConfirmed, r.RebootConfirmed)
		all(&s.BootIDChanged, r.BootIDChanged)
		all(&post.NodeRegistered, r.PostReboot.NodeRegistered)
		all(&post.CliqueLabelRepublished, r.PostReboot.CliqueLabelRepublished)
		all(&post.DaemonRescheduled, r.PostReboot.DaemonRescheduled)
		all(&post.DomainReady, r.PostReboot.DomainReady)
		post.ElapsedSeconds = max(post.ElapsedSeconds, r.PostReboot.ElapsedSeconds)
		post.InterventionRequired = post.InterventionRequired || r.PostReboot.InterventionRequired
		first = false
	}
}

// preflightStep is the step output of a command that rebooted nothing.
type preflightStep struct {
	Success  bool   `json:"success"`
	Platform string `json:"platform"`
	Message  string `json:"message"`
	stepOutcome
	Nodes []api.Plan `json:"nodes"`
}

func checkStep(c api.Check) preflightStep {
	var outcome stepOutcome
	message := readiness(c)
	if !c.Success {
		first := firstObstacle(c.Nodes)
		outcome = outcomeOf(first.verdict, first.Reason, join(": ", message, first.Message))
	}
	return preflightStep{outcome.success(), platform, message, outcome, c.Nodes}
}

// planStep makes a skip of a dry run that nothing would stop: it tested nothing.
func planStep(p api.Plan) preflightStep {
	const message = "dry run: nothing was rebooted"
	plans := []api.Plan{p}
	outcome := outcomeOf(api.Skipped, "", message)
	if p.Verdict != api.Pass {
		first := firstObstacle(plans)
		outcome = outcomeOf(p.Verdict, first.Reason, cmp.Or(first.Message, message))
	}
	return preflightStep{outcome.success(), platform, message, outcome, plans}
}

type obstacle struct {
	api.Finding
	verdict api.Verdict
}

// firstObstacle prefers what blocks a node to what merely skips one.
func firstObstacle(plans []api.Plan) obstacle {
	var first obstacle
	for _, p := range plans {
		if p.Verdict == api.Pass || first.verdict != "" && p.Verdict == api.Skipped {
			continue
		}
		first = obstacle{verdict: p.Verdict}
		if len(p.Findings) > 0 {
			first.Finding = p.Findings[0]
		}
		if p.Verdict != api.Skipped {
			break
		}
	}
	return first
}
