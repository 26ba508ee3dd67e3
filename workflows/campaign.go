package workflows

import (
	"cmp"
	"fmt"
	"slices"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/activities"
	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/tally"
)

const (
	// startBatch keeps the racks that start in one workflow task within
	// Temporal's limit on a transaction.
	startBatch = 100
	// tellAllUpTo is the most trays whose every verdict a campaign's history
	// has room for. A larger one hears of passes when their rack ends.
	tellAllUpTo = 1000
)

// A campaign is the state of the workflow that racks answer to.
type campaign struct {
	request api.FleetRequest
	holder  api.Holder
	brief   activities.FleetBrief
	roll    api.Roll

	orders api.Orders
	// heard is the serial of the last orders of each rack that is at work.
	heard    map[string]int
	starting int // racks that are not at work yet
	active   int // racks that have not ended

	spared  map[string][]string // nodes, by clique
	racksIn map[string]int      // how many racks have trays in each clique
	// These hold nodes, so that news which comes twice counts once.
	setbacks, refusedLogins map[string]bool
	notices                 workflow.WaitGroup
}

// newCampaign also returns the context that the signal "cancel" ends.
func newCampaign(ctx workflow.Context, request api.FleetRequest) (*campaign, workflow.Context) {
	info := workflow.GetInfo(ctx)
	c := &campaign{
		request: request, holder: ownHolder(ctx), notices: workflow.NewWaitGroup(ctx),
		roll:  api.Roll{RunID: info.WorkflowExecution.ID, Running: true, StartedAt: api.At(info.WorkflowStartTime), RetryOf: request.RetryOf},
		heard: map[string]int{}, spared: map[string][]string{}, racksIn: map[string]int{}, setbacks: map[string]bool{}, refusedLogins: map[string]bool{},
	}
	answerProgress(ctx, c.progress)
	return c, c.listen(ctx)
}

func (c *campaign) progress() (api.Roll, error) {
	roll := c.roll
	roll.Paused = roll.Running && c.orders.Paused
	return tally.Judge(roll), nil
}

// plan reports whether there is a plan to follow.
func (c *campaign) plan(ctx workflow.Context, complaint error) bool {
	var err error
	if c.brief, err = planFleet(ctx, activities.FleetIntent{Request: c.request, Holder: c.holder}, complaint); err != nil {
		c.roll.Halt = judge.Lead(findingsOf(err))
		return false
	}
	plan := c.brief.Plan
	c.roll.Cluster, c.roll.Racks, c.roll.Warnings = plan.Cluster, plan.Racks, plan.Warnings
	for _, spare := range c.brief.Spared {
		c.spared[spare.Clique] = append(c.spared[spare.Clique], spare.Node)
	}
	for _, rack := range plan.Racks {
		for _, clique := range cliquesOf(rack.Trays) {
			c.racksIn[clique]++
		}
	}
	if c.brief.Searchable && c.request.Rack != "" {
		tag(ctx, api.RackAttribute, c.request.Rack)
	}
	return true
}

// cliquesOf lists the cliques that have a tray still to test.
func cliquesOf(trays []api.Tray) (cliques []string) {
	for _, t := range trays {
		if t.State == api.TrayPlanned {
			cliques = append(cliques, t.Clique)
		}
	}
	slices.Sort(cliques)
	return slices.Compact(cliques)
}

// runRacks returns when every rack has cleaned up, cancelled or not.
func (c *campaign) runRacks(ctx workflow.Context) {
	calm := lasting(ctx) // on which no wait fails
	for i := range c.roll.Racks {
		rack := &c.roll.Racks[i]
		if len(cliquesOf(rack.Trays)) == 0 {
			continue
		}
		if c.starting >= startBatch {
			_ = workflow.Await(calm, func() bool { return c.starting == 0 })
		}
		_ = workflow.Await(calm, func() bool { return c.active < c.brief.Plan.Parallel })
		sitOutPause(ctx, &c.orders, c.request.Until)
		if why, over := whyNot(ctx, c.orders, c.request.Until); over {
			tally.LeaveOut(rack.Trays, why)
			continue
		}
		c.active++
		c.starting++
		rack.RunID, rack.Running = childID(c.holder, fmt.Sprintf("rack-%d-%s", i+1, rack.Name)), true
		workflow.Go(ctx, func(ctx workflow.Context) {
			c.runRack(ctx, rack)
			c.active--
		})
	}
	c.show(ctx)
	_ = workflow.Await(calm, func() bool { return c.active == 0 })
}

