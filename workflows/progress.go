package workflows

import (
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/seq"
)

// A phase is one step of a workflow, and of its live view.
type phase struct {
	name string
	run  func(workflow.Context) error
}

const (
	windowStep   = "window"   // shown only where there is something to mark
	recoveryStep = "recovery" // shown as its four stages
	workloadStep = "workload"
	settleStep   = "settle"
	cleanUpStep  = "clean_up"
)

// follow takes the steps in order, until one ends the run.
func (t *trial) follow(ctx workflow.Context, steps ...phase) (err error) {
	for _, s := range append(steps, phase{name: cleanUpStep}) {
		t.report.Steps = append(t.report.Steps, api.Step{Name: s.name, State: api.StepPending})
	}
	answerProgress(ctx, "The report so far", t.progress)
	for i := 0; i < len(steps) && err == nil; i++ {
		err = t.take(ctx, steps[i])
	}
	return err
}

func (t *trial) take(ctx workflow.Context, s phase) error {
	i := slices.IndexFunc(t.report.Steps, func(shown api.Step) bool { return shown.Name == s.name })
	t.report.Steps[i].State, t.report.Steps[i].StartedAt = api.StepRunning, api.At(workflow.Now(ctx))
	t.show(ctx)
	err := s.run(ctx)
	t.report.Steps[i].State, t.report.Steps[i].EndedAt = api.StepDone, api.At(workflow.Now(ctx))
	if err != nil {
		t.report.Steps[i].State = api.StepFailed
	}
	return err
}

// progress is the report so far. It has no verdict until the clean-up is over.
func (t *trial) progress() api.Report {
	if t.final != nil {
		return *t.final
	}
	report := t.seen()
	report.Steps = t.steps(report, time.Time{})
	return report
}

func (t *trial) seen() api.Report {
	if t.ledger == nil {
		return t.report
	}
	report := t.ledger.Describe(t.report)
	report.RebootRequestedAt = t.report.RebootRequestedAt
	return report
}

// steps puts the stages in their places, with the ledger's times. EndedAt is
// zero while the run goes on.
func (t *trial) steps(report api.Report, endedAt time.Time) (all []api.Step) {
	for _, s := range t.report.Steps {
		switch s.Name {
		case string(api.RebootConfirmed):
			all = append(all, t.stageStep(report, api.RebootConfirmed, s, report.RebootRequestedAt, endedAt))
		case windowStep:
			if len(t.Plan.Marks) > 0 {
				all = append(all, s)
			}
		case recoveryStep:
			for _, stage := range api.AllStages()[1:] {
				all = append(all, t.stageStep(report, stage, s, report.Stages.RebootConfirmed.At, endedAt))
			}
			all = append(all, t.linksStep(report, endedAt)...)
		default:
			all = append(all, t.detailed(s))
		}
	}
	return all
}

func (t *trial) stageStep(report api.Report, stage api.Stage, wait api.Step, from api.Time, endedAt time.Time) api.Step {
	result := report.Stages.Of(stage)
	s := api.Step{Name: string(stage), State: api.StepPending, TimeoutSeconds: result.TimeoutSeconds}
	switch {
	case wait.State == api.StepPending:
		return s
	case result.Passed:
		s.State, s.EndedAt = api.StepDone, result.At
	case t.ledger.Resolved(stage):
		s.State, s.EndedAt = api.StepFailed, api.At(report.RebootRequestedAt.Add(time.Duration(result.ElapsedSeconds*float64(time.Second))))
	case !endedAt.IsZero():
		s.State, s.EndedAt = api.StepFailed, api.At(endedAt)
	default:
		s.State = api.StepRunning
	}
	s.StartedAt = from
	return s
}

// linksStep is absent where the links are not read.
func (t *trial) linksStep(report api.Report, endedAt time.Time) []api.Step {
	check, _ := seq.First(report.Checks, func(c api.CheckResult) bool { return c.Name == string(api.PeersConnected) })
	if check.TimeoutSeconds == 0 {
		return nil
	}
	s := api.Step{Name: check.Name, State: api.StepRunning, TimeoutSeconds: check.TimeoutSeconds, StartedAt: report.Stages.DaemonRescheduled.At}
	at := api.At(report.RebootRequestedAt.Add(time.Duration(check.ElapsedSeconds * float64(time.Second))))
	switch {
	case s.StartedAt.IsZero():
		s.State = api.StepPending
	case check.Status == api.CheckPass:
		s.State, s.EndedAt = api.StepDone, at
	case !endedAt.IsZero() || t.ledger.Resolved(api.PeersConnected):
		s.State, s.EndedAt = api.StepFailed, at
	}
	return []api.Step{s}
}

func (t *trial) detailed(s api.Step) api.Step {
	timeouts, evidence := t.Plan.Timeouts, t.report.Evidence
	switch s.Name {
	case workloadStep:
		s.TimeoutSeconds = time.Duration(timeouts.DomainForms).Seconds()
	case "reboot":
		s.Detail = strings.TrimSpace(evidence.BMC.ResetType + " " + string(evidence.Reset.Outcome))
	case settleStep:
		s.TimeoutSeconds = time.Duration(timeouts.Settle).Seconds()
		if t.ledger == nil || s.State == api.StepPending {
			break
		}
		if since, holding := t.ledger.HoldingSince(); holding {
			s.StartedAt = api.At(since)
		} else {
			s = api.Step{Name: s.Name, State: api.StepPending, TimeoutSeconds: s.TimeoutSeconds}
		}
	}
	return s
}
