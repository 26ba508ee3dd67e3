package judge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/seq"
)

// Ledger is all that a run has learnt since its baseline. It is a value:
// methods return a new one. It travels through workflow histories as JSON, so
// that another worker can take the run up where it stood.
type Ledger struct {
	Baseline    Baseline  `json:"baseline"`
	RequestedAt time.Time `json:"requested_at,omitzero"` // of the reboot
	SeenAt      time.Time `json:"seen_at"`               // of the last observation
	Task        Task      `json:"task,omitzero"`
	// Boot is the BMC's word, for showing alone.
	Boot api.Boot `json:"boot,omitzero"`

	CurrentBoot string        `json:"current_boot"`
	WentDown    bool          `json:"went_down,omitempty"`
	Old         []Fingerprint `json:"old,omitempty"`     // what earlier boots produced
	Current     []Fingerprint `json:"current,omitempty"` // what this one has
	Discovery   Uptime        `json:"discovery,omitzero"`

	Stages      map[api.Stage]Standing `json:"stages,omitempty"`
	DomainAfter api.Domain             `json:"domain_after,omitzero"`
	Reboots     []string               `json:"reboots,omitempty"` // that nobody asked for
	Changes     []api.Warning          `json:"changes,omitempty"` // on the node, as they stand now
	Runs        api.Versions           `json:"runs,omitzero"`     // what the new boot does
	changeLog
	Links LinkReading `json:"links,omitzero"`
	GPUs  api.GPUs    `json:"gpus,omitzero"` // of the new boot

	Gaps []Interval `json:"gaps,omitempty"`
	// Murky is true if a gap hides which boot a container belongs to.
	Murky bool `json:"murky,omitempty"`
	// Unjudged are the checks that some worker of the run could not follow.
	Unjudged []api.Stage `json:"unjudged,omitempty"`
}

// Observation is a snapshot and the time, on the worker's clock, at which it arrived.
type Observation struct {
	kube.Snapshot
	At time.Time
	// Gap is set if nobody has watched since the last observation.
	Gap *Gap
	// Heartbeats has at least those that [Ledger.Leases] has asked for.
	Heartbeats map[string]kube.Heartbeat
	// Answers has each node's last answer to one of [Ledger.Questions].
	Answers map[string]Answer
}

// Leases names the nodes whose Leases the next observation should show, until
// they have been renewed after a time. Mostly there are none.
func (l Ledger) Leases(now time.Time) (nodes []string, after time.Time) {
	for _, c := range l.Baseline.checks() {
		if c.leases != nil {
			more, since := c.leases(l, now)
			nodes, after = seq.AppendNew(nodes, more...), latest(after, since)
		}
	}
	return nodes, after
}

// Observe folds one observation into the ledger.
func (l Ledger) Observe(o Observation) Ledger {
	o.At = latest(o.At, l.SeenAt)
	l.Stages, l.Unjudged = l.standings(), l.unjudged()
	if o.Gap != nil {
		l.Gaps = append(slices.Clip(l.Gaps[max(0, len(l.Gaps)-maxNotes):]), Interval{l.SeenAt, o.At})
	}
	l.followBoots(o)
	l.followDiscovery(o)

	s := l.sceneOf(o)
	for _, c := range l.Baseline.checks() {
		if c.holds != nil {
			l.followCondition(c, s, o)
		} else if c.follow != nil {
			c.follow(&l, s, o)
		}
	}
	l.DomainAfter, l.Changes, l.Runs = s.summary(), l.changes(s), s.versions()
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
	if l.Task.Failure == "" && other.Task != (Task{}) {
		l.Task = other.Task
	}
	l.Boot = cmp.Or(l.Boot, other.Boot)
	l.Old = seq.AppendNew(l.Old, other.Old...)
	if l.CurrentBoot == other.CurrentBoot {
		l.Current = seq.AppendNew(l.Current, other.Current...)
	} else if !other.Rebooted() {
		l.Old = seq.AppendNew(l.Old, other.Current...)
	}
	l.WentDown, l.Unjudged = l.WentDown || other.WentDown, seq.AppendNew(l.Unjudged, other.Unjudged...)
	for _, c := range l.Baseline.checks() {
		if theirs := other.Stages[c.name]; theirs.missed() && !l.Stages[c.name].closed() {
			l.Stages = l.standings()
			l.Stages[c.name] = theirs
		}
		if c.absorb != nil {
			c.absorb(&l, other)
		}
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
	parts := []string{l.CurrentBoot, fmt.Sprint(l.WentDown, len(l.Unjudged)), l.Task.Failure}
	if !l.Rebooted() {
		parts = append(parts, fmt.Sprint(len(l.Current)))
	}
	for _, c := range l.Baseline.checks() {
		if st := l.Stages[c.name]; st.Regressions > 0 {
			parts = append(parts, fmt.Sprint(c.name, min(st.Regressions, maxNotes), st.Holds || st.Regressions > maxNotes))
		}
		if c.notes != nil {
			parts = append(parts, c.notes(l))
		}
	}
	return fingerprint(parts...)
}

// Story changes whenever the explanation of a waiting stage does.
func (l Ledger) Story() Fingerprint {
	parts := []string{l.bootStory()}
	for _, stage := range append(api.AllStages(), api.PeersConnected) {
		if st := l.Stages[stage]; !st.Holds {
			parts = append(append(parts, st.Evidence, st.LastState), st.Events...)
		}
	}
	return fingerprint(parts...)
}
