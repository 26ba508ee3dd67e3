package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/planner"
	"github.com/rejoin/rejoin/internal/results"
	"github.com/rejoin/rejoin/internal/step"
	"github.com/rejoin/rejoin/starter"
)

func (a *app) runCommand() *cobra.Command {
	job := nodeJob{verb: "certify", ui: anyPort, start: (*starter.Client).CertifyNode}
	cmd := &cobra.Command{
		Use:   "run NODE",
		Short: "Reboot one node and certify that it rejoins its compute domain",
		Long: `Reboot one node out of band, and certify that it rejoins a ready compute domain
for the same workload with no human help.

The command prints its plan and asks first. Ctrl-C cancels the run and cleans
up. After a crash or a kill, the same command attaches to the unfinished run.`,
		Example: `  rejoin run gb200-r1-01
  rejoin run gb200-r1-01 --yes -o json > report.json
  rejoin run gb200-r1-01 --domain train/llm --workload-is-idle`,
		Args: takes("NODE"),
		RunE: a.configured(func(ctx context.Context, args []string) error {
			job.Request.Node = args[0]
			return a.runOnNode(ctx, job)
		}),
	}
	workloadFlags(cmd, &job.Request)
	untilFlag(cmd, &job.until, time.Hour)
	a.noteFlag(cmd)
	a.detachFlag(cmd)
	return cmd
}

func workloadFlags(cmd *cobra.Command, request *api.NodeRequest) {
	f := cmd.Flags()
	f.Var((*nodeList)(&request.Members), "members", "nodes of the probe's domain (default: the Ready, schedulable nodes of the clique)")
	f.StringVar(&request.Domain, "domain", "", "test this ComputeDomain, as NAMESPACE/NAME, in place of a probe")
	f.BoolVar(&request.WorkloadIsIdle, "workload-is-idle", false, "with --domain: its pods hold GPUs, and may be interrupted")
}

// A nodeJob is `rejoin run` or `rejoin reboot`.
type nodeJob struct {
	step.Intent
	verb  string
	ui    ui
	start func(*starter.Client, context.Context, starter.Options, api.NodeRequest) (*starter.Run, error)
	until deadline
}

func (a *app) runOnNode(ctx context.Context, job nodeJob) error {
	if err := job.Request.Validate(); err != nil {
		return err
	}
	delegated, err := a.delegates()
	if err != nil {
		return err
	}
	// The reboot alone serves itself, so that nothing fires after it is killed.
	delegated = delegated && !job.RebootOnly
	if !delegated {
		if err := a.openRebootableSite(); err != nil {
			return err
		}
	}
	job.Request.Timeouts, job.Request.Windows = a.chosenTimeouts(), enclosingWindows()
	e := a.nodeErrand(job, delegated)
	if delegated || !a.dryRun {
		if err := a.openTemporal(ctx, job.ui); err != nil {
			return err
		}
	}
	if !a.dryRun {
		if attached, err := a.attachOwed(ctx, e); attached || err != nil {
			return err
		}
	}

	if err := job.until.ahead(); err != nil {
		return err
	}
	plan, err := a.planNode(ctx, job.Intent, delegated)
	if err != nil {
		return err
	}
	if a.dryRun {
		if plan.Verdict == api.Pass && !job.RebootOnly {
			defer a.suggestDetach(delegated)
		}
		return a.printPlan(plan)
	}
	if plan.Verdict != api.Pass {
		return a.refuse(job, plan)
	}
	if err := a.aside().Plan(plan); err != nil {
		return err
	}
	if !job.RebootOnly {
		a.suggestDetach(delegated)
	}
	if err := a.confirm(ctx, fmt.Sprintf("Reboot %s?", plan.Node)); err != nil {
		return err
	}

	job.Request.ClusterUID, job.Request.Until = plan.Cluster.UID, job.until.from(time.Now())
	return a.launch(ctx, e, job.verb, plan.Node, delegated, func(ctx context.Context, o starter.Options) (*starter.Run, error) {
		return job.start(a.runs, ctx, o, job.Request)
	})
}

func (a *app) nodeErrand(job nodeJob, delegated bool) errand {
	return errand{
		key: a.errandKey(job.verb, job.Request.Node),
		terms: func(ctx context.Context, run *starter.Run) ([]term, error) {
			has, err := results.Input[api.NodeRequest](ctx, a.backend.Client, run.ID)
			return nodeTerms(job.Request, has, job.until, run), err
		},
		outdated: func(ctx context.Context, run *starter.Run, result starter.Result) (string, error) {
			if job.RebootOnly { // its node is down by design, and it certifies nothing
				if a.otherCluster(ctx, run) != nil {
					return ofOtherCluster, nil
				}
				return "", nil
			}
			plan, err := a.planNode(ctx, job.Intent, delegated)
			if err != nil {
				return "", err
			}
			return outdatedReport(*result.Report, run.ClusterUID, plan)
		},
	}
}

func (a *app) planNode(ctx context.Context, intent step.Intent, delegated bool) (api.Plan, error) {
	if delegated {
		plan, err := planAtWorker(ctx, a, a.runs.PlanNode, intent.Request)
		if err != nil {
			return plan, err
		}
		return plan, a.inWorkersCluster(ctx, plan.Cluster)
	}
	a.joinSite(ctx)
	return planner.Preview(ctx, a.site, intent), ctx.Err()
}

func (a *app) printPlan(plan api.Plan) error {
	a.printed = true
	if err := a.printer.Plan(plan); err != nil || plan.Verdict == api.Pass {
		return err
	}
	return a.exit(plan.Verdict, finding.Lead(plan.Findings).Reason)
}

// refuse reports a run that its plan has stopped. No workflow is started.
func (a *app) refuse(job nodeJob, plan api.Plan) error {
	report := api.NewReport(starter.NewID(job.verb, plan.Node), plan.Node)
	if job.RebootOnly {
		report.Schema = api.RebootSchema
	}
	report.StartedAt, report.FinishedAt = api.At(a.began), api.At(time.Now())
	report.StartedBy, report.Note = userName(), a.note
	report = finding.Stopped(report.Following(plan), plan.Findings)
	result := starter.Result{Report: &report}
	a.keep(report.RunID, result)
	return a.deliver(result)
}
