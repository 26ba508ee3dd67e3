package workflows

import (
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/render/markdown"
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

func nodeList() temporal.SearchAttributeKeyKeywordList {
	return temporal.NewSearchAttributeKeyKeywordList(api.NodesAttribute)
}

// untag takes off the search attributes that a run was started with. The UI's
// form copies them from an earlier run, whose verdict is not this one's.
func untag(ctx workflow.Context) {
	var updates []temporal.SearchAttributeUpdate
	inherited := workflow.GetTypedSearchAttributes(ctx)
	for _, name := range []string{api.NodeAttribute, api.RackAttribute, api.VerdictAttribute} {
		if key := temporal.NewSearchAttributeKeyKeyword(name); inherited.ContainsKey(key) {
			updates = append(updates, key.ValueUnset())
		}
	}
	if inherited.ContainsKey(nodeList()) {
		updates = append(updates, nodeList().ValueUnset())
	}
	if len(updates) > 0 && changed(ctx, "untags-a-copy") {
		tag(ctx, updates...)
	}
}

// listBytes is what a list's names may take of the 2 KiB that Temporal allows an attribute.
const listBytes = 1900

// tagNodes has a window found by its rack and its nodes, or as many of them as fit.
func (w *window) tagNodes(ctx workflow.Context, rack string, asList bool) {
	nodes := w.report.Nodes
	if !w.searchable || len(nodes) == 0 || !changed(ctx, "windows-are-tagged") {
		return
	}
	updates := []temporal.SearchAttributeUpdate{keyword(api.NodeAttribute, nodes[0])}
	if rack != "" {
		updates = append(updates, keyword(api.RackAttribute, rack))
	}
	fitting := 0
	for room := listBytes; fitting < len(nodes) && len(nodes[fitting])+len(`"",`) <= room; fitting++ {
		room -= len(nodes[fitting]) + len(`"",`)
	}
	if asList {
		updates = append(updates, nodeList().ValueSet(nodes[:fitting]))
	}
	tag(ctx, updates...)
}

// show keeps the run's details in the Temporal UI current.
func (t *trial) show(ctx workflow.Context) {
	workflow.SetCurrentDetails(ctx, markdown.Details(t.progress()))
}

func (f *fleet) show(ctx workflow.Context) {
	workflow.SetCurrentDetails(ctx, markdown.Campaign(campaign.WithFate(f.progress()), f.TellsAll()))
}

func (r *rack) show(ctx workflow.Context) {
	var pausedBy string
	if r.Orders.Paused {
		pausedBy = r.Holder.Workflow
	}
	workflow.SetCurrentDetails(ctx, markdown.Rack(campaign.WithFate(r.progress()), pausedBy))
}

// clipped is Markdown for text of any length.
func clipped(text string) string { return markdown.Escape(phrase.ClipTo(text, 160)) }
