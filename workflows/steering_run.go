package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/api"
)

// A change is the heeding of signals that an earlier release ignored.
type change struct {
	name     string
	unheeded int
}

// heeds is false while a history is replayed in which a signal was ignored.
// Each such time has its own change ID, so that the next signal counts.
func (c *change) heeds(ctx workflow.Context) bool {
	if !changed(ctx, fmt.Sprintf("%s-%d", c.name, c.unheeded)) {
		c.unheeded++
		return false
	}
	return true
}

// onSignal acts on each signal of a name, for as long as the workflow lasts.
func onSignal(ctx workflow.Context, name, description string, act func(workflow.Context, sentAt)) {
	signals, c := signal(ctx, name, description), change{name: name + "-signal"}
	workflow.Go(lasting(ctx), func(ctx workflow.Context) {
		for {
			var at sentAt
			if signals.Receive(ctx, &at); c.heeds(ctx) {
				act(ctx, at)
			}
		}
	})
}

// cancelledBySignal returns a context that the signal "cancel" ends.
func cancelledBySignal(ctx workflow.Context) workflow.Context {
	ctx, cancel := workflow.WithCancel(ctx)
	onSignal(ctx, api.CancelSignal, "Stop now, and clean up", func(workflow.Context, sentAt) { cancel() })
	return ctx
}

// passPausesOn has a tray hand "pause" and "resume" to its rack, where they take effect.
func passPausesOn(ctx workflow.Context, request api.NodeRequest) {
	rack := workflow.GetInfo(ctx).ParentWorkflowExecution
	if rack == nil || request.Loan == nil {
		return
	}
	for _, name := range []string{api.PauseSignal, api.ResumeSignal} {
		onSignal(ctx, name, "Passed on to this tray's rack", func(ctx workflow.Context, at sentAt) {
			workflow.SignalExternalWorkflow(ctx, rack.ID, "", name, at) // it may have ended
		})
	}
}
