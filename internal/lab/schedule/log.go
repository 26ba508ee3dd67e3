package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Log is what really happened in one run.
type Log struct {
	Target    string
	Settle    time.Duration
	Heartbeat time.Duration // between two renewals of a kubelet's Lease
	Events    []Event       // in any order
	Leftovers []string      // of the run's, in the cluster after its end
}

// Event is one thing that happened. It took effect no earlier than Sent, and no later than At.
type Event struct {
	What     What
	Tray     string
	Sent, At time.Time
	// Gone is when a person's write was undone. It is zero if the API still shows it.
	Gone time.Time
	// Cause is the fault that it came of, if any.
	Cause Kind
}

// gone is when the API stopped showing who took a step. Of a deletion it never does.
func (e Event) gone() time.Time {
	if e.What == ManualDeletion || e.What == Eviction {
		return e.At
	}
	return e.Gone
}

// What is the kind of an event.
type What string

// What happens to trays.
const (
	Formed         What = "the probe formed"
	Connected      What = "the BMC accepted a connection"
	ResetArrived   What = "the BMC got a reset"
	WentDown       What = "went down" // for whatever reason, until it has booted
	Booted         What = "booted"
	RegisteredAnew What = "registered anew"
	MachineChanged What = "came back as another machine"
	DriverChanged  What = "came back on another GPU driver"
	Stuck          What = "came back with a stale pod"

	NodeHeld     What = "was Ready and schedulable"
	LabelHeld    What = "had its clique label published"
	DaemonHeld   What = "had its daemon Ready"
	DomainHeld   What = "was in a Ready domain"
	WorkloadHeld What = "had its workload Ready"
)

// What others do.
const (
	ManualWrite    What = "a person changed an object"
	ManualDeletion What = "a person deleted a pod"
	Eviction       What = "a pod was evicted"
	TenantArrived  What = "a GPU tenant arrived"
	ReplyLost      What = "the BMC's answer was lost"
	Noted          What = "a fault struck" // the oracle makes nothing of it
)

// What happens to the run.
const (
	Killed        What = "the worker was killed"
	Watching      What = "a new worker began to watch"
	WorkflowReset What = "the workflow was Reset"
	Cancelled     What = "the run was cancelled"
	Ended         What = "the report was printed"
)

// Stages are what has to hold on the target, in its new boot.
var Stages = []What{NodeHeld, LabelHeld, DaemonHeld, DomainHeld, WorkloadHeld}

func (e Event) String() string {
	text := string(e.What)
	if e.Tray != "" {
		text = e.Tray + ": " + text
	}
	if e.Cause != "" {
		text += fmt.Sprintf(" (%s)", e.Cause)
	}
	return text
}

// String has a line for each event, oldest first.
func (l Log) String() string {
	const clock = "15:04:05.000"
	var lines []string
	for _, e := range l.sorted() {
		line := fmt.Sprintf("%s  %s", e.At.UTC().Format(clock), e)
		if took := e.At.Sub(e.Sent); took >= 100*time.Millisecond {
			line += fmt.Sprintf(", begun %s before", took.Round(time.Millisecond))
		}
		if e.Gone.After(e.At) {
			line += ", undone at " + e.Gone.UTC().Format(clock)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

// A history is events, oldest first.
type history []Event

func (l Log) sorted() history {
	return slices.SortedStableFunc(slices.Values(l.Events), func(a, b Event) int { return cmp.Compare(a.At.UnixNano(), b.At.UnixNano()) })
}

func (h history) where(keep func(Event) bool) history {
	return slices.DeleteFunc(slices.Clone(h), func(e Event) bool { return !keep(e) })
}

func (h history) of(what ...What) history {
	return h.where(func(e Event) bool { return slices.Contains(what, e.What) })
}

func (h history) on(tray string) history {
	return h.where(func(e Event) bool { return e.Tray == tray })
}

// before keeps what had surely happened by t.
func (h history) before(t time.Time) history {
	return h.where(func(e Event) bool { return e.At.Before(t) })
}

// after keeps what surely happened from t on.
func (h history) after(t time.Time) history {
	return h.where(func(e Event) bool { return !e.Sent.Before(t) })
}

func (h history) has(what ...What) bool { return len(h.of(what...)) > 0 }

// downThrough lists the trays that went down before one time, and had not booted by another.
func (h history) downThrough(from, to time.Time) history {
	return h.of(WentDown).before(from).where(func(down Event) bool {
		return !slices.ContainsFunc(h.of(Booted).on(down.Tray).after(down.Sent), func(boot Event) bool { return boot.Sent.Before(to) })
	})
}
