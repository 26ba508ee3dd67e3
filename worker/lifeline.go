package worker

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"

	"github.com/rejoin/rejoin/internal/step"
)

// heartbeat is how often an activity says that its worker is alive. Each beat
// is a write to Temporal's database, and the SDK ends an activity whose beat
// takes this long, so shorter ones turn a slow server into a storm of retries.
const heartbeat = 10 * time.Second

// lifeline keeps up every activity's heartbeat, and ends the activity when the
// worker stops, so that the next worker need not wait for a timeout.
type lifeline struct {
	interceptor.WorkerInterceptorBase
}

func (*lifeline) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &tethered{interceptor.ActivityInboundInterceptorBase{Next: next}}
}

type tethered struct {
	interceptor.ActivityInboundInterceptorBase
}

var errStopping = errors.New("the worker is stopping")

func (t *tethered) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	running, end := context.WithCancelCause(ctx)
	defer end(nil)
	finished := make(chan struct{})
	defer close(finished)
	go func() {
		beats, stopping := time.Tick(heartbeat), activity.GetWorkerStopChannel(ctx)
		for {
			select {
			case <-beats:
				activity.RecordHeartbeat(ctx)
			case <-stopping:
				end(errStopping)
				stopping = nil
			case <-finished:
				return
			}
		}
	}()

	result, err := t.Next.ExecuteActivity(running, in)
	if cause := context.Cause(running); cause != nil && err != nil && step.Findings(err) == nil {
		// Benign keeps it out of the log. If the workflow asked for this end,
		// the SDK finds context.Canceled inside and reports a cancellation.
		benign := temporal.ApplicationErrorOptions{Category: temporal.ApplicationErrorCategoryBenign, Cause: err}
		return nil, temporal.NewApplicationErrorWithOptions(cause.Error(), "HandedOver", benign)
	}
	return result, err
}
