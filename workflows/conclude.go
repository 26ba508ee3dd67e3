package workflows

import (
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/step"
)

// conclude cleans up, whatever ended the steps, and gives the verdict.
func (t *trial) conclude(ctx workflow.Context, stopped error) (api.Report, error) {
	t.stopWatching()
	if stopped != nil && ctx.Err() != nil && !errors.Is(stopped, errDecided) && step.Findings(stopped) == nil {
		stopped = ctx.Err() // a cancelled step whose worker dies ends as a failure
	}
	decidedAt := workflow.Now(ctx)
	remains := t.cleanUp(ctx, t.forEvidence(t.verdict(stopped, nil)))
	recorded, collected := remains.Recorded, remains.Collected
	ctx = lasting(ctx)

	report := withEvidence(withFate(ctx, t.verdict(stopped, recorded)), collected)
	report.FinishedAt = api.At(workflow.Now(ctx))
	report.Steps = t.steps(report, decidedAt)
	t.final = &report
	t.publish(ctx, report)
	if !t.borrows() {
		save(ctx, report)
	} else if !report.RebootRequestedAt.IsZero() && changed(ctx, "trays-are-saved") {
		report.SavedOn = save(ctx, report)
	}
	return ending(report, report.Verdict, fmt.Sprintf("%s: %s", report.Reason, report.Message))
}

func (t *trial) cleanUp(ctx workflow.Context, ending *step.Ending) (remains step.Remains) {
	if t.Spec.ClusterUID == "" {
		return remains // it never reached a cluster
	}
	departure := step.Departure{Holder: t.holder, ClusterUID: t.Spec.ClusterUID, Node: t.request.Node, Borrowed: t.borrows(), Ending: ending}
	err := t.take(ctx, phase{cleanUpStep, func(ctx workflow.Context) (err error) {
		t.closeWindow(ctx)
		if remains, err = ask(described(lasting(ctx), "Keep the evidence, and remove all that the run has made"), step.CleanUp, departure); err != nil {
			remains.Leftovers = []string{"the run's probe and lock may remain: " + err.Error()}
		}
		if len(remains.Leftovers) > 0 {
			return errors.New("the clean-up did not finish; run `rejoin clean`")
		}
		return nil
	}})
	if err != nil {
		t.report.Leftovers = remains.Leftovers
		t.report.Warnings = append(t.report.Warnings, api.Warning{Code: api.WarnCleanUpFailed, Message: err.Error()})
	}
	return remains
}

func (t *trial) verdict(stopped error, recorded *step.Receipt) api.Report {
	if stopped != nil && !errors.Is(stopped, errDecided) {
		return t.stoppedBy(findingsOf(stopped), recorded)
	}
	if t.rebootOnly {
		return t.rebootVerdict()
	}
	report := t.ledger.Conclude(t.report)
	if power := report.Evidence.BMC.PowerStateAfter; power != "" && report.Reason == api.RebootNotConfirmed {
		report.Message += "; the BMC's power state is " + power
	}
	return report
}

// stoppedBy never says "blocked", which promises that nothing was rebooted, of
// a run that the reboot record knows better.
func (t *trial) stoppedBy(findings []api.Finding, recorded *step.Receipt) api.Report {
	if t.receipt == nil && recorded != nil {
		t.accept(*recorded)
		if finding.Lead(findings).Reason.Verdict() != api.Error {
			findings = []api.Finding{gate.AlreadyRebooted(t.request.Node, recorded.At)}
		}
	}
	return finding.Stopped(t.seen(), findings)
}

// fateChange is the change from which every ending tells what became of its nodes.
const fateChange = "tells-the-fate"

func withFate(ctx workflow.Context, report api.Report) api.Report {
	switch {
	case report.Success:
	case changed(ctx, fateChange):
		return finding.WithFate(report)
	case report.Reason == api.Cancelled && !report.RebootRequestedAt.IsZero() && !report.PostReboot.NodeRegistered:
		report.Message += "; " + report.NodeID + " has been asked to reboot and is not back yet"
	}
	return report
}

func withTraysFate(ctx workflow.Context, result api.CampaignResult) api.CampaignResult {
	if !result.Success && changed(ctx, fateChange) {
		return campaign.WithFate(result)
	}
	return result
}

func (t *trial) rebootVerdict() api.Report {
	report, reset := t.report, t.receipt.Reset
	if reset.Outcome != api.ResetAccepted {
		return finding.Stopped(report, []api.Finding{{
			Reason:  api.RebootNotConfirmed,
			Message: fmt.Sprintf("the request to reboot %s may or may not have arrived: %s", t.request.Node, reset.Detail),
			Fix:     "it is never sent twice; see whether the node's boot ID changes",
		}})
	}
	report.Success, report.Verdict, report.Reason = true, api.Pass, ""
	report.Message = "the request to reboot " + t.request.Node + " was accepted"
	return report
}

// publish makes the result known outside the history.
func (t *trial) publish(ctx workflow.Context, report api.Report) {
	if t.Searchable {
		tag(ctx, keyword(api.VerdictAttribute, string(report.Verdict)))
	}
	t.show(ctx)
	if !t.rebootOnly {
		metrics := workflow.GetMetricsHandler(ctx)
		metrics.WithTags(map[string]string{"verdict": string(report.Verdict), "reason": string(report.Reason)}).Counter("rejoin_verdicts_total").Inc(1)
		for _, stage := range api.AllStages() {
			if result := report.Stages.Of(stage); result.Passed {
				metrics.WithTags(map[string]string{"stage": string(stage)}).Timer("rejoin_stage_seconds").Record(time.Duration(result.ElapsedSeconds * float64(time.Second)))
			}
		}
	}
}

// save returns the host that has the report, if any has.
func save(ctx workflow.Context, report api.Report) string {
	saving := workflow.WithRetryPolicy(described(ctx, "Record the attempt, and keep the report"), temporal.RetryPolicy{MaximumAttempts: 3})
	host, err := ask(saving, step.SaveReport, report)
	if err != nil {
		workflow.GetLogger(ctx).Warn("the result may be in the workflow's history only", "error", err)
	}
	return host
}
