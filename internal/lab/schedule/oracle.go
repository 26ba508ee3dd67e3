package schedule

import (
	"fmt"
	"slices"
	"time"
)

// The tolerances, which docs/lab.md states.
const (
	// Delivery is how long a write may take to reach a watcher.
	Delivery = 250 * time.Millisecond
	// LastLook is the most that may pass between the guards' reading and the request's arrival.
	LastLook = 2 * time.Second
	// HeartbeatSlack is how late a Lease's renewal may be.
	HeartbeatSlack = time.Second
	// Handover is how long a worker takes to store what it has seen, and to open its watches.
	Handover = time.Second
	// Registration is how long controllers may delete pods because a Node has registered anew.
	Registration = 15 * time.Second
)

// Report is what the oracle needs of a run's report, in the report's words.
type Report struct {
	Verdict, Reason string
	LastStageAt     time.Time // the latest of the stages' times
	Warnings        []string  // their codes
}

func (r Report) String() string {
	if r.Reason == "" {
		return r.Verdict
	}
	return r.Verdict + " " + r.Reason
}

// Offence is the promise that a run broke.
type Offence string

// The offences.
const (
	FalsePass       Offence = "FALSE PASS"
	UndeservedReset Offence = "UNDESERVED RESET"
	FalseFail       Offence = "FALSE FAIL"
	NeedlessStop    Offence = "NEEDLESS STOP" // an error or a refusal that nothing accounts for
	Leftover        Offence = "LEFTOVER"
)

// Violation is an offence, and its proof.
type Violation struct {
	Offence Offence
	Proof   string
}

func (v Violation) String() string { return fmt.Sprintf("%s: %s", v.Offence, v.Proof) }

// Ruling is what the oracle makes of a run.
type Ruling struct {
	Violations []Violation
	// Either is true if the log would bear out both a pass and a fail.
	Either bool
	// AllowedError is true of an error that a kill, a Reset, a cancellation or a lost answer accounts for.
	AllowedError bool
}

// Finds reports whether the run is guilty of an offence.
func (r Ruling) Finds(offence Offence) bool {
	return slices.ContainsFunc(r.Violations, func(v Violation) bool { return v.Offence == offence })
}

// A hearing is one run before the oracle.
type hearing struct {
	Log
	Ruling
	events history
	report Report
}

// Judge says whether a report, and each reset, was deserved.
func Judge(log Log, report Report) Ruling {
	h := &hearing{Log: log, events: log.sorted(), report: report}
	h.hearResets()
	switch report.Verdict {
	case "pass":
		h.hearPass()
		h.Either = len(h.Violations) == 0 && len(h.grounds()) > 0
	case "fail":
		h.hearFail()
		h.Either = len(h.Violations) == 0 && h.couldPass()
	case "blocked":
		h.hearRefusal()
	default:
		h.hearError()
	}
	for _, name := range log.Leftovers {
		h.find(Leftover, "%s", name)
	}
	return h.Ruling
}

// couldPass reports whether a pass with every warning would have stood, however late it came.
func (h *hearing) couldPass() bool {
	other := &hearing{Log: h.Log, events: h.events.where(func(e Event) bool { return e.What != Ended })}
	other.report = Report{LastStageAt: h.report.LastStageAt, Warnings: []string{warnsOfGap, warnsOfChange}}
	other.hearPass()
	return len(other.Violations) == 0
}

func (h *hearing) find(offence Offence, format string, args ...any) {
	h.Violations = append(h.Violations, Violation{offence, fmt.Sprintf(format, args...)})
}

// reset is when the target's BMC got its first.
func (h *hearing) reset() (at time.Time, arrived bool) {
	resets := h.events.of(ResetArrived).on(h.Target)
	if len(resets) == 0 {
		return time.Time{}, false
	}
	return resets[0].At, true
}

// connection is the one that carried a reset. The baseline comes before its
// start, and the guards' last reading after its end.
func (h *hearing) connection(reset time.Time) Event {
	all := h.events.of(Connected).on(h.Target).before(reset)
	if len(all) == 0 {
		return Event{Sent: reset, At: reset}
	}
	return all[len(all)-1]
}

func lead(e Event, t time.Time) time.Duration { return t.Sub(e.At).Round(time.Millisecond) }
