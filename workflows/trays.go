package workflows

import (
	"fmt"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/step"
)

// testTrays goes on for as long as the probe is good for the next tray. After
// a pass it runs no activity, so that the next reset follows at once.
func (r *rack) testTrays(ctx workflow.Context) error {
	if len(r.turn.Recorded) > 0 {
		return r.adoptTrays(ctx)
	}
	for i, name := range r.turn.Ready {
		if r.Finished() || r.interrupted(ctx) || i > 0 && r.historyIsLong(ctx) {
			break
		}
		if !r.awaitClearance(ctx, probeWaits) {
			return errUncleared
		}
		t := campaign.Find(r.Trays, name)
		adopted := r.test(ctx, t)
		if r.setAsideTheSick(ctx, t) {
			break
		}
		next := r.After(t, campaign.Attempt{OnNewProbe: i == 0, Adopted: adopted, Cancelled: ctx.Err() != nil, PoweredOff: poweredOff(ctx, *t)})
		if !next.Again {
			r.tell(ctx, *t)
			r.show(ctx)
		}
		if r.giveWay(ctx); next.EndTurn {
			return finding.Stop(next.Obstacle...)
		}
	}
	return nil
}

// setAsideTheSick reports whether a probe did not form because of some members,
// so that another can form without them.
func (r *rack) setAsideTheSick(ctx workflow.Context, t *api.Tray) bool {
	if t.Finding.Reason != api.DomainNotFormed || t.Rebooted || !changed(ctx, "set-aside-the-sick") {
		return false
	}
	sick, _ := ask(briefly(ctx, "Find the members that keep the probe from forming"), step.FindSick, r.turn.Spec) // else the clique is given up
	if len(sick) == 0 {
		return false
	}
	for _, settled := range r.SetAside(t, sick) {
		r.tell(ctx, settled)
	}
	return true
}

// poweredOff is false in a history from before such a tray stopped its rack.
func poweredOff(ctx workflow.Context, t api.Tray) bool {
	return t.Finding.Reason == api.PoweredOff && changed(ctx, "powered-off-stops-rack")
}

// adoptTrays takes up the trays of a life before a Reset. It sees each to its
// end, whatever the others' verdicts: one may still need the probe.
func (r *rack) adoptTrays(ctx workflow.Context) (err error) {
	for _, name := range r.turn.Recorded {
		t := campaign.Find(r.Trays, name)
		r.test(ctx, t)
		r.tell(ctx, *t)
		r.show(ctx)
		if err == nil {
			err = finding.Stop(r.Damage(*t)...)
		}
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
	memo := originOf(ctx, "", "").memo()
	memo[announceMemo] = r.TellAll
	child := workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID: t.RunID, StaticSummary: "SDN20-02 on " + t.Node, WaitForCancellation: true, Memo: memo,
		WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		ParentClosePolicy:     enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL,
	}), api.CertifyNodeWorkflow, api.NodeRequest{
		Node: t.Node, Members: r.turn.Spec.Subject.Members, Timeouts: r.request.Timeouts, Until: r.Until, ClusterUID: r.request.ClusterUID, Windows: r.Windows,
		Loan: &api.Loan{Holder: r.Holder, Clique: r.Clique, SharedUUID: t.SharedUUID, Guarded: !r.turn.Spec.Protection.Idle(), Canary: r.Orders.Wary},
	})
	report, err := resultOf[api.Report](lasting(ctx), child)
	if adopted = alreadyStarted(err); adopted {
		report = adoptOrCancel(ctx, t.RunID)
	}
	if unseen := enter(lasting(ctx), t, report, r.departure()); unseen && changed(ctx, "outlast-an-outage") {
		r.awaitReturn(ctx, t)
	}
	return adopted
}

// awaitReturn looks again at a tray that an outage has hidden. If it cannot be
// seen in time, it stays down and the rack stops.
func (r *rack) awaitReturn(ctx workflow.Context, t *api.Tray) {
	tray := step.Return{Departure: r.departure(), Until: r.Until, Within: r.request.Timeouts.NodeRegistered}
	tray.Node, r.Message = t.Node, "waiting: whether "+t.Node+" is back cannot be seen yet"
	r.show(ctx)
	seen, err := ask(described(ctx, "Wait until "+t.Node+" can be seen"), step.AwaitReturn, tray)
	if r.Message, t.Rebooted, t.Down = "", t.Rebooted || seen.Rebooted, seen.Down || err != nil && t.Down; err != nil {
		why, over := campaign.Over(r.Orders, moment(ctx, r.Until))
		if !over {
			why = finding.Lead(findingsOf(err))
		}
		r.Stop(why)
	}
}

// adopt returns an empty report if there is none to be had.
func adopt(ctx workflow.Context, id string) api.Report {
	report, _ := ask(described(ctx, "Wait for a tray that is under way already"), step.AdoptTray, id)
	return report
}

// adoptOrCancel passes a cancellation on, since the tray is no child of this life.
func adoptOrCancel(ctx workflow.Context, id string) api.Report {
	if report := adopt(ctx, id); report.Verdict != "" || ctx.Err() == nil || !changed(ctx, "cancel-an-adopted-tray") {
		return report
	}
	ctx = lasting(ctx)
	_ = workflow.RequestCancelExternalWorkflow(ctx, id, "").Get(ctx, nil) // it may have ended
	return adopt(ctx, id)
}

// enter reports whether an outage may have made the tray look down.
func enter(ctx workflow.Context, t *api.Tray, report api.Report, rack step.Departure) (unseen bool) {
	campaign.Enter(t, report, func() campaign.Rebooted {
		rack.Node = t.Node
		recorded, err := ask(described(ctx, "See whether "+t.Node+" is back"), step.ReadReboot, rack)
		unseen = err != nil || recorded.Down && report.Reason == api.ClusterUnreachable
		return recorded
	})
	return unseen
}

// tell sends the campaign news of a tray. It waits only for grave news to arrive.
func (r *rack) tell(ctx workflow.Context, t api.Tray) {
	if !campaign.Grave(t) && !r.TellAll {
		return
	}
	ctx = lasting(ctx)
	sent := workflow.SignalExternalWorkflow(ctx, r.Holder.Workflow, "", newsSignal, news{r.request.Rack, t})
	if campaign.Grave(t) {
		_ = sent.Get(ctx, nil) // if it is lost, the rack's result says the same
	}
}
