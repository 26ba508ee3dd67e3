package kube

import (
	"slices"
	"strings"
	"time"

	"github.com/rejoin/rejoin/internal/seq"
)

// Pod is a Pod. The times of its status are on its node's clock.
type Pod struct {
	Meta
	Node, IP string
	Labels   map[string]string
	Revision string // of its owner's template

	Finished   bool // Succeeded or Failed
	Ready      bool
	ReadySince time.Time
	Disruption string // why it is being evicted, if it is

	Containers, InitContainers []Container
	Claims                     []PodClaim
	Placement                  Placement
	PullSecrets                []string

	// Resources names what it requests besides CPU, memory and storage, and the
	// annotations by which some schedulers hand out parts of a GPU.
	Resources    []string
	RuntimeClass string
	MountsGPU    bool // by a volume, or through CDI
	HostAccess   bool // it is privileged, or shares the host's processes or files
}

// PodClaim is a claim that a pod uses, and the template that it came from.
type PodClaim struct{ Name, Template string }

// Liveliest picks a live pod before one that is going.
func Liveliest(pods []Pod) (Pod, bool) {
	if pod, ok := seq.First(pods, Pod.Live); ok {
		return pod, true
	}
	return seq.First(pods, func(Pod) bool { return true })
}

// Live reports whether p is neither finished nor being deleted.
func (p Pod) Live() bool { return !p.Terminating && !p.Finished }

// Restarts is the highest count of any of its containers.
func (p Pod) Restarts() (n int32) {
	for _, c := range p.Containers {
		n = max(n, c.Restarts)
	}
	return n
}

// Waiting is why the pod's first container that cannot start waits, if any does.
func (p Pod) Waiting() string {
	c, _ := seq.First(slices.Concat(p.InitContainers, p.Containers), func(c Container) bool { return c.Waiting != "" })
	return c.Waiting
}

// State puts the pod's containers into words.
func (p Pod) State() string {
	var parts []string
	if p.Terminating {
		parts = append(parts, "terminating")
	}
	all := slices.Concat(p.InitContainers, p.Containers)
	for _, c := range seq.Filter(all, func(c Container) bool { return c.State != "" }) {
		if len(all) == 1 {
			parts = append(parts, c.State)
		} else {
			parts = append(parts, c.Name+": "+c.State)
		}
	}
	if len(parts) == 0 {
		return "no container has started"
	}
	return strings.Join(parts, "; ")
}

// Placement is where a pod may run. The zero value allows any node.
type Placement struct {
	// Matches applies its node selector and its required node affinity.
	Matches func(Node) bool
	// Keys are the node labels that those two read.
	Keys []string
	// StaysInClique is true if its pod affinity keeps it in one clique.
	StaysInClique bool
}

// Allows reports whether the pod may run on n.
func (p Placement) Allows(n Node) bool { return p.Matches == nil || p.Matches(n) }
