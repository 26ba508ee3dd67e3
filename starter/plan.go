package starter

import (
	"cmp"
	"context"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/rejoin/rejoin/api"
)

// PlanNode asks a worker what [Client.CertifyNode] would do there.
func (c *Client) PlanNode(ctx context.Context, o Options, request api.NodeRequest) (api.Plan, error) {
	return plan[api.Plan](ctx, c, o, api.PlanNodeWorkflow, "Plan for "+request.Node, 10*time.Minute, request)
}

// PlanFleet asks a worker what [Client.QualifyFleet] would do there.
func (c *Client) PlanFleet(ctx context.Context, o Options, request api.FleetRequest) (api.FleetPlan, error) {
	return plan[api.FleetPlan](ctx, c, o, api.PlanFleetWorkflow, "Plan for a campaign", 2*time.Hour, request)
}

// PlanWindow asks a worker what [Client.MaintenanceWindow] would do there.
func (c *Client) PlanWindow(ctx context.Context, o Options, request api.WindowRequest) (api.Window, error) {
	return plan[api.Window](ctx, c, o, api.PlanWindowWorkflow, "Plan for a maintenance window", 10*time.Minute, request)
}

func plan[Plan, Request any](ctx context.Context, c *Client, o Options, workflow, summary string, within time.Duration, request Request) (plan Plan, err error) {
	run, err := c.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: o.ID, TaskQueue: cmp.Or(o.TaskQueue, DefaultTaskQueue), StaticSummary: summary, WorkflowExecutionTimeout: within,
	}, workflow, request)
	if err == nil {
		err = run.Get(ctx, &plan)
	}
	return plan, err
}
