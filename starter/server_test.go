package starter_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/rejoin/rejoin/internal/frozen"
	"github.com/rejoin/rejoin/starter"
)

// server stands in for Temporal's, behind the SDK's real client. All that it
// says of a workflow comes from that workflow's history. It opens no socket.
type server struct {
	t    *testing.T
	runs *starter.Client

	mu     sync.Mutex
	lives  []history // oldest first; a workflow that was Reset has several
	down   bool
	polled time.Time           // when a worker last asked for a task
	answer func() (any, error) // a worker's, to any query
}

func newServer(t *testing.T, lives ...history) *server {
	t.Helper()
	s := &server{t: t, lives: lives}
	temporal, err := client.NewLazyClient(client.Options{
		HostPort: "passthrough:///in-memory", Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
		ConnectionOptions: client.ConnectionOptions{DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(s.intercept)}},
	})
	require.NoError(t, err)
	t.Cleanup(temporal.Close)
	s.runs = starter.New(temporal)
	return s
}

// withServer runs a test on a clock of its own.
func withServer(t *testing.T, lives []history, test func(*testing.T, *server)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newServer(t, lives...)) })
}

func (s *server) change(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *server) attach(id string) *starter.Run {
	s.t.Helper()
	run, err := s.runs.Attach(s.t.Context(), id)
	require.NoError(s.t, err)
	return run
}

func (s *server) progress(id string) starter.Result {
	s.t.Helper()
	result, err := s.attach(id).Progress(s.t.Context())
	require.NoError(s.t, err)
	return result
}

func (s *server) wait(id string) starter.Result {
	s.t.Helper()
	result, err := s.attach(id).Wait(s.t.Context())
	require.NoError(s.t, err)
	return result
}

// intercept holds a call for as long as there is nothing to answer, as a long poll does.
func (s *server) intercept(ctx context.Context, _ string, request, reply any, _ *grpc.ClientConn, _ grpc.UnaryInvoker, _ ...grpc.CallOption) error {
	for {
		var answer proto.Message
		var err error
		s.change(func() { answer, err = s.serve(request) })
		if err != nil {
			return err
		}
		if page, ok := answer.(*workflowservice.GetWorkflowExecutionHistoryResponse); ok {
			reply.(*workflowservice.GetWorkflowExecutionHistoryResponse).History = page.History // too large to copy
			return nil
		}
		if answer != nil {
			proto.Merge(reply.(proto.Message), answer)
			return nil
		}
		select {
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		case <-time.After(time.Second):
		}
	}
}

var (
	errNoWorkflow     = status.Error(codes.NotFound, "workflow not found")
	errAlreadyStarted = serviceerror.ToStatus(serviceerror.NewWorkflowExecutionAlreadyStarted("the ID is in use", "", "")).Err()
)

func (s *server) serve(request any) (proto.Message, error) {
	if s.down {
		return nil, status.Error(codes.Unavailable, "connection refused")
	}
	switch r := request.(type) {
	case *workflowservice.GetSystemInfoRequest:
		return &workflowservice.GetSystemInfoResponse{}, nil
	case *workflowservice.StartWorkflowExecutionRequest:
		return s.start(r)
	case *workflowservice.ListWorkflowExecutionsRequest:
		return s.list(r), nil
	case *workflowservice.DescribeTaskQueueRequest:
		return &workflowservice.DescribeTaskQueueResponse{Pollers: []*taskqueuepb.PollerInfo{{LastAccessTime: timestamppb.New(s.polled)}}}, nil
	case *workflowservice.QueryWorkflowRequest:
		return s.query()
	case *workflowservice.DescribeWorkflowExecutionRequest:
		i := s.find(r.GetExecution())
		if i < 0 {
			return nil, errNoWorkflow
		}
		config := &workflowpb.WorkflowExecutionConfig{TaskQueue: s.lives[i].start().GetTaskQueue()}
		return &workflowservice.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: s.info(i), ExecutionConfig: config}, nil
	case *workflowservice.GetWorkflowExecutionHistoryRequest:
		i := s.find(r.GetExecution())
		if i < 0 {
			return nil, errNoWorkflow
		}
		events := s.lives[i]
		if r.GetHistoryEventFilterType() == enumspb.HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT {
			if events.running() {
				return nil, nil
			}
			events = events[len(events)-1:]
		}
		return &workflowservice.GetWorkflowExecutionHistoryResponse{History: &historypb.History{Events: events}}, nil
	}
	return nil, status.Errorf(codes.Unimplemented, "%T", request)
}

// find returns the index of a life, which is also its run ID, or else -1.
func (s *server) find(execution *commonpb.WorkflowExecution) int {
	for i, life := range slices.Backward(s.lives) {
		if id := execution.GetRunId(); life.id() == execution.GetWorkflowId() && (id == "" || id == strconv.Itoa(i)) {
			return i
		}
	}
	return -1
}

func (s *server) info(i int) *workflowpb.WorkflowExecutionInfo {
	life := s.lives[i]
	return &workflowpb.WorkflowExecutionInfo{
		Execution: &commonpb.WorkflowExecution{WorkflowId: life.id(), RunId: strconv.Itoa(i)}, Type: life.start().GetWorkflowType(),
		Status: life.status(), HistoryLength: int64(len(life)), Memo: life.start().GetMemo(), ParentExecution: life.start().GetParentWorkflowExecution(),
	}
}

