// Package workflows holds the order, the timeouts and the clean-up of rejoin's
// runs, as Temporal workflows.
//
// A run that does not pass ends as a non-retryable failure, so that the
// Temporal UI shows it red. The failure's type is the verdict, and its details
// are the report. The query "progress" returns the report so far.
package workflows

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/step"
)

// Registry is a worker or a replayer.
type Registry interface {
	RegisterWorkflowWithOptions(workflow any, options workflow.RegisterOptions)
}

var _ Registry = worker.Worker(nil)

// Register adds every workflow under the name that package api gives it.
func Register(r Registry) {
	r.RegisterWorkflowWithOptions(CertifyNode, workflow.RegisterOptions{Name: api.CertifyNodeWorkflow})
	r.RegisterWorkflowWithOptions(RebootNode, workflow.RegisterOptions{Name: api.RebootNodeWorkflow})
	r.RegisterWorkflowWithOptions(MaintenanceWindow, workflow.RegisterOptions{Name: api.MaintenanceWindowWorkflow})
	r.RegisterWorkflowWithOptions(PlanWindow, workflow.RegisterOptions{Name: api.PlanWindowWorkflow})
	r.RegisterWorkflowWithOptions(PlanNode, workflow.RegisterOptions{Name: api.PlanNodeWorkflow})
	r.RegisterWorkflowWithOptions(QualifyFleet, workflow.RegisterOptions{Name: api.QualifyFleetWorkflow})
	r.RegisterWorkflowWithOptions(QualifyRack, workflow.RegisterOptions{Name: api.QualifyRackWorkflow})
	r.RegisterWorkflowWithOptions(PlanFleet, workflow.RegisterOptions{Name: api.PlanFleetWorkflow})
	r.RegisterWorkflowWithOptions(describeWorker, workflow.RegisterOptions{Name: string(step.DescribeWorker)})
}

func describeWorker(ctx workflow.Context) (step.Worker, error) {
	return ask(briefly(ctx, "Name the cluster, the inventory and the settings"), step.DescribeWorker, struct{}{})
}

// ask runs an activity, and returns its result or else the zero value.
func ask[In, Out any](ctx workflow.Context, name step.Activity[In, Out], in In) (out Out, err error) {
	err = workflow.ExecuteActivity(ctx, string(name), in).Get(ctx, &out)
	return out, err
}

// do is ask for an activity that has no result.
func do[In any](ctx workflow.Context, name step.Action[In], in In) error {
	return workflow.ExecuteActivity(ctx, string(name), in).Get(ctx, nil)
}

// described gives an activity its options, and its label in the UI's timeline.
//
// An activity keeps its own deadline. Temporal's only job is to notice a dead
// worker, by its heartbeat, and to hand the activity to the next, however long
// that takes, up to 100 times.
func described(ctx workflow.Context, summary string) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary:             summary,
		StartToCloseTimeout: 7 * 24 * time.Hour,
		HeartbeatTimeout:    30 * time.Second,
		RetryPolicy: &temporal.RetryPolicy{
			InitialInterval: 100 * time.Millisecond,
			MaximumInterval: 2 * time.Second,
			MaximumAttempts: 100,
		},
	})
}

// seenThrough is described for an activity that writes. A cancellation waits
// for it, so that the clean-up comes after its last write.
func seenThrough(ctx workflow.Context, summary string) workflow.Context {
	return workflow.WithWaitForCancellation(described(ctx, summary), true)
}

// lasting outlives a cancellation.
func lasting(ctx workflow.Context) workflow.Context {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	return ctx
}

// briefly is described for an activity that a campaign can do without.
func briefly(ctx workflow.Context, summary string) workflow.Context {
	return workflow.WithRetryPolicy(described(ctx, summary), temporal.RetryPolicy{MaximumAttempts: 5})
}

// changed is false while a history is replayed that passed this point before a change was made.
func changed(ctx workflow.Context, change string) bool {
	return workflow.GetVersion(ctx, change, workflow.DefaultVersion, 1) != workflow.DefaultVersion
}

// ownHolder identifies a root workflow. Its first run ID survives a Reset.
func ownHolder(ctx workflow.Context) api.Holder {
	info := workflow.GetInfo(ctx)
	return api.Holder{Workflow: info.WorkflowExecution.ID, Token: info.FirstRunID}
}

// findingsOf says why an error stopped a run.
func findingsOf(err error) []api.Finding {
	if findings := step.Findings(err); findings != nil {
		return findings
	}
	if temporal.IsCanceledError(err) {
		return []api.Finding{{Reason: api.Cancelled, Message: "the run was cancelled"}}
	}
	return []api.Finding{finding.Unexpected(err)}
}

// ending makes a workflow that did not pass show red, and keeps its result in the failure.
func ending[Result any](result Result, verdict api.Verdict, message string) (_ Result, _ error) {
	if verdict == api.Pass {
		return result, nil
	}
	var none Result
	return none, temporal.NewNonRetryableApplicationError(message, string(verdict), nil, result)
}

func invalid(err error) error {
	return finding.Stop(api.Finding{Reason: api.InvalidRequest, Message: err.Error(), Fix: "start the workflow again with corrected input"})
}
