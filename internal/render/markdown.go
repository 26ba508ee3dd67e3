package render

import (
	"fmt"
	"strings"

	"github.com/rejoin/rejoin/api"
)

// Details is a run, finished or not, as Markdown for the Temporal UI. It
// depends on the report alone, so a workflow may call it.
func Details(r api.Report) string {
	title := "**" + join(" ", headline(r), Markdown(r.NodeID)) + "**"
	if !r.Running() {
		title += " " + Markdown(join(": ", string(r.Reason), r.Message))
	}
	return join("\n\n", title, remarksMarkdown(r), stepsMarkdown(r))
}

func stepsMarkdown(r api.Report) string {
	rows := []string{"| Step | Time | Timeout | Evidence |", "|:--|--:|--:|:--|"}
	for _, step := range r.Steps {
		name, elapsed, evidence := Markdown(step.Name), "", step.Detail
		if result := r.Stages.Of(api.Stage(step.Name)); result != nil && step.State != api.StepPending {
			evidence = result.Evidence
			if step.State != api.StepRunning {
				elapsed = measured(result.ElapsedSeconds)
			}
		}
		if stepRank(step.State) == rankActive {
			name = "**" + name + "**"
		}
		rows = append(rows, fmt.Sprintf("| %s\u00a0%s | %s | %s | %s |", stepMark(step.State), name, elapsed, limit(step.TimeoutSeconds), Markdown(evidence)))
	}
	if !r.RebootRequestedAt.IsZero() {
		rows = append(rows, "", "The reboot was requested at "+instant(r.RebootRequestedAt)+". "+howTimesCount)
	}
	return strings.Join(rows, "\n")
}

func stepMark(s api.StepState) string {
	switch s {
	case api.StepDone:
		return passed.Mark()
	case api.StepFailed:
		return failed.Mark()
	case api.StepRunning:
		return waiting.Mark()
	default:
		return notReached.Mark()
	}
}

func remarksMarkdown(r api.Report) string {
	var items []string
	add := func(label, text string) {
		if text != "" {
			items = append(items, "- **"+Markdown(label)+"**: "+Markdown(text))
		}
	}
	for _, d := range r.Diagnoses {
		add(string(d.Stage), join("; ", join(": ", d.Component, d.LastState), labelled("see ", d.Command)))
	}
	for _, i := range r.Interventions {
		add("intervention", describeIntervention(i))
	}
	for _, f := range r.Findings {
		add("hint", f.Fix) // the report's message has said the rest
	}
	for _, w := range r.Warnings {
		add(string(w.Code), w.Message)
	}
	return strings.Join(items, "\n")
}

// Markdown makes untrusted text safe for one line of Markdown. It escapes only
// what both of the UI's renderers unescape: the embedded one and Temporal Cloud's.
func Markdown(text string) string {
	var escaped strings.Builder
	for _, r := range Clean(text) {
		if strings.ContainsRune("\\`*_{}[]()#+-.!:|&<>~^$", r) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
	}
	return escaped.String()
}
