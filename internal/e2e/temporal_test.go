package e2e

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/rejoin/rejoin/internal/lab"
)

// console is what an operator can see and do in the Temporal UI.
type console struct {
	client.Client
	b       *bench
	address string
}

// execution is one run, as seen from a console.
type execution struct {
	*console
	id string
}

func (b *bench) stateDir() string { return filepath.Join(b.dir, lab.StateDir) }

// console connects to the state folder's server. A command must be hosting it.
func (b *bench) console() *console {
	b.t.Helper()
	c, err := b.dialConsole(b.ctx)
	require.NoError(b.t, err)
	return c
}

func (b *bench) dialConsole(ctx context.Context) (*console, error) {
	var server struct{ Address string }
	text, err := os.ReadFile(filepath.Join(b.stateDir(), "server.json"))
	if err == nil {
		err = json.Unmarshal(text, &server)
	}
	if err != nil {
		return nil, err
	}
	c, err := client.DialContext(ctx, client.Options{HostPort: server.Address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	if err != nil {
		return nil, err
	}
	b.t.Cleanup(c.Close)
	return &console{c, b, server.Address}, nil
}

// execution finds the run that a command follows on the embedded server.
func (b *bench) execution(p *process) execution {
	b.t.Helper()
	id := p.announcedRun()
	return execution{b.console(), id}
}

// startService starts `rejoin worker` and waits until it serves.
func (b *bench) startService() *process {
	b.t.Helper()
	p := b.start("worker")
	p.awaitOutput("serving the task queue")
	return p
}

var announcement = regexp.MustCompile(`(?m)^(?:started|attaching to the unfinished run|the run) (\S+Z)\s`)

// announcedRun waits until the command has said which run it follows.
func (p *process) announcedRun() string {
	p.t.Helper()
	for {
		exited := p.hasExited()
		if match := announcement.FindStringSubmatch(p.stderr.String()); match != nil {
			return match[1]
		}
		require.False(p.t, exited, "rejoin exited without naming a run")
		require.NoError(p.t, lab.Pause(p.ctx, pollInterval/5))
	}
}

func (p *process) hasExited() bool {
	select {
	case <-p.Done():
		return true
	default:
		return false
	}
}

func (e execution) describe() *workflowservice.DescribeWorkflowExecutionResponse {
	e.b.t.Helper()
	described, err := e.DescribeWorkflowExecution(e.b.ctx, e.id, "")
	require.NoError(e.b.t, err)
	return described
}

// awaitActivity waits until a worker has taken up the named activity.
func (e execution) awaitActivity(name string) *workflowpb.PendingActivityInfo {
	e.b.t.Helper()
	return e.awaitAttempt(name, 1)
}

// awaitAttempt is awaitActivity for that attempt or a later one.
func (e execution) awaitAttempt(name string, attempt int32) (found *workflowpb.PendingActivityInfo) {
	e.b.t.Helper()
	e.b.eventually(name+" runs", func() bool {
		described := e.describe()
		require.Equal(e.b.t, enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING, described.GetWorkflowExecutionInfo().GetStatus(), "waiting for %s", name)
		return slices.ContainsFunc(described.GetPendingActivities(), func(a *workflowpb.PendingActivityInfo) bool {
			found = a
			return a.GetActivityType().GetName() == name && a.GetState() == enumspb.PENDING_ACTIVITY_STATE_STARTED && a.GetAttempt() >= attempt
		})
	})
	return found
}

func (e execution) cancel() {
	e.b.t.Helper()
	require.NoError(e.b.t, e.CancelWorkflow(e.b.ctx, e.id, ""))
}

// signal sends a signal with no input, as the UI does.
func (e execution) signal(name string) {
	e.b.t.Helper()
	require.NoError(e.b.t, e.SignalWorkflow(e.b.ctx, e.id, "", name, nil))
}

// awaitCancellation waits until the workflow has passed a cancellation on to an activity.
func (e execution) awaitCancellation() {
	e.b.t.Helper()
	e.b.eventually("the run is cancelled", func() bool {
		return slices.ContainsFunc(e.history(e.id, "").GetEvents(), func(event *historypb.HistoryEvent) bool {
			return event.GetEventType() == enumspb.EVENT_TYPE_ACTIVITY_TASK_CANCEL_REQUESTED
		})
	})
}

// A resetPoint is the workflow task that scheduled an activity.
type resetPoint struct {
	activity, runID string
	event           int64
}

func (e execution) resetPoints() []resetPoint {
	e.b.t.Helper()
	points, err := e.tryResetPoints(e.b.ctx)
	require.NoError(e.b.t, err)
	return points
}

func (e execution) tryResetPoints(ctx context.Context) (points []resetPoint, _ error) {
	described, err := e.DescribeWorkflowExecution(ctx, e.id, "")
	if err != nil {
		return nil, err
	}
	runID := described.GetWorkflowExecutionInfo().GetExecution().GetRunId()
	for events := e.GetWorkflowHistory(ctx, e.id, runID, false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			return nil, err
		}
		if scheduled := event.GetActivityTaskScheduledEventAttributes(); scheduled != nil {
			points = append(points, resetPoint{scheduled.GetActivityType().GetName(), runID, scheduled.GetWorkflowTaskCompletedEventId()})
		}
	}
	return points, nil
}

func (e execution) reset(to resetPoint) {
	e.b.t.Helper()
	require.NoError(e.b.t, e.tryReset(e.b.ctx, to))
}

func (e execution) tryReset(ctx context.Context, to resetPoint) error {
	_, err := e.ResetWorkflowExecution(ctx, &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: "default", WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: e.id, RunId: to.runID},
		WorkflowTaskFinishEventId: to.event, Reason: "test", RequestId: rand.Text(),
	})
	return err
}

