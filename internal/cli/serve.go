package cli

import (
	"context"
	"strings"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/temporal"
	"go.uber.org/zap"

	"github.com/rejoin/rejoin/activities"
	"github.com/rejoin/rejoin/starter"
	"github.com/rejoin/rejoin/worker"
)

// ownQueue is the task queue of a run that its command serves alone. No other
// run wakes because that command is there.
func ownQueue(id string) string { return "rejoin/" + id }

// ownerOf names the run whose own queue a run is on, if it is on one: itself, or its campaign.
func ownerOf(run *starter.Run) (id string, own bool) {
	id, own = strings.CutPrefix(run.TaskQueue, ownQueue(""))
	return id, own && (id == run.ID || run.Parent != "")
}

// serveLock is held in the state folder by the command that serves a run.
func serveLock(id string) string { return "serve/" + id }

// serve starts a worker for a run that has no worker service, unless another
// command on this state folder is serving it. It reports whether this one is.
func (a *app) serve(ctx context.Context, run *starter.Run) (serving bool, err error) {
	if run.TaskQueue != ownQueue(run.ID) || !run.Running {
		return false, nil
	}
	release, alone, err := a.state.TryLock(serveLock(run.ID))
	if err != nil || !alone {
		return false, err
	}
	defer func() {
		if !serving {
			release()
		}
	}()
	if err := a.readySite(ctx, run); err != nil {
		return false, err
	}
	a.joinSite(ctx)
	a.reclaim(ctx, run.ID)
	if ctx.Err() != nil {
		return false, nil // a command that has been told to stop must not set a run going
	}
	stop, err := worker.Start(a.backend.Client, run.TaskQueue, activities.At(a.site))
	if err != nil {
		return false, temporalTrouble(err)
	}
	a.onClose(release)
	a.onClose(stop)
	return true, nil
}

// readySite opens the site, and refuses one that could not serve a run.
func (a *app) readySite(ctx context.Context, run *starter.Run) error {
	open := a.openRebootableSite
	if run.IsWindow() {
		open = a.openSite // it may have no inventory
	}
	if err := open(); err != nil {
		return err
	}
	// The run would stop by itself in the wrong cluster, and could not clean up.
	if findings := a.otherCluster(ctx, run); findings != nil {
		return trouble{findings[0]}
	}
	return nil
}

// reclaim takes back the tasks of a worker that is known to be dead. Temporal
// would hand them over by itself, but only after their timeouts, and for that
// long nobody would watch the node.
func (a *app) reclaim(ctx context.Context, id string) {
	c, namespace := a.backend.Client, a.backend.Namespace()
	described, err := c.DescribeWorkflowExecution(ctx, id, "")
	if err == nil {
		_, err = c.WorkflowService().ResetStickyTaskQueue(ctx, &workflowservice.ResetStickyTaskQueueRequest{
			Namespace: namespace, Execution: &commonpb.WorkflowExecution{WorkflowId: id},
		})
	}
	for _, pending := range described.GetPendingActivities() {
		if pending.GetState() != enumspb.PENDING_ACTIVITY_STATE_SCHEDULED && err == nil {
			err = c.CompleteActivityByID(ctx, namespace, id, "", pending.GetActivityId(), nil, temporal.NewApplicationError("its worker died", "HandedOver"))
		}
	}
	if err != nil {
		a.log.Debug("tasks will be handed over when they time out", zap.String("run", id), zap.Error(err))
	}
	for _, child := range described.GetPendingChildren() {
		a.reclaim(ctx, child.GetWorkflowId())
	}
}
