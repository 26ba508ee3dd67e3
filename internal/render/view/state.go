// Package view decides what a result says: its outcome, its headline, its rows
// and their wording. The formats only lay that out, so no two can disagree.
//
// Workflows and clients reach it, so it reads no clock, and depends on nothing
// but the standard library and packages that only decide.
package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/seq"
)

// Head is what a result opens with.
type Head struct {
	State    State
	Headline string // a word or two, in capitals
	Subject  string
	Kind     string // what sort of result it is
	Meaning  string // the outcome, for a reader who has never run the tool
	Facts    []Fact
}

// State is how a check, a step, a run, a rack or a campaign stands.
type State string

// The states. Those that are also verdicts are spelt like them.
const (
	Passed     State = "pass"
	Failed     State = "fail"
	Blocked    State = "blocked"
	Skipped    State = "skipped"
	Errored    State = "error"
	Incomplete State = "incomplete"
	Running    State = "running"
	Excluded   State = "excluded"
	NotRun     State = "not run"
	NotReached State = "not reached"
	NotProved  State = "not proved"
	Off        State = "off"
	Waived     State = "unproven"  // links that could not be read, and that the site can do without
	Undecided  State = "undecided" // a stage that was cut short, which says nothing of the platform
)

var marks = map[State]string{
	Passed: "✓", Failed: "✗", Blocked: "#", Incomplete: "#", Skipped: "~", Errored: "!", Running: "▸",
	Excluded: "-", Off: "-", NotRun: "·", NotReached: "·", NotProved: "?", Waived: "?", Undecided: "?",
	Certified: "✓", Stale: "~", HasFailed: "✗", NeverTested: "·",
}

var meanings = map[State]string{
	Passed:     "Rebooted out of band, and back in a ready compute domain with no help.",
	Failed:     "The platform did not recover unaided.",
	Blocked:    "Nothing was rebooted: it was not safe, or not ready.",
	Skipped:    "The test does not apply.",
	Errored:    "The test could not act or observe. This says nothing about the platform.",
	Incomplete: "No tray failed, but not every tray passed, so nothing is certified as a whole.",
	Running:    "This is a partial report of a run that has not finished.",
}

// Mark is a sign for s that needs no colour.
func (s State) Mark() string { return marks[s] }

// Upper is s as a headline.
func (s State) Upper() string { return strings.ToUpper(string(s)) }

// Is reports whether s is one of states.
func (s State) Is(states ...State) bool { return slices.Contains(states, s) }

// OfVerdict takes a verdict that it does not know for an error.
func OfVerdict(v api.Verdict) State {
	if s := State(v); s.Is(Passed, Failed, Blocked, Skipped, Incomplete) {
		return s
	}
	return Errored
}

var stepStates = map[api.StepState]State{api.StepDone: Passed, api.StepFailed: Failed, api.StepRunning: Running}

// OfStep is the state of a step.
func OfStep(s api.Step) State { return cmp.Or(stepStates[s.State], NotReached) }

func headOf(kind, subject string, verdict api.Verdict, running bool) Head {
	s := OfVerdict(verdict)
	if running {
		s = Running
	}
	return Head{State: s, Headline: s.Upper(), Subject: subject, Kind: kind, Meaning: meanings[s]}
}

// Counts holds the number of trays in each state.
type Counts map[State]int

// States lists those that some tray is in, and those that are always wanted.
func (n Counts) States(always ...State) []State {
	all := []State{Passed, Failed, Blocked, Skipped, Errored, Running, Excluded, NotRun}
	return slices.DeleteFunc(all, func(s State) bool { return n[s] == 0 && !s.Is(always...) })
}

// Total is the number of trays.
func (n Counts) Total() (sum int) {
	for _, count := range n {
		sum += count
	}
	return sum
}

// Progress is how many trays are over, of those that were to be tested.
func (n Counts) Progress() (done, due int) {
	due = n.Total() - n[Excluded]
	return due - n[Running] - n[NotRun], due
}

// String leaves out what is zero: "17 pass, 1 blocked".
func (n Counts) String() string {
	return Join(", ", seq.Map(n.States(), func(s State) string { return fmt.Sprint(n[s], " ", s) })...)
}

// Tally accounts for every tray: "18 trays: 17 pass, 1 blocked".
func (n Counts) Tally() string { return Join(": ", Plural(n.Total(), "tray"), n.String()) }
