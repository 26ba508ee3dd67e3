package workflows_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/maintenance"
	"github.com/rejoin/rejoin/internal/step"
	"github.com/rejoin/rejoin/workflows"
)

// A windowRun is MaintenanceWindow over n1, where n2 joins after a minute.
type windowRun struct {
	*testsuite.TestWorkflowEnvironment
	writes   []string
	patience time.Duration // that the nodes got to be healthy
	closing  error
}

func newWindowRun() *windowRun {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	w := &windowRun{TestWorkflowEnvironment: suite.NewTestWorkflowEnvironment()}
	declareActivities(w.TestWorkflowEnvironment)
	plan := step.WindowPlan{Report: api.NewWindow(""), Window: maintenance.Window{
		ClusterUID: "c", Protection: maintenance.Protection{Marks: []maintenance.Mark{{Kind: maintenance.Label, Key: "k"}}, HealthyTimeout: api.Duration(15 * time.Minute)},
	}}
	plan.Report.Nodes = []string{"n1"}
	const whatever = mock.Anything
	w.OnActivity(string(step.PlanWindow), whatever, whatever).Return(plan, nil)
	w.OnActivity(string(step.AwaitNewNodes), whatever, whatever).After(time.Minute).Return([]string{"n2"}, nil).Once()
	w.OnActivity(string(step.AwaitNewNodes), whatever, whatever).After(100*time.Hour).Return(nil, nil)
	w.OnActivity(string(step.OpenWindow), whatever, whatever).Return(func(_ context.Context, in step.Marking) error {
		w.writes = append(w.writes, "mark "+in.Nodes[0])
		return nil
	})
	w.OnActivity(string(step.MarkNewNodes), whatever, whatever).Return(func(_ context.Context, in step.Marking) ([]api.Warning, error) {
		w.writes = append(w.writes, "mark "+in.Nodes[0])
		return nil, nil
	})
	w.OnActivity(string(step.AwaitHealthy), whatever, whatever).Return(func(_ context.Context, in step.Closing) (step.Handback, error) {
		w.patience = max(0, in.Deadline.Sub(w.Now())).Round(time.Minute)
		return step.Handback{Unhealthy: []string{"n2"}}, nil
	})
	w.OnActivity(string(step.CloseWindow), whatever, whatever).Return(func(context.Context, maintenance.Window) error {
		w.writes = append(w.writes, "restore")
		return w.closing
	})
	return w
}

func (w *windowRun) result(t *testing.T, request api.WindowRequest) (window api.Window) {
	t.Helper()
	w.ExecuteWorkflow(workflows.MaintenanceWindow, request)
	if failure, failed := errors.AsType[*temporal.ApplicationError](w.GetWorkflowError()); failed {
		require.NoError(t, failure.Details(&window))
		require.False(t, window.Success)
	} else {
		require.NoError(t, w.GetWorkflowResult(&window))
	}
	return window
}

func TestWindowRestoresItsNodesHoweverItEnds(t *testing.T) {
	end := func(w *windowRun) { w.SignalWorkflow(api.EndSignal, nil) }
	for name, c := range map[string]struct {
		after    time.Duration
		act      func(*windowRun)
		patience time.Duration
		reason   api.Reason
		expired  bool
	}{
		"ended":                 {after: 10 * time.Minute, act: end, patience: 15 * time.Minute},
		"ended near its expiry": {after: 55 * time.Minute, act: end, patience: 5 * time.Minute},
		"expired":               {after: 2 * time.Hour, act: end, expired: true},
		"cancelled":             {after: 10 * time.Minute, act: (*windowRun).CancelWorkflow, reason: api.Cancelled},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWindowRun()
			w.RegisterDelayedCallback(func() { c.act(w) }, c.after)
			got := w.result(t, api.WindowRequest{Selector: "pool=a", For: api.Duration(time.Hour)})

			assert.Equal(t, []string{"mark n1", "mark n2", "restore"}, w.writes)
			assert.Equal(t, c.patience, w.patience)
			assert.Equal(t, api.WindowClosed, got.State)
			assert.Equal(t, c.reason, got.Reason)
			assert.Equal(t, c.expired, got.Expired)
			assert.Equal(t, []string{"n1", "n2"}, got.Nodes)
			assert.Equal(t, []string{"n2"}, got.Unhealthy)
		})
	}
}

func TestWindowThatCannotRestoreSaysSo(t *testing.T) {
	w := newWindowRun()
	w.closing = stop(api.Finding{Reason: api.Forbidden, Message: "no patch"})
	got := w.result(t, api.WindowRequest{Rack: "r1"})
	assert.Equal(t, api.Error, got.Verdict)
	assert.Equal(t, []string{"the window's marks may remain: no patch"}, got.Leftovers)
}

func TestWindowOverNothingMarksNothing(t *testing.T) {
	w := newWindowRun()
	assert.Equal(t, api.InvalidRequest, w.result(t, api.WindowRequest{}).Reason)
	assert.Empty(t, w.writes)
}
