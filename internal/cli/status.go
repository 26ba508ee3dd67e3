package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/config"
	"github.com/rejoin/rejoin/internal/render"
	"github.com/rejoin/rejoin/starter"
)

func (a *app) statusCommand() *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:   "status [ID]",
		Short: "List the runs, or show how far one has come",
		Long:  "List the runs, or show how far one has come. It needs no worker, and exits 0 whatever the verdicts.",
		Args:  takes("[ID]"),
		RunE: a.configured(func(ctx context.Context, args []string) error {
			switch {
			case limit < 1:
				return errors.New("--limit must be at least 1")
			case len(args) == 0:
				return a.list(ctx, limit)
			}
			result, err := a.lookUpHere(ctx, args[0])
			if err != nil {
				return err
			}
			return a.print(result)
		}),
	}
	cmd.Flags().IntVar(&limit, "limit", 30, "list at most this many runs")
	return cmd
}

// A listed is one line of `rejoin status`.
type listed struct {
	ID        string   `json:"run_id"`
	Type      string   `json:"type"`
	StartedAt api.Time `json:"started_at"`
	// State is "running", "stalled" if no worker polls, or the verdict.
	State string `json:"state"`

	clusterUID string // empty if it is not known
}

func (a *app) list(ctx context.Context, limit int) error {
	if err := a.openTemporal(ctx, noUI); err != nil {
		return err
	}
	runs, err := a.runs.List(ctx, limit)
	if err != nil {
		return temporalTrouble(err)
	}
	lines := []listed{}
	for _, run := range runs {
		lines = append(lines, listed{run.ID, run.Type, api.At(run.StartedAt), a.stateOf(ctx, run), run.ClusterUID})
	}
	lines = append(lines, a.savedOnly(lines)...)
	slices.SortStableFunc(lines[len(runs):], func(x, y listed) int { return y.StartedAt.Compare(x.StartedAt.Time) })
	if choice, _ := a.clusterChoice(); choice.Layer == config.InFlag {
		named, err := a.lookAtNamedCluster(ctx)
		if err != nil {
			return err
		}
		lines = slices.DeleteFunc(lines, func(l listed) bool { return differ(named.UID, l.clusterUID) })
	}
	return a.printList(lines[:min(limit, len(lines))])
}

func (a *app) stateOf(ctx context.Context, run *starter.Run) string {
	if run.Running {
		if polled, _ := a.runs.Polled(ctx, run.TaskQueue); !polled {
			return "stalled"
		}
		return "running"
	}
	if run.Verdict != "" {
		return string(run.Verdict)
	}
	result, err := run.Progress(ctx)
	if err != nil {
		return "unknown"
	}
	return string(verdictOf(result))
}

// savedOnly lists the reports that Temporal no longer has, or never had.
func (a *app) savedOnly(known []listed) (lines []listed) {
	ids, err := a.state.ReportIDs()
	if err != nil {
		a.say("warning: the saved reports cannot be listed: %v", err)
	}
	for _, id := range ids {
		if slices.ContainsFunc(known, func(l listed) bool { return l.ID == id }) {
			continue
		}
		if result, err := a.kept(id); err == nil {
			lines = append(lines, listed{id, "saved report", result.StartedAt(), string(verdictOf(result)), clusterOf(result).UID})
		}
	}
	return lines
}

func (a *app) printList(lines []listed) error {
	a.printed = true
	if a.printer.Format != render.Text {
		return a.printJSON(struct {
			Runs []listed `json:"runs"`
		}{lines})
	}
	if len(lines) == 0 {
		a.say("no runs yet")
		return nil
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RUN\tTYPE\tSTARTED\tSTATE")
	for _, l := range lines {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", render.Clean(l.ID), l.Type, l.StartedAt.Local().Format(time.DateTime), render.Clean(l.State))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	if slices.ContainsFunc(lines, func(l listed) bool { return l.State == "stalled" }) {
		a.say("no worker is polling for a stalled run; `rejoin status ID` says how to go on")
	}
	return nil
}

func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
