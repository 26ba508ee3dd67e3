package activities

import (
	"context"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/rejoin/rejoin/internal/judge"
)

// linger is how long a tracker waits for the next activity of its run. The run
// may have moved to another worker, or been terminated.
const linger = time.Minute

// trackers holds this worker's tracker of each run.
type trackers struct {
	ctx  context.Context
	site *Site

	mu   sync.Mutex
	open map[string]*lease // by run ID, so that a Reset starts afresh
}

type lease struct {
	*tracker
	stop  context.CancelFunc
	users int
	idle  time.Time
}

// use returns the tracker of the calling activity's run, starting it if need
// be. Known is the run's ledger, once it has one.
func (ts *trackers) use(ctx context.Context, run Run, known *judge.Ledger) (_ *tracker, release func()) {
	key := activity.GetInfo(ctx).WorkflowExecution.RunID
	ts.mu.Lock()
	defer ts.mu.Unlock()
	l, ok := ts.open[key]
	if !ok {
		l = &lease{tracker: newTracker(ts.site, run)}
	}
	if known != nil {
		l.learn(*known)
	}
	if !ok {
		var life context.Context
		life, l.stop = context.WithCancel(ts.ctx)
		ts.open[key] = l
		go l.follow(life)
	}
	l.users++
	return l.tracker, func() {
		ts.mu.Lock()
		defer ts.mu.Unlock()
		l.users, l.idle = l.users-1, time.Now()
		time.AfterFunc(linger, func() {
			ts.closeIf(key, func(l *lease) bool { return l.users == 0 && time.Since(l.idle) >= linger })
		})
	}
}

// errOver ends a wait that its run has given up. Temporal would say so only at
// the next heartbeat, and until then show a finished run as still waiting.
var errOver = temporal.NewApplicationErrorWithOptions("the run is over", "Over", temporal.ApplicationErrorOptions{Category: temporal.ApplicationErrorCategoryBenign})

// end stops watching for the calling activity's run.
func (ts *trackers) end(ctx context.Context) {
	ts.closeIf(activity.GetInfo(ctx).WorkflowExecution.RunID, func(l *lease) bool {
		close(l.over)
		return true
	})
}

func (ts *trackers) closeIf(key string, unused func(*lease) bool) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if l, ok := ts.open[key]; ok && unused(l) {
		l.stop()
		delete(ts.open, key)
	}
}
