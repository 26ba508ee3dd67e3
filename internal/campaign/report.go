package campaign

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rejoin/rejoin/api"
)

// Report makes a campaign's report from its result and its trays' reports, which
// are keyed by node. Earlier is the campaign that it retries, or nil.
func Report(result api.CampaignResult, reports map[string]api.Report, earlier *api.Campaign) api.Campaign {
	c := api.Campaign{
		Schema: api.CampaignSchema, RunID: result.RunID, Platform: "kubernetes",
		Running: result.Running, Paused: result.Paused, StartedAt: result.StartedAt, FinishedAt: result.FinishedAt,
		Cluster: result.Cluster, RetryOf: result.RetryOf, Warnings: append([]api.Warning{}, result.Warnings...),
		Nodes: []api.Report{}, Excluded: []api.LeftOut{}, NotRun: []api.LeftOut{}, Racks: []api.Rack{},
		EarlierAttempts: []api.Report{}, NodesDown: []string{}, Leftovers: []string{},
	}
	if earlier != nil && len(result.Racks) > 0 {
		var kept map[string]api.Report
		result.Racks, kept, c.EarlierAttempts = overlay(*earlier, result.Racks)
		maps.Copy(kept, reports)
		reports = kept
	}
	result.Racks = slices.Clone(result.Racks)
	for i, rack := range result.Racks {
		result.Racks[i].Trays = slices.Clone(rack.Trays)
		enterRack(&c, result.Racks[i], reports)
	}
	result = Tally(result)
	c.Success, c.Verdict, c.Message, c.Summary = result.Success, result.Verdict, result.Message, result.Summary
	if c.Reason = result.Halt.Reason; result.Running {
		c.Reason = api.StillRunning
	}
	c.StageTimes, c.Outliers, c.Failures = StageTimes(c.Nodes), Outliers(c.Nodes), Failures(c.Nodes)
	return c
}

// enterRack also brings the rack's trays up to date with their reports.
func enterRack(c *api.Campaign, rack api.RackResult, reports map[string]api.Report) {
	var sum count
	var names []string
	for i := range rack.Trays {
		t := &rack.Trays[i]
		enterTray(c, rack.Name, t, reports)
		sum.add(*t)
		names = append(names, t.Node)
	}
	message := rack.Message
	if over := !c.Running || rack.RunID != "" && !rack.Running; over {
		message = cmp.Or(message, sum.message())
	}
	c.Racks = append(c.Racks, api.Rack{Name: rack.Name, Verdict: sum.verdict(), Message: message, Summary: sum.Summary, Trays: names})
	c.Warnings, c.Leftovers = append(c.Warnings, rack.Warnings...), append(c.Leftovers, rack.Leftovers...)
}

func enterTray(c *api.Campaign, rack string, t *api.Tray, reports map[string]api.Report) {
	left := api.LeftOut{Node: t.Node, Rack: rack, Reason: t.Finding.Reason, Message: t.Finding.Message}
	switch t.State {
	case api.TrayExcluded:
		c.Excluded = append(c.Excluded, left)
	case api.TrayPlanned, api.TrayNotRun:
		if left.Reason == "" {
			left.Reason, left.Message = api.StillRunning, "its turn has not come"
		}
		c.NotRun = append(c.NotRun, left)
	default:
		report, found := reports[t.Node]
		if !found {
			report = Sketch(cmp.Or(t.RunID, c.RunID), *t)
		}
		if report.Rack = rack; !report.Running() {
			t.State, t.Verdict, t.Finding.Reason = api.TrayDone, report.Verdict, report.Reason
		}
		c.Nodes = append(c.Nodes, report)
	}
	if t.Down {
		c.NodesDown = append(c.NodesDown, t.Node)
	}
}

// Sketch is the report of a tray that has none of its own: it was blocked
// before it had a workflow, or Temporal has since dropped that workflow.
func Sketch(runID string, t api.Tray) api.Report {
	r := api.NewReport(runID, t.Node)
	r.Evidence.Clique = t.Clique
	if t.State != api.TrayDone {
		return r
	}
	r.Success, r.Verdict, r.Reason, r.Message = t.Verdict == api.Pass, t.Verdict, t.Finding.Reason, t.Finding.Message
	if t.RunID == "" {
		r.Findings = []api.Finding{t.Finding}
	} else {
		r.Warnings = []api.Warning{{Code: api.WarnReportMissing, Message: "Temporal no longer has this tray's own report; only its verdict is known"}}
	}
	return r
}
