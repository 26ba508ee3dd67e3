package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/rejoin/rejoin/api"
)

// A signalled is the cause of a command's context ending.
type signalled struct{ os.Signal }

func (s signalled) Error() string { return fmt.Sprintf("stopped by a signal (%v)", s.Signal) }

// A looseEnd is an error that leaves something going on, and so outranks a signal.
type looseEnd struct{ error }

func (l looseEnd) Unwrap() error { return l.error }

// interruptible ends a command's context at the first signal. Later ones stay
// in a.signals, for a command that goes on to clean up.
func (a *app) interruptible(ctx context.Context, run func(context.Context) error) error {
	a.signals = make(chan os.Signal, 2)
	signal.Notify(a.signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A closed pipe must not kill a process that is serving a run.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case received := <-a.signals:
			cancel(signalled{received})
		case <-ctx.Done():
		}
	}()
	err := run(ctx)
	_, ended := errors.AsType[exitCode](err)
	_, loose := errors.AsType[looseEnd](err)
	if t, _ := errors.AsType[trouble](err); err != nil && !ended && !loose && t.Reason != api.StillRunning && ctx.Err() != nil {
		return trouble{api.Finding{Reason: api.Cancelled, Message: context.Cause(ctx).Error()}}
	}
	return err
}

// interrupted reports whether it was Ctrl-C that ended ctx.
func interrupted(ctx context.Context) bool {
	return errors.Is(context.Cause(ctx), signalled{os.Interrupt})
}
