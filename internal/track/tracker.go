// Package track watches the cluster for as long as a run or a window waits.
//
// A [Tracker] feeds one run's ledger. It knows when it has not been watching,
// and reads the node afresh before any step that cannot be undone.
package track

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rejoin/rejoin/internal/cluster"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/site"
)

const (
	// The clock is shown to a ledger at each tick, or after a lull while only a far deadline depends on it.
	tick, lull = 200 * time.Millisecond, time.Second
	// Until their reboots, all trackers together see the clock once in this time, and each at least once a lull.
	sharedTick = 25 * time.Millisecond
	// blink is the longest break in watching that is no gap.
	blink = 2 * time.Second
	// stall is how late a tick must be to mean that the process was suspended.
	stall = 15 * time.Second
)

// A Tracker feeds one run's ledger from one observer. It outlives the
// activities that wait on it, so Temporal's scheduling adds nothing to a
// stage's time.
type Tracker struct {
	source  source
	spec    gate.Spec
	over    chan struct{} // closed once the run is cleaning up
	inquiry *inquiry
	life    context.Context // ends when it stops watching
	beside  sync.Once
	crowd   func() int // counts this worker's trackers

	mu      sync.Mutex
	sight   sight
	changed chan struct{} // closed at each new sight
	// origin is the last observation of the ledger that the tracker started
	// from, and zero until there is a baseline. It has watched since opened.
	origin, opened time.Time

	// Only the watching goroutine uses these.
	testified   judge.Fingerprint            // the testimony that the reboot record is known to hold
	owners      map[string][]kube.Controller // by the UID of their pod
	linksBefore judge.LinkReading
}

// A sight is what a tracker knows at one moment.
type sight struct {
	ledger judge.Ledger
	// domain says whether it is fit to be tested, until the reboot.
	domain judge.Finding
	// blind says why the ledger is not current, and since when.
	blind      error
	blindSince time.Time
}

const (
	errOpening = cluster.Stale("the watches have not opened yet")
	errLagging = cluster.Stale("a watch lags behind the API")
)

func newTracker(from source, spec gate.Spec, crowd func() int) *Tracker {
	return &Tracker{
		source: from, spec: spec, over: make(chan struct{}), changed: make(chan struct{}), inquiry: newInquiry(), crowd: crowd,
		sight: sight{blind: errOpening, blindSince: time.Now()}, owners: map[string][]kube.Controller{},
	}
}

// begin fixes the baseline at one of the tracker's own sights.
func (t *Tracker) begin(baseline judge.Ledger) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.origin.IsZero() {
		t.sight.ledger, t.origin, t.opened = baseline, baseline.SeenAt, baseline.SeenAt
	}
}

// learn takes in a ledger from the history. After a crash several arrive, of
// different ages and in any order. One that saw what this tracker missed is a
// better start than the tracker's guesses, so it starts again from there.
func (t *Tracker) learn(known judge.Ledger) {
	t.mu.Lock()
	defer t.mu.Unlock()
	own := t.sight.ledger
	switch {
	case t.origin.IsZero() || !known.Baseline.At.Equal(own.Baseline.At):
	case known.SeenAt.After(t.origin) && (t.opened.IsZero() || known.SeenAt.Before(t.opened)):
		known = known.Absorb(own)
	default:
		t.sight.ledger = own.Absorb(known)
		return
	}
	t.sight.ledger, t.origin, t.opened = known, known.SeenAt, time.Time{}
	if t.sight.blind == nil {
		t.sight.blind, t.sight.blindSince = errOpening, time.Now()
	}
}

// Requested starts the reboot's clock. Task is where its BMC tells how it goes on, if anywhere.
func (t *Tracker) Requested(at time.Time, task string) judge.Ledger {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sight.ledger.RequestedAt, t.sight.ledger.Task.Path = at, task
	return t.sight.ledger
}

