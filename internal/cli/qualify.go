package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/planner"
	"github.com/rejoin/rejoin/internal/results"
	"github.com/rejoin/rejoin/starter"
)

func (a *app) qualify(ctx context.Context, job fleetJob) (err error) {
	if job.delegated, err = a.delegates(); err != nil {
		return err
	}
	if err := a.openForCampaign(ctx, job); err != nil {
		return err
	}
	ofLatest := job.RetryOf == "latest"
	if job.RetryOf, err = a.resolve(ctx, job.RetryOf, campaigns); err != nil {
		return err
	}
	job.Timeouts, job.Windows = a.chosenTimeouts(), enclosingWindows()
	if ofLatest && !a.dryRun {
		if attached, err := a.attachOwedRetry(ctx, job); attached || err != nil {
			return err
		}
	}
	selection, object := job.names()
	e := a.campaignErrand(selection, job)
	if !a.dryRun {
		if attached, err := a.attachOwed(ctx, e); attached || err != nil {
			return err
		}
	}
	retried, err := a.selectRetry(ctx, &job)
	if err != nil {
		return err
	}

	if err := job.until.ahead(); err != nil {
		return err
	}
	plan, err := a.planFleet(ctx, job)
	switch {
	case err != nil:
		return err
	case a.dryRun:
		if plan.Reboots > 0 {
			defer a.suggestDetach(job.delegated)
		}
		return a.printFleetPlan(plan)
	case plan.Reboots == 0 && retried != nil && retried.Success && campaign.Unstarted(plan).Success:
		a.say("nothing in %s is left to try again", retried.RunID)
		a.replayed = true
		return a.deliver(starter.Result{Campaign: retried})
	case plan.Reboots == 0:
		return a.reportUnstarted(ctx, job, a.freshID(ctx, "qualify", object), plan)
	}
	if err := a.aside().FleetPlan(plan); err != nil {
		return err
	}
	a.suggestDetach(job.delegated)
	if err := a.confirm(ctx, fmt.Sprintf("Reboot %d of the selected nodes?", plan.Reboots)); err != nil {
		return err
	}

	job.ClusterUID, job.Confirmed, job.Until = plan.Cluster.UID, plan.Planned(), job.until.from(time.Now())
	return a.launch(ctx, e, "qualify", object, job.delegated, func(ctx context.Context, o starter.Options) (*starter.Run, error) {
		return a.runs.QualifyFleet(ctx, o, job.FleetRequest)
	})
}

// attachOwedRetry is for the repeat of a killed --retry-failed latest: by now,
// the latest campaign is that retry itself.
func (a *app) attachOwedRetry(ctx context.Context, job fleetJob) (attached bool, err error) {
	key, _, err := a.state.Owed(debtKey(job.RetryOf))
	earlier, isRetry := strings.CutPrefix(key, a.errandKey("qualify", "retry/"))
	if err != nil || !isRetry {
		return false, err
	}
	job.RetryOf = earlier
	selection, _ := job.names()
	return a.attachOwed(ctx, a.campaignErrand(selection, job))
}

func (a *app) openForCampaign(ctx context.Context, job fleetJob) error {
	if !job.delegated {
		if err := a.openRebootableSite(); err != nil || a.dryRun {
			return err
		}
	}
	return a.openTemporal(ctx, anyPort)
}

func (a *app) campaignErrand(selection string, job fleetJob) errand {
	return errand{
		key: a.errandKey("qualify", selection),
		terms: func(ctx context.Context, run *starter.Run) ([]term, error) {
			// A retry has also excluded what the campaign before it did.
			asked := job
			_, _ = a.selectRetry(ctx, &asked)
			has, err := results.Input[api.FleetRequest](ctx, a.backend.Client, run.ID)
			return fleetTerms(asked.FleetRequest, has, job.until, run), err
		},
		outdated: func(ctx context.Context, _ *starter.Run, result starter.Result) (string, error) {
			asked := job
			if _, err := a.selectRetry(ctx, &asked); err != nil {
				return "", err
			}
			asked.Stale, asked.Carry = false, nil // so that the guards see every tray
			plan, err := a.planFleet(ctx, asked)
			if err != nil {
				return "", err
			}
			return outdatedCampaign(*result.Campaign, plan)
		},
	}
}

// selectRetry gives a retry its nodes, and returns the campaign that it retries. Any other job stays as it is.
func (a *app) selectRetry(ctx context.Context, job *fleetJob) (*api.Campaign, error) {
	id := job.RetryOf
	if id == "" {
		return nil, nil
	}
	earlier, err := a.lookUp(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case earlier.Campaign == nil:
		return nil, fmt.Errorf("%s is no campaign\nhint: `rejoin status` lists the runs; `rejoin run NODE` tests one node again", id)
	case earlier.Running():
		return nil, fmt.Errorf("the campaign %s has not finished\nhint: %s follows it, and %s ends it", id, a.command("resume", id), a.command("cancel", id))
	}
	if job.FleetRequest = campaign.Retry(*earlier.Campaign, job.FleetRequest); len(job.Nodes) == 0 {
		return nil, trouble{api.Finding{Reason: api.NotInInventory, Message: "the campaign " + id + " had no tray to test, so none can be tried again", Fix: "start a new one"}}
	}
	return earlier.Campaign, nil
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
		return plan, troubleOf(plan.Findings[0])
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

// reportUnstarted reports a campaign whose plan leaves nothing to reboot. No workflow is started.
func (a *app) reportUnstarted(ctx context.Context, job fleetJob, id string, plan api.FleetPlan) error {
	unstarted := campaign.Unstarted(plan)
	unstarted.RunID, unstarted.RetryOf, unstarted.StartedAt, unstarted.FinishedAt = id, job.RetryOf, api.At(a.began), api.At(time.Now())
	unstarted.StartedBy, unstarted.Note = userName(), a.note
	report, err := results.Served(a.backend.Client, a.state.LoadReport).Expand(ctx, unstarted)
	if err != nil {
		return temporalTrouble(err)
	}
	result := starter.Result{Campaign: &report}
	a.keep(id, result)
	return a.deliver(result)
}
