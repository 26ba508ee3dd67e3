package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/rejoin/rejoin/starter"
)

func (a *app) rebootCommand() *cobra.Command {
	job := nodeJob{verb: "reboot", ui: noUI, start: (*starter.Client).RebootNode}
	job.RebootOnly = true
	cmd := &cobra.Command{
		Use:   "reboot NODE",
		Short: "Reboot one node out of band, at most once, and return when its BMC accepts",
		Long: `Reboot one node with all the guards of a run: the right machine, an idle domain,
one member of a clique at a time, and at most once. It certifies nothing, and
returns as soon as the request is accepted: it is the reboot_command for
another harness. If it fails, standard error has the cause too.`,
		Example: `  rejoin reboot gb200-r1-01 --yes`,
		Args:    takes("NODE"),
		RunE: a.configured(func(ctx context.Context, args []string) error {
			job.Request.Node, a.quoted = args[0], true
			return a.runOnNode(ctx, job)
		}),
	}
	untilFlag(cmd, &job.until, 2*time.Minute)
	return cmd
}