// start follows Temporal's rules: by default only a running workflow keeps its ID.
func (s *server) start(r *workflowservice.StartWorkflowExecutionRequest) (proto.Message, error) {
	if i := s.find(&commonpb.WorkflowExecution{WorkflowId: r.GetWorkflowId()}); i >= 0 {
		if s.lives[i].running() || r.GetWorkflowIdReusePolicy() == enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE {
			return nil, errAlreadyStarted
		}
	}
	s.lives = append(s.lives, history{}.then(enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED))
	s.lives[len(s.lives)-1][0].Attributes = &historypb.HistoryEvent_WorkflowExecutionStartedEventAttributes{
		WorkflowExecutionStartedEventAttributes: &historypb.WorkflowExecutionStartedEventAttributes{
			WorkflowId: r.GetWorkflowId(), WorkflowType: r.GetWorkflowType(), TaskQueue: r.GetTaskQueue(), Memo: r.GetMemo(),
		},
	}
	return &workflowservice.StartWorkflowExecutionResponse{RunId: strconv.Itoa(len(s.lives) - 1)}, nil
}

// list gives one life a page, the newest first. It does not read the query.
func (s *server) list(r *workflowservice.ListWorkflowExecutionsRequest) proto.Message {
	i := len(s.lives) - 1 - len(r.GetNextPageToken())
	page := &workflowservice.ListWorkflowExecutionsResponse{Executions: []*workflowpb.WorkflowExecutionInfo{s.info(i)}}
	if i > 0 {
		page.NextPageToken = append(r.GetNextPageToken(), 0)
	}
	return page
}

func (s *server) query() (proto.Message, error) {
	if s.answer == nil {
		return nil, nil
	}
	value, err := s.answer()
	if err != nil {
		return nil, err
	}
	payloads, err := converter.GetDefaultDataConverter().ToPayloads(value)
	return &workflowservice.QueryWorkflowResponse{QueryResult: payloads}, err
}

// A history is one life of a workflow. Tests share events, and change none.
type history []*historypb.HistoryEvent

const recordings = "../workflows/testdata"

// recorded reads the histories of 057a5c4 that match a pattern.
func recorded(t *testing.T, pattern string) (lives []history) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(recordings, "057a5c4", pattern+".json.gz"))
	require.NoError(t, err)
	require.NotEmpty(t, files, pattern)
	for _, file := range files {
		lives = append(lives, readHistory(t, file))
	}
	return lives
}

func readHistory(t *testing.T, file string) history {
	t.Helper()
	text, err := frozen.Read(file)
	require.NoError(t, err)
	h, err := client.HistoryFromJSON(bytes.NewReader(text), client.HistoryJSONOptions{})
	require.NoError(t, err)
	return h.GetEvents()
}

func (h history) start() *historypb.WorkflowExecutionStartedEventAttributes {
	return h[0].GetWorkflowExecutionStartedEventAttributes()
}

func (h history) id() string { return h.start().GetWorkflowId() }

func (h history) last() enumspb.EventType { return h[len(h)-1].GetEventType() }

func (h history) String() string { return fmt.Sprintf("event %d, %s", len(h), h.last()) }

func (h history) running() bool { return h.status() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING }

func (h history) status() enumspb.WorkflowExecutionStatus {
	switch h.last() {
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED:
		return enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_FAILED:
		return enumspb.WORKFLOW_EXECUTION_STATUS_FAILED
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED:
		return enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TIMED_OUT:
		return enumspb.WORKFLOW_EXECUTION_STATUS_TIMED_OUT
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CONTINUED_AS_NEW:
		return enumspb.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW
	}
	return enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING
}

// then adds events that have no attributes.
func (h history) then(kinds ...enumspb.EventType) history {
	for _, kind := range kinds {
		h = append(slices.Clip(h), &historypb.HistoryEvent{EventId: int64(len(h) + 1), EventType: kind, EventTime: timestamppb.Now()})
	}
	return h
}

// edited returns a copy in which one event is changed.
func (h history) edited(i int, edit func(*historypb.HistoryEvent)) history {
	h = slices.Clone(h)
	h[i] = proto.CloneOf(h[i])
	edit(h[i])
	return h
}

// terminated ends a history as the server does, which first fails a task that has begun.
func (h history) terminated() history {
	if h.last() == enumspb.EVENT_TYPE_WORKFLOW_TASK_STARTED {
		h = h.then(enumspb.EVENT_TYPE_WORKFLOW_TASK_FAILED)
	}
	return h.then(enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED)
}

// moments returns the history as it may have stood at any time before its end.
// The server writes a task's completion and its commands in one transaction.
func (h history) moments() (all []history) {
	for n := 1; n < len(h); n++ {
		if !isCommand(h[n]) {
			all = append(all, h[:n])
		}
	}
	return all
}

// isCommand goes by the field with which a command names its task.
func isCommand(event *historypb.HistoryEvent) bool {
	m := event.ProtoReflect()
	attributes := m.WhichOneof(m.Descriptor().Oneofs().ByName("attributes"))
	if attributes == nil {
		return false
	}
	task := attributes.Message().Fields().ByName("workflow_task_completed_event_id")
	return task != nil && m.Get(attributes).Message().Has(task)
}

// scheduling returns the index of the event that schedules an activity.
func (h history) scheduling(t *testing.T, activity string) int {
	t.Helper()
	i := slices.IndexFunc(h, func(e *historypb.HistoryEvent) bool {
		return e.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName() == activity
	})
	require.Positive(t, i, activity)
	return i
}

// during returns the history as it stood when an activity was waiting for a worker.
func (h history) during(t *testing.T, activity string) history {
	t.Helper()
	n := h.scheduling(t, activity)
	for isCommand(h[n]) {
		n++
	}
	return h[:n]
}
