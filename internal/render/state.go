package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rejoin/rejoin/api"
)

// state is how a stage, a tray, a rack or a run stands. Every format takes it
// from here, so that no two of them can disagree.
type state string

const (
	passed     state = "pass"
	failed     state = "fail"
	blocked    state = "blocked"
	skipped    state = "skipped"
	errored    state = "error"
	incomplete state = "incomplete"
	waiting    state = "running"
	excluded   state = "excluded"
	notRun     state = "not run"
	notReached state = "not reached"
	undecided  state = "undecided" // a stage that was cut short, which says nothing of the platform
)

// trayStates are the states that a tray can be in, in the order of a summary.
var trayStates = []state{passed, failed, blocked, skipped, errored, waiting, excluded, notRun}

// Mark is a sign for s that needs no colour.
func (s state) Mark() string {
	switch s {
	case passed:
		return "✓"
	case failed:
		return "✗"
	case blocked, incomplete:
		return "#"
	case skipped:
		return "~"
	case excluded:
		return "-"
	case waiting:
		return "▸"
	case notRun, notReached:
		return "·"
	case undecided:
		return "?"
	default:
		return "!"
	}
}

func (s state) upper() string { return strings.ToUpper(string(s)) }

// verdictState takes a verdict that it does not know for an error.
func verdictState(v api.Verdict) state {
	if s := state(v); slices.Contains([]state{passed, failed, blocked, skipped, incomplete}, s) {
		return s
	}
	return errored
}

func reportState(r api.Report) state {
	if r.Running() {
		return waiting
	}
	return verdictState(r.Verdict)
}

func campaignState(c api.Campaign) state {
	if c.Running {
		return waiting
	}
	return verdictState(c.Verdict)
}

// rebootOnly reports whether r is of `rejoin reboot`, which certifies nothing.
func rebootOnly(r api.Report) bool { return r.Schema == api.RebootSchema }

// headline is the one word that a report opens with.
func headline(r api.Report) string {
	if rebootOnly(r) && reportState(r) == passed {
		return "REBOOT REQUESTED"
	}
	return reportState(r).upper()
}

func campaignHeadline(c api.Campaign) string {
	if c.Running && c.Paused {
		return "PAUSED"
	}
	return campaignState(c).upper()
}

// stage is one of a report's five stages.
type stage struct {
	api.StageResult
	Name  api.Stage
	State state
}

func stagesOf(r api.Report) []stage {
	var stages []stage
	for _, name := range api.AllStages() {
		stages = append(stages, stage{*r.Stages.Of(name), name, stageState(r, name)})
	}
	return stages
}

func stageState(r api.Report, name api.Stage) state {
	result, step := r.Stages.Of(name), stepState(r, string(name))
	switch {
	case result.Passed:
		return passed
	case r.Running() && step == api.StepRunning:
		return waiting
	case result.ElapsedSeconds == 0 && r.FailedStage != name && step != api.StepFailed:
		return notReached
	case r.Verdict == api.Fail, r.Running() && step == api.StepFailed:
		return failed
	default:
		return undecided
	}
}

// hasStages reports whether the run came far enough for its stages to tell anything.
func hasStages(r api.Report) bool {
	return !rebootOnly(r) && slices.ContainsFunc(stagesOf(r), func(s stage) bool { return s.State != notReached })
}

func stepState(r api.Report, name string) api.StepState {
	for _, step := range r.Steps {
		if step.Name == name {
			return step.State
		}
	}
	return api.StepPending
}

// tray is a node of a campaign, tested or not.
type tray struct {
	Name    string
	State   state
	Report  *api.Report // nil if it was left out
	LeftOut api.LeftOut
}

// traysOf indexes every node of a campaign by name.
func traysOf(c api.Campaign) map[string]tray {
	trays := make(map[string]tray, len(c.Nodes)+len(c.Excluded)+len(c.NotRun))
	for _, out := range c.NotRun {
		trays[out.Node] = tray{Name: out.Node, State: notRun, LeftOut: out}
	}
	for _, out := range c.Excluded {
		trays[out.Node] = tray{Name: out.Node, State: excluded, LeftOut: out}
	}
	for i, r := range c.Nodes {
		trays[r.NodeID] = tray{Name: r.NodeID, State: reportState(r), Report: &c.Nodes[i]}
	}
	return trays
}

// counts holds the number of trays in each state.
type counts map[state]int

func trayCounts(trays map[string]tray) counts {
	n := counts{}
	for _, t := range trays {
		n[t.State]++
	}
	return n
}

func (n counts) total() (sum int) {
	for _, count := range n {
		sum += count
	}
	return sum
}

// String leaves out what is zero: "17 pass, 1 blocked".
func (n counts) String() string {
	var parts []string
	for _, s := range trayStates {
		if n[s] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n[s], s))
		}
	}
	return strings.Join(parts, ", ")
}

// tally accounts for every tray: "18 trays: 17 pass, 1 blocked".
func (n counts) tally() string { return join(": ", plural(n.total(), "tray"), n.String()) }

// rack is a rack of a campaign with its trays in order.
type rack struct {
	Name    string
	Message string
	State   state
	Trays   []tray
	Counts  counts
}

// racksOf counts the trays itself, since a partial report's summary has no
// place for a tray in progress.
func racksOf(c api.Campaign) []rack {
	trays := traysOf(c)
	racks := make([]rack, 0, len(c.Racks))
	for _, r := range c.Racks {
		k := rack{Name: r.Name, Message: r.Message, State: verdictState(r.Verdict), Counts: counts{}}
		for _, name := range r.Trays {
			t, known := trays[name]
			if !known {
				t = tray{Name: name, State: notRun}
			}
			k.Trays = append(k.Trays, t)
			k.Counts[t.State]++
		}
		if c.Running && k.Counts[waiting] > 0 {
			k.State = waiting
		}
		racks = append(racks, k)
	}
	return racks
}
