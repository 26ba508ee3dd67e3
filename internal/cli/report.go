package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/seq"
	"github.com/rejoin/rejoin/starter"
)

func (a *app) reportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "report ID [NODE]",
		Short: "Print a run's report, in any format",
		Long: `Print a run's report, or the report so far of one that goes on. Reports outlive
Temporal's retention in the state folder. With NODE, print that tray's report from
a campaign. ID may be "latest". Exits as the run, or the tray, did.`,
		Example: `  rejoin report certify-gb200-r1-01-20261225T020000Z -o html > report.html
  rejoin report latest gb200-r1-07`,
		Args: takes("ID", "[NODE]"),
		RunE: a.configured(func(ctx context.Context, args []string) error {
			id, result, err := a.lookUpHere(ctx, args[0])
			if err == nil && len(args) > 1 {
				result, err = a.trayOf(id, result, args[1])
			}
			if err == nil {
				err = a.print(result)
			}
			if err != nil {
				return err
			}
			if len(args) == 1 && !result.Running() {
				_ = a.settle(id) // a folder that cannot be written to owes as before
			}
			return a.exitAs(result)
		}),
	}
}

// trayOf picks one node's report. A node that was not tested has one that says why.
func (a *app) trayOf(id string, result starter.Result, node string) (starter.Result, error) {
	if c := result.Campaign; c != nil {
		if lapsed, found := seq.First(c.Lapsed, func(l api.LeftOut) bool { return l.Node == node }); found {
			a.say("warning: this pass no longer holds: %s", lapsed.Message)
		}
		if report, found := seq.First(c.Nodes, func(r api.Report) bool { return r.NodeID == node }); found {
			return starter.Result{Report: &report}, nil
		}
		if left, found := seq.First(slices.Concat(c.Excluded, c.NotRun), func(l api.LeftOut) bool { return l.Node == node }); found {
			report := api.NewReport(c.RunID, node)
			if report.Rack, report.Reason, report.Message = left.Rack, left.Reason, "it was not tested: "+left.Message; !report.Running() {
				report.Verdict = api.Blocked
			}
			return starter.Result{Report: &report}, nil
		}
	} else if result.Report != nil && result.Report.NodeID == node {
		return result, nil
	}
	return result, fmt.Errorf("%s is no part of the run %s\nhint: %s names its nodes, and %s the node's runs", node, id, a.command("report", id), a.command("fleet", node))
}

// lookUp asks Temporal first, since a run may have been Reset since its report
// was saved. It starts no worker.
func (a *app) lookUp(ctx context.Context, id string) (starter.Result, error) {
	if err := a.openState(); err != nil {
		return starter.Result{}, err
	}
	run, err := a.attach(ctx, id, noUI)
	if err != nil {
		result, unsaved := a.kept(id)
		if errors.Is(unsaved, fs.ErrNotExist) {
			return result, err
		}
		return result, unsaved
	}
	result, err := run.Progress(ctx)
	if err != nil {
		return result, temporalTrouble(err)
	}
	if result.Unserved {
		a.say("%s", a.unserved(run))
	}
	return result, nil
}

// lookUpHere is lookUp for an ID as a user gave it, in the cluster that a flag names.
func (a *app) lookUpHere(ctx context.Context, given string) (id string, result starter.Result, err error) {
	if id, err = a.resolve(ctx, given, nil); err == nil {
		result, err = a.lookUp(ctx, id)
	}
	if err != nil {
		return id, result, err
	}
	return id, result, a.flaggedCluster(ctx, id, clusterOf(result))
}

func (a *app) attach(ctx context.Context, id string, show ui) (*starter.Run, error) {
	if err := a.openTemporal(ctx, show); err != nil {
		return nil, err
	}
	run, err := a.runs.Attach(ctx, id)
	if errors.Is(err, starter.ErrNotFound) {
		return nil, fmt.Errorf("there is no run %q\nhint: `rejoin status` lists the runs; check --state-dir and --temporal-address", id)
	}
	if err != nil {
		return nil, temporalTrouble(err)
	}
	if !run.HasResult() {
		return nil, fmt.Errorf("%s is a workflow of the type %s, which tests nothing and has no report\nhint: `rejoin status` lists the runs, and --dry-run prints a plan", id, run.Type)
	}
	return run, nil
}
