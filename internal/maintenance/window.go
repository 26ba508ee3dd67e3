// Package maintenance is the policy of a maintenance window: which remediators
// there are, which marks keep them off a node, and when a node is healthy
// enough to be handed back to them. It reads no clock, file or network.
package maintenance

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/seq"
)

// WindowKey is both the annotation that says who holds a window over a node,
// and the label by which such nodes are found.
const WindowKey = "rejoin/window"

// Window is one holder's wish to keep remediators off some nodes. Which nodes
// it has marked, and how they stood before, is written on those nodes.
type Window struct {
	Holder     api.Holder `json:"holder"`
	ClusterUID string     `json:"cluster_uid"`
	Protection Protection `json:"guard"`
	Expires    time.Time  `json:"expires"`
	// Scope is where nodes that appear are to be marked.
	Scope kube.Scope `json:"scope,omitzero"`
}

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
	return slices.Contains([]string{kube.CliqueLabel, kube.DomainLabel, kube.HostnameLabel, kube.StampLabel, WindowKey}, m.Key) || strings.HasPrefix(m.Key, kube.OperandPrefix)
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

// Protection is how a window protects its nodes.
type Protection struct {
	// Marks is empty for a run that needs no window.
	Marks   []Mark      `json:"marks,omitempty"`
	Breaker BreakerSite `json:"breaker,omitzero"`
	// Monitored is true if NVSentinel may act on the faults of a node that starts.
	Monitored      bool         `json:"monitored,omitempty"`
	HealthyTimeout api.Duration `json:"healthy_timeout,omitzero"`
	Quiet          api.Duration `json:"quiet,omitzero"`
}

// Protect adds the marks of the remediators found to the site's own.
func (r Remediators) Protect(own []Mark, nodes []kube.Node) Protection {
	p := Protection{Marks: slices.Clone(own), Breaker: r.BreakerSite(), Monitored: r.present(NVSentinel, nodes)}
	add := func(needed bool, m Mark) {
		if needed && !slices.ContainsFunc(own, func(o Mark) bool { return o.Kind == m.Kind && o.Key == m.Key }) {
			p.Marks = append(p.Marks, m)
		}
	}
	add(r.present(Medik8s, nodes), excluded)
	add(r.present(Autoscaler, nodes), noScaleDown)
	add(r.present(Karpenter, nodes), doNotDisrupt)
	add(r.repairsNodes(), doNotRepair)
	return p
}

// Needed reports whether anything here would read the marks. A mark of the
// site's own stands for a remediator that we do not know.
func (p Protection) Needed() bool {
	return slices.ContainsFunc(p.Marks, func(m Mark) bool { return p.Monitored || m != notManaged })
}

// Idle reports whether p has neither a mark to set nor a breaker to read.
func (p Protection) Idle() bool { return len(p.Marks) == 0 && p.Breaker == BreakerSite{} }

// Describe lists the marks.
func (p Protection) Describe() []string { return seq.Map(p.Marks, Mark.String) }
