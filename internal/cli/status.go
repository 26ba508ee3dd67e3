package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
		Long: `List the runs, or show how far one has come. It needs no worker, and exits 0
whatever the verdicts.

A run that goes on is running, paused, scheduled for later or, if no worker polls,
stalled. One that has ended has its verdict. A maintenance window tests nothing:
it is opening, open, closing, closed or expired.`,
		Args: takes("[ID]"),
		RunE: a.configured(func(ctx context.Context, args []string) error {
			switch {
			case limit < 1:
				return errors.New("--limit must be at least 1")
			case len(args) == 0:
				return a.list(ctx, limit)
			}
			_, result, err := a.lookUpHere(ctx, args[0])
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
	// Kind is Type as a person says it: run, reboot, campaign or window.
	Kind string `json:"kind"`
	standing

	workflow   string       // its type, be it saved or not
	clusterUID string       // empty if it is not known
	run        *starter.Run // nil for a saved report
}

func (a *app) list(ctx context.Context, limit int) error {
	lines, err := a.listed(ctx, limit)
	if err != nil {
		return err
	}
	lines = lines[:min(limit, len(lines))]
	for i, l := range lines {
		if l.run != nil {
			lines[i].standing = a.standingOf(ctx, l.run)
		}
	}
	return a.printList(lines)
}

// listed has Temporal's runs up to a limit, without their states, and all that are
// only saved. The unfinished come first, and then the newest.
func (a *app) listed(ctx context.Context, limit int) ([]listed, error) {
	if err := a.openTemporal(ctx, noUI); err != nil {
		return nil, err
	}
	runs, err := a.runs.List(ctx, limit)
	if err != nil {
		return nil, temporalTrouble(err)
	}
	lines := []listed{}
	for _, run := range runs {
		lines = append(lines, listed{ID: run.ID, Type: run.Type, Kind: kinds[run.Type], StartedAt: api.At(run.StartedAt), workflow: run.Type, clusterUID: run.ClusterUID, run: run})
	}
	lines = append(lines, a.savedOnly(lines)...)
	ended := func(l listed) int {
		if l.run != nil && l.run.Running {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(lines, func(x, y listed) int { return cmp.Or(ended(x)-ended(y), y.StartedAt.Compare(x.StartedAt.Time)) })
	if choice, _ := a.clusterChoice(); choice.Layer == config.InFlag {
		named, err := a.lookAtNamedCluster(ctx)
		if err != nil {
			return nil, err
		}
		lines = slices.DeleteFunc(lines, func(l listed) bool { return differ(named.UID, l.clusterUID) })
	}
	return lines, nil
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
		result, err := a.kept(id)
		if err != nil {
			continue
		}
		workflow := workflowOf(result)
		lines = append(lines, listed{
			ID: id, Type: "saved report", Kind: kinds[workflow], StartedAt: result.StartedAt(), standing: standingIn(result), workflow: workflow, clusterUID: clusterOf(result).UID,
		})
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
		kind := l.Kind
		if l.run == nil {
			kind = "saved report (" + kind + ")"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", render.Clean(l.ID), kind, l.StartedAt.Local().Format(time.DateTime), render.Clean(l.inWords()))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for _, l := range lines {
		if l.run != nil && strings.HasPrefix(l.State, "stalled") {
			a.sayHowToGoOn(l.run)
		}
	}
	return nil
}
