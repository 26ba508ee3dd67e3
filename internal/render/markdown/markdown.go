// Package markdown lays out a run or a campaign for the Temporal UI. Workflows and clients
// import it, so it depends on nothing but the standard library and packages that
// only decide.
package markdown

import (
	"fmt"
	"strings"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/render/view"
)

// Details is a run, finished or not. It depends on the report alone, so a
// workflow may call it.
func Details(report api.Report) string {
	r := view.OfReport(report)
	title := "**" + view.Join(" ", r.Headline, Escape(r.NodeID)) + "**"
	if !r.Running() {
		title += " " + Escape(view.Join("; ", view.Join(": ", string(r.Reason), r.Message), r.Fate()))
	}
	return view.Join("\n\n", title, remarks(r), steps(r), checks(r))
}

func remarks(r view.Run) string {
	var items []string
	add := func(label, text string) {
		items = append(items, view.Prefixed("- **"+Escape(label)+"**: ", Escape(text)))
	}
	for _, d := range r.Diagnoses {
		add(string(d.Stage), view.Join("; ", view.Join(": ", d.Component, d.LastState), view.Prefixed("see ", d.Command)))
	}
	for _, i := range r.Interventions {
		add("intervention", view.Intervention(i))
	}
	for _, f := range r.Findings {
		add("hint", f.Fix) // the report's message has said the rest
	}
	for _, w := range r.Warnings {
		add(string(w.Code), w.Message)
	}
	return view.Join("\n", items...)
}

// steps has the five stages among the other steps of the run.
func steps(r view.Run) string {
	table := "| Step | Time | Timeout | Evidence |\n|:--|--:|--:|:--|"
	for _, step := range r.Steps {
		state, elapsed, evidence := view.OfStep(step), "", step.Detail
		if stage := r.Stages.Of(api.Stage(step.Name)); stage != nil && state != view.NotReached {
			if evidence = stage.Evidence; state != view.Running {
				elapsed = view.Measured(stage.ElapsedSeconds)
			}
		}
		table += fmt.Sprintf("\n| %s | %s | %s | %s |", marked(state, step.Name), elapsed, view.Limit(step.TimeoutSeconds), Escape(evidence))
	}
	if r.RebootRequestedAt.IsZero() {
		return table
	}
	return table + "\n\nThe reboot was requested at " + view.Instant(r.RebootRequestedAt) + ". " + view.HowTimesCount
}

func checks(r view.Run) (rows string) {
	for _, c := range r.Further() {
		rows += fmt.Sprintf("\n| %s | %s |", marked(c.State, c.Name), Escape(c.Note()))
	}
	return view.Prefixed("| Further check | Evidence |\n|:--|:--|", rows)
}

func marked(s view.State, name string) string {
	if s.Is(view.Running, view.Failed) {
		return s.Mark() + "\u00a0**" + Escape(name) + "**"
	}
	return s.Mark() + "\u00a0" + Escape(name)
}

// Escape makes untrusted text safe for one line of Markdown. It escapes only
// what both of the UI's renderers unescape: the embedded one and Temporal Cloud's.
func Escape(text string) string {
	var escaped strings.Builder
	for _, r := range view.Clean(text) {
		if strings.ContainsRune("\\`*_{}[]()#+-.!:|&<>~^$", r) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
	}
	return escaped.String()
}
