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
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/rejoin/rejoin/activities"
	"github.com/rejoin/rejoin/internal/site"
)

// namespace stands in for one that has no tasks, and may be gone.
type namespace struct {
	gone                         atomic.Bool
	workflowPolls, activityPolls atomic.Int32 // waiting now
}

func (n *namespace) intercept(ctx context.Context, _ string, request, _ any, _ *grpc.ClientConn, _ grpc.UnaryInvoker, _ ...grpc.CallOption) error {
	if n.gone.Load() {
		return serviceerror.ToStatus(serviceerror.NewNamespaceNotFound("default")).Err()
	}
	var waiting *atomic.Int32
	switch request.(type) {
	case *workflowservice.PollWorkflowTaskQueueRequest:
		waiting = &n.workflowPolls
	case *workflowservice.PollActivityTaskQueueRequest:
		waiting = &n.activityPolls
	default:
		return nil
	}
	waiting.Add(1)
	defer waiting.Add(-1)
	select {
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	case <-time.After(time.Minute):
		return nil
	}
}

func (n *namespace) isPolled() bool {
	synctest.Wait()
	return n.workflowPolls.Load() > 0 && n.activityPolls.Load() > 0
}

func TestPollingResumesWhenTheNamespaceIsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := new(namespace)
		c, err := client.NewLazyClient(client.Options{
			HostPort: "passthrough:///in-memory", Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
			ConnectionOptions: client.ConnectionOptions{DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(n.intercept)}},
		})
		require.NoError(t, err)
		defer c.Close()
		stop, err := Start(c, "rejoin", activities.At(new(site.Site)))
		require.NoError(t, err)
		defer stop()

		for _, outage := range []time.Duration{4 * time.Minute, time.Hour} {
			// The SDK's pollers begin before its Start has ended, and stop it when they give up.
			// Each Wait and Store shows the race detector that minutes lie in between.
			for range outage / (10 * time.Second) {
				synctest.Wait()
				n.gone.Store(true)
				time.Sleep(10 * time.Second)
			}
			require.False(t, n.isPolled())
			n.gone.Store(false)
			time.Sleep(time.Minute)
			require.True(t, n.isPolled(), "after %s", outage)
		}
		stop()
		time.Sleep(2 * time.Minute)
		assert.False(t, n.isPolled())
	})
}

func TestAReplacementThatFailsToStartIsTriedUntilTheStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var starts, stops atomic.Int32
		stop, err := keepUp(func(gaveUp func(error)) (func(), error) {
			if starts.Add(1) > 1 {
				return nil, errors.New("no such namespace")
			}
			gaveUp(errors.New("no such namespace"))
			return func() { stops.Add(1) }, nil
		})
		require.NoError(t, err)
		time.Sleep(3*restartPause + time.Second)
		stop()
		time.Sleep(time.Minute)
		assert.EqualValues(t, 4, starts.Load())
		assert.EqualValues(t, 1, stops.Load())
	})
}