// resetBefore makes the run schedule an activity, and all after it, again.
func (e execution) resetBefore(activity string) {
	e.b.t.Helper()
	points := e.resetPoints()
	i := slices.IndexFunc(points, func(p resetPoint) bool { return p.activity == activity })
	require.GreaterOrEqual(e.b.t, i, 0, "the run has not come to %s", activity)
	e.reset(points[i])
}

func (c *console) history(id, runID string) *historypb.History {
	c.b.t.Helper()
	history := new(historypb.History)
	for events := c.GetWorkflowHistory(c.b.ctx, id, runID, false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		require.NoError(c.b.t, err)
		history.Events = append(history.Events, event)
	}
	return history
}

// histories returns those of all workflows, oldest first, once that many are listed.
func (c *console) histories(atLeast int) (all []*historypb.History) {
	c.b.t.Helper()
	var listed []*workflowpb.WorkflowExecutionInfo
	c.b.eventually("the workflows are listed", func() bool {
		page, err := c.ListWorkflow(c.b.ctx, &workflowservice.ListWorkflowExecutionsRequest{})
		require.NoError(c.b.t, err)
		listed = page.GetExecutions()
		return len(listed) >= atLeast
	})
	slices.SortFunc(listed, func(x, y *workflowpb.WorkflowExecutionInfo) int {
		return x.GetStartTime().AsTime().Compare(y.GetStartTime().AsTime())
	})
	for _, info := range listed {
		all = append(all, c.history(info.GetExecution().GetWorkflowId(), info.GetExecution().GetRunId()))
	}
	return all
}

var logEntry = regexp.MustCompile(`(?m)^\S+ (INFO|WARN|ERROR) .*`)

// assertQuietLog allows only for a request that timed out, which a loaded machine may cause.
func assertQuietLog(t *testing.T, stderr string) {
	t.Helper()
	timedOut := func(entry string) bool { return strings.Contains(entry, "deadline exceeded") }
	assert.Empty(t, slices.DeleteFunc(logEntry.FindAllString(stderr, -1), timedOut), "log entries")
}
