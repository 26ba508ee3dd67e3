package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/render"
	"github.com/rejoin/rejoin/internal/render/view"
)

func (a *app) cleanCommand() *cobra.Command {
	var abandoned []string
	cmd := &cobra.Command{
		Use:   "clean",
		Short: "Remove what dead runs have left in the cluster",
		Long: `Remove the probes, locks and window marks of runs that have expired, or that this
Temporal shows to be closed. It leaves the reboot records, and lists whatever else
stays: why, and how to remove it.

A run that this Temporal does not know may be alive on another, so what it holds
stays until it expires. If it is dead, as when its database was lost, name it
with --abandon.`,
		Example: `  rejoin clean --dry-run
  rejoin clean --abandon RUN_ID`,
		Args: takes(),
		RunE: a.configured(func(ctx context.Context, _ []string) error { return a.clean(ctx, abandoned) }),
	}
	cmd.Flags().StringArrayVar(&abandoned, "abandon", nil, "also remove what the run of this `ID` holds, which this Temporal does not know; can be repeated")
	return cmd
}

// A swept is one leftover, and what became of it.
type swept struct {
	What    string `json:"what"`
	RunID   string `json:"run_id"`
	Removed bool   `json:"removed"`
	Error   string `json:"error,omitempty"`
}

func (a *app) clean(ctx context.Context, abandoned []string) error {
	if err := a.openSite(); err != nil {
		return err
	}
	if err := a.openTemporal(ctx, noUI); err != nil {
		return err
	}
	a.joinSite(ctx)
	leftovers, stays, err := a.sortOut(ctx, abandoned)
	if err != nil {
		return err
	}
	all, success := []swept{}, true
	for _, leftover := range leftovers {
		s := a.sweep(ctx, leftover)
		all, success = append(all, s), success && s.Error == ""
	}
	if err := a.printSwept(all, stays, success); err != nil || success {
		return err
	}
	return a.exit(api.Error, "")
}

func (a *app) sweep(ctx context.Context, leftover footprint.Leftover) swept {
	s := swept{What: leftover.What, RunID: leftover.Holder.Workflow}
	if a.dryRun {
		return s
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	if err := leftover.Remove(ctx); err != nil {
		s.Error = err.Error()
	} else {
		s.Removed = true
	}
	return s
}

func (a *app) printSwept(all []swept, stays []kept, success bool) error {
	a.printed = true
	if a.printer.Format != render.Text {
		return a.printJSON(struct {
			Success   bool    `json:"success"`
			Platform  string  `json:"platform"`
			Leftovers []swept `json:"leftovers"`
			Kept      []kept  `json:"kept"`
		}{success, view.Platform, all, stays})
	}
	if len(all) == 0 && !slices.ContainsFunc(stays, func(k kept) bool { return !k.Running }) {
		fmt.Fprintln(a.stdout, "nothing to remove")
	}
	for _, s := range all {
		line := fmt.Sprintf("removed %s, of the run %s", s.What, s.RunID)
		if s.Error != "" {
			line = fmt.Sprintf("could not remove %s, of the run %s: %s", s.What, s.RunID, s.Error)
		} else if !s.Removed {
			line = fmt.Sprintf("would remove %s, of the run %s", s.What, s.RunID)
		}
		fmt.Fprintln(a.stdout, render.Clean(line))
	}
	a.printKept(stays)
	return nil
}
