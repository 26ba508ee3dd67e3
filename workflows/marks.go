package workflows

import (
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/maintenance"
	"github.com/rejoin/rejoin/internal/seq"
	"github.com/rejoin/rejoin/internal/step"
)

// marks are those of a maintenance window, as a run, a rack or
// [MaintenanceWindow] holds them. With none, the methods do nothing. The
// clean-up takes them off, by their holder.
type marks struct {
	maintenance.Window
	opened bool

	stopKeeping workflow.CancelFunc
	marking     bool     // a write is on its way
	joined      []string // nodes marked since it opened
	warnings    []api.Warning
}

func (m *marks) open(ctx workflow.Context, nodes []string) error {
	if len(m.Protection.Marks) == 0 {
		return nil
	}
	m.opened = true
	return do(seenThrough(ctx, "Opt the nodes out of remediation"), step.OpenWindow, step.Marking{Window: m.Window, Nodes: nodes})
}

// openFor covers the members of a run, or of a rack's turn.
func (m *marks) openFor(ctx workflow.Context, spec gate.Spec) error {
	m.Window = spec.Window(workflow.Now(ctx))
	return m.open(ctx, spec.Subject.Members)
}

// keep marks the nodes that appear in the window's scope, until [marks.letGo].
func (m *marks) keep(ctx workflow.Context) {
	if len(m.Protection.Marks) == 0 {
		return
	}
	ctx, m.stopKeeping = workflow.WithCancel(ctx)
	workflow.Go(ctx, func(ctx workflow.Context) {
		for ctx.Err() == nil && workflow.Now(ctx).Before(m.Expires) {
			if err := m.markNewNodes(ctx); err != nil && ctx.Err() == nil {
				m.warn(api.Warning{Code: api.WarnUnprotected, Message: "a new node may have gone unmarked: " + findingsOf(err)[0].Message})
				_ = workflow.Sleep(ctx, time.Minute) // it fails only when the loop ends
			}
		}
	})
}

func (m *marks) markNewNodes(ctx workflow.Context) error {
	nodes, err := ask(described(ctx, "Watch for new nodes"), step.AwaitNewNodes, m.Window)
	if err != nil || ctx.Err() != nil {
		return err
	}
	m.marking = true
	warnings, err := ask(seenThrough(ctx, "Opt new nodes out of remediation"), step.MarkNewNodes, step.Marking{Window: m.Window, Nodes: nodes})
	m.marking = false
	if err != nil {
		return err
	}
	m.joined = append(m.joined, nodes...)
	m.warn(warnings...)
	// A long scale-up is marked in batches, so that the history stays within its limit.
	return workflow.Sleep(ctx, time.Duration(workflow.GetInfo(ctx).GetCurrentHistoryLength()/2000)*time.Second)
}

func (m *marks) warn(warnings ...api.Warning) { m.warnings = seq.AppendNew(m.warnings, warnings...) }

// letGo returns once nothing can mark a node any more.
func (m *marks) letGo(ctx workflow.Context) {
	if m.stopKeeping != nil {
		m.stopKeeping()
	}
	ctx = lasting(ctx)
	_ = workflow.Await(ctx, func() bool { return !m.marking }) // nothing cancels ctx
}

// handBack names the nodes that are not healthy, after a bounded wait for them
// if asked. A cancellation cuts that wait short.
func (m *marks) handBack(ctx workflow.Context, wait bool) (unhealthy []string) {
	if !m.opened {
		m.letGo(ctx)
		return nil
	}
	var back step.Handback
	look := func(ctx workflow.Context, deadline time.Time) (err error) {
		back, err = ask(described(ctx, "See that the nodes are healthy"), step.AwaitHealthy, step.Closing{Window: m.Window, Deadline: deadline})
		return err
	}
	deadline := slices.MinFunc([]time.Time{m.Expires, workflow.Now(ctx).Add(time.Duration(m.Protection.HealthyTimeout))}, time.Time.Compare)
	waited := wait && ctx.Err() == nil && look(ctx, deadline) == nil
	m.letGo(ctx)
	if !waited {
		ctx = lasting(ctx)
		if err := look(ctx, time.Time{}); err != nil {
			m.warn(api.Warning{Code: api.WarnUnhealthy, Message: "whether the nodes are healthy is unknown: " + findingsOf(err)[0].Message})
		}
	}
	m.warn(back.Warnings...)
	return back.Unhealthy
}
