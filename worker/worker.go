// Package worker builds and runs the Temporal worker that serves rejoin's runs.
package worker

import (
	"context"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"

	"github.com/rejoin/rejoin/activities"
	"github.com/rejoin/rejoin/workflows"
)

// Start serves a task queue until stop is called. Stopping hands every wait
// over at once, and gives a reboot request that is on its way time to be answered.
func Start(temporal client.Client, queue string, site *activities.Site) (stop func(), err error) {
	w := worker.New(temporal, queue, worker.Options{
		Interceptors: []interceptor.WorkerInterceptor{new(lifeline)},
		// A tray waits in five activities at once, and a slot that is not
		// there is not reported.
		MaxConcurrentActivityExecutionSize: 100_000,
		MaxConcurrentActivityTaskPollers:   4,
		MaxConcurrentWorkflowTaskPollers:   4,
		MaxHeartbeatThrottleInterval:       heartbeat,
		WorkerStopTimeout:                  10 * time.Second,
		// A loaded machine is no deadlock.
		DeadlockDetectionTimeout: 8 * time.Second,
	})
	watching, stopWatching := context.WithCancel(context.Background())
	workflows.Register(w)
	site.Register(watching, w)
	if err := w.Start(); err != nil {
		stopWatching()
		return nil, err
	}
	return func() {
		w.Stop()
		stopWatching()
	}, nil
}
