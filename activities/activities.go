// Package activities serves the steps of a run that touch the world. Each is a
// few lines that hand the work to the package whose job it is.
//
// Every activity can be run again, on any worker, at any moment: after a crash,
// a timeout or a Reset. That includes the reboot, whose guard lives in the
// cluster and not in a retry policy.
//
// Programs outside rejoin have no use for this package; they start workflows
// with package starter.
package activities

import (
	"bytes"
	"context"
	"errors"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"github.com/rejoin/rejoin/internal/evidence"
	"github.com/rejoin/rejoin/internal/render"
	"github.com/rejoin/rejoin/internal/site"
	"github.com/rejoin/rejoin/internal/step"
	"github.com/rejoin/rejoin/internal/track"
)

// Site is where a worker's activities act: a cluster, an inventory and its BMCs.
type Site struct{ site *site.Site }

// At returns the activities of a site that has joined its Temporal.
func At(s *site.Site) *Site { return &Site{s} }

// steps has a method for each activity.
type steps struct {
	site      *site.Site
	trackers  *track.Trackers
	recorders *evidence.Recorders
}

// Register adds every activity to a worker. Their watches end with ctx.
func (s *Site) Register(ctx context.Context, r worker.ActivityRegistry) {
	a := steps{s.site, track.New(ctx, s.site), evidence.New(s.site)}
	a.registerNode(r)
	a.registerCampaign(r)
	a.registerWindow(r)
	serve(r, step.DescribeWorker, func(ctx context.Context, _ struct{}) (step.Worker, error) { return s.site.Describe(ctx), nil })
}

func serve[In, Out any](r worker.ActivityRegistry, name step.Activity[In, Out], do func(context.Context, In) (Out, error)) {
	r.RegisterActivityWithOptions(func(ctx context.Context, in In) (Out, error) {
		out, err := do(ctx, in)
		return out, failure(err)
	}, activity.RegisterOptions{Name: string(name)})
}

func serveAction[In any](r worker.ActivityRegistry, name step.Action[In], do func(context.Context, In) error) {
	r.RegisterActivityWithOptions(func(ctx context.Context, in In) error { return failure(do(ctx, in)) }, activity.RegisterOptions{Name: string(name)})
}

// failure is an error as Temporal should take it.
func failure(err error) error {
	if errors.Is(err, track.ErrOver) {
		return temporal.NewApplicationErrorWithOptions(err.Error(), "Over", temporal.ApplicationErrorOptions{Category: temporal.ApplicationErrorCategoryBenign})
	}
	return step.Failure(err)
}

// patiently has a plan made, through a short outage of the cluster.
func patiently[In, Out any](ctx context.Context, s *site.Site, plan func(context.Context, *site.Site, In) (Out, error), in In) (out Out, err error) {
	err = s.Patiently(ctx, func() error {
		out, err = plan(ctx, s, in)
		return err
	})
	return out, err
}

// save keeps a report in the worker's state folder, where it outlives Temporal's retention.
// On a full disk it waits.
func (a steps) save(ctx context.Context, keep func(id string, report []byte) error, id string, write func(render.Printer) error) error {
	var text bytes.Buffer
	if err := write(render.Printer{W: &text, Format: render.JSON}); err != nil {
		return err
	}
	return a.site.State.WhenRoom(ctx, func() error { return keep(id, text.Bytes()) })
}
