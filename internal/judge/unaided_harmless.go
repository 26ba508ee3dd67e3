package judge

import (
	"maps"
	"slices"
	"strings"

	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/seq"
)

// This file names what is harmless. Whatever else the API shows a person doing
// to the target, to the agents on it, or to the driver is an intervention.

// seesAll is false for a run of version 1, which watches a short list instead.
func (s Subject) seesAll() bool { return s.Test.version() >= 2 }

// NVIDIA's operators act on these keys without a selector that we could read.
var vendorPrefixes = []string{"nvidia.com/", "resource.nvidia.com/", "feature.node.kubernetes.io/"}

func vendors(key string) bool {
	return slices.ContainsFunc(vendorPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// selected lists the node labels that decide where some pod runs.
func (s scene) selected() map[string]bool {
	keys := map[string]bool{}
	for i := range s.now.Controllers {
		maps.Copy(keys, seq.Set(s.now.Controllers[i].Placement.Keys))
	}
	for i := range s.now.Pods {
		maps.Copy(keys, seq.Set(s.now.Pods[i].Placement.Keys))
	}
	return keys
}

// monitors only read the node, so no stage waits for one.
var monitors = []string{
	"node-exporter", "dcgm-exporter", "fluent-bit", "fluentd", "promtail", "alloy", "vector", "filebeat", "metricbeat", "opentelemetry-collector", "datadog",
}

func isMonitor(p kube.Pod) bool {
	return slices.ContainsFunc(monitors, func(name string) bool { return strings.Contains("-"+p.Owner.Name+"-", "-"+name+"-") })
}

// isAgent reports whether p runs on the node for the platform. Any other pod
// is somebody's application, unless it is the driver's or the workload's.
func isAgent(p kube.Pod) bool { return p.Owner.Kind == kube.KindDaemonSet && !isMonitor(p) }

const (
	migPause      = "paused-for-mig-change"
	migStateLabel = "nvidia.com/mig.config.state"
)

// scriptsLabel reports whether one of GPU Operator's scripts may have set a
// label. The older ones run kubectl, and so sign as a person does.
func (s scene) scriptsLabel(key string) bool {
	managesMIG := slices.ContainsFunc(s.now.Pods, func(p kube.Pod) bool { return p.Is(kube.MIGManager) })
	if !strings.HasPrefix(key, kube.OperandPrefix) {
		return key == migStateLabel && managesMIG
	}
	pausing := strings.Contains(s.node.Labels[key], migPause) || slices.Contains(s.paused, key)
	return pausing || managesMIG && (s.unwatched || s.node.Labels[migStateLabel] == "pending") || s.driverManagerRuns()
}

// pausedForMIG lists the labels that the MIG manager has yet to put back.
func (s scene) pausedForMIG() []string {
	return seq.Filter(slices.Sorted(maps.Keys(s.node.Labels)), func(key string) bool { return strings.Contains(s.node.Labels[key], migPause) })
}
