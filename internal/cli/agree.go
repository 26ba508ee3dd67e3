package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/rejoin/rejoin/internal/config"
	"github.com/rejoin/rejoin/internal/step"
)

// A worker acts on its own cluster, inventory and settings, whatever its client
// was told. So a client that was told of others refuses to go on.

// A command that starts a run waits for the worker's answer as for a plan. One
// that attaches can do without.
const (
	answerToStart  = 10 * time.Minute
	answerToAttach = 30 * time.Second
)

var errTooOld = errors.New("the worker is too old to say what it has")

// agreeWith refuses a command that names what the worker of a queue does not have.
func (a *app) agreeWith(ctx context.Context, queue string, starting bool) error {
	settings := a.workersSettings()
	keys := append([]string{"inventory"}, slices.Sorted(maps.Keys(settings))...)
	choice, chosen := a.config.Choice(keys...)
	if _, namesCluster := a.clusterChoice(); !namesCluster && !chosen {
		return nil
	}
	within := answerToAttach
	if starting {
		within = answerToStart
	}
	worker, err := a.describeWorker(ctx, queue, within)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil && starting && !errors.Is(err, errTooOld):
		return temporalTrouble(fmt.Errorf("no worker made a plan, so nothing was started: %w", err))
	case err != nil && chosen:
		return a.uncompared(choice, "the worker's", err)
	case err != nil:
		return nil // a plan and a run each name their cluster
	}
	if err := cmp.Or(a.inWorkersCluster(ctx, worker.Cluster), a.sameInventory(worker.Inventory)); err != nil {
		return err
	}
	return a.sameSettings(settings, worker.Settings)
}

func (a *app) describeWorker(ctx context.Context, queue string, within time.Duration) (worker step.Worker, err error) {
	ctx, cancel := a.withinWait(ctx)
	defer cancel()
	c := a.backend.Client
	if polled, err := a.runs.Polled(ctx, queue); err == nil && !polled {
		return worker, errors.New("no worker is polling")
	}
	run, err := c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		TaskQueue: queue, StaticSummary: "What this worker has", WorkflowExecutionTimeout: within,
	}, string(step.DescribeWorker))
	if err != nil {
		return worker, err
	}
	// A worker that lacks the workflow fails its task, over and over.
	for events := c.GetWorkflowHistory(ctx, run.GetID(), "", true, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			return worker, err
		}
		if event.GetWorkflowTaskFailedEventAttributes().GetCause() == enumspb.WORKFLOW_TASK_FAILED_CAUSE_WORKFLOW_WORKER_UNHANDLED_FAILURE {
			_ = c.TerminateWorkflow(ctx, run.GetID(), "", "the worker is too old") // else it times out
			return worker, errTooOld
		}
	}
	if err := run.Get(ctx, &worker); err != nil {
		return worker, errors.New("the worker did not say what it has")
	}
	return worker, nil
}

// uncompared refuses a flag or a variable that cannot be checked. A line of a
// file gets a warning, since the file may be the worker's too, and name what
// only the worker's host has.
func (a *app) uncompared(choice config.Choice, with string, why error) error {
	if choice.Layer != config.InFile {
		return cannotCompare(choice, with, why)
	}
	a.warnUncompared(choice, with, why)
	return nil
}

func cannotCompare(choice config.Choice, with string, why error) error {
	return fmt.Errorf("%s cannot be compared with %s, so nothing was changed: %s\nhint: correct that, or leave it out", choice.Origin, with, firstLine(why))
}

func (a *app) warnUncompared(choice config.Choice, with string, why error) {
	if !slices.Contains(a.warned, choice) {
		a.warned = append(a.warned, choice)
		a.say("warning: %s cannot be compared with %s, which is the one that counts: %s", choice.Origin, with, firstLine(why))
	}
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

// workersSettings are those that the user has chosen, and that no request can carry.
func (a *app) workersSettings() map[string]string {
	values := a.config.Values()
	maps.DeleteFunc(values, func(key, value string) bool {
		_, chosen := a.config.Choice(key)
		return !chosen || travels(key, value)
	})
	return values
}

// travels reports whether a request carries a setting. A zero there leaves it to the worker.
func travels(key, value string) bool { return config.ScopeOf(key) == config.Requested && value != "0s" }

func (a *app) sameSettings(ours, theirs map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(ours)) {
		if ours[key] != theirs[key] {
			choice, _ := a.config.Choice(key)
			return fmt.Errorf("%s gives %s, and the worker has %s, so nothing was changed\nhint: leave that out, or set it for the worker and restart that",
				choice.Origin, orNone(ours[key]), orNone(theirs[key]))
		}
	}
	return nil
}

func orNone(value string) string { return cmp.Or(value, "none") }
