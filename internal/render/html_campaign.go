package render

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rejoin/rejoin/api"
)

type campaignPage struct {
	Head       masthead
	Racks      []rackView
	Axis       []tick
	StageNames []api.Stage
	Failures   []failureView
	Absent     []absentView
	Spreads    []spread
	Outliers   []api.Outlier
	Earlier    []trayView
	Warnings   []api.Warning
	Aftermath  aftermath
}

type stateCount struct {
	State state
	Count int
}

type rackView struct {
	rack
	Views []trayView
	Open  bool
}

// trayView is a row of a timeline, and what a click on it unfolds.
type trayView struct {
	tray
	ID       string
	Run      *runDetail // nil for a tray that was left out
	Segments []stageBar
	Why      string // the reason, for a tray that did not pass
	Slow     bool
}

type failureView struct {
	api.FailureGroup
	State state
	Facts []fact
}

type absentView struct {
	absence
	State state
}

func campaignPageOf(c api.Campaign) campaignPage {
	trays := traysOf(c)
	total, scale := trayCounts(trays), scaleOf(slowestPassedStage(c.Nodes))
	page := campaignPage{
		Head: masthead{
			Kind: "SDN20-02 · Rack qualification", State: campaignState(c), Headline: sentenceCase(campaignHeadline(c)),
			Subject: fmt.Sprintf("%d of %s passed", total[passed], plural(total.total(), "tray")),
			Message: c.Message, Meaning: meaning(campaignState(c)), Facts: campaignFacts(c),
		},
		Axis: scale.ticks(), StageNames: api.AllStages(), Spreads: scale.spreads(c.StageTimes), Outliers: c.Outliers,
		Warnings: slices.Concat(c.Warnings, trayWarnings(c.Nodes)), Aftermath: campaignAftermath(c),
	}
	for _, s := range trayStates {
		if total[s] > 0 || s == passed || s == failed {
			page.Head.Counts = append(page.Head.Counts, stateCount{s, total[s]})
		}
	}
	for _, k := range racksOf(c) {
		views := each(k.Trays, func(t tray) trayView { return viewTray(t, c.Outliers, scale) })
		page.Racks = append(page.Racks, rackView{k, views, k.State == failed || len(c.Racks) == 1})
	}
	page.Failures = each(c.Failures, func(g api.FailureGroup) failureView {
		return failureView{g, verdictState(g.Verdict), failureFacts(g, trays)}
	})
	page.Absent = slices.Concat(
		each(absences(c.Excluded), func(a absence) absentView { return absentView{a, excluded} }),
		each(absences(c.NotRun), func(a absence) absentView { return absentView{a, notRun} }),
	)
	page.Earlier = each(c.EarlierAttempts, func(r api.Report) trayView {
		view := viewTray(tray{Name: r.NodeID, State: reportState(r), Report: &r}, nil, scale)
		view.ID = anchor("earlier", r.NodeID+"-"+r.RunID)
		return view
	})
	return page
}

func viewTray(t tray, outliers []api.Outlier, s scale) trayView {
	view := trayView{tray: t, ID: anchor("tray", t.Name), Why: cmp.Or(string(t.LeftOut.Reason), string(t.State))}
	view.Slow = slices.ContainsFunc(outliers, func(o api.Outlier) bool { return o.Node == t.Name })
	if t.Report != nil {
		detail := detailOf(*t.Report)
		view.Run, view.Segments, view.Why = &detail, s.segments(detail.Stages), string(t.Report.Reason)
	}
	return view
}

// slowestPassedStage sets the scale of a campaign: on that of a timeout, all
// the trays that passed would look alike.
func slowestPassedStage(reports []api.Report) (seconds float64) {
	for _, r := range reports {
		for _, s := range stagesOf(r) {
			if s.Passed {
				seconds = max(seconds, s.ElapsedSeconds)
			}
		}
	}
	return seconds
}
