package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/planner"
	"github.com/rejoin/rejoin/internal/render"
	"github.com/rejoin/rejoin/internal/results"
	"github.com/rejoin/rejoin/starter"
)

// A fleetJob is `rejoin qualify`.
type fleetJob struct {
	api.FleetRequest
	until     deadline
	detach    bool
	delegated bool
}

func (a *app) qualifyCommand() *cobra.Command {
	var job fleetJob
	cmd := &cobra.Command{
		Use:   "qualify --rack R | --selector S | --all | --retry-failed ID",
		Short: "Certify every tray of a rack or a fleet",
		Long: `Certify many nodes: racks side by side, and the trays of each one at a time.

The command prints its plan and asks first. A busy rack is tried again until
--until. Ctrl-C cancels the campaign and cleans up. After a crash or a kill, the
same command attaches to it, and no finished tray is rebooted again.`,
		Example: `  rejoin qualify --rack r1 --dry-run
  rejoin qualify --all --until 06:30 --yes -o html > fleet.html
  rejoin qualify --retry-failed qualify-all-20261225T180000Z`,
		Args: takes(),
	}
	cmd.RunE = a.configured(func(ctx context.Context, _ []string) error {
		if err := job.validate(cmd.Flags()); err != nil {
			return err
		}
		return a.qualify(ctx, job)
	})
	f := cmd.Flags()
	f.StringVar(&job.Rack, "rack", "", "a rack of the inventory or, where it names none, a clique")
	f.StringVarP(&job.Selector, "selector", "l", "", "the nodes with these labels, as for kubectl")
	f.BoolVar(&job.All, "all", false, "the whole inventory")
	f.StringVar(&job.RetryOf, "retry-failed", "", "what did not pass in the campaign of this `ID`")
	f.StringSliceVar((*[]string)(&job.Exclude), "exclude", nil, "nodes to leave alone")
	f.IntVar(&job.Sample, "sample", 0, "test only this many trays of each rack")
	f.IntVar(&job.Parallel, "parallel", 0, "racks at once (default all)")
	f.IntVar(&job.MaxFailures, "max-failures", api.DefaultMaxFailures, "start no further tray after this many have failed")
	f.BoolVar(&job.detach, "detach", false, "print the campaign's ID and leave it to the worker service")
	untilFlag(cmd, &job.until, campaign.DefaultPermission)
	return cmd
}

func (job fleetJob) validate(flags *pflag.FlagSet) error {
	if given := slices.DeleteFunc([]bool{job.Rack != "", job.Selector != "", job.All, job.RetryOf != ""}, func(b bool) bool { return !b }); len(given) != 1 {
		return errors.New("give exactly one of --rack, --selector, --all and --retry-failed\nhint: see `rejoin qualify --help`")
	}
	for _, name := range []string{"sample", "parallel", "max-failures"} {
		if n, _ := flags.GetInt(name); n < 1 && flags.Changed(name) {
			return fmt.Errorf("--%s must be at least 1", name)
		}
	}
	if job.RetryOf != "" && job.Sample > 0 {
		return errors.New("--retry-failed takes all that did not pass, so it cannot have --sample")
	}
	return api.FleetRequest{All: true, Exclude: job.Exclude}.Validate()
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
	}
	object = strings.Trim(notInID.ReplaceAllString(job.Rack, "-"), "-")
	return "rack/" + job.Rack, cmp.Or(object[:min(len(object), 64)], "rack")
}

func (a *app) qualify(ctx context.Context, job fleetJob) (err error) {
	if job.delegated, err = a.delegates(); err != nil {
		return err
	}
	if err := a.openForCampaign(ctx, job); err != nil {
		return err
	}
	selection, object := job.names()
	job.Timeouts, job.Windows = a.chosenTimeouts(), enclosingWindows()
	e := a.errand("qualify", selection, func(ctx context.Context, run *starter.Run) ([]term, error) { return a.campaignTerms(ctx, job, run) })
	if !a.dryRun {
		if attached, err := a.attachCampaign(ctx, e, job); attached || err != nil {
			return err
		}
	}
	if job.RetryOf != "" {
		if needed, err := a.selectFailed(ctx, &job); !needed {
			return err
		}
	}

	if err := job.until.ahead(); err != nil {
		return err
	}
	plan, err := a.planFleet(ctx, job)
	switch {
	case err != nil:
		return err
	case a.dryRun:
		return a.printFleetPlan(plan)
	case plan.Reboots == 0:
		return a.refuseCampaign(ctx, job, starter.NewID("qualify", object), plan)
	}
	if err := a.aside().FleetPlan(plan); err != nil {
		return err
	}
	if err := a.confirm(ctx, fmt.Sprintf("Reboot %d of the selected nodes?", plan.Reboots)); err != nil {
		return err
	}

	job.ClusterUID, job.Confirmed, job.Until = plan.Cluster.UID, plan.Planned(), job.until.from(time.Now())
	run, err := a.begin(ctx, e, "qualify", object, job.delegated, func(ctx context.Context, o starter.Options) (*starter.Run, error) {
		return a.runs.QualifyFleet(ctx, o, job.FleetRequest)
	})
	if err != nil {
		return err
	}
	if job.detach {
		return a.detachFrom(run)
	}
	return a.follow(ctx, run)
}

