package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/planner"
	"github.com/rejoin/rejoin/internal/step"
)

func (a *app) checkCommand() *cobra.Command {
	var request api.NodeRequest
	cmd := &cobra.Command{
		Use:   "check [NODE]",
		Short: "List all that would block a run, on one node or the whole inventory",
		Long: `Read the cluster and log in to the BMCs, and list everything that would block a
run, each with its fix. It changes nothing. Exits 0 if nothing would, and
otherwise as the run would.`,
		Example: `  rejoin check
  rejoin check gb200-r1-01 -o json`,
		Args: takes("[NODE]"),
		RunE: a.configured(func(ctx context.Context, args []string) error {
			if len(args) == 1 {
				request.Node = args[0]
			} else if request.Domain != "" || len(request.Members) > 0 || request.WorkloadIsIdle {
				return errors.New("--domain, --members and --workload-is-idle speak of one node's run\nhint: name that node")
			}
			return a.check(ctx, request)
		}),
	}
	workloadFlags(cmd, &request)
	return cmd
}

func (a *app) check(ctx context.Context, request api.NodeRequest) error {
	if err := request.Validate(); err != nil && request.Node != "" {
		return err
	}
	if err := a.openRebootableSite(); err != nil {
		return err
	}
	a.sayColumns()
	defer a.mentionStalledDebts()
	var check api.Check
	request.Windows = enclosingWindows()
	if request.Node != "" {
		check.Nodes = []api.Plan{planner.Preview(ctx, a.site, step.Intent{Request: request})}
	} else {
		check.Nodes = planner.Inventory(ctx, a.site, request.Windows)
	}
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
