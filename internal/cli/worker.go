package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/rejoin/rejoin/activities"
	"github.com/rejoin/rejoin/internal/render/gauges"
	"github.com/rejoin/rejoin/internal/telemetry"
	"github.com/rejoin/rejoin/worker"
)

func (a *app) workerCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "worker",
		Short: "Serve runs until stopped; with embedded Temporal, its web UI too",
		Long: `Serve the runs that are started from the Temporal UI, through Temporal's API or
by other rejoin commands. Stopping the worker loses nothing: its runs go on
with the next one.

The embedded server and its UI serve only you, root and the users of this host
that temporal.allow_users names.`,
		Args: takes(),
		RunE: a.configured(func(ctx context.Context, _ []string) error { return a.work(ctx) }),
	}
}

func (a *app) work(ctx context.Context) error {
	if a.dryRun {
		return errors.New("a worker has no dry run: it reboots whatever it is asked to\nhint: `rejoin check` reads the same configuration and changes nothing")
	}
	if a.wait != 0 {
		return errors.New("a worker follows no run, and serves until it is stopped\nhint: leave out --wait")
	}
	if err := a.openRebootableSite(); err != nil {
		return err
	}
	metrics := telemetry.NewMetrics()
	a.metrics = metrics.Temporal()
	if err := a.openTemporal(ctx, wantedPort); err != nil {
		return err
	}
	a.joinSite(ctx)
	if a.site.HasAttributes(ctx) {
		a.site.ListsNodes(ctx) // so that a search can name it before the first window
	}
	metrics.Add(gauges.Collector(a.scrapeStates(ctx)))
	if err := a.serveHealth(metrics); err != nil {
		return err
	}
	queue := a.config.Temporal.TaskQueue
	stop, err := worker.Start(a.backend.Client, queue, activities.At(a.site))
	if err != nil {
		return temporalTrouble(err)
	}
	a.onClose(stop)
	withdraw, err := a.state.Announce(workerPresence)
	if err != nil {
		return err
	}
	a.onClose(withdraw)

	if _, err := a.site.Cluster.Identity(ctx); err != nil {
		a.say("warning: %s", a.site.Explain(err)[0].Message)
	}
	if ui := a.backend.UI(); ui != "" {
		a.say("Temporal UI: %s", ui)
	}
	a.mentionStalled(ctx)
	a.say("serving the task queue %q of the namespace %q at %s", queue, a.backend.Namespace(), a.backend.Address())
	a.sweepWindows(ctx)
	return nil
}

func (a *app) serveHealth(metrics *telemetry.Metrics) error {
	if a.config.Metrics.Listen == "" {
		return nil
	}
	address, stop, err := telemetry.Serve(a.config.Metrics.Listen, metrics, func(ctx context.Context) error {
		_, unreachable := a.site.Cluster.Identity(ctx)
		return errors.Join(a.state.Full(), a.backend.Ready(ctx), unreachable)
	})
	if err != nil {
		return err
	}
	a.onClose(stop)
	a.say("health and metrics: http://%s/metrics", address)
	return nil
}

// sweepPause is how often a worker looks for expired windows.
const sweepPause = time.Minute

// sweepWindows removes the marks of expired windows until ctx ends. A window
// whose command was killed has no worker, and nothing else would close it.
func (a *app) sweepWindows(ctx context.Context) {
	for ticks := time.Tick(sweepPause); ; {
		removed, err := a.site.SweepWindows(ctx, a.config.Temporal.TaskQueue)
		for _, window := range removed {
			a.say("removed %s, of the expired run %s", window.What, window.Holder.Workflow)
		}
		if err != nil && ctx.Err() == nil {
			a.say("warning: expired windows may remain: %v", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}
