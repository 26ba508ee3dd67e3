package workflows

import (
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/activities"
	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/tally"
)

const (
	// deedsPerHistory is how many turns and trays a rack takes before it
	// continues as new.
	deedsPerHistory = 200
	// glance is how long a rack waits for one clique while it has others to try.
	glance = 10 * time.Second
)

// A rack is the state of one rack's workflow. It takes its cliques in turns:
// set up, test trays for as long as nothing changes, tear down.
type rack struct {
	*api.Assignment
	request api.RackRequest
	id      string
	inbox   workflow.ReceiveChannel

	clique string            // of this turn
	muster activities.Muster // likewise
	window cover             // likewise
	// mayHold is false only once the rack knows that it has nothing in the cluster.
	mayHold   bool
	leftovers []string

	message string
	deeds   int
	done    bool
}

func newRack(ctx workflow.Context, request api.RackRequest) *rack {
	r := &rack{Assignment: request.Assignment, request: request, id: workflow.GetInfo(ctx).WorkflowExecution.ID, mayHold: true}
	r.inbox = signal(ctx, activities.OrdersSignal, "Sent by the rack's campaign")
	answerProgress(ctx, r.progress)
	workflow.Go(lasting(ctx), r.hearOrders)
	if r.Searchable {
		tag(ctx, api.RackAttribute, request.Rack)
	}
	return r
}

func (r *rack) progress() (api.Roll, error) {
	return tally.Judge(api.Roll{
		RunID: r.Holder.Workflow, Running: !r.done, Paused: r.Orders.Paused && !r.done,
		Racks: []api.RackRoll{{Name: r.request.Rack, RunID: r.id, Running: !r.done, Message: r.message, Trays: r.Trays, Warnings: r.Warnings, Leftovers: r.leftovers}},
	}), nil
}

// goesOn sits out a pause, and reports whether there is a tray to test after it.
func (r *rack) goesOn(ctx workflow.Context) bool {
	if r.nextPlanned() < 0 {
		return false
	}
	r.readOrders()
	sitOutPause(ctx, &r.Orders, r.request.Until)
	why, over := whyNot(ctx, r.Orders, r.request.Until)
	if over {
		r.stop(why)
	}
	return !over
}

// interrupted reports whether the next tray has to wait, or will never start.
func (r *rack) interrupted(ctx workflow.Context) bool {
	r.readOrders()
	_, over := whyNot(ctx, r.Orders, r.request.Until)
	return over || r.Orders.Paused
}

func (r *rack) stop(why api.Finding) {
	if r.nextPlanned() >= 0 {
		r.message = why.Message
		tally.LeaveOut(r.Trays, why)
	}
}

// nextPlanned looks on from where the last turn left off. It is -1 if no tray is left.
func (r *rack) nextPlanned() int {
	for step := range r.Trays {
		if i := (r.Next + step) % len(r.Trays); r.Trays[i].State == api.TrayPlanned {
			return i
		}
	}
	return -1
}

// due lists the trays that this turn's clique has yet to test.
func (r *rack) due() (trays []*api.Tray) {
	for i := range r.Trays {
		if t := &r.Trays[i]; t.State == api.TrayPlanned && t.Clique == r.clique {
			trays = append(trays, t)
		}
	}
	return trays
}

func (r *rack) takeTurn(ctx workflow.Context) {
	r.deeds++
	r.Next = r.nextPlanned()
	r.clique = r.Trays[r.Next].Clique

	err := r.setUp(ctx)
	if err == nil {
		err = r.testTrays(ctx)
	}
	r.closeWindow(ctx)
	r.tearDown(ctx)
	if err != nil && ctx.Err() == nil {
		r.overcome(ctx, judge.Lead(findingsOf(err)))
	}
	r.show(ctx)
}

