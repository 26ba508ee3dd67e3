package view

import (
	"slices"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/seq"
)

const (
	noPass      = "this result claims a pass and is none: "
	notATest    = "it is not the report of a test"
	notFinished = "it has not finished"
	disagrees   = "its success and its verdict disagree"
)

// provedReport turns r into an error if it claims a pass that it does not prove.
func provedReport(r api.Report) api.Report {
	return refuted(r, flawOf(r, r.Schema != api.RebootSchema))
}

// provedTray takes the campaign's word for the stages of a tray whose own
// report is gone. A reboot alone is no tray's result.
func provedTray(r api.Report) api.Report {
	if r.Schema != api.ReportSchema {
		return refuted(r, notATest)
	}
	gone := warns(r.Warnings, api.WarnReportMissing) && r.Stages == api.Stages{}
	return refuted(r, flawOf(r, !gone))
}

// flawOf says what keeps r from being a pass, if anything.
func flawOf(r api.Report, needsStages bool) string {
	switch {
	case r.Schema != api.ReportSchema && r.Schema != api.RebootSchema:
		return notATest
	case r.Success != (r.Verdict == api.Pass):
		return disagrees
	case r.Running():
		return notFinished
	case r.TestVersion > 0 && len(r.Checks) == 0:
		return "it lists none of its checks"
	}
	for _, name := range api.AllStages() {
		if needsStages && !r.Stages.Of(name).Passed {
			return "the stage " + string(name) + " did not pass"
		}
	}
	for _, c := range r.Checks {
		if !checkState(r, c).Is(Passed, Off, Waived) {
			return "the check " + c.Name + " did not pass"
		}
	}
	return ""
}

// refuted makes an error of r if it has a flaw and claims a pass.
func refuted(r api.Report, flaw string) api.Report {
	if flaw == "" || !r.Success && r.Verdict != api.Pass {
		return r
	}
	if r.Schema != api.RebootSchema {
		r.Schema = api.ReportSchema
	}
	r.Success, r.Platform, r.Verdict, r.Reason, r.Message = false, Platform, api.Error, api.EvidenceUnavailable, noPass+flaw
	return r
}

// provedCampaign turns each pass that c does not prove into an error: a
// tray's, and with it its rack's and the campaign's.
func provedCampaign(c api.Campaign) api.Campaign {
	claims, n := c.Nodes, Counts{NotRun: len(c.NotRun)}
	c.Nodes, c.EarlierAttempts, c.Racks = seq.Map(claims, provedTray), seq.Map(c.EarlierAttempts, provedTray), slices.Clone(c.Racks)
	for i, r := range c.Nodes {
		n[OfVerdict(r.Verdict)]++
		if r.Verdict != claims[i].Verdict {
			retract(&c, claims[i].Verdict, r)
		}
	}
	var flaw string
	switch {
	case !c.Success && c.Verdict != api.Pass:
	case c.Schema != api.CampaignSchema:
		flaw = notATest
	case c.Success != (c.Verdict == api.Pass):
		flaw = disagrees
	case c.Running:
		flaw = notFinished
	case n[Passed] == 0 || n[Passed]+n[Skipped] < n.Total() || len(c.Lapsed) > 0:
		flaw = "its trays do not bear it out"
	}
	if flaw != "" {
		c.Success, c.Verdict, c.Reason, c.Message = false, api.Error, api.EvidenceUnavailable, noPass+flaw
	}
	return c
}

// retract takes the verdict that a tray claimed out of what c has added up.
func retract(c *api.Campaign, claimed api.Verdict, r api.Report) {
	recount := func(s *api.Summary) {
		columns := map[api.Verdict]*int{api.Pass: &s.Pass, api.Fail: &s.Fail, api.Blocked: &s.Blocked, api.Skipped: &s.Skipped}
		if n := columns[claimed]; n != nil && *n > 0 {
			*n, s.Error = *n-1, s.Error+1
		}
	}
	recount(&c.Summary)
	c.Failures = append(slices.Clip(c.Failures), api.FailureGroup{Verdict: r.Verdict, Reason: r.Reason, Message: r.Message, Nodes: []string{r.NodeID}})
	for i := range c.Racks {
		if k := &c.Racks[i]; slices.Contains(k.Trays, r.NodeID) {
			recount(&k.Summary)
			if k.Verdict == api.Pass {
				k.Verdict, k.Message = api.Error, r.NodeID+" did not prove its pass"
			}
		}
	}
}
