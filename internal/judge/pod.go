package judge

import (
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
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
	RequestsGPU                bool
	Placement                  Placement
}

// PodClaim is a claim that a pod uses, and the template that it came from.
type PodClaim struct{ Name, Template string }

// Container is a container's spec and status together.
type Container struct {
	Name, Image string
	Argv        []string
	Env         []Variable
	EnvFrom     bool

	ID             string
	Running, Ready bool
	StartedAt      time.Time
	Restarts       int32
	Waiting        string // the reason, if it waits to start
	State          string // in words, with the last exit code
}

// Variable is an environment variable. An indirect one has no value that we can read.
type Variable struct {
	Name, Value string
	Indirect    bool
}

// Placement is where a pod may run.
type Placement struct {
	NodeName     string
	NodeSelector map[string]string
	Affinity     *corev1.Affinity
}

func (p Placement) allows(n Node) bool {
	if p.NodeName != "" && p.NodeName != n.Name {
		return false
	}
	var node corev1.Node
	node.Name, node.Labels = n.Name, n.Labels
	pod := corev1.Pod{Spec: corev1.PodSpec{NodeSelector: p.NodeSelector, Affinity: p.Affinity}}
	matches, err := nodeaffinity.GetRequiredNodeAffinity(&pod).Match(&node)
	return matches && err == nil
}

func (p Placement) staysInClique() bool {
	return p.Affinity != nil && p.Affinity.PodAffinity != nil && slices.ContainsFunc(
		p.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
		func(term corev1.PodAffinityTerm) bool { return term.TopologyKey == CliqueLabel })
}

// A component is known by its container, since the names and labels of its
// objects are the installer's to choose.
type component struct {
	title     string
	container string
	program   string
}

var (
	driverController = component{title: "DRA driver's controller", container: "compute-domain", program: "compute-domain-controller"}
	kubeletPlugin    = component{title: "DRA driver's kubelet plugin", container: "compute-domains"}
	domainDaemon     = component{title: "compute-domain daemon", container: "compute-domain-daemon"}
	featureDiscovery = component{title: "GPU feature discovery", program: "gpu-feature-discovery"}
	featureWorker    = component{title: "node feature discovery", program: "nfd-worker"}
	driverManager    = component{title: "GPU driver", container: "k8s-driver-manager", program: "driver-manager"}
)

func (c component) in(containers []Container) (Container, bool) {
	return first(containers, func(k Container) bool {
		return k.Name == c.container || c.program != "" && k.runs(c.program)
	})
}

// on finds the component's pod, a live one before one that is going.
func (c component) on(pods []Pod) (Pod, Container, bool) {
	pod, ok := liveliest(filter(pods, func(p Pod) bool { return p.is(c) }))
	container, _ := c.in(pod.Containers)
	return pod, container, ok
}

func liveliest(pods []Pod) (Pod, bool) {
	if pod, ok := first(pods, Pod.live); ok {
		return pod, true
	}
	return first(pods, func(Pod) bool { return true })
}

func (c Container) runs(program string) bool {
	return slices.ContainsFunc(c.words(), func(word string) bool { return path.Base(word) == program })
}

// words splits the command line, including what sits inside a `bash -c` string.
func (c Container) words() []string {
	return strings.FieldsFunc(strings.Join(c.Argv, " "), func(r rune) bool {
		return strings.ContainsRune(" \t\r\n;\\\"'", r)
	})
}

func (p Pod) is(c component) bool {
	_, main := c.in(p.Containers)
	_, init := c.in(p.InitContainers)
	return main || init
}

// IsDaemon reports whether p is a domain's IMEX daemon.
func (p Pod) IsDaemon() bool { return p.Labels[DomainLabel] != "" && p.is(domainDaemon) }

// servesDriver reports whether a stage depends on p, whatever the domain.
func (p Pod) servesDriver() bool {
	return p.is(kubeletPlugin) || p.is(featureDiscovery) || p.is(featureWorker) || p.is(driverManager)
}

func (p Pod) live() bool { return !p.Terminating && !p.Finished }

func (p Pod) restarts() (n int32) {
	for _, c := range p.Containers {
		n = max(n, c.Restarts)
	}
	return n
}

// waiting is why the pod's first container that cannot start waits, if any does.
func (p Pod) waiting() string {
	c, _ := first(slices.Concat(p.InitContainers, p.Containers), func(c Container) bool { return c.Waiting != "" })
	return c.Waiting
}

// state puts the pod's containers into words.
func (p Pod) state() string {
	var parts []string
	if p.Terminating {
		parts = append(parts, "terminating")
	}
	all := slices.Concat(p.InitContainers, p.Containers)
	for _, c := range filter(all, func(c Container) bool { return c.State != "" }) {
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
