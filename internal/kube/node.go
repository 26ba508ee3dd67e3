package kube

import (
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

	Ready       bool
	ReadyDetail string
	ReadySince  time.Time
	// ReportingSince is when the kubelet last ended a silence, if it is reporting.
	ReportingSince time.Time

	Unschedulable bool
	Taints        []Taint // NoSchedule and NoExecute only

	Kernel string
	GPUs   int64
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
}

// Clique is the value of the node's clique label.
func (n Node) Clique() string { return n.Labels[CliqueLabel] }

// GPUDriver is the driver version that feature discovery reports.
func (n Node) GPUDriver() string { return n.Labels[gpuDriverLabel] }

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
