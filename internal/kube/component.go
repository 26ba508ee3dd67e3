package kube

import (
	"github.com/rejoin/rejoin/internal/seq"
)

// A Component is known by its container, since the names and labels of its
// objects are the installer's to choose.
type Component struct {
	Title     string
	container string
	program   string
}

// DaemonContainer is the one that runs IMEX, in a [DomainDaemon]'s pod.
const DaemonContainer = "compute-domain-daemon"

// The components that the stages depend on.
var (
	DriverController = Component{Title: "DRA driver's controller", container: "compute-domain", program: "compute-domain-controller"}
	KubeletPlugin    = Component{Title: "DRA driver's kubelet plugin", container: "compute-domains"}
	DomainDaemon     = Component{Title: "compute-domain daemon", container: DaemonContainer}
	FeatureDiscovery = Component{Title: "GPU feature discovery", program: "gpu-feature-discovery"}
	FeatureWorker    = Component{Title: "node feature discovery", program: "nfd-worker"}
	DriverManager    = Component{Title: "GPU driver", container: "k8s-driver-manager", program: "driver-manager"}
	FeatureMaster    = Component{Title: "node feature discovery's master", program: "nfd-master"}
	Operator         = Component{Title: "GPU Operator", program: "gpu-operator"}
	MIGManager       = Component{Title: "MIG manager", container: "nvidia-mig-manager", program: "nvidia-mig-manager"}
)

// In finds the component's container.
func (c Component) In(containers []Container) (Container, bool) {
	return seq.First(containers, func(k Container) bool {
		return k.Name == c.container || c.program != "" && k.Runs(c.program)
	})
}

// On finds the component's pod, a live one before one that is going.
func (c Component) On(pods []Pod) (Pod, Container, bool) {
	pod, ok := Liveliest(seq.Filter(pods, func(p Pod) bool { return p.Is(c) }))
	container, _ := c.In(pod.Containers)
	return pod, container, ok
}

// Is reports whether p runs the component, if only to start with.
func (p Pod) Is(c Component) bool {
	_, main := c.In(p.Containers)
	_, init := c.In(p.InitContainers)
	return main || init
}

// IsDaemon reports whether p is a domain's IMEX daemon.
func (p Pod) IsDaemon() bool { return p.Labels[DomainLabel] != "" && p.Is(DomainDaemon) }

// ServesDriver reports whether a stage depends on p, whatever the domain.
func (p Pod) ServesDriver() bool {
	return p.Is(KubeletPlugin) || p.Is(FeatureDiscovery) || p.Is(FeatureWorker) || p.Is(DriverManager)
}

// Deploys reports whether c is a component's Deployment.
func (c Controller) Deploys(component Component) bool {
	_, ok := component.In(c.Containers)
	return ok && c.Kind == KindDeployment
}

// RunsDriver reports whether c is the Deployment of the DRA driver's controller.
func (c Controller) RunsDriver() bool { return c.Deploys(DriverController) }

// ServesAllNodes reports whether every node's recovery depends on c, wherever its pods run.
func (c Controller) ServesAllNodes() bool {
	return c.RunsDriver() || c.Deploys(FeatureMaster) || c.Deploys(Operator)
}
