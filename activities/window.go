package activities

import (
	"context"
	"time"

	"go.temporal.io/sdk/worker"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/maintenance"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/planner"
	"github.com/rejoin/rejoin/internal/site"
	"github.com/rejoin/rejoin/internal/step"
	"github.com/rejoin/rejoin/internal/track"
)

func (a steps) registerWindow(r worker.ActivityRegistry) {
	serve(r, step.PlanWindow, a.planWindow)
	serveAction(r, step.OpenWindow, a.openWindow)
	serve(r, step.AwaitNewNodes, a.awaitNewNodes)
	serve(r, step.MarkNewNodes, a.markNewNodes)
	serve(r, step.AwaitHealthy, a.awaitHealthy)
	serveAction(r, step.CloseWindow, a.closeWindow)
}

func (a steps) planWindow(ctx context.Context, request api.WindowRequest) (step.WindowPlan, error) {
	delay, err := a.startDelay(ctx)
	if err != nil {
		return step.WindowPlan{}, err
	}
	plan, err := patiently(ctx, a.site, planner.Window, request)
	plan.StartDelay, plan.ListsNodes = delay, plan.Searchable && a.site.ListsNodes != nil && a.site.ListsNodes(ctx)
	return plan, err
}

// openWindow marks the nodes, and returns once a remediator's cache will have seen it.
func (a steps) openWindow(ctx context.Context, in step.Marking) error {
	if _, err := a.mark(ctx, in, false); err != nil {
		return err
	}
	return site.Sleep(ctx, time.Second)
}

func (a steps) awaitNewNodes(ctx context.Context, w maintenance.Window) ([]string, error) {
	return track.NewNodes(ctx, a.site, w)
}

// markNewNodes warns of those that a remediator reached first.
func (a steps) markNewNodes(ctx context.Context, in step.Marking) ([]api.Warning, error) {
	nodes, err := a.mark(ctx, in, true)
	_, warnings := maintenance.Remediators{}.Held(nodes)
	return warnings, err
}

func (a steps) mark(ctx context.Context, in step.Marking, joined bool) (nodes []kube.Node, err error) {
	err = a.site.InCluster(ctx, in.Window.ClusterUID, func() error {
		if time.Now().After(in.Window.Expires) {
			return finding.Stopf(api.Expired, "open a new one", "the window expired at %s", phrase.Time(in.Window.Expires))
		}
		nodes, err = a.site.Writer.Mark(ctx, in.Window, in.Nodes, joined)
		return err
	})
	return nodes, err
}

func (a steps) awaitHealthy(ctx context.Context, in step.Closing) (step.Handback, error) {
	return track.Healthy(ctx, a.site, in)
}

func (a steps) closeWindow(ctx context.Context, w maintenance.Window) error {
	return a.site.InCluster(ctx, w.ClusterUID, func() error { return a.site.Writer.Unmark(ctx, w.Holder) })
}
