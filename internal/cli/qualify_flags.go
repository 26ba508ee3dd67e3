package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
)

// A fleetJob is `rejoin qualify`.
type fleetJob struct {
	api.FleetRequest
	until     deadline
	delegated bool
}

func (a *app) qualifyCommand() *cobra.Command {
	var job fleetJob
	cmd := &cobra.Command{
		Use:   "qualify --rack R | --node A,B | --selector S | --all | --stale | --retry-failed ID",
		Short: "Certify every tray of a rack or a fleet",
		Long: `Certify many nodes: racks side by side, and the trays of each one at a time.

The command prints its plan and asks first. A busy rack is tried again until
--until. Ctrl-C cancels the campaign and cleans up. After a crash or a kill, the
same command attaches to it, and no finished tray is rebooted again.`,
		Example: `  rejoin qualify --rack r1 --dry-run
  rejoin qualify --all --until 06:30 --yes -o html > fleet.html
  rejoin qualify --stale --note "GPU driver 580.95.05"
  rejoin qualify --retry-failed latest`,
		Args: takes(),
	}
	cmd.RunE = a.configured(func(ctx context.Context, _ []string) error {
		if err := job.complete(cmd.Flags()); err != nil {
			return err
		}
		return a.qualify(ctx, job)
	})
	f := cmd.Flags()
	f.StringArrayVar(&job.Racks, "rack", nil, "a rack of the inventory or, where it names none, a clique; can be repeated")
	f.Var((*nodeList)(&job.Nodes), "node", "these nodes, as in gb200-r1-[01-04]")
	f.StringVarP(&job.Selector, "selector", "l", "", "the nodes with these labels, as for kubectl")
	f.BoolVar(&job.All, "all", false, "the whole inventory")
	f.StringVar(&job.RetryOf, "retry-failed", "", "what did not pass in the campaign of this `ID`")
	f.BoolVar(&job.Stale, "stale", false, "only what is not certified, of the selection or else of the whole inventory")
	f.Var((*nodeList)(&job.Exclude), "exclude", "nodes to leave alone")
	f.IntVar(&job.Sample, "sample", 0, "test only this many trays of each rack")
	f.IntVar(&job.Parallel, "parallel", 0, "racks at once (default all)")
	f.Var(failureLimit{&job.MaxFailures, &job.MaxFailuresPercent}, "max-failures", "start no further tray after this many have failed (default 3, or 3 times --max-rack-failures)")
	f.IntVar(&job.MaxRackFailures, "max-rack-failures", 0, "stop a rack after this many of its trays have failed")
	f.Int("canary", 0, "trays that may be down at once until one has recovered; 0 for any number (default --max-failures)")
	a.noteFlag(cmd)
	a.detachFlag(cmd)
	untilFlag(cmd, &job.until, campaign.DefaultPermission)
	return cmd
}

// complete checks the flags, and fills in what follows from them.
func (job *fleetJob) complete(flags *pflag.FlagSet) error {
	given := slices.DeleteFunc([]bool{len(job.Racks) > 0, len(job.Nodes) > 0, job.Selector != "", job.All, job.RetryOf != ""}, func(b bool) bool { return !b })
	// An empty variable in a script must not select the whole inventory.
	if job.Stale && !slices.ContainsFunc([]string{"rack", "node", "selector", "all", "retry-failed"}, flags.Changed) {
		job.All = true
	} else if len(given) != 1 || slices.Contains(job.Racks, "") {
		return errors.New("give exactly one of --rack, --node, --selector, --all and --retry-failed\nhint: see `rejoin qualify --help`")
	}
	if len(job.Racks) == 1 { // which any worker understands
		job.Rack, job.Racks = job.Racks[0], nil
	}
	if canary, _ := flags.GetInt("canary"); flags.Changed("canary") {
		job.Canary = &canary
	}
	for _, name := range []string{"sample", "parallel", "max-rack-failures"} {
		if n, _ := flags.GetInt(name); n < 1 && flags.Changed(name) {
			return fmt.Errorf("--%s must be at least 1", name)
		}
	}
	if job.RetryOf != "" && job.Sample > 0 {
		return errors.New("--retry-failed takes all that did not pass, so it cannot have --sample")
	}
	return api.FleetRequest{All: true, Exclude: slices.Concat(job.Nodes, job.Exclude), Canary: job.Canary}.Validate()
}

var notInID = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// names tells this command from others, and gives its campaign's ID a word.
func (job fleetJob) names() (key, object string) {
	switch {
	case job.RetryOf != "":
		return "retry/" + job.RetryOf, "retry"
	case job.Selector != "":
		return "selector/" + job.Selector, "selection"
	case job.All:
		return "all", "all"
	case len(job.Nodes) > 0:
		return "nodes/" + set(job.Nodes), "nodes"
	case len(job.Racks) > 0:
		return "racks/" + set(job.Racks), "racks"
	}
	object = strings.Trim(notInID.ReplaceAllString(job.Rack, "-"), "-")
	return "rack/" + job.Rack, cmp.Or(object[:min(len(object), 64)], "rack")
}
