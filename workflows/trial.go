package workflows

import (
	"cmp"
	"errors"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/step"
)

// A trial is the state of a run on one node.
type trial struct {
	request    api.NodeRequest
	holder     api.Holder
	rebootOnly bool
	delayable  bool // the request's Until was counted from the workflow's start
	announces  bool // its campaign wants to hear of its reboot

	step.NodePlan
	ledger  *judge.Ledger // nil until the baseline
	receipt *step.Receipt
	window  marks

	stopWatching workflow.CancelFunc
	watchErr     error

	report api.Report // all but what the ledger holds
	final  *api.Report
}

// newTrial lets the permission to reboot expire after the given time, unless
// the request says when.
func newTrial(ctx workflow.Context, request api.NodeRequest, permission time.Duration) *trial {
	info := workflow.GetInfo(ctx)
	untag(ctx)
	t := &trial{request: request, holder: ownHolder(ctx), stopWatching: func() {}}
	if t.delayable = request.Until.IsZero(); t.delayable {
		t.request.Until = info.WorkflowStartTime.Add(cmp.Or(time.Duration(request.Permission), permission))
	}
	t.report = api.NewReport(info.WorkflowExecution.ID, request.Node)
	if request.Loan != nil {
		t.holder, t.report.Campaign = request.Loan.Holder, request.Loan.Holder.Workflow
		t.announces = announces(ctx)
	}
	by := originOf(ctx, request.StartedBy, request.Note)
	t.report.StartedAt, t.report.StartedBy, t.report.Note = api.At(info.WorkflowStartTime), by.startedBy, by.note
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

func (t *trial) makePlan(ctx workflow.Context) (err error) {
	if err := t.validate(ctx); err != nil {
		return invalid(err)
	}
	intent := step.Intent{Request: t.request, Holder: t.holder, RebootOnly: t.rebootOnly, Delayable: t.delayable}
	if t.NodePlan, err = ask(described(ctx, "Check the node, its driver and its BMC"), step.Preflight, intent); err != nil {
		return err
	}
	t.report = t.report.Following(t.Plan)
	t.report.StartedAt = api.At(t.report.StartedAt.Add(t.StartDelay))
	return finding.Stop(t.Plan.Findings...)
}

func (t *trial) preflight(ctx workflow.Context) error {
	err := t.makePlan(ctx)
	if t.Searchable {
		tag(ctx, keyword(api.NodeAttribute, t.request.Node), keyword(api.RackAttribute, t.report.Rack))
	}
	if err != nil || t.borrows() {
		return err
	}
	return lockClique(ctx, t.Spec)
}

func lockClique(ctx workflow.Context, spec gate.Spec) error {
	return do(seenThrough(ctx, "Keep other runs out of the clique"), step.LockClique, spec)
}

func (t *trial) checkDrained(ctx workflow.Context) error {
	if t.borrows() {
		return nil // the reboot checks, and for a tray it follows at once
	}
	return do(described(ctx, "Look for tenant work on every member"), step.CheckDrained, t.Spec)
}

func (t *trial) openWindow(ctx workflow.Context) error {
	if t.borrows() {
		return nil
	}
	return t.window.openFor(ctx, t.Spec)
}

// keepWindow marks the target again if its Node is made anew.
func (t *trial) keepWindow(ctx workflow.Context) {
	t.window.Window = t.Spec.Window(workflow.Now(ctx))
	t.window.Scope.Names = []string{t.request.Node}
	t.window.keep(ctx)
}

// closeWindow holds the window past Ready, while the start-up faults of a node
// that has come back clear. One that has not has had its time.
func (t *trial) closeWindow(ctx workflow.Context) {
	t.window.handBack(ctx, t.window.Protection.Monitored && t.seen().PostReboot.NodeRegistered)
	t.report.Warnings = append(t.report.Warnings, t.window.warnings...)
}

func (t *trial) startWorkload(ctx workflow.Context) error {
	if t.borrows() {
		return nil
	}
	if t.Spec.Exemption.Probe {
		if err := createProbe(ctx, t.Spec); err != nil {
			return err
		}
	}
	return do(described(ctx, "Wait for a ready domain"), step.AwaitWorkload, t.forming(ctx))
}

func createProbe(ctx workflow.Context, spec gate.Spec) error {
	return do(seenThrough(ctx, "Create the probe workload"), step.CreateProbe, spec)
}

func (t *trial) forming(ctx workflow.Context) step.Forming {
	return step.Forming{Spec: t.Spec, Deadline: workflow.Now(ctx).Add(time.Duration(t.Plan.Timeouts.DomainForms))}
}

func (t *trial) captureBootID(ctx workflow.Context) error {
	baseline, err := ask(described(ctx, "Capture the boot ID and the rest of the baseline"), step.CaptureBootID, t.forming(ctx))
	if err == nil {
		t.ledger = new(t.checked(baseline))
		ctx, t.stopWatching = workflow.WithCancel(ctx)
		workflow.Go(ctx, t.watchForIntervention)
	}
	return err
}

func (t *trial) reboot(ctx workflow.Context) error {
	order := step.Order{Spec: t.Spec, BootID: t.BootID, Ledger: t.ledger}
	if t.ledger != nil {
		order.BootID = t.ledger.Baseline.BootID
	}
	receipt, err := ask(seenThrough(ctx, "Reboot "+t.request.Node+", at most once"), step.Reboot, order)
	if err != nil {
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

func (t *trial) accept(receipt step.Receipt) {
	t.receipt, t.report.RebootRequestedAt, t.report.Evidence.Reset = &receipt, api.At(receipt.At), receipt.Reset
	if receipt.BMC != (api.BMC{}) {
		t.report.Evidence.BMC = receipt.BMC
	}
}
