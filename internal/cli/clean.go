package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/render"
)

func (a *app) cleanCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "clean",
		Short: "Remove what dead runs have left in the cluster",
		Long: `Remove the probes, locks and window marks of runs that have expired, or that this
Temporal shows to be closed. It leaves whatever a live run holds, and the reboot records.`,
		Args: takes(),
		RunE: a.configured(func(ctx context.Context, _ []string) error { return a.clean(ctx) }),
	}
}

// A swept is one leftover, and what became of it.
type swept struct {
	What    string `json:"what"`
	RunID   string `json:"run_id"`
	Removed bool   `json:"removed"`
	Error   string `json:"error,omitempty"`
}

func (a *app) clean(ctx context.Context) error {
	if err := a.openSite(); err != nil {
		return err
	}
	if err := a.openTemporal(ctx, noUI); err != nil {
		return err
	}
	a.joinSite(ctx)
	leftovers, err := a.site.Leftovers(ctx)
	if err != nil {
		return trouble{a.site.Explain(err)[0]}
	}
	all, success := []swept{}, true
	for _, leftover := range leftovers {
		s := a.sweep(ctx, leftover)
		all, success = append(all, s), success && s.Error == ""
	}
	if err := a.printSwept(all, success); err != nil || success {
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

func (a *app) printSwept(all []swept, success bool) error {
	a.printed = true
	if a.printer.Format != render.Text {
		return a.printJSON(struct {
			Success   bool    `json:"success"`
			Platform  string  `json:"platform"`
			Leftovers []swept `json:"leftovers"`
		}{success, "kubernetes", all})
	}
	if len(all) == 0 {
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
	return nil
}
