package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/rejoin/rejoin/starter"
)

func (a *app) reportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "report ID",
		Short: "Print a run's report, in any format",
		Long: `Print a run's report, or the report so far of one that goes on. Reports outlive
Temporal's retention in the state folder. Exits as the run did.`,
		Example: `  rejoin report certify-gb200-r1-01-20261225T020000Z -o html > report.html`,
		Args:    takes("ID"),
		RunE: a.configured(func(ctx context.Context, args []string) error {
			result, err := a.lookUpHere(ctx, args[0])
			if err != nil {
				return err
			}
			return a.deliver(result)
		}),
	}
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
		a.say("%s", unserved(run))
	}
	return result, nil
}

// lookUpHere is lookUp, in the cluster that a flag names.
func (a *app) lookUpHere(ctx context.Context, id string) (starter.Result, error) {
	result, err := a.lookUp(ctx, id)
	if err != nil {
		return result, err
	}
	return result, a.flaggedCluster(ctx, id, clusterOf(result))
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
