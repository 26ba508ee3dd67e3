package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/planner"
	"github.com/rejoin/rejoin/internal/rehearsal"
	"github.com/rejoin/rejoin/internal/seq"
	"github.com/rejoin/rejoin/internal/step"
)

// A checkJob is `rejoin check`.
type checkJob struct {
	api.NodeRequest
	racks []string
	probe bool
}

func (a *app) checkCommand() *cobra.Command {
	var job checkJob
	cmd := &cobra.Command{
		Use:   "check [NODE]",
		Short: "List all that would block a run, on one node, some racks or the whole inventory",
		Long: `List everything that would block a run, each with its fix. It logs in to the
BMCs, reads the health of the DRA driver on every member, and puts the probe to
the cluster as a dry run. That changes nothing.

With --probe it then locks each clique that is ready, forms the probe's domain,
asks its daemons about their links, and removes it again. That also shows what
no dry run can, such as an image that cannot be pulled. Nothing is rebooted.

Exits 0 if nothing would block a run, and otherwise as the run would.`,
		Example: `  rejoin check
  rejoin check --rack r1 --probe
  rejoin check gb200-r1-01 -o json`,
		Args: takes("[NODE]"),
		RunE: a.configured(func(ctx context.Context, args []string) error {
			job.Node = seq.Head(args)
			if err := job.validate(); err != nil {
				return err
			}
			return a.check(ctx, job)
		}),
	}
	workloadFlags(cmd, &job.NodeRequest)
	cmd.Flags().StringArrayVar(&job.racks, "rack", nil, "only this rack of the inventory or, where it names none, this clique; can be repeated")
	cmd.Flags().BoolVar(&job.probe, "probe", false, "also form the probe's domain and remove it again, with no reboot")
	return cmd
}

func (job checkJob) validate() error {
	switch {
	case job.Node != "" && len(job.racks) > 0:
		return errors.New("give a node or --rack, and not both")
	case slices.Contains(job.racks, ""):
		return errors.New("--rack is empty\nhint: name a rack, or leave it out for the whole inventory")
	case job.probe && job.Domain != "":
		return errors.New("--domain tests a domain that stands already, so there is no probe to form\nhint: leave out --probe or --domain")
	case job.Node != "":
		return job.Validate()
	case job.Domain != "" || len(job.Members) > 0 || job.WorkloadIsIdle:
		return errors.New("--domain, --members and --workload-is-idle speak of one node's run\nhint: name that node")
	}
	return nil
}

func (a *app) check(ctx context.Context, job checkJob) error {
	if err := a.openRebootableSite(); err != nil {
		return err
	}
	a.sayColumns()
	defer a.mentionStalledDebts()
	job.Windows = enclosingWindows()
	intent := step.Intent{Request: job.NodeRequest, Holder: api.Holder{Workflow: gate.CheckCommand, Token: rand.Text()}}
	plans, err := planner.Check(ctx, a.site, intent, job.racks)
	if err != nil {
		return troubleOf(a.site.Explain(err)[0])
	}
	if job.probe {
		if err := a.rehearse(ctx, plans); err != nil {
			return err
		}
	}
	check := api.Check{Nodes: seq.Map(plans, func(p step.NodePlan) api.Plan { return p.Plan })}
	planner.WarnOfWindows(ctx, a.site, &check)
	if err := ctx.Err(); err != nil {
		return err
	}
	findings := stopping(check.Nodes)
	check.Success, a.printed = len(findings) == 0, true
	if err := a.printer.Check(check); err != nil || check.Success {
		return err
	}
	lead := finding.Lead(findings)
	return a.exit(lead.Reason.Verdict(), lead.Reason)
}

// rehearse outlasts one signal, to clean up. A second ends it at once.
func (a *app) rehearse(ctx context.Context, plans []step.NodePlan) error {
	switch {
	case !slices.ContainsFunc(plans, func(p step.NodePlan) bool { return p.Plan.Verdict == api.Pass }):
		a.say("no probe is formed, since no node is ready")
		return nil
	case a.dryRun:
		a.say("no probe is formed in a dry run")
		return nil
	}
	a.say("forming a probe in each clique that is ready; nothing is rebooted")
	done := make(chan []string, 1)
	go func() { done <- rehearsal.Play(ctx, a.site, plans) }()
	select {
	case <-ctx.Done():
		a.say("removing the probe; a second Ctrl-C leaves it")
	case <-done:
		return ctx.Err()
	}
	leftovers := []string{"the probe and its lock may remain"}
	select {
	case leftovers = <-done:
	case <-a.signals:
	}
	for _, left := range leftovers {
		a.say("warning: %s; in a minute, run `rejoin clean`", left)
	}
	return ctx.Err()
}

// stopping lists what stops the plans. Skips count only if there is nothing
// but skips: a node outside NVLink does not spoil a fleet.
func stopping(plans []api.Plan) (findings []api.Finding) {
	var skips []api.Finding
	for _, plan := range plans {
		if plan.Verdict == api.Pass {
			continue
		}
		if lead := finding.Lead(plan.Findings); plan.Verdict == api.Skipped && lead.Reason == api.NotNVLink {
			skips = append(skips, lead)
		} else {
			findings = append(findings, lead)
		}
	}
	if len(skips) == len(plans) {
		return skips
	}
	return findings
}
