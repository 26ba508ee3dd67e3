package cli

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/starter"
)

// follow shows a run live, serving it if nobody else does, and delivers its result.
func (a *app) follow(ctx context.Context, run *starter.Run) error {
	if link := a.backend.Link(run.ID); link != "" && run.Running {
		a.say("in the Temporal UI: %s", link)
	}
	f := &follower{app: a, run: run}
	waiting, cancel := a.withinWait(ctx)
	defer cancel()
	result, err := f.until(waiting)
	if err != nil && interrupted(ctx) {
		result, err = f.cancel(context.WithoutCancel(ctx))
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return f.leave(context.WithoutCancel(ctx))
	}
	if err != nil {
		return err
	}
	return a.deliverFinal(run.ID, result)
}

// withinWait ends ctx when --wait has passed since the command began.
func (a *app) withinWait(ctx context.Context) (context.Context, context.CancelFunc) {
	if a.wait == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, a.began.Add(a.wait))
}

type follower struct {
	*app
	run     *starter.Run
	serving bool
	noticed string
	latest  atomic.Pointer[starter.Result]
}

// until returns the run's result, or ctx's error.
func (f *follower) until(ctx context.Context) (starter.Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type ending struct {
		result starter.Result
		err    error
	}
	ended := make(chan ending, 1)
	go func() {
		result, err := f.run.Wait(ctx)
		ended <- ending{result, err}
	}()
	go f.poll(ctx)
	var shown *starter.Result
	for frames := time.Tick(200 * time.Millisecond); ; {
		// Another command may be serving the run, and may exit.
		if !f.serving {
			var err error
			if f.serving, err = f.serve(ctx, f.run); err != nil {
				return starter.Result{}, err
			}
		}
		select {
		case e := <-ended:
			if e.err != nil && ctx.Err() != nil {
				return e.result, ctx.Err()
			} else if e.err != nil {
				return e.result, temporalTrouble(e.err)
			}
			f.show(e.result)
			return e.result, nil
		case <-frames:
			if latest := f.latest.Load(); latest != shown {
				f.show(*latest)
				shown = latest
			} else {
				f.live.Tick(time.Now())
			}
		}
	}
}

// poll asks for progress twice a second, or less often if that takes long or
// has many racks to ask. The server's time is the campaign's own.
func (f *follower) poll(ctx context.Context) {
	for pause := 200 * time.Millisecond; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		began, racks := time.Now(), 0
		if result, err := f.run.Progress(ctx); err == nil {
			if f.latest.Store(&result); result.Campaign != nil {
				racks = len(result.Campaign.Racks)
			}
		}
		pause = min(max(500*time.Millisecond, time.Duration(racks)*125*time.Millisecond, 20*time.Since(began)), 10*time.Second)
	}
}

func (f *follower) show(result starter.Result) {
	if result.Unserved && !f.serving {
		f.notice(f.unserved(f.run))
	} else if result.Window != nil && result.Running() {
		f.notice(result.Window.Message)
	} else if result.Campaign != nil && result.Campaign.Paused {
		f.notice(f.command("resume", f.run.ID) + " ends the pause")
	} else {
		f.notice("")
	}
	if result.Campaign != nil {
		f.live.Campaign(*result.Campaign, time.Now())
	} else if result.Report != nil {
		f.live.Run(*result.Report, time.Now())
	}
}

// notice also writes out once a line that the live view would cut: half a command cannot be pasted.
func (f *follower) notice(text string) {
	if size := windowSize(f.stderr); size != nil && text != f.noticed {
		if cols, _ := size(); len("! "+text) >= cols {
			f.say("%s", text)
		}
	}
	f.noticed = text
	f.live.Notice(text)
}

func (a *app) unserved(run *starter.Run) string {
	if owner, own := ownerOf(run); own {
		return fmt.Sprintf("no worker is polling, so the run stands still; %s serves it", a.command("resume", owner))
	}
	return fmt.Sprintf("no worker is polling the task queue %q, so the run stands still; start %s", run.TaskQueue, a.command("worker"))
}

// cancel sees the run through its clean-up, unless another signal comes.
func (f *follower) cancel(ctx context.Context) (starter.Result, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		select {
		case <-f.signals:
			stop()
		case <-ctx.Done():
		}
	}()
	f.say("cancelling and cleaning up; Ctrl-C again leaves that to %s", f.command("resume", f.run.ID))
	// The second signal must not take the cancellation back.
	asking, asked := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer asked()
	if err := f.run.Cancel(asking); err != nil {
		f.say("the run could not be cancelled: %v", err)
	}
	return f.until(ctx)
}

// leave stops following a run that goes on, and prints its report so far.
func (f *follower) leave(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	result, err := f.run.Progress(ctx)
	if latest := f.latest.Load(); err != nil && latest != nil {
		result, err = *latest, nil
	}
	if err == nil && !result.Running() {
		return f.deliverFinal(f.run.ID, result)
	}
	f.live.Close()
	fate := "goes on"
	if f.serving || f.run.TaskQueue == ownQueue(f.run.ID) && !f.state.Present(serveLock(f.run.ID)) {
		fate = "stands still until it is served again"
	}
	how := fmt.Sprintf("repeat this command or run %s to attach, or %s to end it", f.command("resume", f.run.ID), f.command("cancel", f.run.ID))
	if f.run.IsWindow() {
		how = f.command("maintain --end", f.run.ID) + " closes it"
	}
	if err != nil {
		return trouble{api.Finding{Reason: api.StillRunning, Message: fmt.Sprintf("the run %s %s", f.run.ID, fate), Fix: how}}
	}
	f.say("the run %s %s", f.run.ID, fate)
	f.say("hint: %s", how)
	return f.deliver(result)
}
