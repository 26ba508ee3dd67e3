package workflows

import (
	"cmp"
	"fmt"
	"slices"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/activities"
	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/tally"
)

// testTrays goes on for as long as the probe is good for the next tray. After
// a pass it runs no activity, so that the next reset follows at once.
func (r *rack) testTrays(ctx workflow.Context) error {
	if len(r.muster.Recorded) > 0 {
		return r.adoptTrays(ctx)
	}
	for i, name := range r.muster.Ready {
		if r.interrupted(ctx) || i > 0 && r.historyIsLong(ctx) {
			break
		}
		t := find(r.Trays, name)
		adopted := r.test(ctx, t)
		if t.Verdict != api.Pass && !t.Rebooted {
			if again, err := r.reconsider(ctx, t, i == 0, adopted); again {
				return err
			}
		}
		r.tell(ctx, *t)
		r.show(ctx)
		if err := r.damage(*t); err != nil || t.Rebooted && t.Verdict != api.Pass {
			return err // the next turn forms the probe without it
		}
	}
	return nil
}

// adoptTrays takes up the trays of a life before a Reset. It sees each to its
// end, whatever the others' verdicts: one may still need the probe.
func (r *rack) adoptTrays(ctx workflow.Context) (err error) {
	for _, name := range r.muster.Recorded {
		t := find(r.Trays, name)
		r.test(ctx, t)
		r.tell(ctx, *t)
		r.show(ctx)
		err = cmp.Or(err, r.damage(*t))
	}
	return err
}

// test reports whether the result is that of a run from before a Reset.
func (r *rack) test(ctx workflow.Context, t *api.Tray) (adopted bool) {
	r.deeds++
	t.State, t.Finding, t.RunID = api.TrayRunning, api.Finding{}, childID(r.Holder, t.Node)
	if t.Attempts++; t.Attempts > 1 {
		t.RunID += fmt.Sprintf("/%d", t.Attempts)
	}
	r.show(ctx)
	child := workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID: t.RunID, StaticSummary: "SDN20-02 on " + t.Node, WaitForCancellation: true,
		WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		ParentClosePolicy:     enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL,
	}), api.CertifyNodeWorkflow, api.NodeRequest{
		Node: t.Node, Members: r.muster.Run.Subject.Members, Timeouts: r.request.Timeouts, Until: r.request.Until, ClusterUID: r.request.ClusterUID,
		Loan: &api.Loan{Holder: r.Holder, Clique: r.clique, SharedUUID: t.SharedUUID, Guarded: !r.muster.Run.Guard.Idle()},
	})
	report, err := resultOf[api.Report](lasting(ctx), child)
	if adopted = alreadyStarted(err); adopted {
		report = adopt(ctx, t.RunID)
	}
	settle(lasting(ctx), t, report, r.departure())
	return adopted
}

// adopt returns an empty report if there is none to be had.
func adopt(ctx workflow.Context, id string) (report api.Report) {
	if err := workflow.ExecuteActivity(described(ctx, "Wait for a tray that is under way already"), do.AdoptTray, id).Get(ctx, &report); err != nil {
		return api.Report{}
	}
	return report
}

// settle enters a tray's result. An empty report is that of a workflow that was cut short.
func settle(ctx workflow.Context, t *api.Tray, report api.Report, rack activities.Departure) {
	if report.Verdict == "" {
		report.Verdict, report.Reason, report.Message = api.Error, api.Cancelled, "the tray's workflow ended without a verdict"
	}
	fate := activities.Fate{Rebooted: !report.RebootRequestedAt.IsZero()}
	if report.Verdict != api.Pass && report.Verdict != api.Blocked {
		fate.Down = fate.Rebooted && !report.PostReboot.NodeRegistered
		rack.Node = t.Node
		var seen activities.Fate
		if workflow.ExecuteActivity(described(ctx, "See whether "+t.Node+" is back"), do.ReadFate, rack).Get(ctx, &seen) == nil && seen.Rebooted {
			fate = seen
		}
	}
	t.State, t.Verdict, t.Rebooted, t.Down = api.TrayDone, report.Verdict, fate.Rebooted, fate.Down
	if report.Verdict != api.Pass {
		t.Finding = api.Finding{Reason: report.Reason, Message: report.Message}
	}
}

// reconsider puts back a tray that was not rebooted, through no fault of its
// own. The error is what the rack has to overcome before it tries again.
func (r *rack) reconsider(ctx workflow.Context, t *api.Tray, onNewProbe, adopted bool) (again bool, err error) {
	switch reason := t.Finding.Reason; {
	case transient(reason), reason == api.Expired:
		err = activities.Stop(t.Finding)
	case reason == api.Cancelled && (ctx.Err() != nil || adopted):
	case !onNewProbe && slices.Contains([]api.Reason{api.NodeNotReady, api.NodeCordoned, api.NodeNotFound, api.TooFewMembers, api.DomainNotFormed}, reason):
		// The cause may be another member, which the next muster leaves out.
	default:
		return false, nil
	}
	t.State, t.Verdict, t.Finding, t.RunID = api.TrayPlanned, "", api.Finding{}, ""
	return true, err
}

// damage says why no further tray may follow this one, if none may.
func (r *rack) damage(t api.Tray) error {
	stop := func(reason api.Reason, format string) error {
		return activities.Stop(api.Finding{Reason: reason, Message: fmt.Sprintf(format, t.Node)})
	}
	switch reason := t.Finding.Reason; {
	case t.Down:
		return stop(api.RackStopped, "%s has not come back, so no other tray of its rack is rebooted")
	case reason == api.BMCAuth:
		return stop(api.BMCAuth, "the BMC of %s refused the password, so it is tried on no other of its rack")
	case !t.Rebooted && (reason == api.BreakerTripped || reason == api.DomainNotFormed):
		return activities.Stop(t.Finding)
	case tally.Setback(t) && r.setbacks() >= r.request.MaxFailures:
		return activities.Stop(tooManyFailed(r.request.MaxFailures))
	}
	return nil
}

func (r *rack) setbacks() (n int) {
	for _, t := range r.Trays {
		if tally.Setback(t) {
			n++
		}
	}
	return n
}

// tell sends the campaign news of a tray. It waits only for bad news to arrive.
func (r *rack) tell(ctx workflow.Context, t api.Tray) {
	reason := t.Finding.Reason
	grave := t.Rebooted && t.Verdict != api.Pass || reason == api.BMCAuth || reason == api.BreakerTripped
	if !grave && !r.TellAll {
		return
	}
	ctx = lasting(ctx)
	sent := workflow.SignalExternalWorkflow(ctx, r.Holder.Workflow, "", newsSignal, news{r.request.Rack, t})
	if grave {
		_ = sent.Get(ctx, nil) // if it is lost, the rack's result says the same
	}
}
