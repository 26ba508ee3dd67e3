package campaign

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/fleet"
	"github.com/rejoin/rejoin/internal/seq"
)

// Report makes a campaign's report from its result and its trays' reports, which
// are keyed by node. Earlier is the campaign that it retries, or nil.
func Report(result api.CampaignResult, reports map[string]api.Report, earlier *api.Campaign) api.Campaign {
	c := api.Campaign{
		Schema: api.CampaignSchema, RunID: result.RunID, Platform: "kubernetes",
		Running: result.Running, Paused: result.Paused, StartedAt: result.StartedAt, FinishedAt: result.FinishedAt,
		Cluster: result.Cluster, RetryOf: result.RetryOf, Sample: result.Sample, StartedBy: result.StartedBy, Note: result.Note,
		Warnings: append([]api.Warning{}, result.Warnings...),
		Nodes:    []api.Report{}, Excluded: []api.LeftOut{}, NotRun: []api.LeftOut{}, Racks: []api.Rack{},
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
	doubtSharers(c.Racks, result.Racks)
	result = WithFate(Tally(result))
	c.Success, c.Verdict, c.Message, c.Summary = result.Success, result.Verdict, result.Message, result.Summary
	if c.Reason = result.Halt.Reason; result.Running {
		c.Reason = api.StillRunning
	}
	c.Warnings = append(c.Warnings, oddHardware(c.Nodes)...)
	c.StageTimes, c.Outliers, c.Failures = StageTimes(c.Nodes), Outliers(c.Nodes), Failures(c.Nodes)
	return c
}

// enterRack also brings the rack's trays up to date with their reports.
func enterRack(c *api.Campaign, rack api.RackResult, reports map[string]api.Report) {
	var sum count
	var names, spared []string
	for i := range rack.Trays {
		enterTray(c, rack.Name, &rack.Trays[i], reports)
		if names = append(names, rack.Trays[i].Node); rack.Trays[i].Spared {
			spared = append(spared, rack.Trays[i].Node)
		}
	}
	sum.add(rack)
	message := rack.Message
	if over := !c.Running || rack.RunID != "" && !rack.Running; over {
		message = cmp.Or(message, sum.message())
	}
	if f := fateOf(rack); len(f.down) > 0 && !strings.Contains(message, f.down[0]+" has not come back") {
		message = strings.TrimPrefix(message+"; "+f.notBack(), "; ")
	}
	if rack.Unselected > 0 {
		message = strings.TrimPrefix(message+"; "+fleet.Extent(rack), "; ")
	}
	c.Racks = append(c.Racks, api.Rack{
		Name: rack.Name, Verdict: sum.verdict(), Message: message, Summary: sum.Summary, Trays: names, Whole: rack.Unselected == 0, Spared: spared,
	})
	c.Warnings, c.Leftovers = append(c.Warnings, rack.Warnings...), append(c.Leftovers, rack.Leftovers...)
}

// doubtSharers lets no rack pass while a tray of its cliques, in another rack, has not.
func doubtSharers(racks []api.Rack, results []api.RackResult) {
	gaps := map[string]string{} // a node, by clique
	for _, rack := range results {
		for _, t := range seq.Filter(rack.Trays, gap) {
			gaps[t.Clique] = cmp.Or(gaps[t.Clique], t.Node)
		}
	}
	for i, rack := range results {
		if t, shares := seq.First(rack.Trays, func(t api.Tray) bool { return t.Clique != "" && gaps[t.Clique] != "" }); shares && racks[i].Verdict == api.Pass {
			racks[i].Verdict, racks[i].Message = api.Incomplete, gaps[t.Clique]+" shares its clique, and has not passed"
		}
	}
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
		if !found || isCarried(*t) && report.RunID != t.RunID {
			report = Sketch(cmp.Or(t.RunID, c.RunID), *t)
		}
		if report.Rack = rack; !report.Running() {
			if t.State == api.TrayRunning { // its rack has not heard of its end
				t.Rebooted = !report.RebootRequestedAt.IsZero()
				t.Down = t.Rebooted && report.Verdict != api.Pass && !report.PostReboot.NodeRegistered
			}
			t.State, t.Verdict, t.Finding.Reason = api.TrayDone, report.Verdict, report.Reason
		}
		if isCarried(*t) {
			c.CarriedOver = append(c.CarriedOver, t.Node)
		}
		if isCarried(*t) && t.Verdict != api.Pass && t.Finding.Message != "" {
			c.Warnings = append(c.Warnings, api.Warning{Code: api.WarnEarlierResult, Message: t.Node + ": " + t.Finding.Message})
		}
		c.Nodes = append(c.Nodes, report)
	}
	if t.Lapsed.Reason != "" {
		c.Lapsed = append(c.Lapsed, api.LeftOut{Node: t.Node, Rack: rack, Reason: t.Lapsed.Reason, Message: t.Lapsed.Message})
	}
	if t.Down {
		c.NodesDown = append(c.NodesDown, t.Node)
	}
}

// Sketch is the report of a tray that has none of its own: it was blocked
// before it had a workflow, or neither Temporal nor the state folder has it.
func Sketch(runID string, t api.Tray) api.Report {
	r := api.NewReport(runID, t.Node)
	r.Evidence.Clique = t.Clique
	if t.State != api.TrayDone {
		return r
	}
	r.Success, r.Verdict, r.Reason, r.Message = t.Verdict == api.Pass, t.Verdict, t.Finding.Reason, t.Finding.Message
	if t.RunID == "" {
		r.Findings, r.Evidence.Kept, r.Evidence.KeptOn = []api.Finding{t.Finding}, t.Kept, t.SavedOn
		return r
	}
	where := "the worker that ran " + t.RunID
	if t.SavedOn != "" {
		where = "the worker on " + t.SavedOn
	}
	r.Warnings = []api.Warning{{Code: api.WarnReportMissing, Message: "only this tray's verdict is known here; " + where + " has its report, in its state folder"}}
	return r
}
