package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/api"
)

// CertifyNode runs SDN20-02 on one node: it reboots a member of an idle compute
// domain out of band, and sees whether the node rejoins unaided.
func CertifyNode(ctx workflow.Context, request api.NodeRequest) (api.Report, error) {
	ctx = cancelledBySignal(ctx)
	passPausesOn(ctx, request)
	t := newTrial(ctx, request, time.Hour)
	err := t.follow(ctx,
		phase{"preflight", t.preflight},
		phase{"drain_check", t.checkDrained},
		phase{windowStep, t.openWindow},
		phase{workloadStep, t.startWorkload},
		phase{"capture_boot_id", t.captureBootID},
		phase{"reboot", t.reboot},
		phase{string(api.RebootConfirmed), t.confirmReboot},
		phase{recoveryStep, t.awaitStages},
		phase{settleStep, t.settle},
	)
	return t.conclude(ctx, err)
}

// RebootNode is the guarded, at-most-once reboot alone, for a harness that
// judges the recovery itself. It ends when the BMC accepts the request.
func RebootNode(ctx workflow.Context, request api.NodeRequest) (api.Report, error) {
	ctx = cancelledBySignal(ctx)
	t := newTrial(ctx, request, 2*time.Minute)
	t.rebootOnly, t.report.Schema = true, api.RebootSchema
	err := t.follow(ctx,
		phase{"preflight", t.preflight},
		phase{"reboot", t.reboot},
	)
	return t.conclude(ctx, err)
}

// PlanNode says what [CertifyNode] would do on this worker, and changes nothing.
func PlanNode(ctx workflow.Context, request api.NodeRequest) (api.Plan, error) {
	t := newTrial(ctx, request, 0)
	if err := t.makePlan(ctx); err != nil && len(t.Plan.Findings) == 0 {
		findings := findingsOf(err)
		return api.Plan{Node: request.Node, Verdict: findings[0].Reason.Verdict(), Findings: findings}, nil
	}
	return t.Plan, nil
}
