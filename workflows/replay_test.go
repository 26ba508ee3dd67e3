package workflows_test

import (
	"bytes"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/internal/frozen"
	"github.com/rejoin/rejoin/workflows"
)

// A run outlives the worker that began it, so today's code has to replay each
// release's histories. The SDK checks only the order of the commands. This also
// checks what they carry, and how the workflow ends.
func TestRecordedHistoriesReplay(t *testing.T) {
	files, err := filepath.Glob("testdata/*/*/*.json.gz")
	require.NoError(t, err)
	unrecorded := workflowTypes{}
	workflows.Register(unrecorded)

	for _, file := range files {
		history := readHistory(t, file)
		delete(unrecorded, startOf(history).GetWorkflowType().GetName())
		t.Run(strings.TrimSuffix(strings.TrimPrefix(file, "testdata/"), ".json.gz"), func(t *testing.T) {
			t.Parallel()
			today := replay(t, history)
			assertSameCalls(t, history, today.calls)
			assertSameEnd(t, history.GetEvents()[len(history.GetEvents())-1], today)
		})
	}
	assert.Equal(t, unreleased, unrecorded, "a released workflow needs a story for `make histories`")
}

// unreleased are the workflows that no release has, and so no recording.
var unreleased = workflowTypes{"DescribeWorker": true}

// workflowTypes is a registry that keeps only names.
type workflowTypes map[string]bool

func (w workflowTypes) RegisterWorkflowWithOptions(_ any, options workflow.RegisterOptions) {
	w[options.Name] = true
}

func readHistory(t *testing.T, path string) *historypb.History {
	t.Helper()
	text, err := frozen.Read(path)
	require.NoError(t, err)
	history, err := client.HistoryFromJSON(bytes.NewReader(text), client.HistoryJSONOptions{})
	require.NoError(t, err)
	return history
}

func startOf(history *historypb.History) *historypb.WorkflowExecutionStartedEventAttributes {
	return history.GetEvents()[0].GetWorkflowExecutionStartedEventAttributes()
}

func replay(t *testing.T, history *historypb.History) *replayTap {
	t.Helper()
	tap := &replayTap{t: t}
	replayer, err := worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{
		Interceptors: []interceptor.WorkerInterceptor{tap}, DisableDeadlockDetection: true,
	})
	require.NoError(t, err)
	workflows.Register(replayer)
	original := workflow.Execution{ID: startOf(history).GetWorkflowId(), RunID: startOf(history).GetOriginalExecutionRunId()}
	require.NoError(t, replayer.ReplayWorkflowHistoryWithOptions(
		log.NewStructuredLogger(slog.New(slog.DiscardHandler)), history, worker.ReplayWorkflowHistoryOptions{OriginalExecution: original},
	), "guard the change with workflow.GetVersion")
	return tap
}

// assertSameCalls allows for further calls: the server drops those of a workflow's last moment.
func assertSameCalls(t *testing.T, history *historypb.History, today []outboundCall) {
	t.Helper()
	for _, event := range history.GetEvents() {
		if was, isCall := callIn(event); isCall {
			require.NotEmpty(t, today, "event %d, %s, did not happen", event.GetEventId(), was.to)
			require.Equal(t, was.to, today[0].to, "event %d", event.GetEventId())
			assertKept(t, was.input, today[0].input, "the input of event %d, %s", event.GetEventId(), was.to)
			today = today[1:]
		}
	}
}

func callIn(event *historypb.HistoryEvent) (_ outboundCall, isCall bool) {
	if a := event.GetActivityTaskScheduledEventAttributes(); a != nil {
		return outboundCall{a.GetActivityType().GetName(), a.GetInput()}, true
	}
	if a := event.GetStartChildWorkflowExecutionInitiatedEventAttributes(); a != nil {
		return outboundCall{a.GetWorkflowType().GetName() + " " + a.GetWorkflowId(), a.GetInput()}, true
	}
	if a := event.GetSignalExternalWorkflowExecutionInitiatedEventAttributes(); a != nil {
		return outboundCall{a.GetSignalName() + " " + a.GetWorkflowExecution().GetWorkflowId(), a.GetInput()}, true
	}
	return outboundCall{}, false
}

