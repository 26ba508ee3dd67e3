package judge

import (
	"cmp"
	"slices"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

// Install is the DRA driver and feature discovery, as one node has them.
type Install struct {
	Namespace string            `json:"namespace"`
	Image     string            `json:"image"`
	Mode      api.OwnershipMode `json:"mode"`
	Publisher api.Publisher     `json:"publisher"`
	// Indirect is true if the publisher leaves no mark when it publishes.
	Indirect bool `json:"indirect,omitempty"`
	// Controllers run the components that the stages depend on.
	Controllers []kube.Ref `json:"controllers"`
	// Central are those of them that serve all nodes.
	Central []Central `json:"central,omitempty"`
	// Namespaces are where they and the daemons are.
	Namespaces []string `json:"namespaces"`
}

// DaemonNamespace is that of the driver's controller, which makes the daemons beside itself.
func (in Install) DaemonNamespace() string { return seq.Head(in.Controllers).Namespace }

// Central is a Deployment, with the way to find its pods.
type Central struct {
	kube.Ref
	Selector string `json:"selector"`
}

// ReadInstall reads the driver's declared configuration. Nothing is inferred from
// a daemon's absence: that would skip the test just where it should fail.
func ReadInstall(s kube.Survey, node kube.Node) (Install, []api.Finding) {
	pods := s.Pods[node.Name]
	pod, plugin, hasPlugin := kube.KubeletPlugin.On(seq.Filter(pods, func(p kube.Pod) bool { return !p.Finished }))
	controller, hasController := driverController(s, pod.Namespace)
	switch {
	case !s.ServesDomains || !hasController:
		return Install{}, finding.One(api.DriverNotFound,
			"install NVIDIA's DRA driver with compute domains enabled, or check --context",
			"the cluster runs no compute-domain controller")
	case !hasPlugin:
		return Install{}, finding.One(api.DriverNotFound,
			"see why the driver's DaemonSet leaves the node out: kubectl get daemonsets -n "+controller.Namespace,
			"%s runs no %s", node.Name, kube.KubeletPlugin.Title)
	}
	in := Install{
		Namespace: pod.Namespace, Image: plugin.Image,
		Controllers: []kube.Ref{controller.Ref}, Namespaces: seq.AppendNew([]string{pod.Namespace}, controller.Namespace),
	}
	for _, c := range s.Controllers {
		if c.Ref == controller.Ref || c.ServesAllNodes() && !c.RunsDriver() {
			in.Controllers, in.Central = seq.AppendNew(in.Controllers, c.Ref), seq.AppendNew(in.Central, Central{c.Ref, c.Selector})
		}
	}
	for _, p := range pods {
		if p.ServesDriver() && p.Owner.Builtin() {
			in.Controllers = seq.AppendNew(in.Controllers, p.Owner)
		}
		if p.ServesDriver() || p.IsDaemon() {
			in.Namespaces = seq.AppendNew(in.Namespaces, p.Namespace)
		}
	}
	in.Publisher, in.Indirect = publisher(node, pods, plugin)

	container, _ := kube.DriverController.In(controller.Containers)
	theirs, ours := declaredMode(container), declaredMode(plugin)
	if theirs != ours || theirs != api.DriverManagedMode && theirs != api.HostManagedMode {
		return in, finding.One(api.OwnershipUnknown,
			"set IMEX_MODE to the same literal value, driverManaged or hostManaged, in both",
			"who owns the IMEX daemon is unclear: the controller declares %q and the plugin %q", phrase.Clip(string(theirs)), phrase.Clip(string(ours)))
	}
	in.Mode = theirs
	return in, nil
}

// driverController finds the driver's controller, beside its plugin if it is there.
func driverController(s kube.Survey, namespace string) (kube.Controller, bool) {
	all := seq.Filter(s.Controllers, kube.Controller.RunsDriver)
	if beside, ok := seq.First(all, func(c kube.Controller) bool { return c.Namespace == namespace }); ok {
		return beside, true
	}
	return seq.First(all, func(kube.Controller) bool { return true })
}

func declaredMode(c kube.Container) api.OwnershipMode {
	value, known := c.Setting("imex-mode", "IMEX_MODE")
	if !known {
		return "set indirectly"
	}
	return cmp.Or(api.OwnershipMode(value), api.DriverManagedMode)
}

// publisher tells who writes the clique label. Where both are declared, it is
// whoever last changed the value.
func publisher(node kube.Node, pods []kube.Pod, plugin kube.Container) (_ api.Publisher, indirect bool) {
	_, _, discovery := kube.FeatureDiscovery.On(pods)
	wroteIt := slices.ContainsFunc(node.Writes.Labels[kube.CliqueLabel], func(w kube.Write) bool {
		return w.Manager == "compute-domain-kubelet-plugin"
	})
	enabled, known := plugin.Enabled("gpu-clique-label-enabled", "GPU_CLIQUE_LABEL_ENABLED")
	switch {
	case enabled && (wroteIt || !discovery), !known && wroteIt:
		return api.Driver, false
	case discovery:
		return api.DevicePlugin, node.Labels[kube.StampLabel] == ""
	default:
		return api.UnknownPublisher, false
	}
}
