package workflows

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/step"
)

// QualifyFleet runs SDN20-02 on many nodes: racks side by side, and the trays
// of each one at a time. The signals "pause", "resume" and "cancel" steer it.
func QualifyFleet(ctx workflow.Context, request api.FleetRequest) (api.CampaignResult, error) {
	return qualify(ctx, request, request.Validate())
}

// QualifyRack runs SDN20-02 on the trays of one rack. Started by itself, it is
// a campaign of that one rack. As part of a campaign it takes the same signals,
// which then steer this rack alone.
func QualifyRack(ctx workflow.Context, request api.RackRequest) (api.CampaignResult, error) {
	if request.Assignment == nil || workflow.GetInfo(ctx).ParentWorkflowExecution == nil {
		return qualify(ctx, request.Fleet(), request.Validate())
	}
	r := newRack(ctx, request)
	ctx = r.listen(ctx)
	for r.goesOn(ctx) {
		if r.historyIsLong(ctx) && len(r.leftovers) == 0 {
			// The next history would know nothing of the rack's own signals.
			if r.readOrders(ctx); r.inbox.cancelled || r.inbox.held {
				continue
			}
			return api.CampaignResult{}, workflow.NewContinueAsNewError(ctx, api.QualifyRackWorkflow, r.request)
		}
		r.takeTurn(ctx)
	}
	return r.conclude(ctx)
}

// PlanFleet says what [QualifyFleet] would do on this worker, and changes nothing.
func PlanFleet(ctx workflow.Context, request api.FleetRequest) (api.FleetPlan, error) {
	untag(ctx)
	intent := step.FleetIntent{Request: request}
	if intent.Delayable = request.Until.IsZero() && request.Permission > 0; intent.Delayable {
		intent.Request.Until = workflow.GetInfo(ctx).WorkflowStartTime.Add(time.Duration(request.Permission))
	}
	plan, err := planFleet(ctx, intent, request.Validate())
	if err != nil {
		return api.FleetPlan{Findings: findingsOf(err)}, nil
	}
	return plan.Plan, nil
}

func qualify(ctx workflow.Context, request api.FleetRequest, complaint error) (api.CampaignResult, error) {
	untag(ctx)
	delayable := request.Until.IsZero()
	if delayable {
		request.Until = workflow.GetInfo(ctx).WorkflowStartTime.Add(cmp.Or(time.Duration(request.Permission), campaign.DefaultPermission))
	}
	f, ctx := newFleet(ctx, request)
	if f.plan(ctx, delayable, complaint) {
		f.runRacks(ctx)
	}
	return f.conclude(ctx)
}

func planFleet(ctx workflow.Context, intent step.FleetIntent, complaint error) (step.FleetPlan, error) {
	if complaint != nil {
		return step.FleetPlan{}, invalid(complaint)
	}
	return ask(described(ctx, "Fix the list of trays, and check each with its BMC"), step.PlanFleet, intent)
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

func moment(ctx workflow.Context, until time.Time) campaign.Moment {
	return campaign.Moment{Now: workflow.Now(ctx), Until: until, Cancelled: ctx.Err() != nil}
}

// sitOutPause returns when a campaign is resumed, or else says why it can go no further.
func sitOutPause(ctx workflow.Context, orders *api.Orders, until time.Time) (why api.Finding, over bool) {
	return sitOut(ctx, func() bool { return orders.Paused }, orders, until)
}

func sitOut(ctx workflow.Context, paused func() bool, orders *api.Orders, until time.Time) (why api.Finding, over bool) {
	if _, over := campaign.Over(*orders, moment(ctx, until)); paused() && !over {
		// Its error is the cancellation, which the next line sees too.
		_, _ = workflow.AwaitWithOptions(ctx, workflow.AwaitOptions{Timeout: until.Sub(workflow.Now(ctx)), TimerOptions: workflow.TimerOptions{Summary: "Paused"}},
			func() bool { return !paused() || orders.Halt.Reason != "" })
	}
	return campaign.Over(*orders, moment(ctx, until))
}
