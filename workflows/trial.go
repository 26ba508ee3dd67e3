package workflows

import (
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/activities"
	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/judge"
)

// A trial is the state of a run on one node.
type trial struct {
	request    api.NodeRequest
	holder     api.Holder
	rebootOnly bool

	brief   activities.Brief
	ledger  *judge.Ledger // nil until the baseline
	receipt *activities.Receipt
	window  cover

	stopWatching workflow.CancelFunc
	watchErr     error

	report api.Report // all but what the ledger holds
	final  *api.Report
}

// newTrial lets the permission to reboot expire after the given time, unless
// the request says when.
func newTrial(ctx workflow.Context, request api.NodeRequest, permission time.Duration) *trial {
	info := workflow.GetInfo(ctx)
	if request.Until.IsZero() {
		request.Until = info.WorkflowStartTime.Add(permission)
	}
	t := &trial{request: request, holder: ownHolder(ctx), stopWatching: func() {}}
	if request.Loan != nil {
		t.holder = request.Loan.Holder
	}
	t.report = api.NewReport(info.WorkflowExecution.ID, request.Node)
	t.report.StartedAt = api.At(info.WorkflowStartTime)
	t.report.Evidence.WorkloadDeclaredIdle = request.WorkloadIsIdle
	return t
}

// borrows reports whether this is a tray, whose rack has locked its clique,
// opened a window and formed a probe.
func (t *trial) borrows() bool { return t.request.Loan != nil }

func (t *trial) validate(ctx workflow.Context) error {
	if t.borrows() && workflow.GetInfo(ctx).ParentWorkflowExecution == nil {
		return errors.New("only a rack can give a loan; leave it out")
	}
	return t.request.Validate()
}

func (t *trial) plan(ctx workflow.Context) error {
	if err := t.validate(ctx); err != nil {
		return invalid(err)
	}
	intent := activities.Intent{Request: t.request, Holder: t.holder, RebootOnly: t.rebootOnly}
	if err := workflow.ExecuteActivity(described(ctx, "Check the node, its driver and its BMC"), do.Preflight, intent).Get(ctx, &t.brief); err != nil {
		return err
	}
	t.report = t.report.Following(t.brief.Plan)
	if findings := t.brief.Plan.Findings; len(findings) > 0 {
		return activities.Stop(findings...)
	}
	return nil
}

func (t *trial) preflight(ctx workflow.Context) error {
	err := t.plan(ctx)
	t.index(ctx)
	if err != nil || t.borrows() {
		return err
	}
	return workflow.ExecuteActivity(seenThrough(ctx, "Keep other runs out of the clique"), do.LockClique, t.brief.Run).Get(ctx, nil)
}

func (t *trial) checkDrained(ctx workflow.Context) error {
	if t.borrows() {
		return nil // the reboot checks, and for a tray it follows at once
	}
	return workflow.ExecuteActivity(described(ctx, "Look for tenant work on every member"), do.CheckDrained, t.brief.Run).Get(ctx, nil)
}

func (t *trial) startWorkload(ctx workflow.Context) error {
	if t.borrows() {
		return nil
	}
	if t.brief.Run.Excuse.Probe {
		if err := workflow.ExecuteActivity(seenThrough(ctx, "Create the probe workload"), do.CreateProbe, t.brief.Run).Get(ctx, nil); err != nil {
			return err
		}
	}
	return workflow.ExecuteActivity(described(ctx, "Wait for a ready domain"), do.AwaitWorkload, t.forming(ctx)).Get(ctx, nil)
}

func (t *trial) forming(ctx workflow.Context) activities.Forming {
	return activities.Forming{Run: t.brief.Run, Deadline: workflow.Now(ctx).Add(time.Duration(t.brief.Plan.Timeouts.DomainForms))}
}

func (t *trial) captureBootID(ctx workflow.Context) error {
	err := workflow.ExecuteActivity(described(ctx, "Capture the boot ID and the rest of the baseline"), do.CaptureBootID, t.forming(ctx)).Get(ctx, &t.ledger)
	if err == nil {
		ctx, t.stopWatching = workflow.WithCancel(ctx)
		workflow.Go(ctx, t.watchForIntervention)
	}
	return err
}

// watchForIntervention runs from the baseline to the verdict.
func (t *trial) watchForIntervention(ctx workflow.Context) {
	for ctx.Err() == nil && t.watchErr == nil {
		var seen judge.Ledger
		err := workflow.ExecuteActivity(described(ctx, "Watch for manual steps"), do.WatchForIntervention, t.watch()).Get(ctx, &seen)
		switch {
		case ctx.Err() != nil:
		case err != nil:
			t.watchErr = err
		default:
			t.learn(ctx, seen)
		}
	}
}

