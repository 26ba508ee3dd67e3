package activities

import (
	"context"
	"time"

	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/judge"
)

// lockMargin is the time that a lock allows for the steps without a timeout.
const lockMargin = 10 * time.Minute

// Preflight plans the run. What stops it is in the plan.
func (a *Activities) Preflight(ctx context.Context, intent Intent) (brief Brief, err error) {
	err = a.site.patiently(ctx, func() error {
		brief, err = a.site.brief(ctx, intent)
		return err
	})
	return brief, err
}

// LockClique takes the lock on the run's clique, for long enough to form a domain.
func (a *Activities) LockClique(ctx context.Context, run Run) error {
	return a.site.inCluster(ctx, run.ClusterUID, func() error {
		held, err := a.site.writer.Acquire(ctx, run.lockFor(time.Duration(run.Subject.Timeouts.DomainForms)), a.site.dead(ctx))
		if err == nil && held.Holder != run.Holder {
			return Stop(lockedBy(held))
		}
		return err
	})
}

func (r Run) lockFor(d time.Duration) footprint.Lock {
	return footprint.Lock{Clique: r.Subject.Clique, Holder: r.Holder, Expires: time.Now().Add(d + lockMargin)}
}

// CheckDrained stops the run if any member has tenant work.
func (a *Activities) CheckDrained(ctx context.Context, run Run) error {
	return a.site.inCluster(ctx, run.ClusterUID, func() error {
		survey, err := a.site.cluster.SurveyMembers(ctx, run.Subject, run.Excuse)
		if err != nil {
			return err
		}
		busy, _ := judge.Idle(run.Subject.Node, run.Subject.Members, run.Excuse, survey)
		return stopIf(busy)
	})
}
