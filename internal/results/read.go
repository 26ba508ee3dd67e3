package results

import (
	"context"
	"errors"
	"sync"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/rejoin/rejoin/api"
)

// Cache remembers what has been read. The zero value is empty.
type Cache struct {
	results   shelf[api.CampaignResult]
	reports   shelf[api.Report]
	campaigns shelf[api.Campaign]
}

// A reading is a workflow's result or progress, at one length of its history.
type reading[T any] struct {
	value  T
	runID  string
	events int64
	closed bool
	cut    error // how it ended, if without a result
}

type shelf[T any] struct {
	mu   sync.Mutex
	byID map[string]reading[T]
}

func (s *shelf[T]) get(id string) reading[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byID[id]
}

func (s *shelf[T]) finished(id string) (reading[T], bool) {
	r := s.get(id)
	return r, r.closed
}

func (s *shelf[T]) put(id string, r reading[T]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byID == nil {
		s.byID = map[string]reading[T]{}
	}
	s.byID[id] = r
}

// read troubles no worker about a workflow whose history has not grown.
func read[T any](ctx context.Context, c client.Client, cache *shelf[T], id string, soFar func(context.Context, string) (T, error)) (reading[T], error) {
	described, err := c.DescribeWorkflowExecution(ctx, id, "")
	if err != nil {
		return reading[T]{}, err
	}
	info := described.GetWorkflowExecutionInfo()
	now := reading[T]{runID: info.GetExecution().GetRunId(), events: info.GetHistoryLength(), closed: info.GetStatus() != enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING}
	if was := cache.get(id); was.runID == now.runID && was.events == now.events {
		return was, nil
	}
	if now.closed {
		now.value, now.cut, err = Outcome[T](ctx, c, id)
	}
	if !now.closed || now.cut != nil {
		now.value, err = soFar(ctx, id)
	}
	if err != nil {
		return reading[T]{}, err
	}
	cache.put(id, now)
	return now, nil
}

// Outcome waits for a workflow's result, be it a pass or the details of a
// failure. If it was cut short and has none, cut says how it ended.
func Outcome[T any](ctx context.Context, c client.Client, id string) (value T, cut, err error) {
	err = c.GetWorkflow(ctx, id, "").Get(ctx, &value)
	ended, ok := errors.AsType[*temporal.WorkflowExecutionError](err)
	if !ok {
		return value, nil, err
	}
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok && failure.HasDetails() && failure.Details(&value) == nil {
		return value, nil, nil
	}
	return value, ended.Unwrap(), nil
}

// Input returns the request that a workflow was started with.
func Input[T any](ctx context.Context, c client.Client, id string) (request T, err error) {
	events := c.GetWorkflowHistory(ctx, id, "", false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	if !events.HasNext() {
		return request, errors.New("the history of " + id + " is empty")
	}
	first, err := events.Next()
	if err == nil {
		err = converter.GetDefaultDataConverter().FromPayloads(first.GetWorkflowExecutionStartedEventAttributes().GetInput(), &request)
	}
	return request, err
}

// Ask has a worker answer a workflow's progress query.
func Ask[T any](ctx context.Context, c client.Client, id string) (value T, err error) {
	answer, err := c.QueryWorkflow(ctx, id, "", api.ProgressQuery)
	if err == nil {
		err = answer.Get(&value)
	}
	return value, err
}

// Gone is true of a workflow that has yet to start, or is past its retention.
func Gone(err error) bool {
	_, missing := errors.AsType[*serviceerror.NotFound](err)
	return missing
}
