package workflows

import (
	"errors"

	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/step"
)

// deedsPerHistory is how many turns and trays a rack takes before it continues as new.
const deedsPerHistory = 200

// A rack is the state of one rack's workflow.
type rack struct {
	campaign.Rack
	request api.RackRequest
	id      string
	inbox   inbox

	turn   step.CliquePlan
	window marks  // of this turn
	ticket string // with which it has asked for clearance, if it has
	// mayHold is false only once the rack knows that it has nothing in the cluster.
	mayHold   bool
	leftovers []string

	deeds int
	done  bool
}

func newRack(ctx workflow.Context, request api.RackRequest) *rack {
	r := &rack{request: request, id: workflow.GetInfo(ctx).WorkflowExecution.ID, mayHold: true}
	r.Rack = campaign.Rack{Assignment: request.Assignment, MaxFailures: request.MaxFailures, Until: request.Until}
	answerProgress(ctx, "A line for each tray, so far", r.progress)
	if r.Searchable {
		tag(ctx, keyword(api.RackAttribute, request.Rack))
	}
	return r
}

func (r *rack) progress() api.CampaignResult {
	return campaign.Tally(api.CampaignResult{
		RunID: r.Holder.Workflow, Running: !r.done, Paused: (r.Orders.Paused || r.inbox.held) && !r.done,
		Racks: []api.RackResult{{Name: r.request.Rack, RunID: r.id, Running: !r.done, Message: r.status(), Trays: r.Trays, Warnings: r.Warnings, Leftovers: r.leftovers}},
	})
}

// goesOn sits out a pause, and reports whether there is a tray to test after it.
func (r *rack) goesOn(ctx workflow.Context) bool {
	if r.Finished() {
		return false
	}
	if r.readOrders(ctx); r.paused() {
		r.giveWay(ctx)
	}
	why, over := sitOut(ctx, r.paused, &r.Orders, r.Until)
	if why.Reason == api.Cancelled && r.inbox.cancelled {
		why.Message = "the rack was cancelled"
	}
	if over {
		r.Stop(why)
	}
	return !over
}

// interrupted reports whether the next tray has to wait, or will never start.
func (r *rack) interrupted(ctx workflow.Context) bool {
	r.readOrders(ctx)
	_, over := campaign.Over(r.Orders, moment(ctx, r.Until))
	return over || r.paused()
}

func (r *rack) takeTurn(ctx workflow.Context) {
	r.deeds++
	r.BeginTurn()
	err := r.setUp(ctx)
	if err == nil {
		err = r.testTrays(ctx)
	}
	r.closeWindow(ctx)
	r.tearDown(ctx)
	if errors.Is(err, errUncleared) {
		if err = nil; !r.interrupted(ctx) && r.awaitClearance(ctx, r.Until.Sub(workflow.Now(ctx))) {
			return // with its ticket, for the next turn
		}
	}
	r.giveWay(ctx)
	if err != nil && ctx.Err() == nil {
		if wait, news := r.Overcome(finding.Lead(findingsOf(err))); wait {
			r.waitOut(ctx)
		} else if news != nil {
			r.tell(ctx, *news)
		}
	}
	r.show(ctx)
}

// setUp makes what the trays of a clique borrow.
func (r *rack) setUp(ctx workflow.Context) error {
	if err := r.planTurn(ctx); err != nil || len(r.turn.Ready) == 0 {
		return err
	}
	if err := r.removeLeftovers(ctx); err != nil {
		return err
	}
	r.mayHold = true
	if err := lockClique(ctx, r.turn.Spec); err != nil {
		return err
	}
	if err := r.window.openFor(ctx, r.turn.Spec); err != nil {
		return err
	}
	return createProbe(ctx, r.turn.Spec)
}

func (r *rack) planTurn(ctx workflow.Context) (err error) {
	intent := r.intent()
	if last := r.turn.Spec.Subject; last.Clique == r.Clique {
		intent.Standing = last.Members
	}
	if r.turn, err = ask(described(ctx, "Look at the clique and its tenants"), step.PlanClique, intent); err != nil {
		return err
	}
	for _, t := range r.turn.Refused {
		campaign.Update(r.Trays, t)
		r.tell(ctx, t)
	}
	if len(r.turn.Obstacles) == 0 {
		r.Await(api.Finding{})
	}
	return finding.Stop(r.turn.Obstacles...)
}

func (r *rack) intent() step.CliqueIntent {
	return step.CliqueIntent{
		Holder: r.Holder, ClusterUID: r.request.ClusterUID, Until: r.Until, Timeouts: r.request.Timeouts,
		Clique: r.Clique, Trays: r.Due(), Shunned: r.Shunned(), Windows: r.Windows, Stale: r.request.Stale,
	}
}

// removeLeftovers keeps a probe of the last turn from being taken for this one's.
func (r *rack) removeLeftovers(ctx workflow.Context) error {
	if len(r.leftovers) > 0 {
		r.tearDown(ctx)
	}
	if len(r.leftovers) > 0 {
		return finding.Stopf(api.RackStopped, "", "the last probe cannot be removed: %s", r.leftovers[0])
	}
	return nil
}

// closeWindow waits once a turn, for all the trays that it rebooted.
func (r *rack) closeWindow(ctx workflow.Context) {
	// Each tray has prolonged the marks.
	r.window.Expires, r.window.warnings = r.turn.Spec.Window(workflow.Now(ctx)).Expires, r.Warnings
	r.window.handBack(ctx, r.window.Protection.Monitored && r.Settling(r.turn.Ready))
	r.Warnings, r.window = r.window.warnings, marks{}
}

// tearDown gives everything back, so that a rack that waits is in nobody's way.
func (r *rack) tearDown(ctx workflow.Context) {
	if r.mayHold {
		r.leftovers = vacate(lasting(ctx), r.departure())
		r.mayHold = len(r.leftovers) > 0
	}
}

func (r *rack) departure() step.Departure {
	return step.Departure{Holder: r.Holder, ClusterUID: r.request.ClusterUID}
}

func vacate(ctx workflow.Context, departure step.Departure) (leftovers []string) {
	remains, err := ask(described(ctx, "Remove all that the rack has made"), step.CleanUp, departure)
	if err != nil {
		return []string{"the probe and lock of the rack " + departure.Holder.Rack + " may remain: " + err.Error()}
	}
	return remains.Leftovers
}

func (r *rack) waitOut(ctx workflow.Context) {
	r.show(ctx)
	r.turn = step.CliquePlan{}
	deadline := r.Yield(workflow.Now(ctx))
	waiting, giveUp := workflow.WithCancel(ctx)
	free := workflow.ExecuteActivity(described(waiting, "Wait until the clique is free"), step.AwaitClique, r.intent(), deadline)
	// However the wait ends, the next turn looks for itself.
	_ = workflow.Await(ctx, func() bool { return free.IsReady() || r.Orders.Halt.Reason != "" })
	giveUp()
}

func (r *rack) historyIsLong(ctx workflow.Context) bool {
	return r.ticket == "" && (r.deeds >= deedsPerHistory || r.deeds > 0 && workflow.GetInfo(ctx).GetContinueAsNewSuggested())
}

func (r *rack) conclude(ctx workflow.Context) (api.CampaignResult, error) {
	r.tearDown(ctx)
	r.done = true
	result := withTraysFate(ctx, r.progress())
	r.show(ctx)
	if r.Searchable {
		tag(ctx, keyword(api.VerdictAttribute, string(result.Verdict)))
	}
	return ending(result, result.Verdict, result.Message)
}