// await returns the first current sight that satisfies done. It gives up on a
// cluster that it cannot see, but not before a deadline has passed.
func (t *Tracker) await(ctx context.Context, deadline time.Time, done func(sight) bool) (sight, error) {
	for again := tick + time.Millisecond; ; again = time.Second { // done may hold back what it sees for a tick
		t.mu.Lock()
		s, changed := t.sight, t.changed
		t.mu.Unlock()
		switch {
		case s.blind == nil && done(s):
			return s, nil
		case finding.Of(s.blind) != nil:
			return s, s.blind
		case s.blind != nil && time.Now().After(deadline) && time.Since(s.blindSince) > site.Patience:
			return s, finding.Stop(t.source.explain(s.blind)...)
		}
		select {
		case <-ctx.Done():
			return s, ctx.Err()
		case <-t.over:
			return s, ErrOver
		case <-changed:
		case <-time.After(again):
		}
	}
}

// follow watches until ctx ends.
func (t *Tracker) follow(ctx context.Context) {
	go t.followTask(ctx)
	for {
		err := t.watch(ctx)
		t.lose(err)
		if finding.Of(err) != nil || site.Sleep(ctx, time.Second) != nil {
			return
		}
	}
}

func (t *Tracker) watch(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := t.consultRecord(ctx); err != nil {
		return err
	}
	next, err := t.source.observe(ctx, t.spec.Subject)
	if err != nil {
		return err
	}
	// Without its monotonic part, a time includes a machine's sleep.
	for last := time.Now().Round(0); ctx.Err() == nil; {
		view := next(t.idle())
		if time.Since(last) > stall {
			return errors.New("this worker was suspended")
		}
		last = time.Now().Round(0)
		if err := view.Blind; err != nil {
			t.lose(err)
		} else if err := t.see(ctx, view); err != nil && t.lose(err) > stall {
			return err // new watches may do better
		}
	}
	return ctx.Err()
}

// idle is how long to wait for a change before the ledger is shown the clock.
// No stage's time depends on it, and most of a run is such waiting.
func (t *Tracker) idle() time.Duration {
	t.mu.Lock()
	l, blind := t.sight.ledger, t.sight.blind
	t.mu.Unlock()
	if l.RequestedAt.IsZero() { // or many that wait would starve the steps that they wait for
		return min(max(tick, time.Duration(t.crowd())*sharedTick), lull)
	}
	if t.inquiry.busy() || blind != nil {
		return tick
	}
	if since, settling := l.HoldingSince(); settling {
		left := time.Until(since.Add(time.Duration(l.Baseline.Timeouts.Settle)))
		if left < 0 { // it waits for heartbeats, which may be far apart
			return min(max(tick, -left/8), lull/2)
		}
		return min(max(tick, left), lull)
	}
	return lull
}

func (t *Tracker) see(ctx context.Context, view cluster.View) error {
	t.mu.Lock()
	was, origin := t.sight, t.origin
	t.mu.Unlock()

	var next sight
	begun := !origin.IsZero()
	if !begun {
		next.ledger, next.domain = judge.Capture(t.spec.Subject, view.Snapshot, view.At)
	} else if was.ledger.RequestedAt.IsZero() {
		next.domain = judge.Fitness(t.spec.Subject, view.Snapshot, view.At)
	}
	if !begun && next.domain.Holds {
		o := judge.Observation{Snapshot: view.Snapshot, At: view.At, Answers: t.inquiry.answered()}
		if next.ledger, next.domain = next.ledger.Linked(o, &t.linksBefore); !next.domain.Holds {
			t.inquiry.put(ctx, t.source, next.ledger.Questions(o))
		}
	}
	if begun {
		var err error
		if next.ledger, err = t.observe(ctx, was, view); err != nil {
			return err
		}
		t.testify(ctx, next.ledger)
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.origin.Equal(origin) {
		return nil // it has another start by now; the next view counts
	}
	if begun {
		next.ledger.RequestedAt, next.ledger.Boot = t.sight.ledger.RequestedAt, t.sight.ledger.Boot
		next.ledger = next.ledger.Absorb(t.sight.ledger)
		if t.opened.IsZero() {
			t.opened = view.At
		}
	}
	t.publish(next)
	return nil
}

// lose returns for how long the tracker has been blind.
func (t *Tracker) lose(err error) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	next := t.sight
	if next.blind == nil {
		next.blindSince = time.Now()
	}
	next.blind = err
	t.publish(next)
	return time.Since(next.blindSince)
}

func (t *Tracker) publish(s sight) {
	close(t.changed)
	t.sight, t.changed = s, make(chan struct{})
}