func (t *trial) reboot(ctx workflow.Context) error {
	order := activities.Order{Run: t.brief.Run, BootID: t.brief.BootID, Ledger: t.ledger}
	if t.ledger != nil {
		order.BootID = t.ledger.Baseline.BootID
	}
	var receipt activities.Receipt
	if err := workflow.ExecuteActivity(seenThrough(ctx, "Reboot "+t.request.Node+", at most once"), do.Reboot, order).Get(ctx, &receipt); err != nil {
		return err
	}
	t.report.Evidence.BootIDBefore = order.BootID
	t.accept(receipt)
	t.keepWindow(ctx)
	if receipt.Ledger != nil {
		t.learn(ctx, *receipt.Ledger)
	}
	return nil
}

func (t *trial) accept(receipt activities.Receipt) {
	t.receipt, t.report.RebootRequestedAt, t.report.Evidence.Reset = &receipt, api.At(receipt.At), receipt.Reset
	if receipt.BMC != (api.BMC{}) {
		t.report.Evidence.BMC = receipt.BMC
	}
}

// errDecided ends the steps early, with the verdict in the ledger.
var errDecided = errors.New("the ledger has its verdict")

func (t *trial) confirmReboot(ctx workflow.Context) error {
	var seen judge.Ledger
	if err := workflow.ExecuteActivity(t.waiting(ctx, api.RebootConfirmed), do.ConfirmReboot, t.watch()).Get(ctx, &seen); err != nil {
		return err
	}
	if seen.Confirmed() {
		t.learn(ctx, seen)
		return nil
	}
	t.decide(seen)
	power := &t.report.Evidence.BMC.PowerStateAfter
	if workflow.ExecuteActivity(described(ctx, "Ask the BMC whether the node is on"), do.ReadPowerState, t.brief.Run).Get(ctx, power) != nil {
		*power = "unknown"
	}
	return errDecided
}

// awaitStages starts the four waits together, so that each time is that
// stage's own and one missing stage hides no other.
func (t *trial) awaitStages(ctx workflow.Context) (err error) {
	ctx, cancel := workflow.WithCancel(ctx)
	defer cancel()
	waits := []workflow.Future{
		workflow.ExecuteActivity(t.waiting(ctx, api.NodeRegistered), do.AwaitNodeRegistered, t.watch()),
		workflow.ExecuteActivity(t.waiting(ctx, api.CliqueLabelRepublished), do.AwaitCliqueLabel, t.watch()),
		workflow.ExecuteActivity(t.waiting(ctx, api.DaemonRescheduled), do.AwaitDaemon, t.watch()),
		workflow.ExecuteActivity(t.waiting(ctx, api.DomainReady), do.AwaitDomain, t.watch()),
	}
	selector := workflow.NewSelector(ctx)
	for _, wait := range waits {
		selector.AddFuture(wait, func(done workflow.Future) {
			var seen judge.Ledger
			if err = done.Get(ctx, &seen); err == nil {
				t.learn(ctx, seen)
			}
		})
	}
	for i := 0; i < len(waits) && err == nil; i++ {
		selector.Select(ctx)
	}
	return err
}

func (t *trial) settle(ctx workflow.Context) error {
	var seen judge.Ledger
	summary := fmt.Sprintf("See all four stages hold together for %s", t.brief.Plan.Timeouts.Settle)
	if err := workflow.ExecuteActivity(described(ctx, summary), do.Settle, t.watch()).Get(ctx, &seen); err != nil {
		return err
	}
	t.decide(seen)
	return t.watchErr
}

func (t *trial) waiting(ctx workflow.Context, stage api.Stage) workflow.Context {
	return described(ctx, fmt.Sprintf("%s, within %s", stage, api.Duration(t.brief.Plan.Timeouts.Of(stage))))
}

func (t *trial) watch() activities.Watch {
	return activities.Watch{Holder: t.holder, ClusterUID: t.brief.Run.ClusterUID, Ledger: *t.ledger}
}

func (t *trial) learn(ctx workflow.Context, seen judge.Ledger) {
	t.ledger = new(judge.Merge(*t.ledger, seen))
	t.show(ctx)
}

// decide takes the ledger that the verdict rests on. Nothing later counts.
func (t *trial) decide(seen judge.Ledger) {
	t.stopWatching()
	t.ledger = new(seen.Absorb(*t.ledger))
}
