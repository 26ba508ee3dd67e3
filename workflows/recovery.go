package workflows

import (
	"errors"
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/step"
)

// errDecided ends the steps early, with the verdict in the ledger.
var errDecided = errors.New("the ledger has its verdict")

// watchForIntervention runs from the baseline to the verdict.
func (t *trial) watchForIntervention(ctx workflow.Context) {
	for ctx.Err() == nil && t.watchErr == nil {
		seen, err := ask(described(ctx, "Watch for manual steps"), step.WatchForIntervention, t.watch())
		switch {
		case ctx.Err() != nil:
		case err != nil:
			t.watchErr = err
		default:
			t.learn(ctx, seen)
		}
	}
}

func (t *trial) confirmReboot(ctx workflow.Context) error {
	seen, err := ledgerOf(ctx, t.await(t.waiting(ctx, api.RebootConfirmed), step.ConfirmReboot))
	if err != nil {
		return err
	}
	if seen.Confirmed() {
		t.learn(ctx, seen)
		return nil
	}
	t.decide(seen)
	power, err := ask(described(ctx, "Ask the BMC whether the node is on"), step.ReadPowerState, t.Spec)
	if err != nil {
		power = "unknown"
	}
	t.report.Evidence.BMC.PowerStateAfter = power
	return errDecided
}

// awaitStages starts the four waits together, so that each time is that
// stage's own and one missing stage hides no other.
func (t *trial) awaitStages(ctx workflow.Context) (err error) {
	ctx, cancel := workflow.WithCancel(ctx)
	defer cancel()
	waits := []workflow.Future{
		t.await(t.waiting(ctx, api.NodeRegistered), step.AwaitNodeRegistered),
		t.await(t.waiting(ctx, api.CliqueLabelRepublished), step.AwaitCliqueLabel),
		t.await(t.waiting(ctx, api.DaemonRescheduled), step.AwaitDaemon),
		t.await(t.waiting(ctx, api.DomainReady), step.AwaitDomain),
	}
	selector := workflow.NewSelector(ctx)
	for _, wait := range waits {
		selector.AddFuture(wait, func(done workflow.Future) {
			var seen judge.Ledger
			if seen, err = ledgerOf(ctx, done); err == nil {
				t.learn(ctx, seen)
			}
		})
	}
	for i := 0; i < len(waits) && err == nil; i++ {
		selector.Select(ctx)
	}
	t.sing(ctx)
	return err
}

func (t *trial) settle(ctx workflow.Context) error {
	summary := fmt.Sprintf("See all four stages hold together for %s", t.Plan.Timeouts.Settle)
	seen, err := ledgerOf(ctx, t.await(described(ctx, summary), step.Settle))
	if err != nil {
		return err
	}
	t.decide(seen)
	return t.watchErr
}

func (t *trial) waiting(ctx workflow.Context, stage api.Stage) workflow.Context {
	return described(ctx, fmt.Sprintf("%s, within %s", stage, api.Duration(t.Plan.Timeouts.Of(stage))))
}

func (t *trial) await(ctx workflow.Context, wait step.Activity[step.Watch, judge.Ledger]) workflow.Future {
	return workflow.ExecuteActivity(ctx, string(wait), t.watch())
}

// ledgerOf is what a wait has seen, be that what it waited for or not.
func ledgerOf(ctx workflow.Context, wait workflow.Future) (seen judge.Ledger, err error) {
	err = wait.Get(ctx, &seen)
	if last, missed := step.Missed(err); missed {
		return last, nil
	}
	return seen, err
}

func (t *trial) watch() step.Watch {
	return step.Watch{Holder: t.holder, ClusterUID: t.Spec.ClusterUID, Ledger: *t.ledger, TakesMisses: true, Announce: t.announces}
}

// checked holds a worker's ledger to the checks that the preflight fixed.
func (t *trial) checked(seen judge.Ledger) judge.Ledger { return seen.Under(t.Spec.Subject.Test) }

func (t *trial) learn(ctx workflow.Context, seen judge.Ledger) {
	t.ledger = new(judge.Merge(*t.ledger, t.checked(seen)))
	t.show(ctx)
}

// decide takes the ledger that the verdict rests on. Nothing later counts.
func (t *trial) decide(seen judge.Ledger) {
	t.stopWatching()
	t.ledger = new(t.checked(seen).Absorb(*t.ledger))
}