func (c *campaign) runRack(ctx workflow.Context, rack *api.RackRoll) {
	calm := lasting(ctx)
	child := c.startRack(ctx, *rack)
	c.starting--
	roll, err := resultOf[api.Roll](calm, child)
	if alreadyStarted(err) {
		// It was started before a Reset. Once it has ended, a new one takes over its trays' reports.
		if c.recall(ctx, rack.RunID); ctx.Err() != nil {
			// It is no child of this life, so the cancellation has not reached it.
			_ = workflow.RequestCancelExternalWorkflow(calm, rack.RunID, "").Get(calm, nil) // it may have ended
		}
		roll, err = resultOf[api.Roll](calm, c.startRack(ctx, *rack))
	}
	delete(c.heard, rack.RunID)
	if len(roll.Racks) == 1 {
		*rack = roll.Racks[0]
	} else {
		c.bury(calm, rack, err)
	}
	for _, t := range rack.Trays {
		c.weigh(calm, t)
	}
	c.show(ctx)
}

func (c *campaign) startRack(ctx workflow.Context, rack api.RackRoll) workflow.Future {
	plan, orders := c.brief.Plan, c.orders
	assignment := &api.Assignment{Holder: c.holderOf(rack), Trays: rack.Trays, Orders: orders, TellAll: plan.Reboots <= tellAllUpTo, Searchable: c.brief.Searchable}
	for _, clique := range cliquesOf(rack.Trays) {
		assignment.Spared = append(assignment.Spared, c.spared[clique]...)
	}
	child := workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID: rack.RunID, StaticSummary: "Rack " + clipped(rack.Name), WaitForCancellation: true,
		ParentClosePolicy: enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL, // so that it cleans up even after a Terminate
	}), api.QualifyRackWorkflow, api.RackRequest{
		Rack: rack.Name, MaxFailures: plan.MaxFailures, Timeouts: plan.Timeouts, Until: c.request.Until, ClusterUID: plan.Cluster.UID, Assignment: assignment,
	})
	_ = child.GetChildWorkflowExecution().Get(lasting(ctx), nil) // its result has the same error
	c.heard[rack.RunID] = orders.Serial
	return child
}

func (c *campaign) holderOf(rack api.RackRoll) api.Holder {
	return api.Holder{Workflow: c.holder.Workflow, Token: c.holder.Token, Rack: rack.Name}
}

func (c *campaign) recall(ctx workflow.Context, id string) (roll api.Roll) {
	if err := workflow.ExecuteActivity(briefly(ctx, "Find out how a rack ended"), do.RecallRack, id).Get(ctx, &roll); err != nil {
		workflow.GetLogger(ctx).Warn("a rack's last state is unknown", "rack", id, "error", err)
	}
	return roll
}

// bury does for a rack that ended without a result what it would have done itself.
func (c *campaign) bury(ctx workflow.Context, rack *api.RackRoll, ended error) {
	if last := c.recall(ctx, rack.RunID); len(last.Racks) == 1 {
		*rack = last.Racks[0]
	}
	why := api.Finding{Reason: findingsOf(ended)[0].Reason, Message: "the rack's workflow ended without a result"}
	departure := activities.Departure{Holder: c.holderOf(*rack), ClusterUID: c.roll.Cluster.UID}
	for i := range rack.Trays {
		if t := &rack.Trays[i]; t.State == api.TrayRunning {
			settle(ctx, t, adopt(ctx, t.RunID), departure)
		}
	}
	tally.LeaveOut(rack.Trays, why)
	rack.Running, rack.Message, rack.Leftovers = false, why.Message, vacate(ctx, departure)
}