func (a *app) openForCampaign(ctx context.Context, job fleetJob) error {
	if !job.delegated {
		if job.detach && !a.dryRun {
			return errors.New("--detach needs a worker service, since nobody else would do the work\nhint: start `rejoin worker` first, or leave out --detach")
		}
		if err := a.openRebootableSite(); err != nil || a.dryRun {
			return err
		}
	}
	return a.openTemporal(ctx, anyPort)
}

// attachCampaign is attachOwed, except that --detach asks for no result.
func (a *app) attachCampaign(ctx context.Context, e errand, job fleetJob) (attached bool, err error) {
	id, owed, err := a.state.Owed(e.key)
	if err != nil || !owed || !job.detach {
		return a.attachOwed(ctx, e)
	}
	if run, err := a.runs.Attach(ctx, id); err == nil && run.Running {
		if same, err := a.sameTerms(ctx, run, e); !same {
			return false, err
		}
		if run.TaskQueue == ownQueue(id) {
			return false, fmt.Errorf("--detach would leave the unfinished run %s to nobody, since no worker service started it\nhint: %s", id, takeOrEnd(run))
		}
		a.say("attaching to the unfinished run %s", id)
		return true, a.detachFrom(run)
	} else if err == nil {
		a.say("the last campaign on this selection has finished; `rejoin report %s` prints its report", id)
		return false, a.settle(id)
	}
	return a.attachOwed(ctx, e)
}

func (a *app) campaignTerms(ctx context.Context, job fleetJob, run *starter.Run) ([]term, error) {
	if job.RetryOf != "" {
		// A retry has also excluded what the campaign before it did.
		if earlier, err := a.lookUp(ctx, job.RetryOf); err == nil && earlier.Campaign != nil {
			job.FleetRequest, _ = campaign.Retry(*earlier.Campaign, job.FleetRequest)
		}
	}
	has, err := results.Input[api.FleetRequest](ctx, a.backend.Client, run.ID)
	return fleetTerms(job.FleetRequest, has, job.until, run), err
}

// selectFailed ends the command with the earlier result if all of it passed.
func (a *app) selectFailed(ctx context.Context, job *fleetJob) (needed bool, err error) {
	id := job.RetryOf
	earlier, err := a.lookUp(ctx, id)
	switch {
	case err != nil:
		return false, err
	case earlier.Campaign == nil:
		return false, fmt.Errorf("%s is no campaign\nhint: `rejoin status` lists the runs; `rejoin run NODE` tests one node again", id)
	case earlier.Running():
		return false, fmt.Errorf("the campaign %s has not finished\nhint: `rejoin resume %s` follows it, and `rejoin cancel %s` ends it", id, id, id)
	}
	if job.FleetRequest, needed = campaign.Retry(*earlier.Campaign, job.FleetRequest); !needed {
		a.say("nothing in %s is left to try again", id)
		return false, a.deliver(earlier)
	}
	return true, nil
}

func (a *app) planFleet(ctx context.Context, job fleetJob) (plan api.FleetPlan, err error) {
	job.Until = cmp.Or(job.until.from(time.Now()), time.Now().Add(campaign.DefaultPermission))
	if job.delegated {
		if plan, err = planAtWorker(ctx, a, a.runs.PlanFleet, job.FleetRequest); err == nil {
			err = a.inWorkersCluster(ctx, plan.Cluster)
		}
	} else {
		a.joinSite(ctx)
		plan = planner.PreviewFleet(ctx, a.site, job.FleetRequest)
	}
	if len(plan.Findings) > 0 && plan.Findings[0].Reason == api.InvalidRequest {
		return plan, errors.New(trouble{plan.Findings[0]}.Error())
	}
	return plan, cmp.Or(err, ctx.Err())
}

// printFleetPlan exits 0 if the campaign would start.
func (a *app) printFleetPlan(plan api.FleetPlan) error {
	a.printed = true
	if err := a.printer.FleetPlan(plan); err != nil || plan.Reboots > 0 {
		return err
	}
	return a.exit(campaign.Unstarted(plan).Verdict, "")
}

// refuseCampaign reports a campaign whose plan leaves nothing to reboot. No workflow is started.
func (a *app) refuseCampaign(ctx context.Context, job fleetJob, id string, plan api.FleetPlan) error {
	unstarted := campaign.Unstarted(plan)
	unstarted.RunID, unstarted.RetryOf, unstarted.StartedAt, unstarted.FinishedAt = id, job.RetryOf, api.At(a.began), api.At(time.Now())
	var earlier starter.Result
	if job.RetryOf != "" {
		var err error
		if earlier, err = a.lookUp(ctx, job.RetryOf); err != nil {
			return err
		}
	}
	result := starter.Result{Campaign: new(campaign.Report(unstarted, nil, earlier.Campaign))}
	a.keep(id, result)
	return a.deliver(result)
}

// detachFrom leaves the result owed, so that the same command finds the campaign again.
func (a *app) detachFrom(run *starter.Run) error {
	a.printed = true
	a.say("`rejoin status %s` shows how far it has come, and `rejoin resume %s` follows it", run.ID, run.ID)
	if a.printer.Format == render.Text {
		_, err := fmt.Fprintln(a.stdout, render.Clean(run.ID))
		return err
	}
	return a.printJSON(struct {
		RunID   string `json:"run_id"`
		Running bool   `json:"running"`
	}{run.ID, true})
}
