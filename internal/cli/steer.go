package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/starter"
)

func (a *app) pauseCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "pause ID",
		Short: "Start no further tray of a campaign, or of one rack, until it is resumed",
		Long: `Start no further tray of a campaign. Trays under way go on to their verdicts; then
each rack removes its probe and gives up its lock. --until keeps counting.

Given the ID of one rack's workflow, it pauses that rack alone.`,
		Args: takes("ID"),
		RunE: a.configured(func(ctx context.Context, args []string) error {
			run, err := a.attachToSteer(ctx, args[0], campaigns, noUI)
			switch {
			case err != nil:
				return err
			case !run.IsCampaign():
				return fmt.Errorf("%s is no campaign or rack, and a pause takes effect between trays\nhint: %s ends it", run.ID, a.command("cancel", run.ID))
			case !run.Running:
				return fmt.Errorf("the campaign %s has finished\nhint: %s prints its report", run.ID, a.command("report", run.ID))
			case a.dryRun:
				return a.wouldSteer("pause", run, nil)
			}
			if err := run.Pause(ctx); err != nil {
				return temporalTrouble(fmt.Errorf("the campaign could not be paused: %w", err))
			}
			a.say("paused %s: trays under way will finish, and no other starts until %s", run.ID, a.command("resume", run.ID))
			return nil
		}),
	}
}

func (a *app) resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume ID",
		Short: "Take up a paused or unserved run, and follow it to its end",
		Args:  takes("ID"),
		RunE: a.configured(func(ctx context.Context, args []string) error {
			run, err := a.attachToSteer(ctx, args[0], nil, anyPort)
			if err == nil && run.Running {
				err = a.sameSite(ctx, run)
			}
			if err != nil || a.dryRun {
				return a.wouldSteer("resume", run, err)
			}
			if run.IsCampaign() && run.Running {
				if err := run.Resume(ctx); err != nil {
					return temporalTrouble(fmt.Errorf("the campaign could not be resumed: %w", err))
				}
			}
			return a.followOrDetach(ctx, run)
		}),
	}
	a.detachFlag(cmd)
	return cmd
}

func (a *app) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel ID",
		Short: "Stop a run, and wait until it has cleaned up",
		Long: `Stop a run, wait until it has cleaned up, and print its report. A reboot that has
been sent cannot be called back; the report names the node. Exits as the run does.`,
		Args: takes("ID"),
		RunE: a.configured(func(ctx context.Context, args []string) error {
			run, err := a.attachToSteer(ctx, args[0], nil, noUI)
			if err != nil || a.dryRun {
				return a.wouldSteer("cancel", run, err)
			}
			if root, own := ownerOf(run); own && run.Running && run.Parent != "" {
				return fmt.Errorf("%s is part of the campaign %s, which serves it\nhint: %s ends that", run.ID, root, a.command("cancel", root))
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

func (a *app) attachToSteer(ctx context.Context, id string, among kind, show ui) (run *starter.Run, err error) {
	if err := a.openTemporal(ctx, show); err != nil {
		return nil, err
	}
	if id, err = a.resolve(ctx, id, among); err == nil {
		run, err = a.attach(ctx, id, show)
	}
	if err != nil {
		return nil, err
	}
	return run, a.flaggedCluster(ctx, id, api.Cluster{UID: run.ClusterUID})
}

func (a *app) wouldSteer(verb string, run *starter.Run, err error) error {
	if err == nil {
		a.say("would %s %s", verb, run.ID)
	}
	return err
}
