package site

import (
	"context"
	"errors"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/footprint"
)

const running = enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING

// Dead tells whether a holder's workflow is known to be closed. One that this
// Temporal has never heard of may be alive on another.
func (s *Site) Dead(ctx context.Context) func(api.Holder) bool {
	return func(holder api.Holder) bool {
		if s.Temporal == nil || holder.Workflow == "" {
			return false
		}
		current, err := s.Temporal.DescribeWorkflowExecution(ctx, holder.Workflow, "")
		if err != nil {
			return false
		}
		if info := current.GetWorkflowExecutionInfo(); info.GetFirstRunId() == holder.Token {
			return info.GetStatus() != running
		}
		// Its ID has been used again since, which it could be only once closed.
		_, err = s.Temporal.DescribeWorkflowExecution(ctx, holder.Workflow, holder.Token)
		return err == nil
	}
}

// Runs reports whether this Temporal shows a holder's workflow to be running.
func (s *Site) Runs(ctx context.Context, holder api.Holder) (bool, error) {
	if holder.Workflow == "" {
		return false, nil
	}
	current, err := s.Temporal.DescribeWorkflowExecution(ctx, holder.Workflow, "")
	if _, unknown := errors.AsType[*serviceerror.NotFound](err); unknown {
		return false, nil
	}
	info := current.GetWorkflowExecutionInfo()
	return info.GetFirstRunId() == holder.Token && info.GetStatus() == running, err
}

// Cancelled asks Temporal directly. A cancellation reaches an activity only
// with the answer to a heartbeat, which may be seconds away.
func (s *Site) Cancelled(ctx context.Context, workflowID, runID string) (bool, error) {
	described, err := s.Temporal.DescribeWorkflowExecution(ctx, workflowID, runID)
	if err != nil {
		return false, finding.Passing(finding.New(api.TemporalUnreachable, "check the worker's connection to Temporal",
			"Temporal does not say whether %s is still wanted: %v", workflowID, err))
	}
	return described.GetWorkflowExecutionInfo().GetStatus() != running || described.GetWorkflowExtendedInfo().GetCancelRequested(), nil
}

// Leftovers lists what dead runs have left in the cluster.
func (s *Site) Leftovers(ctx context.Context) ([]footprint.Leftover, error) {
	return s.Writer.Leftovers(ctx, s.Dead(ctx))
}

// ExpiredWindows lists the windows that have outlived their time.
func (s *Site) ExpiredWindows(ctx context.Context) ([]footprint.Leftover, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return s.Writer.StaleWindows(ctx, func(api.Holder) bool { return false })
}

// SweepWindows removes the expired windows that no workflow of the given task
// queue will close, and says what it has removed.
func (s *Site) SweepWindows(ctx context.Context, queue string) (removed []footprint.Leftover, err error) {
	expired, err := s.ExpiredWindows(ctx)
	for _, window := range expired {
		described, unknown := s.Temporal.DescribeWorkflowExecution(ctx, window.Holder.Workflow, "")
		if info := described.GetWorkflowExecutionInfo(); unknown == nil && described.GetExecutionConfig().GetTaskQueue().GetName() == queue &&
			info.GetStatus() == running && info.GetType().GetName() == api.MaintenanceWindowWorkflow {
			continue
		}
		if failed := window.Remove(ctx); failed != nil {
			err = errors.Join(err, failed)
		} else {
			removed = append(removed, window)
		}
	}
	return removed, err
}
