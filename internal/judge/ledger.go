package judge

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
)

// Ledger is all that a run has learnt since its baseline. It is a value:
// methods return a new one. It travels through workflow histories as JSON, so
// that another worker can take the run up where it stood.
type Ledger struct {
	Baseline    Baseline  `json:"baseline"`
	RequestedAt time.Time `json:"requested_at,omitzero"` // of the reboot
	SeenAt      time.Time `json:"seen_at"`               // of the last observation

	CurrentBoot string        `json:"current_boot"`
	WentDown    bool          `json:"went_down,omitempty"`
	Old         []Fingerprint `json:"old,omitempty"`     // what earlier boots produced
	Current     []Fingerprint `json:"current,omitempty"` // what this one has
	Discovery   Run           `json:"discovery,omitzero"`

	Stages      map[api.Stage]Standing `json:"stages,omitempty"`
	DomainAfter api.Domain             `json:"domain_after,omitzero"`
	Reboots     []string               `json:"reboots,omitempty"` // that nobody asked for
	Changes     []api.Warning          `json:"changes,omitempty"` // on the node, as they stand now

	Traces      []Fingerprint      `json:"traces,omitempty"`
	Signatures  []Fingerprint      `json:"signatures,omitempty"`
	Taints      []Taint            `json:"taints,omitempty"` // new ones, other than Kubernetes' own
	Pods        []TrackedPod       `json:"pods,omitempty"`
	Deletions   []Deletion         `json:"deletions,omitempty"`
	RebuiltAt   time.Time          `json:"rebuilt_at,omitzero"` // when the original domain began to go
	Writes      []api.Intervention `json:"writes,omitempty"`
	Unexplained []string           `json:"unexplained,omitempty"`

	Gaps []Interval `json:"gaps,omitempty"`
	// Murky is true if a gap hides which boot a container belongs to.
	Murky bool `json:"murky,omitempty"`
}

// Run is a container, and since when it has been seen running.
type Run struct {
	Container Fingerprint `json:"container"`
	Since     time.Time   `json:"since"`
}

// Observation is a snapshot and the time, on the worker's clock, at which it arrived.
type Observation struct {
	Snapshot
	At time.Time
	// Gap is set if nobody has watched since the last observation.
	Gap *Gap
}

// Observe folds one observation into the ledger.
func (l Ledger) Observe(o Observation) Ledger {
	o.At = latest(o.At, l.SeenAt)
	l.Stages = l.standings()
	if o.Gap != nil {
		l.Gaps = append(slices.Clip(l.Gaps[max(0, len(l.Gaps)-maxNotes):]), Interval{l.SeenAt, o.At})
	}
	l.followBoots(o)
	l.followDiscovery(o)

	s := l.scene(o.Snapshot, o.At)
	l.followStages(s, o)
	l.followWrites(s)
	l.followDeletions(s, o)
	l.DomainAfter, l.Changes = s.summary(), l.changes(s)
	l.SeenAt = o.At
	return l
}

// standings is a copy of the stages that may be written to.
func (l Ledger) standings() map[api.Stage]Standing {
	if l.Stages == nil {
		return map[api.Stage]Standing{}
	}
	return maps.Clone(l.Stages)
}

// maxNotes bounds each list that a restless cluster could grow without end.
const maxNotes = 20

func (l *Ledger) followDiscovery(o Observation) {
	_, c, _ := featureDiscovery.on(o.Pods)
	if id := fingerprint(c.ID); c.Running && id != l.Discovery.Container {
		l.Discovery = Run{id, l.when(o, dates{onNode: c.StartedAt}).Latest}
	}
}

// Rebooted reports whether the node has shown a new boot ID.
func (l Ledger) Rebooted() bool { return l.CurrentBoot != l.Baseline.BootID }

// Merge joins two ledgers of one run. The later one leads.
func Merge(a, b Ledger) Ledger {
	if b.SeenAt.Before(a.SeenAt) {
		return a.Absorb(b)
	}
	return b.Absorb(a)
}

// Absorb adds to l all that another ledger of the run holds against the node.
func (l Ledger) Absorb(other Ledger) Ledger {
	if l.RequestedAt.IsZero() {
		l.RequestedAt = other.RequestedAt
	}
	l.Old = appendNew(l.Old, other.Old...)
	l.Reboots = appendNew(l.Reboots, other.Reboots...)
	switch {
	case l.CurrentBoot == other.CurrentBoot:
		l.Current = appendNew(l.Current, other.Current...)
	case !other.Rebooted():
		l.Old = appendNew(l.Old, other.Current...)
	case l.Rebooted() && len(l.Reboots) == 0:
		l.noteReboot(l.Baseline.Node, other.CurrentBoot, l.CurrentBoot)
	}
	l.WentDown = l.WentDown || other.WentDown
	for _, stage := range l.stages() {
		if theirs := other.Stages[stage]; theirs.closed() && !theirs.Unsure && !l.Stages[stage].closed() {
			l.Stages = l.standings()
			l.Stages[stage] = theirs
		}
	}
	l.Unexplained = appendNew(l.Unexplained, other.Unexplained...)
	for _, write := range other.Writes {
		l.noteWrite(write)
	}
	for _, deletion := range other.Deletions {
		l.noteDeletion(deletion)
	}
	return l
}

// Irrevocable reports whether l has taken a step from before that no later
// observation can undo: it has counted something as old, or given a verdict
// on a stage or the run. The watches of different kinds are not ordered among
// themselves and can stall, so such a step wants a fresh read of the Node.
func (l Ledger) Irrevocable(before Ledger) bool {
	if !l.Rebooted() && len(l.Current) > len(before.Current) {
		return true
	}
	for stage, standing := range l.Stages {
		if standing.closed() && !before.Stages[stage].closed() {
			return true
		}
	}
	return l.Decided() && !before.Decided()
}

// Findings changes whenever l has learnt something that the cluster may never
// show again, and that must therefore outlive the worker.
func (l Ledger) Findings() Fingerprint {
	parts := []string{l.CurrentBoot, fmt.Sprint(len(l.Reboots), len(l.Writes), len(l.Unexplained), len(l.Taints), l.WentDown)}
	if !l.Rebooted() {
		parts = append(parts, fmt.Sprint(len(l.Current)))
	}
	for _, d := range l.Deletions {
		parts = append(parts, fmt.Sprint(d.Pod.UID, d.Explained))
	}
	for _, r := range l.Baseline.rules() {
		if st := l.Stages[r.stage]; st.Regressions > 0 {
			parts = append(parts, fmt.Sprint(r.stage, min(st.Regressions, maxNotes), st.Holds || st.Regressions > maxNotes))
		}
	}
	return fingerprint(parts...)
}

// Story changes whenever the explanation of a waiting stage does.
func (l Ledger) Story() Fingerprint {
	var parts []string
	for _, stage := range api.AllStages() {
		if st := l.Stages[stage]; !st.Holds {
			parts = append(append(parts, st.Evidence, st.LastState), st.Events...)
		}
	}
	return fingerprint(parts...)
}
