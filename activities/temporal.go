package activities

import (
	"context"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"

	"github.com/rejoin/rejoin/internal/step"
)

// startDelay is the Start Delay of the activity's workflow. The workflow cannot
// tell that from a time in which no worker was up, and that has to count against it.
func (a steps) startDelay(ctx context.Context) (time.Duration, error) {
	run := activity.GetInfo(ctx).WorkflowExecution
	if a.site.Temporal == nil {
		return 0, nil
	}
	events := a.site.Temporal.GetWorkflowHistory(ctx, run.ID, run.RunID, false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	if !events.HasNext() {
		return 0, nil
	}
	first, err := events.Next()
	return first.GetWorkflowExecutionStartedEventAttributes().GetFirstWorkflowTaskBackoff().AsDuration(), err
}

// announceReboot tells a campaign that one of its trays is under way. It is only
// for show, so it is no command of a workflow, which an older worker could not replay.
func (a steps) announceReboot(ctx context.Context, w step.Watch) {
	tray := step.Rebooted{Rack: w.Holder.Rack, Node: w.Ledger.Baseline.Node, RunID: workflowID(ctx)}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	_ = a.site.Temporal.SignalWorkflow(ctx, w.Holder.Workflow, "", step.RebootedSignal, tray) // it may have ended
}
