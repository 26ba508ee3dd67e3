package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/starter"
)

// A command owes its user the result of the run that it starts. The debt is
// written down first, so that the same command after any crash finds the run
// and starts no second.

// An errand is what a command and its repeats have in common.
type errand struct {
	key string // what is done to what
	// terms sets the command's request beside that of a run.
	terms func(context.Context, *starter.Run) ([]term, error)
	// outdated says why a finished run's result no longer answers the command, if it does not.
	outdated func(context.Context, *starter.Run, starter.Result) (why string, _ error)
}

func (a *app) errandKey(verb, object string) string {
	return fmt.Sprintf("%s/%s/%s/%s", a.config.Temporal.Address, a.config.Temporal.Namespace, verb, object)
}

// termsKey is part of the debts that earlier releases wrote.
func termsKey(id string) string { return "terms/" + id }

// debtKey finds a command's key from its run's ID.
func debtKey(id string) string { return "run/" + id }

// startLock is held from the writing of a debt until its run exists.
func startLock(key string) string { return "start/" + key }

// attachOwed follows the run that an earlier command of this key left, if any.
func (a *app) attachOwed(ctx context.Context, e errand) (attached bool, err error) {
	id, owed, err := a.state.Owed(e.key)
	if err != nil || !owed {
		return false, err
	}
	starting := a.state.Present(startLock(e.key)) // first, since the lock goes once the run exists
	run, err := a.runs.Attach(ctx, id)
	switch missing := errors.Is(err, starter.ErrNotFound); {
	case missing && starting:
		return false, nil // it is being started this instant
	case missing:
		return false, a.letGo(id, "Temporal does not have that run")
	case err != nil:
		return false, temporalTrouble(err)
	case a.detach && !run.Running:
		return false, a.letGo(id, "--detach prints no result")
	}
	if same, err := a.sameTerms(ctx, run, e); !same {
		return false, err
	}
	if !run.Running {
		return a.replayOwed(ctx, e, run)
	}
	// Node names repeat between clusters, and one's pass must not stand for another's.
	if a.site != nil {
		if findings := a.otherCluster(ctx, run); findings != nil {
			findings[0].Fix += fmt.Sprintf("; it is the run %s, which this command left undelivered. Give each cluster its own --state-dir", id)
			return false, trouble{findings[0]}
		}
	}
	if err := a.state.Delivered(detachedKey(id)); err != nil {
		return false, err
	}
	a.say("attaching to the unfinished run %s", id)
	return true, a.followOrDetach(ctx, run)
}

// launch starts a run and follows it.
func (a *app) launch(ctx context.Context, e errand, verb, object string, delegated bool, start func(context.Context, starter.Options) (*starter.Run, error)) error {
	run, err := a.begin(ctx, e, verb, object, delegated, start)
	if err != nil {
		return err
	}
	return a.followOrDetach(ctx, run)
}

// begin starts a run, unless another command of the same key just has.
func (a *app) begin(ctx context.Context, e errand, verb, object string, delegated bool, start func(context.Context, starter.Options) (*starter.Run, error)) (*starter.Run, error) {
	release, alone, err := a.state.TryLock(startLock(e.key))
	if err != nil {
		return nil, err
	}
	if alone {
		defer release()
	}
	if _, owed, err := a.state.Owed(e.key); err != nil {
		return nil, err
	} else if owed || !alone {
		return nil, trouble{api.Finding{Reason: api.CliqueLocked, Message: "the same command has started a run meanwhile", Fix: "repeat it to attach to that run"}}
	}
	options := a.optionsFor(ctx, verb, object, delegated)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := errors.Join(a.keepSetup(options), a.state.Owe(debtKey(options.ID), e.key), a.state.Owe(e.key, options.ID)); err != nil {
		return nil, err
	}
	// A signal must not leave it open whether the run exists.
	starting, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	run, err := start(starting, options)
	if err != nil {
		return nil, looseEnd{temporalTrouble(fmt.Errorf("the run %s may not have started; repeat the command to find out: %w", options.ID, err))}
	}
	a.say("started %s", run.ID)
	return run, nil
}

// freshID waits out the second in which a run of the same name was started.
func (a *app) freshID(ctx context.Context, verb, object string) string {
	for {
		id := starter.NewID(verb, object)
		_, unsaved := a.state.LoadReport(id)
		if _, err := a.runs.Attach(ctx, id); err != nil && unsaved != nil {
			return id
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// settle notes that a run's result has been delivered.
func (a *app) settle(id string) error {
	key, owed, err := a.state.Owed(debtKey(id))
	if err != nil || !owed {
		return err
	}
	if current, _, _ := a.state.Owed(key); current == id {
		err = a.state.Delivered(key)
	}
	return errors.Join(err, a.state.Delivered(debtKey(id)), a.state.Delivered(setupKey(id)), a.state.Delivered(termsKey(id)), a.state.Delivered(detachedKey(id)))
}

// planAtWorker has a plan made where the run will be: a worker service has its
// own cluster, inventory and password, and this command need have none.
func planAtWorker[Request, Plan any](ctx context.Context, a *app, ask func(context.Context, starter.Options, Request) (Plan, error), request Request) (plan Plan, err error) {
	if err := a.requireWorker(ctx); err != nil {
		return plan, err
	}
	if err := a.agreeWith(ctx, a.config.Temporal.TaskQueue, true); err != nil {
		return plan, err
	}
	ctx, cancel := a.withinWait(ctx)
	defer cancel()
	if plan, err = ask(ctx, starter.Options{TaskQueue: a.config.Temporal.TaskQueue}, request); err != nil {
		return plan, temporalTrouble(fmt.Errorf("no worker made a plan, so nothing was started: %w", err))
	}
	return plan, nil
}

// optionsFor names a new run, and says who serves it.
func (a *app) optionsFor(ctx context.Context, verb, object string, delegated bool) starter.Options {
	o := starter.Options{ID: a.freshID(ctx, verb, object), TaskQueue: a.config.Temporal.TaskQueue, StartedBy: userName(), Note: a.note}
	if !delegated {
		o.TaskQueue = ownQueue(o.ID)
	}
	return o
}

// polledSoon gives a worker that is just starting a moment to show up.
func (a *app) polledSoon(ctx context.Context, queue string) bool {
	for began := time.Now(); time.Since(began) < 10*time.Second && ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		if polled, err := a.runs.Polled(ctx, queue); polled || err != nil {
			return true // a server that will not say may still have one
		}
	}
	return false
}

func (a *app) requireWorker(ctx context.Context) error {
	queue := a.config.Temporal.TaskQueue
	if a.polledSoon(ctx, queue) {
		return nil
	}
	return trouble{api.Finding{
		Reason:  api.TemporalUnreachable,
		Message: fmt.Sprintf("no worker is polling the task queue %q at %s, so nothing was started", queue, a.backend.Address()),
		Fix:     "start `rejoin worker` with the same temporal settings",
	}}
}
