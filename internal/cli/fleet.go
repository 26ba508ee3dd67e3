package cli

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/fleet"
	"github.com/rejoin/rejoin/internal/planner"
)

func (a *app) fleetCommand() *cobra.Command {
	var request api.FleetRequest
	cmd := &cobra.Command{
		Use:   "fleet [NODE]",
		Short: "Say what is certified now, or show one node's attempts",
		Long: `Say of each node of the inventory whether it is certified, stale, failed or
untested. With NODE, show its attempts and what changed between them.

It reads the cluster and no BMC. -o takes text, json, csv, html or prometheus.
Exits 0 if every node is certified, 1 if any has failed, and otherwise 3.`,
		Example: `  rejoin fleet
  rejoin fleet --rack r1 -o html > r1.html
  rejoin fleet gb200-r1-07`,
		Args: takes("[NODE]"),
		RunE: a.configured(func(ctx context.Context, args []string) error {
			request.Nodes, request.All = args, len(args)+len(request.Racks) == 0 && request.Selector == ""
			if request.Validate() != nil {
				return errors.New("give at most one of NODE, --rack and --selector")
			}
			return a.fleet(ctx, request)
		}),
	}
	cmd.Flags().StringArrayVar(&request.Racks, "rack", nil, "only this rack; can be repeated")
	cmd.Flags().StringVarP(&request.Selector, "selector", "l", "", "only the nodes with these labels, as for kubectl")
	return cmd
}

func (a *app) fleet(ctx context.Context, request api.FleetRequest) error {
	if err := a.openSite(); err != nil {
		return err
	}
	// All that it keeps is live until it ends, so the default would only double its memory.
	defer debug.SetGCPercent(debug.SetGCPercent(25))
	report, err := planner.States(ctx, a.site, request)
	if a.printed = true; err != nil { // a run's report would be no answer
		return troubleOf(a.site.Explain(err)[0])
	}
	show := a.printer.Fleet
	if len(request.Nodes) > 0 {
		show = a.printer.History
	}
	if err := show(report); err != nil {
		return trouble{api.Finding{Reason: api.EvidenceUnavailable, Message: "the result could not be written: " + err.Error()}}
	}
	return a.exit(report.Verdict(), "")
}

// scrapeTimeout leaves Prometheus, which waits 10 s by default, time for the other metrics.
const scrapeTimeout = 8 * time.Second

// scrapeStates reads the fleet for a worker's gauges. A reading is used again
// for twenty times as long as it took, so a large fleet costs no more than a small one.
func (a *app) scrapeStates(ctx context.Context) func() (fleet.Report, error) {
	var (
		mu     sync.Mutex
		report fleet.Report
		err    error
		until  time.Time
	)
	return func() (fleet.Report, error) {
		mu.Lock()
		defer mu.Unlock()
		if began := time.Now(); began.After(until) {
			reading, cancel := context.WithTimeout(ctx, scrapeTimeout)
			defer cancel()
			report, err = planner.States(reading, a.site, api.FleetRequest{All: true})
			until = began.Add(20 * time.Since(began))
		}
		return report, err
	}
}
