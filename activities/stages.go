package activities

import (
	"context"
	"errors"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/judge"
)

// Watch is a run that has its baseline. The ledger lets a worker that has not
// seen the run before take it up.
type Watch struct {
	Holder     api.Holder   `json:"holder"`
	ClusterUID string       `json:"cluster_uid"`
	Ledger     judge.Ledger `json:"ledger"`
}

// ConfirmReboot waits for a new boot ID. Like the other waits, it returns the
// ledger when its stage holds or has missed its deadline.
func (a *Activities) ConfirmReboot(ctx context.Context, w Watch) (judge.Ledger, error) {
	return a.awaitStage(ctx, w, api.RebootConfirmed)
}

// AwaitNodeRegistered waits for the node to be Ready and schedulable.
func (a *Activities) AwaitNodeRegistered(ctx context.Context, w Watch) (judge.Ledger, error) {
	return a.awaitStage(ctx, w, api.NodeRegistered)
}

// AwaitCliqueLabel waits for the clique label to be republished.
func (a *Activities) AwaitCliqueLabel(ctx context.Context, w Watch) (judge.Ledger, error) {
	return a.awaitStage(ctx, w, api.CliqueLabelRepublished)
}

// AwaitDaemon waits for the domain's daemon to run on the node again.
func (a *Activities) AwaitDaemon(ctx context.Context, w Watch) (judge.Ledger, error) {
	return a.awaitStage(ctx, w, api.DaemonRescheduled)
}

// AwaitDomain waits for a ready domain with the same workload.
func (a *Activities) AwaitDomain(ctx context.Context, w Watch) (judge.Ledger, error) {
	return a.awaitStage(ctx, w, api.DomainReady)
}

// Settle waits until the stages have held together for long enough, or until
// one can no longer hold.
func (a *Activities) Settle(ctx context.Context, w Watch) (judge.Ledger, error) {
	return a.awaitLedger(ctx, w, judge.Ledger.Decided)
}

// WatchForIntervention returns at each finding, so that the history keeps it.
// At a slowing pace it also returns when a waiting stage has a new explanation.
func (a *Activities) WatchForIntervention(ctx context.Context, w Watch) (judge.Ledger, error) {
	findings, story, began := w.Ledger.Findings(), w.Ledger.Story(), time.Now()
	seen, err := a.awaitLedger(ctx, w, func(l judge.Ledger) bool {
		if l.Findings() != findings {
			return time.Since(began) > tick
		}
		return !l.RequestedAt.IsZero() && l.Story() != story && time.Since(began) > max(3*time.Second, began.Sub(l.RequestedAt)/20)
	})
	if errors.Is(err, errOver) {
		return seen, nil // which is how every run's last watch ends
	}
	return seen, err
}

func (a *Activities) awaitStage(ctx context.Context, w Watch, stage api.Stage) (judge.Ledger, error) {
	return a.awaitLedger(ctx, w, func(l judge.Ledger) bool { return l.Resolved(stage) })
}

func (a *Activities) awaitLedger(ctx context.Context, w Watch, done func(judge.Ledger) bool) (judge.Ledger, error) {
	t, release := a.trackers.use(ctx, Run{Holder: w.Holder, ClusterUID: w.ClusterUID, Subject: w.Ledger.Baseline.Subject}, &w.Ledger)
	defer release()
	seen, err := t.await(ctx, w.Ledger.Overdue(), func(s sight) bool { return done(s.ledger) })
	return seen.ledger, err
}
