package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/results"
	"github.com/rejoin/rejoin/starter"
)

// kinds has the manual's word for each type of workflow.
var kinds = map[string]string{
	api.CertifyNodeWorkflow: "run", api.RebootNodeWorkflow: "reboot",
	api.QualifyFleetWorkflow: "campaign", api.QualifyRackWorkflow: "campaign", api.MaintenanceWindowWorkflow: "window",
}

func workflowOf(result starter.Result) string {
	switch {
	case result.Campaign != nil:
		return api.QualifyFleetWorkflow
	case result.Window != nil:
		return api.MaintenanceWindowWorkflow
	case result.Report.Schema == api.RebootSchema:
		return api.RebootNodeWorkflow
	}
	return api.CertifyNodeWorkflow
}

// A standing is how a listed run stands. The command's help names the states.
type standing struct {
	State string `json:"state"`
	// Sample is how many trays of each rack a campaign tested, if not all.
	Sample int `json:"sample,omitempty"`
	// CommandExitCode is that of a window's command.
	CommandExitCode *int `json:"command_exit_code,omitempty"`
}

func (l listed) inWords() string {
	switch {
	case l.Sample > 0:
		return fmt.Sprintf("%s (a sample of %d a rack)", l.State, l.Sample)
	case l.CommandExitCode != nil:
		return fmt.Sprintf("%s (its command exited %d)", l.State, *l.CommandExitCode)
	case l.workflow == api.RebootNodeWorkflow && l.State == string(api.Pass):
		return l.State + " (the request was accepted; nothing was tested)"
	}
	return l.State
}

func standingIn(result starter.Result) standing {
	s := standing{State: string(verdictOf(result))}
	if c := result.Campaign; c != nil {
		s.Sample = c.Sample
	} else if w := result.Window; w != nil {
		if s.CommandExitCode = w.CommandExitCode; w.Success && w.Expired {
			s.State = "expired"
		} else if w.Success || w.Running() {
			s.State = string(w.State)
		}
	}
	return s
}

// standingOf reads a whole result only where nothing less will tell.
func (a *app) standingOf(ctx context.Context, run *starter.Run) (s standing) {
	if s.State = a.stateOf(ctx, run); s.State == "" {
		result, err := run.Progress(ctx)
		if err != nil {
			return standing{State: "unknown"}
		}
		return standingIn(result)
	}
	if run.IsCampaign() {
		request, _ := results.Input[api.FleetRequest](ctx, a.backend.Client, run.ID) // it is only a remark
		s.Sample = request.Sample
	}
	return s
}

// stateOf is empty if only the run's result has it.
func (a *app) stateOf(ctx context.Context, run *starter.Run) string {
	if run.Running {
		switch polled, _ := a.runs.Polled(ctx, run.TaskQueue); {
		case run.Scheduled:
			return "scheduled"
		case !polled:
			return "stalled"
		case run.IsCampaign() && a.paused(ctx, run):
			return "paused"
		case !run.IsWindow():
			return "running"
		}
	}
	if run.IsWindow() {
		return ""
	}
	return string(run.Verdict)
}

// paused asks the campaign's own workflow, and none of its racks' or trays'.
func (a *app) paused(ctx context.Context, run *starter.Run) bool {
	ctx, cancel := context.WithTimeout(ctx, 4*time.Second)
	defer cancel()
	result, _ := results.Ask[api.CampaignResult](ctx, a.backend.Client, run.ID) // a worker that has just died still counts as polling
	return result.Paused
}
