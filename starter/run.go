package starter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/sdk/converter"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/results"
	"github.com/rejoin/rejoin/internal/step"
)

// Run is a run as it stood when it was started or found. Its methods follow it
// through a Reset.
type Run struct {
	ID, Type, TaskQueue string
	ClusterUID          string // empty if its starter did not say
	Parent              string // the workflow that a rack or a tray answers to
	Note                string // as its starter gave it
	StartedAt           time.Time
	Running             bool
	Scheduled           bool // it is running, to Temporal, but its Start Delay has yet to pass
	// Verdict is known, for a finished run, where the namespace can be searched.
	Verdict api.Verdict

	client *Client
	seen   results.Cache // of a campaign's racks and trays
}

func (c *Client) runOf(info *workflowpb.WorkflowExecutionInfo) *Run {
	run := &Run{
		ID: info.GetExecution().GetWorkflowId(), Type: info.GetType().GetName(), TaskQueue: info.GetTaskQueue(),
		StartedAt: info.GetStartTime().AsTime(), Running: info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING,
		Parent: info.GetParentExecution().GetWorkflowId(), client: c,
	}
	due := info.GetExecutionTime().AsTime()
	run.Scheduled = run.Running && due.After(run.StartedAt) && due.After(time.Now())
	// Each may be absent, and then stays empty.
	_ = converter.GetDefaultDataConverter().FromPayload(info.GetMemo().GetFields()[step.NoteMemo], &run.Note)
	_ = converter.GetDefaultDataConverter().FromPayload(info.GetMemo().GetFields()[clusterMemo], &run.ClusterUID)
	_ = converter.GetDefaultDataConverter().FromPayload(info.GetSearchAttributes().GetIndexedFields()[api.VerdictAttribute], &run.Verdict)
	// A run that was copied in the UI has the verdict of its original until a worker begins it.
	passed, failed := info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED, info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_FAILED
	if run.Verdict == api.Pass && !passed || run.Verdict != api.Pass && !failed {
		run.Verdict = ""
	}
	return run
}

// HasResult reports whether the workflow is one that ends in a [Result]. A
// plan does not, nor does another program's workflow: neither has tested anything.
func (r *Run) HasResult() bool { return slices.Contains(runTypes, r.Type) }

// Cancel asks the run to stop and clean up. It does not wait for that.
func (r *Run) Cancel(ctx context.Context) error {
	return r.client.temporal.CancelWorkflow(ctx, r.ID, "")
}

// Wait returns the run's result once it has one. It outlasts a restart of the server.
func (r *Run) Wait(ctx context.Context) (Result, error) {
	for {
		// Why this returned does not matter: only the run's status tells a
		// Reset or a lost connection from an end.
		_ = r.client.temporal.GetWorkflow(ctx, r.ID, "").Get(ctx, nil)
		now, err := r.client.Attach(ctx, r.ID)
		if errors.Is(err, ErrNotFound) {
			return Result{}, err
		}
		if err == nil && !now.Running {
			if result, err := r.result(ctx); !unavailable(err) {
				return result, err
			}
		}
		select {
		case <-ctx.Done():
			return Result{}, ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// Progress returns the report so far, with or without a worker.
func (r *Run) Progress(ctx context.Context) (Result, error) {
	if r.IsCampaign() || !r.HasResult() {
		return r.result(ctx)
	}
	now, err := r.client.Attach(ctx, r.ID)
	if err != nil {
		return Result{}, err
	}
	if !now.Running {
		return r.result(ctx)
	}
	if r.IsWindow() {
		return now.windowProgress(ctx)
	}
	report, served, err := progress[api.Report](ctx, now)
	if err == nil && report.RunID == "" {
		report = api.NewReport(r.ID, "")
	}
	return Result{Report: &report, Unserved: !served}, err
}

func (r *Run) result(ctx context.Context) (Result, error) {
	switch {
	case !r.HasResult():
		return Result{}, fmt.Errorf("%s is a workflow of the type %s, which has no report", r.ID, r.Type)
	case r.IsCampaign():
		return r.campaign(ctx)
	case r.IsWindow():
		return r.windowResult(ctx)
	}
	report, cut, err := outcome[api.Report](ctx, r)
	if cut != nil {
		if report.RunID == "" {
			report = api.NewReport(r.ID, "")
		}
		report.Success, report.Verdict, report.Reason = false, api.Error, api.Cancelled
		report.Message = fmt.Sprintf("the run ended without a verdict (%v)", cut)
		report.Leftovers = append(report.Leftovers, "the run did not clean up; `rejoin clean` removes what it left")
		report = finding.WithFate(report)
	}
	return Result{Report: &report}, err
}

// outcome returns what a closed run ended with. If it was cut short, by
// Terminate for one, that is its last progress and cut says how it ended.
func outcome[T any](ctx context.Context, r *Run) (value T, cut, err error) {
	if value, cut, err = results.Outcome[T](ctx, r.client.temporal, r.ID); cut != nil {
		value, err = replayed[T](ctx, r)
	}
	return value, cut, err
}
