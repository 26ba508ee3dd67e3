// Package kube is the cluster as plain values: the few fields of each
// Kubernetes object that a decision depends on. It imports no Kubernetes
// library, so neither does anything that only decides.
package kube

import (
	"slices"
	"strings"
	"time"

	"github.com/rejoin/rejoin/internal/seq"
)

// Snapshot is what the cluster shows of one node and its domain at one moment.
type Snapshot struct {
	Nodes       []Node  // the members
	Pods        []Pod   // on the target
	Elsewhere   []Pod   // the driver's on the other members, and those that serve all nodes
	Slices      []Slice // the target's
	Claims      []Claim
	Templates   []Meta // ResourceClaimTemplates
	Domains     []Domain
	Cliques     []Clique
	Controllers []Controller
	Events      []Event
	Features    []Feature
}

// Ref names an object.
type Ref struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// The kinds that the rules tell apart.
const (
	KindNode        = "Node"
	KindPod         = "Pod"
	KindDaemonSet   = "DaemonSet"
	KindDeployment  = "Deployment"
	KindReplicaSet  = "ReplicaSet"
	KindStatefulSet = "StatefulSet"
	KindJob         = "Job"
	KindDomain      = "ComputeDomain"
	KindClaim       = "ResourceClaim"
	KindTemplate    = "ResourceClaimTemplate"
)

// Path is NAMESPACE/NAME, or the name alone of an object without a namespace.
func (r Ref) Path() string { return strings.TrimPrefix(r.Namespace+"/"+r.Name, "/") }

func (r Ref) String() string { return strings.ToLower(r.Kind) + " " + r.Path() }

// Describe is the command that shows the object.
func (r Ref) Describe() string {
	command := "kubectl describe " + strings.ToLower(r.Kind) + " " + r.Name
	if r.Namespace != "" {
		command += " -n " + r.Namespace
	}
	return command
}

// Builtin reports whether r names one of Kubernetes' own pod controllers.
func (r Ref) Builtin() bool {
	return slices.Contains([]string{KindDaemonSet, KindDeployment, KindReplicaSet, KindStatefulSet, KindJob}, r.Kind)
}

// Meta is what every object has.
type Meta struct {
	Ref
	UID         string
	Generation  int64
	Created     time.Time
	Terminating bool
	Owner       Ref    // its controller, if any
	OwnerAPI    string // the API version of that
	// SpecWrites and StatusWrites are by those who own a part of each.
	SpecWrites, StatusWrites []Write
}

func (m *Meta) ref() *Ref { return &m.Ref }

// Write is a field manager's latest write, on the API server's clock.
type Write struct {
	Manager string
	At      time.Time
	// Scale tells two writes of a controller's replicas apart. The API gives those no time.
	Scale string
}

// FieldManager marks our own writes.
const FieldManager = "rejoin"

// DomainDriver is the DRA driver that publishes IMEX channels.
const DomainDriver = "compute-domain.nvidia.com"

// Slice is a ResourceSlice.
type Slice struct {
	Meta
	Node, Driver string
	Devices      int
	// GPUDriver is the version that its GPUs run under, if it has any.
	GPUDriver string
}

// Claim is a ResourceClaim.
type Claim struct {
	Meta
	HoldsGPU  bool   // without adminAccess
	DomainUID string // of the domain whose channel it holds
}

// Domain is a ComputeDomain.
type Domain struct {
	Meta
	Template string // the claim template of its channel
	Status   string
	StatusAt time.Time // the last write to its status
	Entries  []Entry
}

// Clique is a ComputeDomainClique, from which newer drivers fill a domain's status.
type Clique struct {
	Meta
	Entries []Entry
}

// Entry is one daemon's line in a domain or a clique.
type Entry struct {
	Node, IP, Clique string
	Status           string // empty with drivers that report none
	Index            *int64 // its place in its clique; nil with drivers that report none
}

// Controller is a DaemonSet, Deployment, ReplicaSet, StatefulSet or Job.
type Controller struct {
	Meta
	Revision   string // that of a pod made from its current template
	Placement  Placement
	Containers []Container
	// Selector finds a DaemonSet's or a Deployment's pods. Rolling is true while the latter has some to delete.
	Selector string
	Rolling  bool
	// Stopped is true of one that is scaled to zero.
	Stopped bool
	// Down is true of a Deployment that is known to have no Ready pod.
	Down bool
	// GivesUp is true for a Job that fails rather than replace a lost pod.
	GivesUp bool
}

// Event is a Warning event. Its time is on its reporter's clock.
type Event struct {
	About           Ref
	Reason, Message string
	At              time.Time
}

// Feature is the NodeFeature through which feature discovery hands its labels to NFD.
type Feature struct {
	Meta
	Clique string
}

// Node finds a member.
func (s Snapshot) Node(name string) (Node, bool) {
	return seq.First(s.Nodes, func(n Node) bool { return n.Name == name })
}

// Domain finds a domain by its UID.
func (s Snapshot) Domain(uid string) (Domain, bool) {
	return seq.First(s.Domains, func(d Domain) bool { return d.UID == uid })
}

// Object finds a claim, a template, a domain or a controller.
func (s Snapshot) Object(ref Ref) (Meta, bool) {
	switch ref.Kind {
	case KindClaim:
		claim, ok := Named(s.Claims, ref)
		return claim.Meta, ok
	case KindTemplate:
		return Named(s.Templates, ref)
	case KindDomain:
		domain, ok := Named(s.Domains, ref)
		return domain.Meta, ok
	default:
		controller, ok := Named(s.Controllers, ref)
		return controller.Meta, ok
	}
}

// BootID is the boot ID that the named node reports, if it is there.
func (s Snapshot) BootID(name string) string {
	node, _ := s.Node(name)
	return node.BootID
}

// Shows reports whether s agrees with a fresh read of a node and its pods, in
// all that a stage turns on. A watch can stall without breaking.
func (s Snapshot) Shows(node Node, pods []Pod) bool {
	seen, _ := s.Node(node.Name)
	if seen.Usable() != node.Usable() || seen.Clique() != node.Clique() || !slices.Equal(seen.Taints, node.Taints) {
		return false
	}
	return !slices.ContainsFunc(s.Pods, func(p Pod) bool {
		now, _ := Named(pods, p.Ref)
		return (len(p.Claims) > 0 || p.ServesDriver()) && (now.UID != p.UID || now.Live() != p.Live() || now.Ready != p.Ready || now.Restarts() != p.Restarts())
	})
}

// Named finds an object by its Ref. It copies only what it finds: a campaign looks through every rack's claims.
func Named[T any, P interface {
	*T
	ref() *Ref
}](items []T, ref Ref) (found T, ok bool) {
	for i := range items {
		if own := P(&items[i]).ref(); own.Name == ref.Name && *own == ref {
			return items[i], true
		}
	}
	return found, false
}
