package kube

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rejoin/rejoin/internal/seq"
)

// The labels that the rules read.
const (
	CliqueLabel       = "nvidia.com/gpu.clique"
	DomainLabel       = "resource.nvidia.com/computeDomain"
	HostnameLabel     = "kubernetes.io/hostname"
	StampLabel        = "nvidia.com/gfd.timestamp"
	DaemonCliqueLabel = "resource.nvidia.com/computeDomain.cliqueID"
	gpuDriverLabel    = "nvidia.com/cuda.driver-version.full"
	OperandPrefix     = "nvidia.com/gpu.deploy."
)

// Node is a Node. Its times are on the node's own clock.
type Node struct {
	Name, UID           string
	BootID, SystemUUID  string
	Labels, Annotations map[string]string
	Created             time.Time // on the API server's clock

	Ready       bool
	ReadyDetail string
	ReadySince  time.Time
	// ReportingSince is when the kubelet last ended a silence, if it is reporting.
	ReportingSince time.Time

	Unschedulable bool
	Taints        []Taint // NoSchedule and NoExecute only

	Kernel string
	GPUs   int64
	// SliceDriver is the GPU driver's version as its ResourceSlice tells it. A
	// survey reads that only of a node that lacks the label.
	SliceDriver string
	// Conditions has those that are not the kubelet's, by type.
	Conditions   map[string]Condition
	HealthChecks []HealthCheck
	Writes       NodeWrites
}

// Taint is a taint that keeps pods away.
type Taint struct {
	Key    string `json:"key"`
	Effect string `json:"effect"`
}

func (t Taint) String() string { return t.Key + ":" + t.Effect }

// Builtin reports whether Kubernetes itself sets and lifts t.
func (t Taint) Builtin() bool { return strings.HasPrefix(t.Key, "node.kubernetes.io/") }

// Condition is a node condition.
type Condition struct {
	True    bool
	Message string
}

// HealthCheck is a node condition that one of NVSentinel's monitors keeps.
type HealthCheck struct {
	Name   string
	Faulty bool
	Codes  []string  // of a faulty one
	At     time.Time // its last report, on the node's clock
}

// NodeWrites says who owns the fields of a Node that the rules depend on.
type NodeWrites struct {
	Labels, Annotations   map[string][]Write
	Unschedulable, Taints []Write
	Others                []Write // the status, and the rest of the spec
}

// Clique is the value of the node's clique label.
func (n Node) Clique() string { return n.Labels[CliqueLabel] }

// GPUDriver is the version of the node's GPU driver, if anything publishes it.
func (n Node) GPUDriver() string { return cmp.Or(n.Labels[gpuDriverLabel], n.SliceDriver) }

// SameVersion compares versions by number: a ResourceSlice spells 590.44.01 as 590.44.1.
func SameVersion(a, b string) bool {
	numbers := func(version string) string {
		return strings.TrimRight(strings.Join(seq.Map(strings.Split(version, "."), func(n string) string { return strings.TrimLeft(n, "0") }), "."), ".")
	}
	return numbers(a) == numbers(b)
}

// Ref names the node.
func (n Node) Ref() Ref { return Ref{Kind: KindNode, Name: n.Name} }

// Usable reports whether n is Ready and not cordoned.
func (n Node) Usable() bool { return n.Ready && !n.Unschedulable }

// ControlPlane reports whether n has that role.
func (n Node) ControlPlane() bool {
	_, current := n.Labels["node-role.kubernetes.io/control-plane"]
	_, legacy := n.Labels["node-role.kubernetes.io/master"]
	return current || legacy
}

// TaintsBeyond lists the taints that are not among those known.
func (n Node) TaintsBeyond(known []Taint) []Taint {
	return seq.Filter(n.Taints, func(t Taint) bool { return !slices.Contains(known, t) })
}

// Scope chooses nodes by name or, if it has none, by a label selector.
type Scope struct {
	Names    []string `json:"names,omitempty"`
	Selector string   `json:"selector,omitempty"`
}

// Pick keeps those of a reading of the scope that are in it.
func (s Scope) Pick(nodes []Node) []Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return len(s.Names) > 0 && !slices.Contains(s.Names, n.Name) })
}