func assertSameEnd(t *testing.T, last *historypb.HistoryEvent, today *replayTap) {
	t.Helper()
	require.Equal(t, last.GetEventType() != enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED, today.ended, "whether it returned")
	switch last.GetEventType() {
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED:
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED:
		require.NoError(t, today.err)
		assertKept(t, last.GetWorkflowExecutionCompletedEventAttributes().GetResult(), today.result, "the result")
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_FAILED:
		was, now := last.GetWorkflowExecutionFailedEventAttributes().GetFailure(), temporal.GetDefaultFailureConverter().ErrorToFailure(today.err)
		assert.Equal(t, was.GetMessage(), now.GetMessage())
		assert.Equal(t, was.GetApplicationFailureInfo().GetType(), now.GetApplicationFailureInfo().GetType())
		assert.Equal(t, was.GetApplicationFailureInfo().GetNonRetryable(), now.GetApplicationFailureInfo().GetNonRetryable())
		assertKept(t, was.GetApplicationFailureInfo().GetDetails(), now.GetApplicationFailureInfo().GetDetails(), "the failure's details")
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CONTINUED_AS_NEW:
		next, continues := errors.AsType[*workflow.ContinueAsNewError](today.err)
		require.True(t, continues, "it ended with %v", today.err)
		was := last.GetWorkflowExecutionContinuedAsNewEventAttributes()
		assert.Equal(t, was.GetWorkflowType().GetName(), next.WorkflowType.Name)
		assertKept(t, was.GetInput(), next.Input, "the next life's input")
	default:
		assert.Fail(t, "the history has no end that can be compared", "%s", last.GetEventType())
	}
}

func assertKept(t *testing.T, recorded, today *commonpb.Payloads, what ...any) {
	t.Helper()
	require.Len(t, today.GetPayloads(), len(recorded.GetPayloads()), what...)
	for i, payload := range recorded.GetPayloads() {
		assert.Empty(t, frozen.Changes(payload.GetData(), today.GetPayloads()[i].GetData()), what...)
	}
}

// An outboundCall is an activity, a child workflow or a signal.
type outboundCall struct {
	to    string
	input *commonpb.Payloads
}

// replayTap notes what a replayed workflow sends and returns.
type replayTap struct {
	interceptor.WorkerInterceptorBase
	t *testing.T

	calls  []outboundCall
	ended  bool
	result *commonpb.Payloads
	err    error
}

// encode comes at once, since the workflow goes on to change what it has sent.
func (r *replayTap) encode(values ...any) *commonpb.Payloads {
	payloads, err := converter.GetDefaultDataConverter().ToPayloads(values...)
	assert.NoError(r.t, err)
	return payloads
}

func (r *replayTap) note(to string, input ...any) {
	r.calls = append(r.calls, outboundCall{to, r.encode(input...)})
}

func (r *replayTap) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &replayTapIn{interceptor.WorkflowInboundInterceptorBase{Next: next}, r}
}

type replayTapIn struct {
	interceptor.WorkflowInboundInterceptorBase
	tap *replayTap
}

func (in *replayTapIn) Init(next interceptor.WorkflowOutboundInterceptor) error {
	return in.Next.Init(&replayTapOut{interceptor.WorkflowOutboundInterceptorBase{Next: next}, in.tap})
}

func (in *replayTapIn) ExecuteWorkflow(ctx workflow.Context, input *interceptor.ExecuteWorkflowInput) (any, error) {
	result, err := in.Next.ExecuteWorkflow(ctx, input)
	in.tap.ended, in.tap.result, in.tap.err = true, in.tap.encode(result), err
	return result, err
}

type replayTapOut struct {
	interceptor.WorkflowOutboundInterceptorBase
	tap *replayTap
}

func (out *replayTapOut) ExecuteActivity(ctx workflow.Context, name string, args ...any) workflow.Future {
	out.tap.note(name, args...)
	return out.Next.ExecuteActivity(ctx, name, args...)
}

func (out *replayTapOut) ExecuteChildWorkflow(ctx workflow.Context, name string, args ...any) workflow.ChildWorkflowFuture {
	if ctx.Err() == nil { // else the SDK starts none
		out.tap.note(name+" "+workflow.GetChildWorkflowOptions(ctx).WorkflowID, args...)
	}
	return out.Next.ExecuteChildWorkflow(ctx, name, args...)
}

func (out *replayTapOut) SignalExternalWorkflow(ctx workflow.Context, id, runID, name string, arg any) workflow.Future {
	out.tap.note(name+" "+id, arg)
	return out.Next.SignalExternalWorkflow(ctx, id, runID, name, arg)
}
