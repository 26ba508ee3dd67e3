package workflows

import (
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/activities"
	"github.com/rejoin/rejoin/api"
)

// QualifyFleet runs SDN20-02 on many nodes: racks side by side, and the trays
// of each one at a time. The signals "pause", "resume" and "cancel" steer it.
func QualifyFleet(ctx workflow.Context, request api.FleetRequest) (api.Roll, error) {
	return qualify(ctx, request, request.Validate())
}

// QualifyRack runs SDN20-02 on the trays of one rack. Started by itself, it is
// a campaign of that one rack.
func QualifyRack(ctx workflow.Context, request api.RackRequest) (api.Roll, error) {
	if request.Assignment == nil || workflow.GetInfo(ctx).ParentWorkflowExecution == nil {
		return qualify(ctx, request.Fleet(), request.Validate())
	}
	r := newRack(ctx, request)
	for r.goesOn(ctx) {
		if r.historyIsLong(ctx) && len(r.leftovers) == 0 {
			return api.Roll{}, r.continueAsNew(ctx)
		}
		r.takeTurn(ctx)
	}
	return r.conclude(ctx)
}

// PlanFleet says what [QualifyFleet] would do on this worker, and changes nothing.
func PlanFleet(ctx workflow.Context, request api.FleetRequest) (api.FleetPlan, error) {
	brief, err := planFleet(ctx, activities.FleetIntent{Request: request}, request.Validate())
	if err != nil {
		return api.FleetPlan{Findings: findingsOf(err)}, nil
	}
	return brief.Plan, nil
}

func qualify(ctx workflow.Context, request api.FleetRequest, complaint error) (api.Roll, error) {
	if request.Until.IsZero() {
		request.Until = workflow.GetInfo(ctx).WorkflowStartTime.Add(24 * time.Hour)
	}
	c, ctx := newCampaign(ctx, request)
	if c.plan(ctx, complaint) {
		c.runRacks(ctx)
	}
	return c.conclude(ctx)
}

func planFleet(ctx workflow.Context, intent activities.FleetIntent, complaint error) (brief activities.FleetBrief, err error) {
	if complaint != nil {
		return brief, invalid(complaint)
	}
	err = workflow.ExecuteActivity(described(ctx, "Fix the list of trays, and check each with its BMC"), do.PlanFleet, intent).Get(ctx, &brief)
	return brief, err
}

// childID names a rack's or a tray's workflow. It is the same after a Reset,
// and another for a new campaign that reuses an old one's ID.
func childID(holder api.Holder, name string) string {
	const longest = 400 // twice that is within Temporal's limit
	clip := func(text string) string { return string([]rune(text[:min(len(text), longest)])) }
	return fmt.Sprintf("%s/%s/%s", clip(holder.Workflow), holder.Token[max(0, len(holder.Token)-6):], clip(name))
}

// alreadyStarted is true of a child that an earlier life of its parent started.
func alreadyStarted(err error) bool {
	_, started := errors.AsType[*temporal.ChildWorkflowExecutionAlreadyStartedError](err)
	return started
}

// resultOf waits for a child's result, be it a pass or the details of a failure.
func resultOf[T any](ctx workflow.Context, child workflow.Future) (result T, err error) {
	err = child.Get(ctx, &result)
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok && failure.HasDetails() && failure.Details(&result) == nil {
		return result, nil
	}
	return result, err
}

// ending makes a workflow that did not pass show red.
func ending(roll api.Roll) (api.Roll, error) {
	if roll.Success {
		return roll, nil
	}
	return api.Roll{}, temporal.NewNonRetryableApplicationError(roll.Message, string(roll.Verdict), nil, roll)
}

// whyNot says why no further tray may start, if none may.
func whyNot(ctx workflow.Context, orders api.Orders, until time.Time) (why api.Finding, over bool) {
	switch {
	case orders.Halt.Reason != "":
		return orders.Halt, true
	case ctx.Err() != nil:
		return api.Finding{Reason: api.Cancelled, Message: "the campaign was cancelled"}, true
	case !workflow.Now(ctx).Before(until):
		return api.Finding{Reason: api.Expired, Message: "the permission to reboot expired at " + until.UTC().Format(time.RFC3339)}, true
	}
	return why, false
}

// sitOutPause returns when a campaign is resumed, or can go no further anyway.
func sitOutPause(ctx workflow.Context, orders *api.Orders, until time.Time) {
	if _, over := whyNot(ctx, *orders, until); orders.Paused && !over {
		// Its error is the cancellation, which whyNot sees too.
		_, _ = workflow.AwaitWithOptions(ctx, workflow.AwaitOptions{Timeout: until.Sub(workflow.Now(ctx)), TimerOptions: workflow.TimerOptions{Summary: "Paused"}},
			func() bool { return !orders.Paused || orders.Halt.Reason != "" })
	}
}
