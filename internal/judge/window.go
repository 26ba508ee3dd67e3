package judge

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rejoin/rejoin/api"
)

// WindowKey is both the annotation that says who holds a window over a node,
// and the label by which such nodes are found.
const WindowKey = "rejoin/window"

// Mark is a label or an annotation that opts a node out of a remediator.
type Mark struct {
	Kind  MarkKind `json:"kind"`
	Key   string   `json:"key"`
	Value string   `json:"value"`
}

// MarkKind says where on a Node a mark goes.
type MarkKind string

// The kinds of mark.
const (
	Label      MarkKind = "label"
	Annotation MarkKind = "annotation"
)

func (m Mark) String() string { return fmt.Sprintf("%s %s=%s", m.Kind, m.Key, m.Value) }

// Reserved reports whether no window may set m, since a stage or a window reads it.
func (m Mark) Reserved() bool {
	return slices.Contains([]string{CliqueLabel, DomainLabel, HostnameLabel, stampLabel, WindowKey}, m.Key) || strings.HasPrefix(m.Key, operandPrefix)
}

var (
	notManaged   = Mark{Label, "k8saas.nvidia.com/ManagedByNVSentinel", "false"}
	excluded     = Mark{Label, "remediation.medik8s.io/exclude-from-remediation", "true"}
	noScaleDown  = Mark{Annotation, "cluster-autoscaler.kubernetes.io/scale-down-disabled", "true"}
	doNotDisrupt = Mark{Annotation, "karpenter.sh/do-not-disrupt", "true"}
	doNotRepair  = Mark{Annotation, "karpenter.sh/do-not-repair", "true"}
)

// MarksOf lists labels and annotations as marks, in a fixed order.
func MarksOf(labels, annotations map[string]string) (all []Mark) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		all = append(all, Mark{Label, key, labels[key]})
	}
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		all = append(all, Mark{Annotation, key, annotations[key]})
	}
	return all
}

// Guard is how a window protects its nodes.
type Guard struct {
	// Marks is empty for a run that needs no window.
	Marks   []Mark      `json:"marks,omitempty"`
	Breaker BreakerSite `json:"breaker,omitzero"`
	// Monitored is true if NVSentinel may act on the faults of a node that starts.
	Monitored      bool         `json:"monitored,omitempty"`
	HealthyTimeout api.Duration `json:"healthy_timeout,omitzero"`
	Quiet          api.Duration `json:"quiet,omitzero"`
}

// Guard adds the marks of the remediators found to the site's own.
func (r Remediators) Guard(own []Mark, nodes []Node) Guard {
	g := Guard{Marks: slices.Clone(own), Breaker: r.BreakerSite(), Monitored: r.present(NVSentinel, nodes)}
	add := func(needed bool, m Mark) {
		if needed && !slices.ContainsFunc(own, func(o Mark) bool { return o.Kind == m.Kind && o.Key == m.Key }) {
			g.Marks = append(g.Marks, m)
		}
	}
	add(r.present(Medik8s, nodes), excluded)
	add(r.present(Autoscaler, nodes), noScaleDown)
	add(r.present(Karpenter, nodes), doNotDisrupt)
	add(r.repairsNodes(), doNotRepair)
	return g
}

// Needed reports whether anything here would read the marks. A mark of the
// site's own stands for a remediator that we do not know.
func (g Guard) Needed() bool {
	return slices.ContainsFunc(g.Marks, func(m Mark) bool { return g.Monitored || m != notManaged })
}

// Idle reports whether g has neither a mark to set nor a breaker to read.
func (g Guard) Idle() bool { return len(g.Marks) == 0 && g.Breaker == BreakerSite{} }

// Describe lists the marks.
func (g Guard) Describe() []string { return texts(g.Marks) }

// Check is a node condition that one of NVSentinel's monitors keeps.
type Check struct {
	Name   string
	Faulty bool
	Codes  []string  // of a faulty one
	At     time.Time // its last report, on the node's clock
}

// Health is how a node stood when a window first covered it.
type Health struct {
	BootID string    `json:"boot_id,omitempty"`
	Faults []string  `json:"faults,omitempty"`
	Heard  time.Time `json:"heard,omitzero"` // the last report of any monitor
	// Joined is true for a node that came later. Its first faults are not its normal state.
	Joined bool `json:"joined,omitempty"`
}

// Health is how n stands now.
func (n Node) Health() Health {
	h := Health{BootID: n.BootID}
	for _, c := range n.Checks {
		h.Heard = latest(h.Heard, c.At)
		if c.Faulty && len(c.Codes) == 0 {
			h.Faults = append(h.Faults, clip(c.Name))
		}
		for _, code := range c.Codes {
			h.Faults = appendNew(h.Faults, clip(c.Name+" "+code))
		}
	}
	return h
}

// Covered is a node in a window.
type Covered struct {
	Node
	Before Health
}

// Ailment says why a node is not fit to be handed back.
type Ailment struct {
	Node string `json:"node"`
	Why  string `json:"why"`
}

func (a Ailment) String() string { return a.Node + " " + a.Why }

// Unhealthy lists the nodes that a remediator would have cause to act on. It
// never asks for all conditions to be false, since healthy nodes carry some
// for weeks: only a fault that is new counts.
func Unhealthy(nodes []Covered, monitored bool) (all []Ailment) {
	var usual []string
	for _, n := range nodes {
		usual = appendNew(usual, n.Before.Faults...)
	}
	for _, n := range nodes {
		if n.Before.Joined {
			n.Before.Faults = usual
		}
		if why := n.ailment(monitored); why != "" {
			all = append(all, Ailment{n.Name, clip(why)})
		}
	}
	return all
}

func (n Covered) ailment(monitored bool) string {
	now := n.Health()
	fresh := filter(now.Faults, func(fault string) bool { return !slices.Contains(n.Before.Faults, fault) })
	switch {
	case !n.Ready:
		return "is not Ready"
	case n.Labels[managedLabel] == "false":
		return "" // that label evicts the monitors, and freezes their conditions
	case len(fresh) > 0:
		return "has a new fault: " + list(fresh)
	case monitored && n.awaitsMonitors(now):
		return "has had no report from its health monitors since it started"
	}
	return ""
}

// awaitsMonitors is true while a node's start-up faults may be still to come.
func (n Covered) awaitsMonitors(now Health) bool {
	if n.Before.Joined {
		return now.Heard.IsZero() && (n.GPUs > 0 || n.Labels["nvidia.com/gpu.present"] == "true")
	}
	reported := now.Heard.After(n.Before.Heard) && !now.Heard.Before(n.ReportingSince)
	return now.BootID != n.Before.BootID && !n.Before.Heard.IsZero() && !reported
}

// HandedBack words the ailments of nodes whose window has closed.
func HandedBack(ailments []Ailment) (all []api.Warning) {
	for _, a := range ailments[:min(len(ailments), maxNotes)] {
		all = append(all, api.Warning{Code: api.WarnUnhealthy, Message: a.Node + " is handed back unhealthy: it " + a.Why})
	}
	if more := len(ailments) - maxNotes; more > 0 {
		all = append(all, api.Warning{Code: api.WarnUnhealthy, Message: fmt.Sprintf("%d more nodes are handed back unhealthy", more)})
	}
	return all
}

// Several names a few things and counts the rest.
func Several(names []string) string { return list(names) }
