package workflows

import (
	"fmt"
	"strings"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/render/markdown"
	"github.com/rejoin/rejoin/internal/seq"
)

// answerProgress sets the query that the CLI and the Temporal UI follow a workflow by.
func answerProgress[T any](ctx workflow.Context, description string, progress func() T) {
	answer := func() (T, error) { return progress(), nil }
	if err := workflow.SetQueryHandlerWithOptions(ctx, api.ProgressQuery, answer, workflow.QueryHandlerOptions{Description: description}); err != nil {
		workflow.GetLogger(ctx).Warn("the run cannot be asked for its progress", "error", err)
	}
}

// tag sets search attributes. Setting one that the namespace lacks would wedge the workflow.
func tag(ctx workflow.Context, updates ...temporal.SearchAttributeUpdate) {
	if err := workflow.UpsertTypedSearchAttributes(ctx, updates...); err != nil {
		workflow.GetLogger(ctx).Warn("the run cannot be searched for", "error", err)
	}
}

func keyword(name, value string) temporal.SearchAttributeUpdate {
	return temporal.NewSearchAttributeKeyKeyword(name).ValueSet(value)
}

// show keeps the run's details in the Temporal UI current.
func (t *trial) show(ctx workflow.Context) {
	workflow.SetCurrentDetails(ctx, markdown.Details(t.progress()))
}

// linesShown keeps a workflow's details within Temporal's limit.
const linesShown = 40

func (f *fleet) show(ctx workflow.Context) {
	result := f.progress()
	var lines []string
	for _, rack := range result.Racks[:min(len(result.Racks), linesShown)] {
		passed := len(seq.Filter(rack.Trays, func(t api.Tray) bool { return t.Verdict == api.Pass }))
		lines = append(lines, fmt.Sprintf("%s: **%d of %d** passed. %s", clipped(rack.Name), passed, len(rack.Trays), clipped(rack.Message)))
	}
	showResult(ctx, result, "", lines, len(result.Racks))
}

func (r *rack) show(ctx workflow.Context) {
	result := r.progress()
	var lines []string
	for _, t := range r.Trays[:min(len(r.Trays), linesShown)] {
		lines = append(lines, fmt.Sprintf("%s: **%s** %s", clipped(t.Node), markdown.Escape(strings.TrimSpace(string(t.State)+" "+string(t.Verdict))), clipped(t.Finding.Message)))
	}
	var resumeAt string
	if r.Orders.Paused {
		resumeAt = " to its campaign, " + clipped(r.Holder.Workflow)
	}
	showResult(ctx, result, resumeAt, lines, len(r.Trays))
}

func showResult(ctx workflow.Context, result api.CampaignResult, resumeAt string, lines []string, of int) {
	head := fmt.Sprintf("**%s** %s", result.Verdict, clipped(result.Message))
	if result.Paused {
		head = "**paused** until the signal `resume`" + resumeAt
	} else if result.Running {
		head = fmt.Sprintf("**running** %d passed, %d failed, %d to go", result.Summary.Pass, result.Summary.Fail, result.Summary.NotRun)
	}
	if more := of - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more; `rejoin status` shows them all", more))
	}
	workflow.SetCurrentDetails(ctx, strings.Join(append([]string{head + "\n"}, lines...), "\n- "))
}

// clipped is Markdown for text of any length.
func clipped(text string) string { return markdown.Escape(phrase.ClipTo(text, 160)) }
