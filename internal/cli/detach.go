package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/render"
	"github.com/rejoin/rejoin/starter"
)

func (a *app) detachFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.detach, "detach", false, "print the run's ID, and leave the run to the worker service or else to a background process")
}

// canDetach refuses a --detach that could not be honoured, before anything is started.
func (a *app) canDetach() error {
	if !a.detach {
		return nil
	}
	if a.printer.Format == render.ISVCTL {
		return errors.New("--detach gives no verdict, so it has nothing to print as isvctl\nhint: leave out --detach")
	}
	if delegated, err := a.delegates(); delegated || err != nil {
		return err
	}
	c := a.config
	files := append(filepath.SplitList(os.Getenv("KUBECONFIG")), c.File, c.Kubeconfig, c.Inventory, c.BMC.PasswordFile, c.BMC.PasswordsFile, c.BMC.CAFile)
	if i := slices.IndexFunc(files, onlyOurs); i >= 0 {
		return fmt.Errorf("a background process could not read %s, so nothing was changed\nhint: put what it holds in a file, or leave out --detach", files[i])
	}
	return nil
}

// onlyOurs is true of a pipe, and of a path that leads elsewhere in another process.
func onlyOurs(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&fs.ModeNamedPipe != 0 ||
		slices.ContainsFunc([]string{"/dev/stdin", "/dev/fd/", "/proc/self/"}, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}

// suggestDetach follows the plan of a run that would depend on this command.
func (a *app) suggestDetach(delegated bool) {
	if !delegated && !a.detach && a.printer.Format != render.ISVCTL {
		a.say("note: the run stands still if this terminal closes; with --detach it goes on in the background")
	}
}

// followOrDetach sees to a run that has been started or found.
func (a *app) followOrDetach(ctx context.Context, run *starter.Run) error {
	if !a.detach {
		return a.follow(ctx, run)
	}
	if !run.Running {
		a.say("the run %s has finished, so there is nothing to detach from", run.ID)
		return a.follow(ctx, run)
	}
	left, err := a.handOver(ctx, run)
	if err != nil && interrupted(ctx) {
		return a.takeBack(ctx, run.ID)
	} else if err != nil {
		return err
	}
	// It owes no result. The same command finds the run again for as long as that goes on.
	if _, owed, _ := a.state.Owed(debtKey(run.ID)); owed {
		if err := a.state.Owe(detachedKey(run.ID), run.ID); err != nil {
			a.say("warning: the same command may print this run's result: %v", err)
		}
	}
	return a.printDetached(left)
}

// A detached is what --detach prints. A worker service's run has no process and no log of its own.
type detached struct {
	RunID   string `json:"run_id"`
	Running bool   `json:"running"`
	PID     int    `json:"pid,omitempty"`
	Log     string `json:"log,omitempty"`
	Link    string `json:"link,omitempty"`
}

// handOver returns once another process works on a run.
func (a *app) handOver(ctx context.Context, run *starter.Run) (left detached, err error) {
	root, own := ownerOf(run)
	switch {
	case !own && !a.polledSoon(ctx, run.TaskQueue):
		return left, trouble{api.Finding{Reason: api.StillRunning, Message: a.unserved(run)}}
	case !own:
		left.Link = a.backend.Link(run.ID)
	case a.state.Present(backgroundLock(root)):
		left.Link, left.Log = a.backend.Link(run.ID), a.state.LogPath(root)
	default:
		// The new process is to host the embedded server from the start, since a hand-over can delay a task.
		a.backend.Close()
		left, err = a.startBackground(ctx, root)
	}
	left.RunID, left.Running = run.ID, true
	return left, err
}

// takeBack lets Ctrl-C cancel a run during its hand-over, as it does at any other moment.
func (a *app) takeBack(ctx context.Context, id string) error {
	a.backend.Close()
	if a.backend = nil; a.site != nil {
		a.site.Temporal = nil
	}
	run, err := a.attach(context.WithoutCancel(ctx), id, noUI)
	if err != nil {
		return err
	}
	return a.follow(ctx, run)
}

func (a *app) printDetached(left detached) error {
	a.printed = true
	if left.Log != "" {
		a.say("a background process serves the run until it ends; its log is %s", left.Log)
	}
	if left.Link != "" {
		a.say("in the Temporal UI: %s", left.Link)
	}
	a.say("%s shows how far it has come, and %s follows it", a.command("status", left.RunID), a.command("resume", left.RunID))
	if a.printer.Format != render.Text {
		return a.printJSON(left)
	}
	_, err := fmt.Fprintln(a.stdout, render.Clean(left.RunID))
	return err
}
