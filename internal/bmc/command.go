package bmc

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/rejoin/rejoin/internal/config"
	"github.com/rejoin/rejoin/internal/redact"
)

const (
	maxOutputBytes = 4 << 10
	// scannedBytes reaches back to the start of a secret that the quoted output begins in.
	scannedBytes = 32 << 10
	// outputGrace ends the wait for a background child that holds the output open.
	outputGrace = time.Second
)

// argumentSafe is a node name that no program takes for an option.
var argumentSafe = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`)

func (d *Driver) identifyCommand(m Machine) (*System, error) {
	if !argumentSafe.MatchString(m.Node) {
		return nil, &Error{CommandFailed, fmt.Sprintf("%q is not a node name", oneLine(m.Node)), "name the node as kubectl get nodes does"}
	}
	program, err := exec.LookPath(d.cfg.RebootCommand[0])
	if err != nil {
		return nil, cannotStart(err)
	}
	return &System{
		Method:  MethodCommand,
		Address: program,
		Proof:   ProofNone,
		request: newResetRequest(func(ctx context.Context, lastLook func() error) Reply {
			return d.runCommand(ctx, program, m, lastLook)
		}),
	}, nil
}

func cannotStart(err error) *Error {
	return &Error{CommandFailed, "reboot_command cannot start: " + oneLine(err.Error()),
		"its first item must be an executable on the worker's PATH, or a path to one; a script needs a #! line"}
}

// runCommand takes only exit 0 for an answer. A command that fails may have
// rebooted the node first. Messages leave its arguments out: they may hold a
// token.
func (d *Driver) runCommand(ctx context.Context, program string, m Machine, lastLook func() error) Reply {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	cmd := exec.CommandContext(ctx, program)
	for _, arg := range d.cfg.RebootCommand[1:] {
		cmd.Args = append(cmd.Args, strings.ReplaceAll(arg, config.NodePlaceholder, m.Node))
	}
	if d.cfg.File != "" {
		cmd.Dir = filepath.Dir(d.cfg.File)
	}
	cmd.Env = withoutVariables(cmd.Environ(), d.secretVariables(m))
	var output tail
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &output, &output, outputGrace

	if err := lastLook(); err != nil {
		return withheld(err)
	}
	timedOut := fmt.Errorf("was killed after %s", d.cfg.RebootCommandTimeout)
	defer time.AfterFunc(d.cfg.RebootCommandTimeout, func() { stop(timedOut) }).Stop()

	// Linux ties a child to the thread that started it, not to the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	release, err := startGroup(cmd)
	if err != nil {
		return failed(NotSent, cannotStart(err))
	}
	defer release()
	err = cmd.Wait()

	name := "reboot_command " + filepath.Base(program)
	if cmd.ProcessState != nil && cmd.ProcessState.Success() {
		return Reply{Outcome: Accepted, Detail: name + " exited 0"}
	}
	message, fix := fmt.Sprintf("%s failed: %v", name, err), "see whether the node rebooted before you run the command by hand"
	if errors.Is(context.Cause(ctx), timedOut) {
		message, fix = fmt.Sprintf("%s %v", name, timedOut), "make it return once the reboot is requested, or raise reboot_command_timeout"
	}
	if said := output.text(d.commandSecrets(m, cmd.Args[1:])); said != "" {
		message += "; its output: " + said
	}
	return failed(Unknown, &Error{CommandFailed, message, fix})
}

// tail keeps the end of a command's output, where the error usually is.
type tail struct{ kept []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	t.kept = t.kept[max(0, len(t.kept)-scannedBytes):]
	return len(p), nil
}

func (t *tail) text(s redact.Secrets) string {
	from := max(0, len(t.kept)-maxOutputBytes)
	text := s.From(string(t.kept), from)
	if extra := max(0, len(text)-maxOutputBytes); from+extra > 0 {
		text = "…" + text[extra:]
	}
	return printable(text)
}
