package starter

import (
	"context"
	"errors"
	"fmt"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/sdk/converter"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/dossier"
)

// Run is a run as it stood when it was started or found. Its methods follow it
// through a Reset.
type Run struct {
	ID, Type, TaskQueue string
	ClusterUID          string // empty if its starter did not say
	Parent              string // the workflow that a rack or a tray answers to
	StartedAt           time.Time
	Running             bool
	// Verdict is known, for a finished run, where the namespace can be searched.
	Verdict api.Verdict

	client *Client
	seen   dossier.Cache // of a campaign's racks and trays
}

// Result is a run's report: the one so far, or the last.
type Result struct {
	// Report is set for a run on one node.
	Report *api.Report
	// Campaign is set in its place for a run on racks.
	Campaign *api.Campaign
	// Window is set in its place for a maintenance window.
	Window *api.Window
	// Unserved is true if no worker answered, and the history was read instead.
	Unserved bool
}

// Running reports whether the run has yet to finish.
func (r Result) Running() bool {
	if r.Window != nil {
		return r.Window.Running()
	}
	if r.Campaign != nil {
		return r.Campaign.Running
	}
	return r.Report.Running()
}

// Verdict is the run's verdict, which is [api.Error] while it goes on.
func (r Result) Verdict() api.Verdict {
	if r.Window != nil {
		return r.Window.Verdict
	}
	if r.Campaign != nil {
		return r.Campaign.Verdict
	}
	return r.Report.Verdict
}

// Reason says why the run did not pass, or why a campaign ended early.
func (r Result) Reason() api.Reason {
	if r.Window != nil {
		return r.Window.Reason
	}
	if r.Campaign != nil {
		return r.Campaign.Reason
	}
	return r.Report.Reason
}

// StartedAt is when the run began.
func (r Result) StartedAt() api.Time {
	if r.Window != nil {
		return r.Window.StartedAt
	}
	if r.Campaign != nil {
		return r.Campaign.StartedAt
	}
	return r.Report.StartedAt
}

func (c *Client) runOf(info *workflowpb.WorkflowExecutionInfo) *Run {
	run := &Run{
		ID: info.GetExecution().GetWorkflowId(), Type: info.GetType().GetName(), TaskQueue: info.GetTaskQueue(),
		StartedAt: info.GetStartTime().AsTime(), Running: info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING,
		Parent: info.GetParentExecution().GetWorkflowId(), client: c,
	}
	// Either may be absent, and then stays empty.
	_ = converter.GetDefaultDataConverter().FromPayload(info.GetMemo().GetFields()[clusterMemo], &run.ClusterUID)
	_ = converter.GetDefaultDataConverter().FromPayload(info.GetSearchAttributes().GetIndexedFields()[api.VerdictAttribute], &run.Verdict)
	return run
}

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
	if r.IsCampaign() {
		return r.campaign(ctx)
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
	if r.IsCampaign() {
		return r.campaign(ctx)
	}
	if r.IsWindow() {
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
	}
	return Result{Report: &report}, err
}

// outcome returns what a closed run ended with. If it was cut short, by
// Terminate for one, that is its last progress and cut says how it ended.
func outcome[T any](ctx context.Context, r *Run) (value T, cut, err error) {
	if value, cut, err = dossier.Outcome[T](ctx, r.client.temporal, r.ID); cut != nil {
		value, err = replayed[T](ctx, r)
	}
	return value, cut, err
}
