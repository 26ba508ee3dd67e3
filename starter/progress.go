package starter

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/workflows"
)

// queryTimeout is how long a worker has to answer a query.
const queryTimeout = 4 * time.Second

// progress asks a worker for a run's progress, or else works it out from the history.
func progress[T any](ctx context.Context, r *Run) (value T, served bool, err error) {
	if polled, _ := r.client.Polled(ctx, r.TaskQueue); polled {
		asking, cancel := context.WithTimeout(ctx, queryTimeout)
		defer cancel()
		if answer, err := r.client.temporal.QueryWorkflow(asking, r.ID, "", api.ProgressQuery); err == nil {
			err = answer.Get(&value)
			return value, true, err
		}
	}
	value, err = replayed[T](ctx, r)
	return value, false, err
}

// replayed runs the workflow's code over its history here, as a worker would,
// and calls the query handler that it sets. No activity runs. The value is
// zero for a run that no worker has begun.
func replayed[T any](ctx context.Context, r *Run) (value T, err error) {
	var history historypb.History
	for events := r.client.temporal.GetWorkflowHistory(ctx, r.ID, "", false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			return value, err
		}
		history.Events = append(history.Events, event)
	}
	if history.Events = handled(history.Events); len(history.Events) == 0 {
		return value, nil
	}
	tap := new(queryTap[T])
	replayer, err := worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{
		Interceptors: []interceptor.WorkerInterceptor{tap}, DisableDeadlockDetection: true,
	})
	if err != nil {
		return value, err
	}
	workflows.Register(replayer)
	err = replayer.ReplayWorkflowHistoryWithOptions(log.NewStructuredLogger(slog.New(slog.DiscardHandler)), &history,
		worker.ReplayWorkflowHistoryOptions{OriginalExecution: workflow.Execution{ID: r.ID}})
	if err == nil && tap.handler == nil {
		err = errors.New("it has no progress to tell")
	}
	if err != nil { // what the handler has is then from somewhere before the end
		return value, fmt.Errorf("%w: %s: %w", ErrUnreadable, r.ID, err)
	}
	return tap.handler()
}

// handled is a history up to the commands of its last completed task. No
// worker has seen what follows, and the replayer mistakes it: a cancellation
// there yields commands that the history seems to lack, and a task that has
// only begun keeps the one before it from being checked.
func handled(events []*historypb.HistoryEvent) []*historypb.HistoryEvent {
	end := 0
	for i, event := range events {
		if kind := event.GetEventType(); kind == enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED || slices.Contains(commands, kind) {
			end = i + 1
		}
	}
	return events[:end]
}

// commands are the events that a workflow's own code writes.
var commands = []enumspb.EventType{
	enumspb.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED,
	enumspb.EVENT_TYPE_ACTIVITY_TASK_CANCEL_REQUESTED,
	enumspb.EVENT_TYPE_TIMER_STARTED,
	enumspb.EVENT_TYPE_TIMER_CANCELED,
	enumspb.EVENT_TYPE_MARKER_RECORDED,
	enumspb.EVENT_TYPE_START_CHILD_WORKFLOW_EXECUTION_INITIATED,
	enumspb.EVENT_TYPE_REQUEST_CANCEL_EXTERNAL_WORKFLOW_EXECUTION_INITIATED,
	enumspb.EVENT_TYPE_SIGNAL_EXTERNAL_WORKFLOW_EXECUTION_INITIATED,
	enumspb.EVENT_TYPE_UPSERT_WORKFLOW_SEARCH_ATTRIBUTES,
	enumspb.EVENT_TYPE_WORKFLOW_PROPERTIES_MODIFIED,
	enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED,
	enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_FAILED,
	enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED,
	enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CONTINUED_AS_NEW,
}

// queryTap catches a workflow's progress handler as it is set.
type queryTap[T any] struct {
	interceptor.WorkerInterceptorBase
	handler func() (T, error)
}

func (t *queryTap[T]) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &tapIn[T]{interceptor.WorkflowInboundInterceptorBase{Next: next}, t}
}

type tapIn[T any] struct {
	interceptor.WorkflowInboundInterceptorBase
	tap *queryTap[T]
}

func (in *tapIn[T]) Init(next interceptor.WorkflowOutboundInterceptor) error {
	return in.Next.Init(&tapOut[T]{interceptor.WorkflowOutboundInterceptorBase{Next: next}, in.tap})
}

type tapOut[T any] struct {
	interceptor.WorkflowOutboundInterceptorBase
	tap *queryTap[T]
}

func (out *tapOut[T]) SetQueryHandlerWithOptions(ctx workflow.Context, name string, handler any, options workflow.QueryHandlerOptions) error {
	if typed, ok := handler.(func() (T, error)); ok && name == api.ProgressQuery {
		out.tap.handler = typed
	}
	return out.Next.SetQueryHandlerWithOptions(ctx, name, handler, options)
}

func unavailable(err error) bool {
	_, down := errors.AsType[*serviceerror.Unavailable](err)
	_, slow := errors.AsType[*serviceerror.DeadlineExceeded](err)
	return down || slow
}
