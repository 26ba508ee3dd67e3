package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/starter"
)

func (a *app) resumeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "resume ID",
		Short: "Take up a run again, and follow it to its end",
		Args:  takes("ID"),
		RunE: a.configured(func(ctx context.Context, args []string) error {
			run, err := a.attach(ctx, args[0], anyPort)
			if err != nil || a.dryRun {
				return a.wouldSteer("resume", run, err)
			}
			return a.follow(ctx, run)
		}),
	}
}

func (a *app) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel ID",
		Short: "Stop a run, and wait until it has cleaned up",
		Long: `Stop a run, wait until it has cleaned up, and print its report. A reboot that has
been sent cannot be called back; the report names the node. Exits as the run does.`,
		Args: takes("ID"),
		RunE: a.configured(func(ctx context.Context, args []string) error {
			run, err := a.attach(ctx, args[0], noUI)
			if err != nil || a.dryRun {
				return a.wouldSteer("cancel", run, err)
			}
			// The cancellation is there before any worker is, so no reboot slips in.
			if !run.Running {
				a.say("the run %s had already finished", run.ID)
			} else if err := run.Cancel(ctx); err != nil {
				return trouble{api.Finding{Reason: api.TemporalUnreachable, Message: "the run could not be cancelled: " + err.Error()}}
			}
			return a.follow(ctx, run)
		}),
	}
}

func (a *app) wouldSteer(verb string, run *starter.Run, err error) error {
	if err == nil {
		a.say("would %s %s", verb, run.ID)
	}
	return err
}
