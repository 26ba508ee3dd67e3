package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/starter"
)

// With no worker service, --detach starts `rejoin background ID` in a session
// of its own. That finds its configuration and secrets where the command did,
// writes one line to stdout once the run is under way, and logs to stderr.

// backgroundLock is held in the state folder by a run's background process.
func backgroundLock(id string) string { return "background/" + id }

// backgroundPatience allows for the embedded server, which checks its whole database first.
const backgroundPatience = 10 * time.Minute

// siteFlags are those that a configuration is made from.
var siteFlags = []string{"config", "kubeconfig", "context", "inventory", "state-dir", "temporal-address"}

func (a *app) startBackground(ctx context.Context, id string) (detached, error) {
	args := []string{"background"}
	for _, name := range siteFlags {
		if f := a.flags.Lookup(name); f.Changed {
			args = append(args, "--"+name+"="+f.Value.String())
		}
	}
	// A terminal that closes now is what --detach is for, so only Ctrl-C counts.
	waiting, giveUp := context.WithTimeoutCause(context.WithoutCancel(ctx), backgroundPatience, errors.New("it was not ready within "+api.Duration(backgroundPatience).String()))
	defer giveUp()
	defer context.AfterFunc(ctx, func() {
		if interrupted(ctx) {
			giveUp()
		}
	})()

	left, err := a.spawn(waiting, id, append(args, "--", id))
	if err != nil {
		return left, trouble{api.Finding{
			Reason:  api.StillRunning,
			Message: fmt.Sprintf("the run %s stands still, since no background process took it up: %v", id, err),
			Fix:     fmt.Sprintf("%s serves it here, and %s ends it", a.command("resume", id), a.command("cancel", id)),
		}}
	}
	return left, nil
}

func (a *app) spawn(ctx context.Context, id string, args []string) (detached, error) {
	program, err := os.Executable()
	if err != nil {
		return detached{}, err
	}
	log, err := a.state.OpenLog(id)
	if err != nil {
		return detached{}, err
	}
	defer log.Close()
	return awaitReady(ctx, exec.Command(program, args...), log)
}

// awaitReady starts cmd and returns its line. After an error, cmd has ended.
func awaitReady(ctx context.Context, cmd *exec.Cmd, log *os.File) (left detached, err error) {
	from, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return left, err
	}
	cmd.Stderr, cmd.SysProcAttr = log, &syscall.SysProcAttr{Setsid: true}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return left, err
	}
	if err := cmd.Start(); err != nil {
		return left, err
	}
	spare := context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })
	if err := json.NewDecoder(stdout).Decode(&left); spare() && err == nil {
		return left, nil
	}
	_ = cmd.Process.Kill()
	ended := cmd.Wait()
	said, _ := io.ReadAll(io.NewSectionReader(log, from, 2000))
	if words := strings.TrimSpace(strings.TrimPrefix(string(said), "rejoin: ")); words != "" && ctx.Err() == nil {
		return left, errors.New(words)
	}
	return left, cmp.Or(context.Cause(ctx), ended, io.ErrUnexpectedEOF)
}

func (a *app) backgroundCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "background ID",
		Short:  "Serve one run until it ends, for --detach",
		Hidden: true,
		Args:   takes("ID"),
		RunE:   a.configured(func(ctx context.Context, args []string) error { return a.serveToTheEnd(ctx, args[0]) }),
	}
}

// serveToTheEnd stands by for as long as another command serves the run. It
// settles no debt: nobody has seen the result that it logs.
func (a *app) serveToTheEnd(ctx context.Context, id string) error {
	run, err := a.attach(ctx, id, anyPort)
	if err != nil {
		return err
	}
	release, alone, err := a.state.TryLock(backgroundLock(id))
	if err != nil {
		return err
	}
	defer release() // ahead of the worker's stop, so that a successor can stand by
	ready := detached{RunID: id, Log: a.state.LogPath(id), Link: a.backend.Link(id)}
	if !alone {
		return a.printJSON(ready)
	}
	f := &follower{app: a, run: run}
	if err := f.getUnderWay(ctx); err != nil {
		return err
	}
	ready.PID = os.Getpid()
	_ = a.printJSON(ready) // the run goes on even if the command has gone
	a.say("%s process %d serves the run %s", phrase.Time(time.Now()), ready.PID, id)

	result, err := f.until(ctx)
	if err != nil {
		a.say("%s this process serves the run no longer; %s starts another", phrase.Time(time.Now()), a.resumeDetached(id))
		return err
	}
	a.keep(id, result)
	a.printer.W = a.stderr
	return a.deliver(result)
}

// getUnderWay returns once a worker answers for the run, and this process is fit to be that worker.
func (f *follower) getUnderWay(ctx context.Context) (err error) {
	if err := f.readySite(ctx, f.run); err != nil {
		return err
	}
	for ticks := time.Tick(100 * time.Millisecond); ; {
		if !f.serving {
			if f.serving, err = f.serve(ctx, f.run); err != nil {
				return err
			}
		}
		switch result, err := f.run.Progress(ctx); {
		case errors.Is(err, starter.ErrUnreadable):
			return temporalTrouble(err)
		case err == nil && !result.Unserved:
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticks:
		}
	}
}
