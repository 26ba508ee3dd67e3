package workflows

import (
	"fmt"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/step"
)

// startBatch keeps the racks that start in one workflow task within
// Temporal's limit on a transaction.
const startBatch = 100

// assessPause keeps a day's outage within Temporal's limit on a history.
const assessPause = 30 * time.Second

// A fleet is the state of the workflow that racks answer to.
type fleet struct {
	campaign.Fleet
	request    api.FleetRequest
	holder     api.Holder
	searchable bool
	// assesses is false of a campaign that began before trays recorded their attempts.
	assesses bool

	// held says, by workflow ID, which racks have been paused by themselves.
	held map[string]bool
	// rebooted has, by rack, the last tray that was sent its reset.
	rebooted map[string]step.Rebooted

	// heard is the serial of the last orders of each rack that is at work.
	heard    map[string]int
	starting int // racks that are not at work yet
	active   int // racks that have not ended
	notices  workflow.WaitGroup
}

// newFleet also returns the context that the signal "cancel" ends.
func newFleet(ctx workflow.Context, request api.FleetRequest) (*fleet, workflow.Context) {
	info := workflow.GetInfo(ctx)
	f := &fleet{request: request, holder: ownHolder(ctx), heard: map[string]int{}, notices: workflow.NewWaitGroup(ctx)}
	f.Result = api.CampaignResult{RunID: info.WorkflowExecution.ID, Running: true, StartedAt: api.At(info.WorkflowStartTime), RetryOf: request.RetryOf}
	by := originOf(ctx, request.StartedBy, request.Note)
	f.Result.StartedBy, f.Result.Note = by.startedBy, by.note
	answerProgress(ctx, "A line for each tray, so far", f.progress)
	if f.assesses = changed(ctx, "assessed"); f.assesses {
		f.Result.Sample = request.Sample
	}
	return f, f.listen(ctx)
}

// plan reports whether there is a plan to follow.
func (f *fleet) plan(ctx workflow.Context, delayable bool, complaint error) bool {
	plan, err := planFleet(ctx, step.FleetIntent{Request: f.request, Holder: f.holder, Delayable: delayable}, complaint)
	if err != nil {
		f.Result.Halt = finding.Lead(findingsOf(err))
		return false
	}
	if f.Result.StartedAt = api.At(f.Result.StartedAt.Add(plan.StartDelay)); delayable {
		f.request.Until = f.request.Until.Add(plan.StartDelay)
	}
	if !f.assesses {
		plan.Plan.Canary = 0
	}
	f.Follow(plan.Plan, plan.Spared)
	if f.searchable = plan.Searchable; f.searchable && f.request.Rack != "" {
		tag(ctx, keyword(api.RackAttribute, f.request.Rack))
	}
	return true
}

// runRacks returns when every rack has cleaned up, cancelled or not.
func (f *fleet) runRacks(ctx workflow.Context) {
	calm := lasting(ctx) // on which no wait fails
	f.show(ctx)
	for i := range f.Result.Racks {
		rack := &f.Result.Racks[i]
		if len(campaign.Cliques(rack.Trays)) == 0 {
			continue
		}
		if f.starting >= startBatch {
			_ = workflow.Await(calm, func() bool { return f.starting == 0 })
		}
		_ = workflow.Await(calm, func() bool { return f.active < f.Plan.Parallel })
		if why, over := sitOutPause(ctx, &f.Orders, f.request.Until); over {
			campaign.LeaveOut(rack.Trays, why)
			continue
		}
		f.active++
		f.starting++
		rack.RunID, rack.Running = childID(f.holder, fmt.Sprintf("rack-%d-%s", i+1, rack.Name)), true
		workflow.Go(ctx, func(ctx workflow.Context) {
			f.runRack(ctx, rack)
			f.active--
		})
	}
	f.show(ctx)
	_ = workflow.Await(calm, func() bool { return f.active == 0 })
}

func (f *fleet) runRack(ctx workflow.Context, rack *api.RackResult) {
	calm := lasting(ctx)
	child := f.startRack(ctx, *rack)
	f.starting--
	result, err := resultOf[api.CampaignResult](calm, child)
	if alreadyStarted(err) {
		// It was started before a Reset. Once it has ended, a new one takes over its trays' reports.
		if recall(ctx, rack.RunID); ctx.Err() != nil {
			// It is no child of this life, so the cancellation has not reached it.
			_ = workflow.RequestCancelExternalWorkflow(calm, rack.RunID, "").Get(calm, nil) // it may have ended
		}
		result, err = resultOf[api.CampaignResult](calm, f.startRack(ctx, *rack))
	}
	delete(f.heard, rack.RunID)
	if len(result.Racks) == 1 {
		campaign.Take(rack, result.Racks[0])
	} else {
		f.finishFor(calm, rack, err)
	}
	for _, t := range rack.Trays {
		f.weigh(calm, t)
	}
	f.heed(calm, campaign.Parting(rack.Name, rack.Trays))
	f.alert(calm, f.Stopped(*rack))
	f.show(ctx)
}

