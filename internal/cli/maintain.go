package cli

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/temporal"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/planner"
	"github.com/rejoin/rejoin/starter"
)

func (a *app) maintainCommand() *cobra.Command {
	var request api.WindowRequest
	var end string
	cmd := &cobra.Command{
		Use:   "maintain --node A,B | --rack R | --selector S [-- COMMAND...]",
		Short: "Keep remediators off some nodes during planned work",
		Long: `Open a maintenance window: opt the nodes out of NVSentinel and of the other
remediators found, and afterwards restore their labels and annotations.

With a command, the window closes when the command has ended and the nodes are
healthy. Standard output and the exit code are the command's. Without one, it
stays open until --end, and needs a worker service. Either way it expires.`,
		Example: `  rejoin maintain --selector pool=gb200 -- terraform apply
  rejoin maintain --rack r1 --for 8h
  rejoin maintain --end maintain-r1-20261225T020000Z`,
	}
	cmd.RunE = a.configured(func(ctx context.Context, argv []string) error {
		if len(request.Racks) == 1 { // which any worker understands
			request.Rack, request.Racks = request.Racks[0], nil
		}
		chosen := len(request.Nodes)+len(request.Racks) > 0 || request.Rack != "" || request.Selector != ""
		switch {
		case len(argv) > 0 && cmd.ArgsLenAtDash() != 0:
			return fmt.Errorf("%q is not a flag\nhint: name nodes with --node, and put -- before the command", argv[0])
		case end != "" && (chosen || len(argv) > 0 || cmd.Flags().Changed("for")):
			return errors.New("--end takes a window's ID and nothing else")
		case end != "":
			return a.endWindow(ctx, end)
		case !chosen:
			return errors.New("no nodes were chosen\nhint: give one of --node, --rack and --selector")
		case request.For <= 0:
			return errors.New("--for must be a positive duration, such as 4h")
		}
		return a.maintain(ctx, request, argv)
	})
	f := cmd.Flags()
	f.Var((*nodeList)(&request.Nodes), "node", "cover these nodes")
	f.StringArrayVar(&request.Racks, "rack", nil, "cover this rack of the inventory; can be repeated")
	f.StringVar(&request.Selector, "selector", "", "cover the nodes that match this label selector, and those that join")
	f.DurationVar((*time.Duration)(&request.For), "for", time.Duration(api.DefaultWindow), "the window expires after this long")
	f.StringVar(&end, "end", "", "close the window of this ID, once its nodes are healthy")
	cmd.MarkFlagsMutuallyExclusive("node", "rack", "selector")
	return cmd
}

func (a *app) maintain(ctx context.Context, request api.WindowRequest, argv []string) error {
	if err := request.Validate(); err != nil {
		return err
	}
	wraps := len(argv) > 0
	if wraps && !a.dryRun {
		a.printer, a.printed = a.aside(), true // stdout is the command's
		if _, err := exec.LookPath(argv[0]); err != nil {
			return fmt.Errorf("the command cannot be run, so no window was opened: %w", err)
		}
	}
	delegated, err := a.delegates()
	if err != nil {
		return err
	}
	if !wraps && !delegated && !a.dryRun {
		return errors.New("a window without a command needs a worker service to close it\nhint: start `rejoin worker`, or put the work after --")
	}
	plan, err := a.planWindow(ctx, request, delegated)
	if err != nil {
		return err
	}
	if a.dryRun || !plan.Success {
		return a.deliver(starter.Result{Window: &plan})
	}
	request.ClusterUID = plan.Cluster.UID
	run, err := a.startWindow(ctx, request, delegated)
	if err != nil {
		return err
	}
	opened, err := a.awaitOpen(ctx, run)
	switch {
	case err != nil:
		return a.closeWindow(ctx, run, run.Cancel)
	case opened.Window.State != api.WindowOpen:
		if err := a.follow(ctx, run); err != nil || !wraps {
			return err
		}
		return trouble{api.Finding{Reason: api.Cancelled, Message: "the window had closed before the command could start, so it was not run", Fix: "repeat this command, with a longer --for if the window expired"}}
	case !wraps:
		a.say("hint: %s closes it", a.command("maintain --end", run.ID))
		return a.deliver(opened)
	}
	if err := a.printer.Window(*opened.Window); err != nil {
		a.say("warning: %v", err)
	}
	return a.wrap(ctx, run, *opened.Window, argv)
}

func (a *app) planWindow(ctx context.Context, request api.WindowRequest, delegated bool) (plan api.Window, err error) {
	if !delegated {
		if err := a.openSite(); err != nil {
			return plan, err
		}
		return planner.PreviewWindow(ctx, a.site, request), ctx.Err()
	}
	if err := a.openTemporal(ctx, noUI); err != nil {
		return plan, err
	}
	if plan, err = planAtWorker(ctx, a, a.runs.PlanWindow, request); err != nil {
		return plan, err
	}
	plan.RunID = ""
	return plan, a.inWorkersCluster(ctx, plan.Cluster)
}

// startWindow never attaches to an earlier window, since windows may overlap.
func (a *app) startWindow(ctx context.Context, request api.WindowRequest, delegated bool) (*starter.Run, error) {
	if err := a.openTemporal(ctx, noUI); err != nil {
		return nil, err
	}
	// A signal must not leave it open whether the window exists.
	starting, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	for {
		options := a.optionsFor(starting, "maintain", starter.WindowName(request), delegated)
		switch run, err := a.runs.MaintenanceWindow(starting, options, request); {
		case err == nil:
			a.say("started %s", run.ID)
			_, err = a.serve(starting, run)
			return run, err
		case !temporal.IsWorkflowExecutionAlreadyStartedError(err):
			return nil, looseEnd{temporalTrouble(fmt.Errorf("the window %s may not have started; `rejoin status` shows it if it has: %w", options.ID, err))}
		}
	}
}

// awaitOpen returns once a window is past its opening, or ctx's error.
func (a *app) awaitOpen(ctx context.Context, run *starter.Run) (starter.Result, error) {
	ctx, cancel := a.withinWait(ctx)
	defer cancel()
	for {
		if result, err := run.Progress(ctx); err == nil && result.Window.State != api.WindowOpening {
			return result, nil
		}
		select {
		case <-ctx.Done():
			return starter.Result{}, ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func (a *app) endWindow(ctx context.Context, id string) error {
	run, err := a.attachToSteer(ctx, id, windows, noUI)
	if err == nil && !run.IsWindow() {
		return fmt.Errorf("%s is not a maintenance window\nhint: %s ends a run", run.ID, a.command("cancel", run.ID))
	}
	if err != nil || a.dryRun {
		return a.wouldSteer("end", run, err)
	}
	return a.closeWindow(ctx, run, run.End)
}

// closeWindow asks a window to close, and follows it until it has. That goes
// on after a first signal, and stops at a second.
func (a *app) closeWindow(ctx context.Context, run *starter.Run, ask func(context.Context) error) error {
	if ctx.Err() != nil {
		var stop context.CancelFunc
		ctx, stop = context.WithCancel(context.WithoutCancel(ctx))
		defer stop()
		go func() {
			select {
			case <-a.signals:
				stop()
			case <-ctx.Done():
			}
		}()
	}
	asking, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if err := ask(asking); err != nil {
		// One that has expired takes no signal, and has its result.
		if now, unknown := a.runs.Attach(asking, run.ID); unknown != nil || now.Running {
			return looseEnd{temporalTrouble(fmt.Errorf("the window stays open until it expires, or until %s: %w", a.command("maintain --end", run.ID), err))}
		}
	}
	return a.follow(ctx, run)
}
