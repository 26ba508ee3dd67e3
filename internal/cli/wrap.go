package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/step"
	"github.com/rejoin/rejoin/starter"
)

// windowVariable tells a command, and so any rejoin that it runs, which windows it is the work of.
const windowVariable = "REJOIN_WINDOW"

func enclosingWindows() []string {
	return strings.FieldsFunc(os.Getenv(windowVariable), func(r rune) bool { return r == ',' })
}

// wrap runs a command inside an open window, and then closes the window. It
// ends as the command did, unless that succeeded and the window failed.
func (a *app) wrap(ctx context.Context, run *starter.Run, window api.Window, argv []string) error {
	overdue := time.AfterFunc(time.Until(window.ExpiresAt.Time), func() {
		a.say("warning: the window has expired, and the command goes on without it")
	})
	code := a.runCommandLine(ctx, argv, append(enclosingWindows(), window.RunID))
	overdue.Stop()

	ask := func(ctx context.Context) error {
		return a.backend.Client.SignalWorkflow(ctx, run.ID, "", api.EndSignal, step.End{ExitCode: new(int(code))})
	}
	if ctx.Err() != nil {
		ask = run.Cancel
	} else {
		a.say("the command has ended; the window closes once its nodes are healthy, or at once on Ctrl-C")
	}
	a.began = time.Now() // --wait does not count the command's time
	err := a.closeWindow(ctx, run, ask)
	if code == 0 {
		return err
	}
	if _, told := errors.AsType[exitCode](err); err != nil && !told {
		a.say("rejoin: %v", err)
	}
	return code
}

// runCommandLine returns a command's exit code, as a shell would give it.
func (a *app) runCommandLine(ctx context.Context, argv, enclosing []string) exitCode {
	const cannotRun, bySignal = 126, 128
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = a.stdin, a.stdout, a.stderr
	cmd.Env = append(os.Environ(), windowVariable+"="+strings.Join(enclosing, ","))
	cmd.Cancel = func() error {
		received, ok := errors.AsType[signalled](context.Cause(ctx))
		// A terminal has sent its Ctrl-C to the command too, and a second
		// makes tools such as Terraform stop without saving their state.
		if !ok || received.Signal == os.Interrupt && (isTerminal(a.stdin) || isTerminal(a.stderr)) {
			return nil
		}
		return cmd.Process.Signal(received.Signal)
	}
	if err := cmd.Run(); cmd.ProcessState == nil {
		a.say("rejoin: %v", err)
		return cannotRun
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exitCode(bySignal + int(status.Signal()))
	}
	return exitCode(cmd.ProcessState.ExitCode())
}
