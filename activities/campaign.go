package activities

import (
	"cmp"
	"context"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"
	"golang.org/x/sync/errgroup"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/planner"
	"github.com/rejoin/rejoin/internal/render"
	"github.com/rejoin/rejoin/internal/results"
	"github.com/rejoin/rejoin/internal/step"
	"github.com/rejoin/rejoin/internal/webhook"
)

func (a steps) registerCampaign(r worker.ActivityRegistry) {
	serve(r, step.PlanFleet, a.planFleet)
	serve(r, step.PlanClique, a.planClique)
	serve(r, step.ReadReboot, a.readReboot)
	serve(r, step.AwaitReturn, a.awaitReturn)
	serve(r, step.FindSick, a.findSick)
	serve(r, step.Assess, a.assess)
	serve(r, step.AdoptTray, a.adoptTray)
	serve(r, step.RecallRack, a.recallRack)
	serve(r, step.Notify, a.notify)
	serveAction(r, step.SaveCampaign, a.saveCampaign)
	r.RegisterActivityWithOptions(a.awaitClique, activity.RegisterOptions{Name: step.AwaitClique})
	r.RegisterActivityWithOptions(a.relayOrders, activity.RegisterOptions{Name: step.RelayOrders})
}

func (a steps) planFleet(ctx context.Context, intent step.FleetIntent) (step.FleetPlan, error) {
	delay, err := a.startDelay(ctx)
	if err != nil {
		return step.FleetPlan{}, err
	}
	if intent.Delayable {
		intent.Request.Until = intent.Request.Until.Add(delay)
	}
	if intent.Request, err = a.widenRetry(ctx, intent); err != nil {
		return step.FleetPlan{}, err
	}
	plan, err := patiently(ctx, a.site, planner.Fleet, intent)
	plan.StartDelay = delay
	return plan, err
}

// widenRetry has a retry take in all of the earlier campaign, so that it takes
// over no pass unexamined. It reboots only what it selected itself.
func (a steps) widenRetry(ctx context.Context, intent step.FleetIntent) (api.FleetRequest, error) {
	request, retried := intent.Request, a.retried(ctx, intent.Request.RetryOf)
	if retried == nil {
		return request, nil
	}
	if len(request.Nodes) == 0 {
		own, err := patiently(ctx, a.site, planner.Fleet, intent)
		if err != nil {
			return request, err
		}
		if request.Nodes = own.Plan.Planned(); len(request.Nodes) == 0 {
			return request, finding.Stopf(api.InvalidRequest, "select other nodes, or leave retry_of out", "the retry of %s selects no tray that can be tested", retried.RunID)
		}
		request.Rack, request.Racks, request.Selector, request.All = "", nil, "", false
	}
	return campaign.Retry(*retried, request), nil
}

// retried is nil if this worker cannot tell how that campaign ended.
func (a steps) retried(ctx context.Context, id string) *api.Campaign {
	if id == "" {
		return nil
	}
	return results.Served(a.site.Temporal, a.site.State.LoadReport).Finished(ctx, id)
}

func (a steps) findSick(ctx context.Context, spec gate.Spec) ([]campaign.Sick, error) {
	sick, err := patiently(ctx, a.site, planner.Sick, spec)
	var collecting errgroup.Group
	collecting.SetLimit(4)
	for i := range sick {
		member, own := &sick[i], spec
		own.Subject.Node = member.Node
		collecting.Go(func() error {
			c := a.recorders.Of(workflowID(ctx)+"/"+member.Node, own).CollectOfMember(ctx, runID(ctx))
			if member.Kept, member.KeptOn = c.Kept, c.KeptOn; c.Kept != "" { // and its pods are about to go
				member.Finding.Fix = phrase.Bundle(member.Node, spec.Holder.Workflow, member.Node)
			}
			return nil
		})
	}
	return sick, cmp.Or(err, collecting.Wait())
}

func (a steps) assess(ctx context.Context, result api.CampaignResult) (changed api.Packed[api.Tray], err error) {
	retried := a.retried(ctx, result.RetryOf)
	err = a.site.Patiently(ctx, func() error {
		changed, err = planner.Assess(ctx, a.site, result, retried)
		return err
	})
	return changed, err
}

func (a steps) planClique(ctx context.Context, intent step.CliqueIntent) (step.CliquePlan, error) {
	return patiently(ctx, a.site, planner.Clique, intent)
}

// awaitClique adds nothing to the rack's history, however long it takes.
func (a steps) awaitClique(ctx context.Context, intent step.CliqueIntent, deadline time.Time) error {
	return planner.AwaitClique(ctx, a.site, intent, deadline)
}

func (a steps) readReboot(ctx context.Context, d step.Departure) (campaign.Rebooted, error) {
	return a.site.Rebooted(ctx, d)
}

func (a steps) awaitReturn(ctx context.Context, in step.Return) (campaign.Rebooted, error) {
	return a.site.AwaitReturn(ctx, in)
}

// relayOrders signals racks. Done here, a pause costs the campaign's history
// one activity, however many racks there are.
func (a steps) relayOrders(ctx context.Context, racks []string, orders api.Orders) error {
	var group errgroup.Group
	group.SetLimit(8)
	for _, id := range racks {
		group.Go(func() error {
			return unlessGone(a.site.Temporal.SignalWorkflow(ctx, id, "", step.OrdersSignal, orders))
		})
	}
	return group.Wait()
}

// adoptTray waits for the report of a tray that was started before a Reset.
// The report is empty if that tray was terminated, or never began.
func (a steps) adoptTray(ctx context.Context, id string) (api.Report, error) {
	report, _, err := results.Outcome[api.Report](ctx, a.site.Temporal, id)
	return report, unlessGone(err)
}

// recallRack waits for a rack that did not answer to its campaign, because of
// a Reset or a Terminate, and returns the last that it knew.
func (a steps) recallRack(ctx context.Context, id string) (api.CampaignResult, error) {
	result, cut, err := results.Outcome[api.CampaignResult](ctx, a.site.Temporal, id)
	if cut != nil {
		return results.Ask[api.CampaignResult](ctx, a.site.Temporal, id)
	}
	return result, unlessGone(err)
}

func unlessGone(err error) error {
	if results.Gone(err) {
		return nil
	}
	return err
}

func (a steps) notify(ctx context.Context, notice campaign.Notice) ([]api.Warning, error) {
	return webhook.Tell(ctx, a.site.Config.Webhook.URL.Reveal(), notice)
}

func (a steps) saveCampaign(ctx context.Context, result api.CampaignResult) error {
	report, err := results.Served(a.site.Temporal, a.site.State.LoadReport).Expand(ctx, result)
	if err != nil {
		return err
	}
	return a.save(ctx, a.site.State.SaveReport, report.RunID, func(p render.Printer) error { return p.Campaign(report) })
}