func (f *fleet) startRack(ctx workflow.Context, rack api.RackResult) workflow.Future {
	assignment := f.Assign(rack, f.request.Windows...)
	assignment.Holder, assignment.Searchable = f.holderOf(rack), f.searchable
	child := workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID: rack.RunID, StaticSummary: "Rack " + clipped(rack.Name), WaitForCancellation: true, Memo: origin{f.Result.StartedBy, f.Result.Note}.memo(),
		ParentClosePolicy: enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL, // so that it cleans up even after a Terminate
	}), api.QualifyRackWorkflow, api.RackRequest{
		Rack: rack.Name, Stale: f.request.Stale, MaxFailures: f.Plan.MaxFailures, Timeouts: f.timeouts(), Until: f.request.Until,
		ClusterUID: f.Plan.Cluster.UID, Assignment: assignment,
	})
	_ = child.GetChildWorkflowExecution().Get(lasting(ctx), nil) // its result has the same error
	f.heard[rack.RunID] = assignment.Orders.Serial
	return child
}

func (f *fleet) holderOf(rack api.RackResult) api.Holder {
	return api.Holder{Workflow: f.holder.Workflow, Token: f.holder.Token, Rack: rack.Name}
}

func recall(ctx workflow.Context, id string) api.CampaignResult {
	last, err := ask(described(ctx, "Find out how a rack ended"), step.RecallRack, id)
	if err != nil {
		workflow.GetLogger(ctx).Warn("a rack's last state is unknown", "rack", id, "error", err)
	}
	return last
}

// finishFor does for a rack that ended without a result what it would have done itself.
func (f *fleet) finishFor(ctx workflow.Context, rack *api.RackResult, ended error) {
	if last := recall(ctx, rack.RunID); len(last.Racks) == 1 {
		campaign.Take(rack, last.Racks[0])
	}
	why := api.Finding{Reason: findingsOf(ended)[0].Reason, Message: "the rack's workflow ended without a result"}
	departure := step.Departure{Holder: f.holderOf(*rack), ClusterUID: f.Result.Cluster.UID}
	for i := range rack.Trays {
		if t := &rack.Trays[i]; t.State == api.TrayRunning {
			enter(ctx, t, adopt(ctx, t.RunID), departure)
		}
	}
	campaign.LeaveOut(rack.Trays, why)
	rack.Running, rack.Message, rack.Leftovers = false, why.Message, vacate(ctx, departure)
}

func (f *fleet) weigh(ctx workflow.Context, t api.Tray) {
	for _, notice := range f.Weigh(t, workflow.Now(ctx)) {
		f.notify(ctx, notice)
	}
	f.alert(ctx, f.Down(t))
}

// alert is notify for the events that a history may be too old to have.
func (f *fleet) alert(ctx workflow.Context, notices []campaign.Notice) {
	for _, notice := range notices {
		if changed(ctx, "tell-of-trays-and-racks") {
			f.notify(ctx, notice)
		}
	}
}

// notify keeps nobody waiting but the campaign's end.
func (f *fleet) notify(ctx workflow.Context, notice campaign.Notice) {
	f.notices.Go(lasting(ctx), func(ctx workflow.Context) {
		warnings, err := ask(briefly(ctx, "Tell the webhook, if there is one"), step.Notify, notice)
		if err != nil {
			warnings = []api.Warning{{Code: api.WarnWebhookFailed, Message: "no worker told the webhook of the event " + string(notice.Event)}}
		}
		f.Result.Warnings = append(f.Result.Warnings, warnings...)
	})
}

// assess holds the trays against the cluster as it is at the end. It waits out
// an outage for as long as the campaign could have gone on.
func (f *fleet) assess(ctx workflow.Context) {
	for f.assesses && len(f.Result.Racks) > 0 {
		trays, err := ask(briefly(lasting(ctx), "See which results hold now"), step.Assess, f.Result)
		if err != nil {
			why := finding.Lead(findingsOf(err))
			passing := campaign.Transient(why.Reason) || why.Reason == api.InvalidRequest // the inventory
			if passing && workflow.Now(ctx).Before(f.request.Until) && workflow.Sleep(ctx, assessPause) == nil {
				continue
			}
			trays = campaign.Unassessed(f.Result.Racks, why)
		}
		f.Result.Racks = campaign.Amended(f.Result.Racks, trays)
		return
	}
}

func (f *fleet) conclude(ctx workflow.Context) (api.CampaignResult, error) {
	f.assess(ctx)
	final := withTraysFate(ctx, f.Conclude(moment(ctx, f.request.Until)))
	ctx = lasting(ctx)
	f.notices.Wait(ctx)
	f.notify(ctx, campaign.LastNotice(final))
	f.notices.Wait(ctx)
	final.Warnings, final.FinishedAt = f.Result.Warnings, api.At(workflow.Now(ctx))
	if err := do(briefly(ctx, "Keep the report in the state folder"), step.SaveCampaign, final); err != nil {
		workflow.GetLogger(ctx).Warn("the report is kept in the workflows' histories only", "error", err)
	}
	f.Result = final
	f.show(ctx)
	if f.searchable {
		tag(ctx, keyword(api.VerdictAttribute, string(final.Verdict)))
	}
	return ending(final, final.Verdict, final.Message)
}

// timeouts leaves the links' to each tray's worker, unless it was asked for: a worker
// of the first release refuses a tray's request that has it, even in mid-reboot.
func (f *fleet) timeouts() api.Timeouts {
	t := f.Plan.Timeouts
	t.PeersConnected = f.request.Timeouts.PeersConnected
	return t
}
