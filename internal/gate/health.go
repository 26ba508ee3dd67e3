package gate

import (
	"cmp"
	"fmt"
	"regexp"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

// driverIsHealthy asks for all of the driver that a domain needs to form.
func driverIsHealthy(c *Case) []api.Finding {
	controller, found := c.driverController()
	if !found {
		return nil
	}
	all := when(controller.Stopped, api.DriverUnhealthy, fmt.Sprintf("kubectl scale deployment %s -n %s --replicas=1", controller.Name, controller.Namespace),
		"the %s, %s, is scaled to 0", kube.DriverController.Title, controller.Ref)
	return append(all, c.pluginFaults(false)...)
}

// driverHasStarted objects to what may mend by itself.
func driverHasStarted(c *Case) []api.Finding {
	controller, found := c.driverController()
	if !found {
		return nil
	}
	all := when(controller.Down && !controller.Stopped, api.DriverUnhealthy, fmt.Sprintf("kubectl describe deployment %s -n %s", controller.Name, controller.Namespace),
		"the %s, %s, has no Ready pod", kube.DriverController.Title, controller.Ref)
	return append(all, c.pluginFaults(true)...)
}

// driverController finds none where the driver is not the run's business, or is another guard's.
func (c *Case) driverController() (kube.Controller, bool) {
	install, _ := judge.ReadInstall(c.Survey, c.Nodes[cmp.Or(c.Subject.Node, seq.Head(c.Subject.Members))])
	if c.RebootOnly() || install.Image == "" {
		return kube.Controller{}, false
	}
	return kube.Named(c.Controllers, seq.Head(install.Controllers))
}

func (c *Case) pluginFaults(starting bool) (all []api.Finding) {
	for _, name := range c.Subject.Members {
		if fault, found := c.PluginFault(name, c.Subject.Timeouts); found && fault.Starting == starting {
			if c.Subject.Node != "" && name != c.Subject.Node && c.Exemption.Probe {
				fault.Fix = "leave it out of --members, or " + fault.Fix
			}
			all = append(all, fault.Finding)
		}
	}
	return all
}

// A PluginFault keeps a node from giving a pod its IMEX channel.
type PluginFault struct {
	api.Finding
	// Starting is true while the node or its plugin is so young that the fault may mend by itself.
	Starting bool
}

const publishingTime = 20 * time.Second

// PluginFault finds none on a node that is not Ready, which says it all.
func (r Reading) PluginFault(node string, timeouts api.Timeouts) (_ PluginFault, found bool) {
	n := r.Nodes[node]
	pod, plugin, runs := kube.KubeletPlugin.On(r.Pods[node])
	published, read := r.Channels[node]
	young := func(since time.Time) bool { return r.At.Sub(since).Abs() < time.Duration(timeouts.DomainForms) }
	// A plugin takes a moment to publish. One that crashes is mostly not running.
	justStarted := plugin.Running && r.At.Sub(plugin.StartedAt).Abs() < min(publishingTime, time.Duration(timeouts.DomainForms))
	switch {
	case !n.Ready:
	case !runs && read:
		return PluginFault{Finding: finding.New(api.DriverUnhealthy, "see why the driver's DaemonSet leaves it out: kubectl describe node "+node,
			"%s runs no %s", node, kube.KubeletPlugin.Title)}, true
	case runs && !plugin.Ready:
		return PluginFault{finding.New(api.DriverUnhealthy, fmt.Sprintf("see why: kubectl describe pod %s -n %s", pod.Name, pod.Namespace),
			"on %s, the %s is not ready (%s)", node, kube.KubeletPlugin.Title, phrase.Clip(pod.State())), young(n.ReadySince) || young(pod.Created) || justStarted}, true
	case read && !published:
		return PluginFault{finding.New(api.DriverUnhealthy, fmt.Sprintf("restart its plugin: kubectl delete pod %s -n %s", pod.Name, pod.Namespace),
			"%s has no ResourceSlice of %s, so it can give no pod an IMEX channel", node, kube.DomainDriver), justStarted}, true
	}
	return PluginFault{}, false
}

// The driver was numbered by year and month up to 25.12, and starts again at 0.4.
var datedTag = regexp.MustCompile(`^[^@]*:v?(2[45]\.\d+)[^/]*$`)

func (c *Case) oldDriver() []api.Warning {
	tag := datedTag.FindStringSubmatch(c.Subject.Driver.Image)
	if tag == nil {
		return nil
	}
	return []api.Warning{{Code: api.WarnOldDriver, Message: "DRA driver " + tag[1] + " does not write its CDI files again after a reboot, so where /var/run/cdi is a tmpfs " +
		"the daemon sticks in CreateContainerError and the test fails; upgrade to 0.4 or later, which follows 25.12"}}
}

// probeIsAdmitted keeps a run from waiting for pods that the cluster will not make.
func probeIsAdmitted(c *Case) []api.Finding { return c.ProbeRefusal }
