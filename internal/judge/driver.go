package judge

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rejoin/rejoin/api"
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
	Controllers []Ref `json:"controllers"`
	// Namespaces are where they and the daemons are.
	Namespaces []string `json:"namespaces"`
}

// install reads the driver's declared configuration. Nothing is inferred from
// a daemon's absence: that would skip the test just where it should fail.
func (s Survey) install(node Node) (Install, []api.Finding) {
	pods := s.Pods[node.Name]
	pod, plugin, hasPlugin := kubeletPlugin.on(filter(pods, func(p Pod) bool { return !p.Finished }))
	controller, hasController := s.controller(pod.Namespace)
	switch {
	case !s.ServesDomains || !hasController:
		return Install{}, []api.Finding{block(api.DriverNotFound,
			"install NVIDIA's DRA driver with compute domains enabled, or check --context",
			"the cluster runs no compute-domain controller")}
	case !hasPlugin:
		return Install{}, []api.Finding{block(api.DriverNotFound,
			"see why the driver's DaemonSet leaves the node out: kubectl get daemonsets -n "+controller.Namespace,
			"%s runs no %s", node.Name, kubeletPlugin.title)}
	}
	in := Install{
		Namespace: pod.Namespace, Image: plugin.Image,
		Controllers: []Ref{controller.Ref}, Namespaces: appendNew([]string{pod.Namespace}, controller.Namespace),
	}
	for _, p := range pods {
		if p.servesDriver() && p.Owner.Builtin() {
			in.Controllers = appendNew(in.Controllers, p.Owner)
		}
		if p.servesDriver() || p.IsDaemon() {
			in.Namespaces = appendNew(in.Namespaces, p.Namespace)
		}
	}
	in.Publisher, in.Indirect = publisher(node, pods, plugin)

	container, _ := driverController.in(controller.Containers)
	theirs, ours := declaredMode(container), declaredMode(plugin)
	if theirs != ours || theirs != api.DriverManagedMode && theirs != api.HostManagedMode {
		return in, []api.Finding{block(api.OwnershipUnknown,
			"set IMEX_MODE to the same literal value, driverManaged or hostManaged, in both",
			"who owns the IMEX daemon is unclear: the controller declares %q and the plugin %q", clip(string(theirs)), clip(string(ours)))}
	}
	in.Mode = theirs
	return in, nil
}

// controller finds the driver's controller, beside its plugin if it is there.
func (s Survey) controller(namespace string) (Controller, bool) {
	all := filter(s.Controllers, Controller.RunsDriver)
	if beside, ok := first(all, func(c Controller) bool { return c.Namespace == namespace }); ok {
		return beside, true
	}
	return first(all, func(Controller) bool { return true })
}

// RunsDriver reports whether c is the Deployment of the DRA driver's controller.
func (c Controller) RunsDriver() bool {
	_, ok := driverController.in(c.Containers)
	return ok && c.Kind == KindDeployment
}

func declaredMode(c Container) api.OwnershipMode {
	value, known := c.setting("imex-mode", "IMEX_MODE")
	if !known {
		return "set indirectly"
	}
	return cmp.Or(api.OwnershipMode(value), api.DriverManagedMode)
}

// publisher tells who writes the clique label. Where both are declared, it is
// whoever last changed the value.
func publisher(node Node, pods []Pod, plugin Container) (_ api.Publisher, indirect bool) {
	_, _, discovery := featureDiscovery.on(pods)
	wroteIt := slices.ContainsFunc(node.Writes.Labels[CliqueLabel], func(w Write) bool {
		return w.Manager == "compute-domain-kubelet-plugin"
	})
	enabled, known := plugin.enabled("gpu-clique-label-enabled", "GPU_CLIQUE_LABEL_ENABLED")
	switch {
	case enabled && (wroteIt || !discovery), !known && wroteIt:
		return api.Driver, false
	case discovery:
		return api.DevicePlugin, node.Labels[stampLabel] == ""
	default:
		return api.UnknownPublisher, false
	}
}

// setting reads a flag, or else its variable. The last of several wins.
func (c Container) setting(flag, variable string) (value string, known bool) {
	known = !c.EnvFrom
	for _, v := range c.Env {
		if v.Name == variable {
			value, known = v.Value, !v.Indirect
		}
	}
	words := append(c.words(), "")
	for i, word := range words {
		name, given, joined := strings.Cut(strings.TrimLeft(word, "-"), "=")
		if name != flag || !strings.HasPrefix(word, "-") {
			continue
		}
		if !joined || given == "" {
			given = words[i+1]
		}
		value, known = given, true
		if !joined && (given == "" || strings.HasPrefix(given, "-")) {
			value = "true"
		}
	}
	return value, known && !strings.Contains(value, "$")
}

func (c Container) enabled(flag, variable string) (on, known bool) {
	value, known := c.setting(flag, variable)
	on, _ = strconv.ParseBool(value)
	return on && known, known
}

// ProbeTolerations lets a probe run on GPU nodes, and on members
// that were tainted before the run.
func (s Survey) ProbeTolerations(members []string) (all []corev1.Toleration) {
	all = append(all, corev1.Toleration{Key: "nvidia.com/gpu", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
	for _, name := range members {
		for _, t := range s.Nodes[name].Taints {
			if !t.Builtin() {
				all = appendNew(all, corev1.Toleration{Key: t.Key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffect(t.Effect)})
			}
		}
	}
	return all
}
