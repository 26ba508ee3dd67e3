package worker

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	namespacepb "go.temporal.io/api/namespace/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/step"
)

// heartbeatTimeout is the silence after which the workflows take a worker for dead.
const heartbeatTimeout = 30 * time.Second

// server stands in for Temporal's. It hands out one activity, and opens no socket.
type server struct {
	stopWorker func()

	taken, cancelled atomic.Bool
	beats            chan time.Time
	answers          chan any // the requests that end the activity
}

// serving runs an activity under the lifeline on the SDK's real worker, and on a clock of its own.
func serving(t *testing.T, do func(context.Context) (string, error), test func(*testing.T, *server)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &server{beats: make(chan time.Time, 1000), answers: make(chan any, 1)}
		c, err := client.NewLazyClient(client.Options{
			HostPort: "passthrough:///in-memory", Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
			ConnectionOptions: client.ConnectionOptions{DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(s.intercept)}},
		})
		require.NoError(t, err)
		defer c.Close()
		w := worker.New(c, "rejoin", worker.Options{
			Interceptors: []interceptor.WorkerInterceptor{new(lifeline)}, DisableWorkflowWorker: true,
			MaxHeartbeatThrottleInterval: heartbeat, WorkerStopTimeout: 10 * time.Second,
		})
		w.RegisterActivityWithOptions(do, activity.RegisterOptions{Name: "Wait"})
		require.NoError(t, w.Start())
		s.stopWorker = w.Stop
		defer w.Stop()
		synctest.Wait()
		test(t, s)
	})
}

func (s *server) intercept(ctx context.Context, _ string, request, reply any, _ *grpc.ClientConn, _ grpc.UnaryInvoker, _ ...grpc.CallOption) error {
	switch reply := reply.(type) {
	case *workflowservice.DescribeNamespaceResponse:
		reply.NamespaceInfo = &namespacepb.NamespaceInfo{Name: "default"}
	case *workflowservice.PollActivityTaskQueueResponse:
		if s.taken.Swap(true) {
			select {
			case <-ctx.Done():
				return status.FromContextError(ctx.Err()).Err()
			case <-time.After(time.Minute):
				return nil
			}
		}
		proto.Merge(reply, &workflowservice.PollActivityTaskQueueResponse{
			TaskToken: []byte("task"), ActivityId: "1", ActivityType: &commonpb.ActivityType{Name: "Wait"}, Attempt: 1,
			WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: "run", RunId: "1"}, WorkflowType: &commonpb.WorkflowType{Name: "CertifyNode"},
			ScheduledTime: timestamppb.Now(), StartedTime: timestamppb.Now(),
			StartToCloseTimeout: durationpb.New(24 * time.Hour), HeartbeatTimeout: durationpb.New(heartbeatTimeout),
		})
	case *workflowservice.RecordActivityTaskHeartbeatResponse:
		s.beats <- time.Now()
		reply.CancelRequested = s.cancelled.Load()
	case *workflowservice.RespondActivityTaskCompletedResponse, *workflowservice.RespondActivityTaskFailedResponse, *workflowservice.RespondActivityTaskCanceledResponse:
		s.answers <- request
	}
	return nil
}

// failure is how the activity failed, as its workflow would see it.
func (s *server) failure(t *testing.T) (failure *temporal.ApplicationError) {
	t.Helper()
	answer := <-s.answers
	require.IsType(t, new(workflowservice.RespondActivityTaskFailedRequest), answer)
	require.ErrorAs(t, temporal.GetDefaultFailureConverter().FailureToError(answer.(*workflowservice.RespondActivityTaskFailedRequest).GetFailure()), &failure)
	return failure
}

// untilEnded is an activity that waits for its context to end, and then for a
// second more, as for the answer to a request that is on its way.
func untilEnded(result string, err error) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		<-ctx.Done()
		time.Sleep(time.Second)
		return result, err
	}
}

func TestSilentActivityHasAHeartbeatForAsLongAsItRuns(t *testing.T) {
	sleeper := func(context.Context) (string, error) {
		time.Sleep(5*time.Minute + time.Second)
		return "done", nil
	}
	serving(t, sleeper, func(t *testing.T, s *server) {
		last := time.Now()
		require.IsType(t, new(workflowservice.RespondActivityTaskCompletedRequest), <-s.answers)
		ended := time.Now()
		time.Sleep(time.Minute)
		for range len(s.beats) {
			beat := <-s.beats
			assert.Less(t, beat.Sub(last), heartbeatTimeout/2, "one beat may be lost")
			last = beat
		}
		assert.WithinRange(t, last, ended.Add(-heartbeatTimeout/2), ended)
	})
}

func TestStoppingHandsAnActivityOverAtOnce(t *testing.T) {
	for name, err := range map[string]error{
		"it returns its context's error": context.Canceled,
		"it returns one of its own":      temporal.NewNonRetryableApplicationError("the watch has closed", "Broken", nil),
	} {
		t.Run(name, func(t *testing.T) {
			serving(t, untilEnded("", err), func(t *testing.T, s *server) {
				began := time.Now()
				s.stopWorker()
				failure := s.failure(t)
				assert.Less(t, time.Since(began), 2*time.Second)
				assert.Equal(t, "HandedOver", failure.Type())
				assert.False(t, failure.NonRetryable(), "the next worker takes it up")
				assert.Equal(t, temporal.ApplicationErrorCategoryBenign, failure.Category())
			})
		})
	}
}

func TestStoppingKeepsAResult(t *testing.T) {
	serving(t, untilEnded("accepted", nil), func(t *testing.T, s *server) {
		s.stopWorker()
		answer := <-s.answers
		require.IsType(t, new(workflowservice.RespondActivityTaskCompletedRequest), answer)
		assert.JSONEq(t, `"accepted"`, string(answer.(*workflowservice.RespondActivityTaskCompletedRequest).GetResult().GetPayloads()[0].GetData()))
	})
}

// To try again after a refusal could send a second request to a BMC.
func TestFindingsOutlastAStopAndACancellation(t *testing.T) {
	refusal := api.Finding{Reason: api.CliqueLocked, Message: "another run holds the clique"}
	for name, end := range map[string]func(*server){
		"the worker stops":     func(s *server) { s.stopWorker() },
		"the run is cancelled": func(s *server) { s.cancelled.Store(true) },
	} {
		t.Run(name, func(t *testing.T) {
			serving(t, untilEnded("", step.Failure(finding.Stop(refusal))), func(t *testing.T, s *server) {
				end(s)
				failure := s.failure(t)
				assert.True(t, failure.NonRetryable())
				assert.Equal(t, []api.Finding{refusal}, step.Findings(failure))
			})
		})
	}
}

func TestCancellationIsReportedAsOne(t *testing.T) {
	serving(t, untilEnded("", context.Canceled), func(t *testing.T, s *server) {
		began := time.Now()
		s.cancelled.Store(true)
		assert.IsType(t, new(workflowservice.RespondActivityTaskCanceledRequest), <-s.answers)
		assert.Less(t, time.Since(began), heartbeatTimeout)
	})
}

func TestActivitysOwnFailureIsNoHandOver(t *testing.T) {
	broken := func(context.Context) (string, error) { return "", errors.New("the disk is full") }
	serving(t, broken, func(t *testing.T, s *server) {
		failure := s.failure(t)
		assert.Equal(t, "the disk is full", failure.Message())
		assert.NotEqual(t, temporal.ApplicationErrorCategoryBenign, failure.Category(), "it belongs in the log")
	})
}
