package view

import (
	"slices"
	"strings"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/fleet"
)

// Wording that several formats share.
const (
	Platform         = "kubernetes"
	CertifiesNothing = "This is the reboot alone: the node's return was not watched or tested."
	HowTimesCount    = "Times count from the reboot request; a timeout, from the confirmed reboot, or for the links from the daemon's return."
)

// Run is the result of a run on one node. Its report is the one to print: a
// pass that the original did not prove has become an error.
type Run struct {
	api.Report
	Head
	// Checks has the five stages, then whatever else the report lists.
	Checks []Check
}

// Check is one row of the test. Only the stages and the links have a time and a timeout.
type Check struct {
	api.StageResult
	Name  string
	State State
	Stage int // 1 to 5, or 0 for a check that is no stage
}

// OfReport is the view of a report, be it finished, partial or no report at all.
func OfReport(r api.Report) Run {
	run := runOf(provedReport(r))
	run.Facts = runFacts(run.Report, run.Fate())
	return run
}

func runOf(r api.Report) Run {
	run := Run{Report: r, Head: headOf("SDN20-02 · Node reboot and rejoin", r.NodeID, r.Verdict, r.Running())}
	if !run.RebootOnly() {
		if run.Checks = checksOf(r); run.State == Passed {
			run.Meaning += " " + linkProof(fleet.ProvesLinks(r))
		}
		return run
	}
	run.Kind, run.Meaning = "Out-of-band reboot", CertifiesNothing
	if run.State == Passed {
		run.Headline = "REBOOT REQUESTED"
	}
	return run
}

// RebootOnly reports whether r is of `rejoin reboot`, which certifies nothing.
func (r Run) RebootOnly() bool { return r.Schema == api.RebootSchema }

// Fate says whether the node was rebooted and is back, of a finished run whose verdict and message do not.
func (r Run) Fate() string {
	fate := finding.Fate(r.Report)
	return when(!r.Running() && r.State != Passed && r.RunID != "" && !strings.Contains(r.Message, fate), fate)
}

// Reached reports whether the run came far enough for its checks to tell anything.
func (r Run) Reached() bool {
	return slices.ContainsFunc(r.Checks, func(c Check) bool { return !c.State.Is(NotReached, NotProved, Waived, Off, Excluded, NotRun) })
}

// Further lists the checks that are no stages.
func (r Run) Further() []Check { return r.Checks[min(len(api.AllStages()), len(r.Checks)):] }

// Timed reports whether the check has a time and a timeout.
func (c Check) Timed() bool { return c.Stage > 0 || c.TimeoutSeconds > 0 }

// Time is how long the check took, or nothing if it was not timed.
func (c Check) Time() string {
	if c.Passed || c.ElapsedSeconds > 0 {
		return Measured(c.ElapsedSeconds)
	}
	return ""
}

// Note is the evidence, after the state unless that is a pass or a fail.
func (c Check) Note() string {
	if c.State.Is(Passed, Failed) || c.Evidence == string(c.State) {
		return c.Evidence
	}
	return Join(": ", string(c.State), c.Evidence)
}

func checksOf(r api.Report) []Check {
	stages := api.AllStages()
	checks := make([]Check, 0, max(len(stages), len(r.Checks)))
	for i, name := range stages {
		checks = append(checks, Check{*r.Stages.Of(name), string(name), stageState(r, name), i + 1})
	}
	for _, listed := range r.Checks {
		c := Check{Name: listed.Name, State: checkState(r, listed)}
		c.Evidence, c.ElapsedSeconds, c.TimeoutSeconds = listed.Evidence, listed.ElapsedSeconds, listed.TimeoutSeconds
		if i := slices.Index(stages, api.Stage(c.Name)); i < 0 {
			checks = append(checks, c)
		} else if checks[i].State == Passed && c.State != Passed {
			checks[i].State, checks[i].Evidence = c.State, c.Evidence // a stage passes only if the list agrees
		}
	}
	return checks
}

func checkState(r api.Report, c api.CheckResult) State {
	switch {
	case c.Status == api.CheckPass:
		return Passed
	case c.Status == api.CheckFail:
		return Failed
	case c.Status == api.CheckOff:
		return Off
	case c.Status == api.CheckUnproven && c.Name == string(api.PeersConnected) && warns(r.Warnings, api.WarnLinksUnproven):
		return Waived
	case c.Status == api.CheckUnproven && c.Evidence == string(NotReached):
		return NotReached
	default:
		return NotProved
	}
}

func stageState(r api.Report, name api.Stage) State {
	result, step := r.Stages.Of(name), stepState(r, string(name))
	switch {
	case result.Passed:
		return Passed
	case r.Running() && step.Is(Running, Failed):
		return step
	case result.ElapsedSeconds == 0 && r.FailedStage != name && step != Failed:
		return NotReached
	case r.Verdict == api.Fail:
		return Failed
	default:
		return Undecided
	}
}

func stepState(r api.Report, name string) State {
	if i := slices.IndexFunc(r.Steps, func(s api.Step) bool { return s.Name == name }); i >= 0 {
		return OfStep(r.Steps[i])
	}
	return NotReached
}
