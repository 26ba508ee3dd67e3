// Package starter starts, follows and steers rejoin's runs from a Go program.
//
//	runs := starter.New(temporalClient)
//	run, err := runs.CertifyNode(ctx, starter.Options{}, api.NodeRequest{Node: "node-01"})
//	...
//	result, err := run.Wait(ctx)
//
// An error means that the run could not be reached. How it went, well or
// badly, is in the [Result].
package starter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/step"
)

// DefaultTaskQueue is the queue that `rejoin worker` serves unless told otherwise.
const DefaultTaskQueue = "rejoin"

// clusterMemo keeps the cluster that a run is bound to where it can be read
// without a worker.
const clusterMemo = "cluster_uid"

// ErrNotFound means that Temporal has no run of that ID.
var ErrNotFound = errors.New("no such run")

// ErrUnreadable means that this build cannot replay a run's history, and that
// no worker has answered in its place.
var ErrUnreadable = errors.New("the run's history cannot be replayed")

// Client reaches the runs of one Temporal namespace.
type Client struct {
	// Archive, if set, returns a saved report as JSON. A retry's report takes
	// over an earlier campaign's, which Temporal may no longer have.
	Archive func(id string) ([]byte, error)

	temporal client.Client
}

// New returns a Client on an open connection.
func New(temporal client.Client) *Client { return &Client{temporal: temporal} }

// Options say where a run is started. The zero value does.
type Options struct {
	ID        string // default: from [NewID]
	TaskQueue string // default: [DefaultTaskQueue]
	// StartedBy and Note go into the report, unless the request has its own.
	StartedBy, Note string
}

// NewID names a run by what it does, to what, and when.
func NewID(verb, object string) string {
	return fmt.Sprintf("%s-%s-%s", verb, object, time.Now().UTC().Format("20060102T150405Z"))
}

// CertifyNode starts SDN20-02 on one node.
func (c *Client) CertifyNode(ctx context.Context, o Options, request api.NodeRequest) (*Run, error) {
	o.ID = cmp.Or(o.ID, NewID("certify", request.Node))
	return start(ctx, c, o, api.CertifyNodeWorkflow, "SDN20-02 on "+request.Node, request.ClusterUID, request)
}

// RebootNode starts the guarded reboot alone.
func (c *Client) RebootNode(ctx context.Context, o Options, request api.NodeRequest) (*Run, error) {
	o.ID = cmp.Or(o.ID, NewID("reboot", request.Node))
	return start(ctx, c, o, api.RebootNodeWorkflow, "Reboot "+request.Node, request.ClusterUID, request)
}

// start never joins or repeats a run that has the ID already.
func start[Request any](ctx context.Context, c *Client, o Options, workflow, summary, clusterUID string, request Request) (*Run, error) {
	options := client.StartWorkflowOptions{
		ID: o.ID, TaskQueue: cmp.Or(o.TaskQueue, DefaultTaskQueue), StaticSummary: summary,
		Memo:                                     map[string]any{clusterMemo: clusterUID, step.StartedByMemo: o.StartedBy, step.NoteMemo: o.Note},
		WorkflowIDReusePolicy:                    enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		WorkflowExecutionErrorWhenAlreadyStarted: true,
	}
	if _, err := c.temporal.ExecuteWorkflow(ctx, options, workflow, request); err != nil {
		return nil, err
	}
	return &Run{ID: o.ID, Type: workflow, TaskQueue: options.TaskQueue, ClusterUID: clusterUID, StartedAt: time.Now(), Running: true, client: c}, nil
}

// Attach finds a run, finished or not. It returns [ErrNotFound] if there is none.
func (c *Client) Attach(ctx context.Context, id string) (*Run, error) {
	described, err := c.temporal.DescribeWorkflowExecution(ctx, id, "")
	if _, missing := errors.AsType[*serviceerror.NotFound](err); missing {
		return nil, ErrNotFound
	}
	if err != nil {
		return nil, err
	}
	run := c.runOf(described.GetWorkflowExecutionInfo())
	run.TaskQueue = described.GetExecutionConfig().GetTaskQueue().GetName()
	return run, nil
}

// Polled reports whether a worker serves a task queue. One that has died
// counts for a little over a minute more.
func (c *Client) Polled(ctx context.Context, queue string) (bool, error) {
	described, err := c.temporal.DescribeTaskQueue(ctx, queue, enumspb.TASK_QUEUE_TYPE_ACTIVITY)
	for _, poller := range described.GetPollers() {
		if time.Since(poller.GetLastAccessTime().AsTime()) < 75*time.Second {
			return true, nil
		}
	}
	return false, err
}