// setUp makes what the trays of a clique borrow.
func (r *rack) setUp(ctx workflow.Context) error {
	if err := r.musterClique(ctx); err != nil || len(r.muster.Ready) == 0 {
		return err
	}
	for _, step := range []func(workflow.Context) error{
		r.removeLeftovers,
		r.lockClique,
		r.openWindow,
		r.createProbe,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *rack) musterClique(ctx workflow.Context) error {
	roster := r.roster()
	if r.muster.Run.Subject.Clique == r.clique {
		roster.Standing = r.muster.Run.Subject.Members
	}
	r.muster = activities.Muster{}
	if err := workflow.ExecuteActivity(described(ctx, "Look at the clique and its tenants"), do.MusterClique, roster).Get(ctx, &r.muster); err != nil {
		return err
	}
	for _, t := range r.muster.Refused {
		replace(r.Trays, t)
		r.tell(ctx, t)
	}
	if len(r.muster.Obstacles) > 0 {
		return activities.Stop(r.muster.Obstacles...)
	}
	r.await(api.Finding{})
	return nil
}

func (r *rack) roster() activities.Roster {
	roster := activities.Roster{
		Holder: r.Holder, ClusterUID: r.request.ClusterUID, Until: r.request.Until, Timeouts: r.request.Timeouts,
		Clique: r.clique, Shunned: slices.Concat(r.Spared, r.Orders.Shunned),
	}
	for _, t := range r.Trays {
		switch {
		case t.Clique != r.clique:
		case t.State == api.TrayPlanned:
			roster.Trays = append(roster.Trays, t.Node)
		case t.Rebooted && t.Verdict != api.Pass:
			roster.Shunned = append(roster.Shunned, t.Node)
		}
	}
	return roster
}

// removeLeftovers keeps a probe of the last turn from being taken for this one's.
func (r *rack) removeLeftovers(ctx workflow.Context) error {
	if len(r.leftovers) > 0 {
		r.tearDown(ctx)
	}
	if len(r.leftovers) > 0 {
		return activities.Stop(api.Finding{Reason: api.RackStopped, Message: "the last probe cannot be removed: " + r.leftovers[0]})
	}
	return nil
}

func (r *rack) lockClique(ctx workflow.Context) error {
	r.mayHold = true
	return workflow.ExecuteActivity(seenThrough(ctx, "Keep other runs out of the clique"), do.LockClique, r.muster.Run).Get(ctx, nil)
}

func (r *rack) createProbe(ctx workflow.Context) error {
	return workflow.ExecuteActivity(seenThrough(ctx, "Create the probe workload"), do.CreateProbe, r.muster.Run).Get(ctx, nil)
}

// tearDown gives everything back, so that a rack that waits is in nobody's way.
func (r *rack) tearDown(ctx workflow.Context) {
	if r.mayHold {
		r.leftovers = vacate(lasting(ctx), r.departure())
		r.mayHold = len(r.leftovers) > 0
	}
}

func (r *rack) departure() activities.Departure {
	return activities.Departure{Holder: r.Holder, ClusterUID: r.request.ClusterUID}
}

func vacate(ctx workflow.Context, departure activities.Departure) (leftovers []string) {
	var after activities.Aftermath
	if err := workflow.ExecuteActivity(described(ctx, "Remove all that the rack has made"), do.CleanUp, departure).Get(ctx, &after); err != nil {
		return []string{"the probe and lock of the rack " + departure.Holder.Rack + " may remain: " + err.Error()}
	}
	return after.Leftovers
}

// transient reports whether an obstacle can be waited out.
func transient(reason api.Reason) bool {
	return reason == api.DomainBusy || reason == api.CliqueLocked || reason == api.ClusterUnreachable
}

// overcome deals with what ended a turn.
func (r *rack) overcome(ctx workflow.Context, obstacle api.Finding) {
	switch {
	case transient(obstacle.Reason):
		r.waitOut(ctx, obstacle)
	case obstacle.Reason == api.DomainNotFormed:
		r.message = obstacle.Message
		for _, t := range r.due() {
			t.State, t.Finding = api.TrayNotRun, obstacle
		}
	default:
		next := r.nextPlanned()
		if r.stop(obstacle); next >= 0 {
			r.tell(ctx, r.Trays[next]) // a tripped breaker stops more than this rack
		}
	}
}

// await notes what the clique's trays are waiting for, if anything.
func (r *rack) await(obstacle api.Finding) {
	if r.message = ""; obstacle.Reason != "" {
		r.message = "waiting: " + obstacle.Message
	}
	for _, t := range r.due() {
		t.Finding = obstacle
	}
}

func (r *rack) waitOut(ctx workflow.Context, obstacle api.Finding) {
	r.await(obstacle)
	r.show(ctx)
	r.muster = activities.Muster{}
	deadline := r.request.Until
	for step := range r.Trays {
		if i := (r.Next + step) % len(r.Trays); r.Trays[i].State == api.TrayPlanned && r.Trays[i].Clique != r.clique {
			r.Next, deadline = i, slices.MinFunc([]time.Time{deadline, workflow.Now(ctx).Add(glance)}, time.Time.Compare)
			break
		}
	}
	waiting, giveUp := workflow.WithCancel(ctx)
	free := workflow.ExecuteActivity(described(waiting, "Wait until the clique is free"), do.AwaitClique, r.roster(), deadline)
	// However the wait ends, the next turn looks for itself.
	_ = workflow.Await(ctx, func() bool { return free.IsReady() || r.Orders.Halt.Reason != "" })
	giveUp()
}

func (r *rack) historyIsLong(ctx workflow.Context) bool {
	return r.deeds >= deedsPerHistory || r.deeds > 0 && workflow.GetInfo(ctx).GetContinueAsNewSuggested()
}

func (r *rack) continueAsNew(ctx workflow.Context) error {
	r.readOrders()
	return workflow.NewContinueAsNewError(ctx, api.QualifyRackWorkflow, r.request)
}

func (r *rack) conclude(ctx workflow.Context) (api.Roll, error) {
	r.tearDown(ctx)
	r.done = true
	roll, _ := r.progress()
	r.show(ctx)
	if r.Searchable {
		tag(ctx, api.VerdictAttribute, string(roll.Verdict))
	}
	return ending(roll)
}
