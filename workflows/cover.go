package workflows

import (
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/activities"
	"github.com/rejoin/rejoin/api"
)

// A cover is the marks of a maintenance window, as a run, a rack or
// [MaintenanceWindow] holds them. With no marks it does nothing. The clean-up
// takes them off, by their holder.
type cover struct {
	activities.Cover
	opened bool

	stopKeeping workflow.CancelFunc
	marking     bool     // a write is on its way
	joined      []string // nodes marked since it opened
	warnings    []api.Warning
}

func (c *cover) open(ctx workflow.Context, nodes []string) error {
	if len(c.Guard.Marks) == 0 {
		return nil
	}
	c.opened = true
	return workflow.ExecuteActivity(seenThrough(ctx, "Opt the nodes out of remediation"), do.OpenWindow, activities.Marking{Cover: c.Cover, Nodes: nodes}).Get(ctx, nil)
}

// keep marks the nodes that appear in the cover's scope, until [cover.letGo].
func (c *cover) keep(ctx workflow.Context) {
	if len(c.Guard.Marks) == 0 {
		return
	}
	ctx, c.stopKeeping = workflow.WithCancel(ctx)
	workflow.Go(ctx, func(ctx workflow.Context) {
		for ctx.Err() == nil && workflow.Now(ctx).Before(c.Expires) {
			if err := c.markNewNodes(ctx); err != nil && ctx.Err() == nil {
				c.warn(api.Warning{Code: api.WarnUnprotected, Message: "a new node may have gone unmarked: " + findingsOf(err)[0].Message})
				_ = workflow.Sleep(ctx, time.Minute) // it fails only when the loop ends
			}
		}
	})
}

func (c *cover) markNewNodes(ctx workflow.Context) error {
	var nodes []string
	if err := workflow.ExecuteActivity(described(ctx, "Watch for new nodes"), do.AwaitNewNodes, c.Cover).Get(ctx, &nodes); err != nil || ctx.Err() != nil {
		return err
	}
	var warnings []api.Warning
	c.marking = true
	err := workflow.ExecuteActivity(seenThrough(ctx, "Opt new nodes out of remediation"), do.MarkNewNodes, activities.Marking{Cover: c.Cover, Nodes: nodes}).Get(ctx, &warnings)
	c.marking = false
	if err != nil {
		return err
	}
	c.joined = append(c.joined, nodes...)
	c.warn(warnings...)
	// A long scale-up is marked in batches, so that the history stays within its limit.
	return workflow.Sleep(ctx, time.Duration(workflow.GetInfo(ctx).GetCurrentHistoryLength()/2000)*time.Second)
}

func (c *cover) warn(warnings ...api.Warning) {
	for _, w := range warnings {
		if !slices.Contains(c.warnings, w) {
			c.warnings = append(c.warnings, w)
		}
	}
}

// letGo returns once nothing can mark a node any more.
func (c *cover) letGo(ctx workflow.Context) {
	if c.stopKeeping != nil {
		c.stopKeeping()
	}
	ctx = lasting(ctx)
	_ = workflow.Await(ctx, func() bool { return !c.marking }) // nothing cancels ctx
}

// handBack names the nodes that are not healthy, after a bounded wait for them
// if asked. A cancellation cuts that wait short.
func (c *cover) handBack(ctx workflow.Context, wait bool) (unhealthy []string) {
	if !c.opened {
		c.letGo(ctx)
		return nil
	}
	var back activities.Handback
	look := func(ctx workflow.Context, deadline time.Time) error {
		return workflow.ExecuteActivity(described(ctx, "See that the nodes are healthy"), do.AwaitHealthy, activities.Closing{Cover: c.Cover, Deadline: deadline}).Get(ctx, &back)
	}
	deadline := slices.MinFunc([]time.Time{c.Expires, workflow.Now(ctx).Add(time.Duration(c.Guard.HealthyTimeout))}, time.Time.Compare)
	waited := wait && ctx.Err() == nil && look(ctx, deadline) == nil
	c.letGo(ctx)
	if !waited {
		ctx = lasting(ctx)
		if err := look(ctx, time.Time{}); err != nil {
			c.warn(api.Warning{Code: api.WarnUnhealthy, Message: "whether the nodes are healthy is unknown: " + findingsOf(err)[0].Message})
		}
	}
	c.warn(back.Warnings...)
	return back.Unhealthy
}

const windowStep = "window" // shown only where there is something to mark

func (t *trial) openWindow(ctx workflow.Context) error {
	if t.borrows() {
		return nil
	}
	t.window.Cover = t.brief.Run.Cover(workflow.Now(ctx))
	return t.window.open(ctx, t.brief.Run.Subject.Members)
}

// keepWindow marks the target again if its Node is made anew.
func (t *trial) keepWindow(ctx workflow.Context) {
	t.window.Cover = t.brief.Run.Cover(workflow.Now(ctx))
	t.window.Scope.Names = []string{t.request.Node}
	t.window.keep(ctx)
}

// closeWindow holds the window past Ready, while the start-up faults of a node
// that has come back clear. One that has not has had its time.
func (t *trial) closeWindow(ctx workflow.Context) {
	t.window.handBack(ctx, t.window.Guard.Monitored && t.seen().PostReboot.NodeRegistered)
	t.report.Warnings = append(t.report.Warnings, t.window.warnings...)
}

func (r *rack) openWindow(ctx workflow.Context) error {
	r.window = cover{Cover: r.muster.Run.Cover(workflow.Now(ctx))}
	return r.window.open(ctx, r.muster.Run.Subject.Members)
}

// closeWindow waits once a turn, for all the trays that it rebooted.
func (r *rack) closeWindow(ctx workflow.Context) {
	var rebooted, down bool
	for _, t := range r.Trays {
		if slices.Contains(r.muster.Ready, t.Node) {
			rebooted, down = rebooted || t.Rebooted, down || t.Down
		}
	}
	// Each tray has prolonged the marks.
	r.window.Expires, r.window.warnings = r.muster.Run.Cover(workflow.Now(ctx)).Expires, r.Warnings
	r.window.handBack(ctx, r.window.Guard.Monitored && rebooted && !down)
	r.Warnings, r.window = r.window.warnings, cover{}
}
