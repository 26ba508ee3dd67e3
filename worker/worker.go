// Package worker builds and runs the Temporal worker that serves rejoin's runs.
package worker

import (
	"context"
	"sync"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"

	"github.com/rejoin/rejoin/activities"
	"github.com/rejoin/rejoin/workflows"
)

// restartPause spaces the attempts to replace a worker that has given up.
const restartPause = 5 * time.Second

// Start serves a task queue until stop is called. Stopping hands every wait
// over at once, and gives a reboot request that is on its way time to be answered.
//
// The SDK's worker gives up when its polls are refused for two minutes, as they
// are while the namespace is gone. Another then takes its place.
func Start(temporal client.Client, queue string, site *activities.Site) (stop func(), err error) {
	return keepUp(func(gaveUp func(error)) (func(), error) { return start(temporal, queue, site, gaveUp) })
}

// keepUp starts a worker, and another whenever the last one gives up. The SDK logs why.
func keepUp(start func(gaveUp func(error)) (stop func(), err error)) (stop func(), err error) {
	failed := make(chan struct{}, 1)
	gaveUp := func(error) { failed <- struct{}{} } // once for each worker at most
	stopWorker, err := start(gaveUp)
	if err != nil {
		return nil, err
	}
	life, quit := context.WithCancel(context.Background())
	var keeping sync.WaitGroup
	keeping.Go(func() {
		for {
			select {
			case <-life.Done():
			case <-failed:
			}
			stopWorker()
			for stopWorker = nil; stopWorker == nil; stopWorker, _ = start(gaveUp) {
				select {
				case <-life.Done():
					return
				case <-time.After(restartPause):
				}
			}
		}
	})
	return func() {
		quit()
		keeping.Wait()
	}, nil
}

func start(temporal client.Client, queue string, site *activities.Site, gaveUp func(error)) (stop func(), err error) {
	w := worker.New(temporal, queue, worker.Options{
		Interceptors: []interceptor.WorkerInterceptor{new(lifeline)},
		OnFatalError: gaveUp,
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
