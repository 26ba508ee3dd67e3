package starter

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/results"
)

// QualifyFleet starts a campaign.
func (c *Client) QualifyFleet(ctx context.Context, o Options, request api.FleetRequest) (*Run, error) {
	o.ID = cmp.Or(o.ID, NewID("qualify", "fleet"))
	summary := "SDN20-02 on a fleet"
	if request.Rack != "" {
		summary = "SDN20-02 on one rack"
	}
	return start(ctx, c, o, api.QualifyFleetWorkflow, summary, request.ClusterUID, request)
}

// IsCampaign reports whether the run's result is a [Result.Campaign].
func (r *Run) IsCampaign() bool {
	return r.Type == api.QualifyFleetWorkflow || r.Type == api.QualifyRackWorkflow
}

// Pause lets a campaign, or one of its racks, start no further tray. It needs no worker to be up.
func (r *Run) Pause(ctx context.Context) error {
	return r.client.temporal.SignalWorkflow(ctx, r.ID, "", api.PauseSignal, time.Now())
}

// Resume undoes [Run.Pause]: for a campaign, that of each of its racks too.
func (r *Run) Resume(ctx context.Context) error {
	c, now := r.client.temporal, time.Now()
	if err := c.SignalWorkflow(ctx, r.ID, "", api.ResumeSignal, now); err != nil {
		return err
	}
	// The campaign passes it on, but knows of no pause that a worker has yet to see.
	described, err := c.DescribeWorkflowExecution(ctx, r.ID, "")
	for _, child := range described.GetPendingChildren() {
		if child.GetWorkflowTypeName() == api.QualifyRackWorkflow {
			if err := c.SignalWorkflow(ctx, child.GetWorkflowId(), "", api.ResumeSignal, now); !results.Gone(err) && err != nil {
				return err
			}
		}
	}
	return err
}

func (r *Run) campaign(ctx context.Context) (Result, error) {
	var served atomic.Bool
	polled, _ := r.client.Polled(ctx, r.TaskQueue)
	served.Store(polled)
	report, err := results.Reader{
		Temporal: r.client.temporal, Cache: &r.seen, Archive: r.client.Archive,
		ResultSoFar: soFar[api.CampaignResult](r.client, &served), ReportSoFar: soFar[api.Report](r.client, &served),
	}.Campaign(ctx, r.ID)
	return Result{Campaign: &report, Unserved: report.Running && !served.Load()}, err
}

// soFar asks a worker until one question goes unanswered, and from then on
// replays histories.
func soFar[T any](c *Client, served *atomic.Bool) func(context.Context, string) (T, error) {
	return func(ctx context.Context, id string) (T, error) {
		if served.Load() {
			asking, cancel := context.WithTimeout(ctx, queryTimeout)
			defer cancel()
			value, err := results.Ask[T](asking, c.temporal, id)
			if err == nil {
				return value, nil
			}
			if asking.Err() != nil || unavailable(err) {
				served.Store(false)
			}
		}
		return replayed[T](ctx, &Run{ID: id, client: c})
	}
}
