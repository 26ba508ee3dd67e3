package judge

import (
	"slices"
	"strings"
	"time"
)

// The labels that the rules read.
const (
	CliqueLabel       = "nvidia.com/gpu.clique"
	DomainLabel       = "resource.nvidia.com/computeDomain"
	HostnameLabel     = "kubernetes.io/hostname"
	stampLabel        = "nvidia.com/gfd.timestamp"
	daemonCliqueLabel = "resource.nvidia.com/computeDomain.cliqueID"
	gpuDriverLabel    = "nvidia.com/cuda.driver-version.full"
	operandPrefix     = "nvidia.com/gpu.deploy."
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
	// Qualification is the condition that `rejoin verify-host` publishes.
	Qualification Condition
	Checks        []Check
	Writes        NodeWrites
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

// NodeWrites says who owns the fields of a Node that the rules depend on.
type NodeWrites struct {
	Labels, Annotations   map[string][]Write
	Unschedulable, Taints []Write
}

// Clique is the value of the node's clique label.
func (n Node) Clique() string { return n.Labels[CliqueLabel] }

// GPUDriver is the driver version that feature discovery reports.
func (n Node) GPUDriver() string { return n.Labels[gpuDriverLabel] }

func (n Node) ref() Ref { return Ref{Kind: KindNode, Name: n.Name} }

func (n Node) usable() bool { return n.Ready && !n.Unschedulable }

func (n Node) controlPlane() bool {
	_, current := n.Labels["node-role.kubernetes.io/control-plane"]
	_, legacy := n.Labels["node-role.kubernetes.io/master"]
	return current || legacy
}

func (n Node) taintsBeyond(known []Taint) []Taint {
	return filter(n.Taints, func(t Taint) bool { return !slices.Contains(known, t) })
}

// qualified reports whether the host vouches for this digest in this very boot.
func (n Node) qualified(digest string) bool {
	q := n.Qualification
	return q.True && n.BootID != "" && strings.Contains(q.Message, digest) && strings.Contains(q.Message, n.BootID)
}
