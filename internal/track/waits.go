package track

import (
	"context"
	"errors"
	"time"

	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/judge"
)

// Formed waits until the workload is really ready, by the rule that it will
// have to meet again after the reboot. It returns a ledger that starts there.
func (t *Tracker) Formed(ctx context.Context, deadline time.Time) (judge.Ledger, error) {
	seen, err := t.await(ctx, deadline, func(s sight) bool { return s.domain.Holds || s.domain.Final() || time.Now().After(deadline) })
	if err == nil && !seen.domain.Holds {
		err = finding.Stop(seen.domain.Blocks("no ready domain formed within " + t.spec.Subject.Timeouts.DomainForms.String()))
	}
	return seen.ledger, err
}

// AwaitWhole is [Tracker.Formed] but for the links. It leaves the deadline to that.
func (t *Tracker) AwaitWhole(ctx context.Context, deadline time.Time) error {
	_, err := t.await(ctx, deadline, func(s sight) bool { return s.ledger.Baseline.BootID != "" || time.Now().After(deadline) })
	return err
}

// Capture is [Tracker.Formed], and takes the baseline. From here on every change is accounted for.
func (t *Tracker) Capture(ctx context.Context, deadline time.Time) (judge.Ledger, error) {
	baseline, err := t.Formed(ctx, deadline)
	if err == nil {
		t.begin(baseline)
	}
	return baseline, err
}

// Domain says how the domain stands before the reboot, and tells of the
// members that have booted since the baseline.
func (t *Tracker) Domain(ctx context.Context) (_ judge.Finding, booted []string, _ error) {
	seen, err := t.await(ctx, time.Now(), func(sight) bool { return true })
	return seen.domain, seen.ledger.Reboots, err
}

// Await returns the first current ledger that is done. Known is the last one
// that the run's history has.
func (t *Tracker) Await(ctx context.Context, known judge.Ledger, done func(judge.Ledger) bool) (judge.Ledger, error) {
	seen, err := t.await(ctx, known.Overdue(), func(s sight) bool { return done(s.ledger) })
	return seen.ledger, err
}

// News returns at each finding, so that the history keeps it. At a slowing
// pace it also returns when a waiting stage has a new explanation.
func (t *Tracker) News(ctx context.Context, known judge.Ledger) (judge.Ledger, error) {
	findings, story, began := known.Findings(), known.Story(), time.Now()
	seen, err := t.Await(ctx, known, func(l judge.Ledger) bool {
		if l.Findings() != findings {
			return time.Since(began) > tick
		}
		return !l.RequestedAt.IsZero() && l.Story() != story && time.Since(began) > max(3*time.Second, began.Sub(l.RequestedAt)/20)
	})
	if errors.Is(err, ErrOver) {
		return seen, nil // which is how every run's last watch ends
	}
	return seen, err
}
