package track

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/site"
)

// linger is how long a tracker waits for the next activity of its run. The run
// may have moved to another worker, or been terminated.
const linger = time.Minute

// Trackers holds this worker's tracker of each run.
type Trackers struct {
	ctx    context.Context
	source source

	mu   sync.Mutex
	open map[string]*lease // by Temporal's run ID, so that a Reset starts afresh
}

type lease struct {
	*Tracker
	stop  context.CancelFunc
	users int
	idle  time.Time
}

// New returns trackers whose watches end with ctx.
func New(ctx context.Context, s *site.Site) *Trackers {
	return &Trackers{ctx: ctx, source: siteSource{s.Cluster, s}, open: map[string]*lease{}}
}

// Use returns the tracker of a run, starting it if need be. Known is the run's
// ledger, once it has one.
func (ts *Trackers) Use(runID string, spec gate.Spec, known *judge.Ledger) (_ *Tracker, release func()) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	l, ok := ts.open[runID]
	if !ok {
		l = &lease{Tracker: newTracker(ts.source, spec, ts.count)}
	}
	if known != nil {
		l.learn(*known)
	}
	if !ok {
		l.life, l.stop = context.WithCancel(ts.ctx)
		ts.open[runID] = l
		go l.follow(l.life)
	}
	l.users++
	return l.Tracker, func() {
		ts.mu.Lock()
		defer ts.mu.Unlock()
		l.users, l.idle = l.users-1, time.Now()
		time.AfterFunc(linger, func() {
			ts.closeIf(runID, func(l *lease) bool { return l.users == 0 && time.Since(l.idle) >= linger })
		})
	}
}

func (ts *Trackers) count() int {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return len(ts.open)
}

// ErrOver ends a wait that its run has given up. Temporal would say so only at
// the next heartbeat, and until then show a finished run as still waiting.
var ErrOver = errors.New("the run is over")

// End stops watching for a run.
func (ts *Trackers) End(runID string) {
	ts.closeIf(runID, func(l *lease) bool {
		close(l.over)
		return true
	})
}

func (ts *Trackers) closeIf(runID string, unused func(*lease) bool) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if l, ok := ts.open[runID]; ok && unused(l) {
		l.stop()
		delete(ts.open, runID)
	}
}