// weigh decides what one tray's result means for the whole campaign.
func (c *campaign) weigh(ctx workflow.Context, t api.Tray) {
	if t.Rebooted && t.Verdict != api.Pass && c.racksIn[t.Clique] > 1 && !slices.Contains(c.orders.Shunned, t.Node) {
		c.orders.Shunned = append(c.orders.Shunned, t.Node)
		c.reissue(ctx)
	}
	switch {
	case t.Finding.Reason == api.BreakerTripped:
		c.halt(ctx, t.Finding)
	case t.Finding.Reason == api.BMCAuth && t.RunID != "":
		// One BMC may be at fault. Two mean that the password is.
		if c.refusedLogins[t.Node] = true; len(c.refusedLogins) > 1 {
			c.halt(ctx, api.Finding{Reason: api.BMCAuth, Message: "the BMCs of two racks refused the password, so it is tried on no more"})
		}
	case tally.Setback(t) && t.Finding.Reason != api.Cancelled && !c.setbacks[t.Node]:
		if c.setbacks[t.Node] = true; len(c.setbacks) == 1 {
			c.notify(ctx, activities.Notice{
				Event: activities.FirstFailure, Node: t.Node, Verdict: t.Verdict, Reason: t.Finding.Reason, Message: t.Finding.Message,
			}, fmt.Sprintf("%s is the first tray to fail (%s)", t.Node, t.Finding.Reason))
		}
		if limit := c.brief.Plan.MaxFailures; len(c.setbacks) >= limit {
			c.halt(ctx, tooManyFailed(limit))
		}
	}
}

func tooManyFailed(limit int) api.Finding {
	return api.Finding{Reason: api.TooManyFailed, Message: fmt.Sprintf("the campaign halted at its limit on failed trays, which is %d", limit)}
}

// halt lets the trays that are under way finish, and no other start.
func (c *campaign) halt(ctx workflow.Context, why api.Finding) {
	if c.orders.Halt.Reason == "" {
		c.orders.Halt, c.roll.Halt = why, why
		c.reissue(ctx)
		c.notify(ctx, activities.Notice{Event: activities.Halted, Reason: why.Reason, Message: why.Message}, fmt.Sprintf("halted (%s)", why.Reason))
	}
}

// notify keeps nobody waiting but the campaign's end.
func (c *campaign) notify(ctx workflow.Context, notice activities.Notice, text string) {
	notice.RunID, notice.Text = c.roll.RunID, "rejoin: "+text
	c.notices.Go(lasting(ctx), func(ctx workflow.Context) {
		var warnings []api.Warning
		if workflow.ExecuteActivity(briefly(ctx, "Tell the webhook, if there is one"), do.Notify, notice).Get(ctx, &warnings) != nil {
			warnings = []api.Warning{{Code: api.WarnWebhookFailed, Message: "no worker told the webhook of the event " + string(notice.Event)}}
		}
		c.roll.Warnings = append(c.roll.Warnings, warnings...)
	})
}

func (c *campaign) conclude(ctx workflow.Context) (api.Roll, error) {
	final := c.roll
	if why, over := whyNot(ctx, c.orders, c.request.Until); over && tally.Judge(final).Summary.NotRun > 0 || ctx.Err() != nil {
		final.Halt = cmp.Or(final.Halt, why)
	}
	ctx = lasting(ctx)
	final.Running = false
	final = tally.Judge(final)

	c.notices.Wait(ctx)
	c.notify(ctx, activities.Notice{Event: activities.Finished, Verdict: final.Verdict, Reason: final.Halt.Reason, Message: final.Message, Summary: final.Summary},
		fmt.Sprintf("finished with the verdict %s; %d passed, %d failed", final.Verdict, final.Summary.Pass, final.Summary.Fail))
	c.notices.Wait(ctx)
	final.Warnings, final.FinishedAt = c.roll.Warnings, api.At(workflow.Now(ctx))
	if err := workflow.ExecuteActivity(briefly(ctx, "Keep the report in the state folder"), do.SaveCampaign, final).Get(ctx, nil); err != nil {
		workflow.GetLogger(ctx).Warn("the report is kept in the workflows' histories only", "error", err)
	}
	c.roll = final
	c.show(ctx)
	if c.brief.Searchable {
		tag(ctx, api.VerdictAttribute, string(final.Verdict))
	}
	return ending(final)
}
