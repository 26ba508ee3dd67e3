//go:build !slim

package embedded

import (
	"context"
	"sync/atomic"
	"time"

	"go.temporal.io/api/serviceerror"
	"google.golang.org/grpc"
)

const (
	// quietPeriod is long enough for a task that was just created to reach its poller.
	quietPeriod  = 100 * time.Millisecond
	drainTimeout = time.Second
)

var errStopping = serviceerror.NewUnavailable("the embedded Temporal server is stopping")

// A gate stands before every client call, so that the server can stop quickly
// and leave its clients only errors that they retry.
type gate struct {
	closed   atomic.Bool
	inFlight atomic.Int64
	cut      context.Context
	cutAll   context.CancelFunc
}

func newGate() *gate {
	g := new(gate)
	g.cut, g.cutAll = context.WithCancel(context.Background())
	return g
}

func (g *gate) intercept(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	if g.closed.Load() {
		return nil, errStopping
	}
	g.inFlight.Add(1)
	defer g.inFlight.Add(-1)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(g.cut, cancel)()

	reply, err := next(ctx, req)
	if err != nil && g.cut.Err() != nil {
		return nil, errStopping
	}
	return reply, err
}

// close turns new calls away, waits while those in flight are still finishing,
// and cancels the rest, which are idle long polls. Cancelling at once could
// lose a task on its way to a worker, and its run would wait out a timeout.
func (g *gate) close() {
	g.closed.Store(true)
	deadline := time.Now().Add(drainTimeout)
	for last := int64(0); time.Now().Before(deadline); time.Sleep(quietPeriod) {
		n := g.inFlight.Load()
		if n == 0 || n == last {
			break
		}
		last = n
	}
	g.cutAll()
}
