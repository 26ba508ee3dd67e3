package starter

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/api/workflowservice/v1"

	"github.com/rejoin/rejoin/api"
)

// runTypes are the workflows that somebody would call a run.
var runTypes = []string{api.CertifyNodeWorkflow, api.RebootNodeWorkflow, api.QualifyFleetWorkflow, api.QualifyRackWorkflow, api.MaintenanceWindowWorkflow}

// List returns up to limit runs, the unfinished ones first and then the newest.
// A campaign counts as one.
func (c *Client) List(ctx context.Context, limit int) (runs []*Run, err error) {
	request := &workflowservice.ListWorkflowExecutionsRequest{
		Query: fmt.Sprintf("WorkflowType IN ('%s') AND ParentWorkflowId IS NULL", strings.Join(runTypes, "','")),
	}
	for len(runs) < limit {
		page, err := c.temporal.ListWorkflow(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, info := range page.GetExecutions() {
			// A run that was Reset is listed once for each of its lives, the last first.
			if run := c.runOf(info); !slices.ContainsFunc(runs, func(r *Run) bool { return r.ID == run.ID }) {
				runs = append(runs, run)
			}
		}
		if request.NextPageToken = page.GetNextPageToken(); len(request.NextPageToken) == 0 {
			break
		}
	}
	return runs[:min(max(0, limit), len(runs))], nil
}
