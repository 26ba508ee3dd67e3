package maintenance

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

// Health is how a node stood when a window first covered it.
type Health struct {
	BootID string    `json:"boot_id,omitempty"`
	Faults []string  `json:"faults,omitempty"`
	Heard  time.Time `json:"heard,omitzero"` // when a monitor's condition was last written
	// Joined is true for a node that came later. Its first faults are not its normal state.
	Joined bool `json:"joined,omitempty"`
}

// HealthOf is how n stands now.
func HealthOf(n kube.Node) Health {
	h := Health{BootID: n.BootID}
	for _, c := range n.HealthChecks {
		if c.At.After(h.Heard) {
			h.Heard = c.At
		}
		if c.Faulty && len(c.Codes) == 0 {
			h.Faults = append(h.Faults, phrase.Clip(c.Name))
		}
		for _, code := range c.Codes {
			h.Faults = seq.AppendNew(h.Faults, phrase.Clip(c.Name+" "+code))
		}
	}
	return h
}

// Covered is a node in a window.
type Covered struct {
	kube.Node
	Before Health
	// Monitors are the pods of NVSentinel's health monitors on it, and Installed
	// names the monitors that the cluster shows on any node.
	Monitors  []kube.Pod
	Installed []string
}

// MonitorSelector finds the pods of the health monitors that run on each GPU node.
const MonitorSelector = monitorLabel + " in (" + gpuMonitor + "," + syslogMonitor + ")"

const monitorLabel, gpuMonitor, syslogMonitor = "app.kubernetes.io/name", "gpu-health-monitor", "syslog-health-monitor"

// conditionsOf has how the names of each monitor's conditions begin.
var conditionsOf = map[string]string{gpuMonitor: "Gpu", syslogMonitor: "SysLogs"}

func monitorOf(p kube.Pod) string { return p.Labels[monitorLabel] }

// WithMonitors gives each node its own of a cluster's monitors.
func WithMonitors(nodes []Covered, monitors []kube.Pod) []Covered {
	byNode, installed := map[string][]kube.Pod{}, seq.Distinct(monitors, monitorOf)
	for _, pod := range seq.Filter(monitors, kube.Pod.Live) {
		byNode[pod.Node] = append(byNode[pod.Node], pod)
	}
	return seq.Map(nodes, func(n Covered) Covered {
		n.Monitors, n.Installed = byNode[n.Name], installed
		return n
	})
}

// Ailment says why a node is not fit to be handed back.
type Ailment struct {
	Node string `json:"node"`
	Why  string `json:"why"`
}

func (a Ailment) String() string { return a.Node + " " + a.Why }

// Unhealthy lists the nodes that a remediator would have cause to act on. It
// never asks for all conditions to be false, since healthy nodes carry some
// for weeks: only a fault that is new counts.
func Unhealthy(nodes []Covered, monitored bool) (all []Ailment) {
	var usual []string
	for _, n := range nodes {
		usual = seq.AppendNew(usual, n.Before.Faults...)
	}
	for _, n := range nodes {
		if n.Before.Joined {
			n.Before.Faults = usual
		}
		if why := n.ailment(monitored); why != "" {
			all = append(all, Ailment{n.Name, phrase.Clip(why)})
		}
	}
	return all
}

func (n Covered) ailment(monitored bool) string {
	now := HealthOf(n.Node)
	fresh := seq.Filter(now.Faults, func(fault string) bool { return !slices.Contains(n.Before.Faults, fault) })
	switch {
	case !n.Ready:
		return "is not Ready"
	case n.Labels[managedLabel] == "false":
		return "" // that label evicts the monitors, and freezes their conditions
	case len(fresh) > 0:
		return "has a new fault: " + phrase.List(fresh)
	case !monitored:
	case n.Before.Joined && now.Heard.IsZero() && (n.GPUs > 0 || n.Labels["nvidia.com/gpu.present"] == "true"):
		return "has had no report from its health monitors since it started"
	case now.BootID != n.Before.BootID && !n.Before.Heard.IsZero() && !n.monitorsRun():
		return "has not started its health monitors since its reboot"
	}
	return ""
}

// monitorsRun is false while a rebooted node's start-up faults may be still to
// come. Its conditions cannot tell: one that stays healthy is never written again.
func (n Covered) monitorsRun() bool {
	idle := func(c kube.Container) bool { return !c.Running || c.StartedAt.Before(n.Before.Heard) }
	// The GPUs' monitor has no pod until DCGM has labelled the node.
	awaited := func(monitor string) bool {
		return !slices.Contains(seq.Map(n.Monitors, monitorOf), monitor) &&
			slices.ContainsFunc(n.HealthChecks, func(c kube.HealthCheck) bool { return strings.HasPrefix(c.Name, conditionsOf[monitor]) })
	}
	return !slices.ContainsFunc(n.Installed, awaited) &&
		!slices.ContainsFunc(n.Monitors, func(p kube.Pod) bool { return !p.Ready || slices.ContainsFunc(p.Containers, idle) })
}

// maxNamed bounds the nodes that get a warning each.
const maxNamed = 20

// HandedBack words the ailments of nodes whose window has closed.
func HandedBack(ailments []Ailment) (all []api.Warning) {
	for _, a := range ailments[:min(len(ailments), maxNamed)] {
		all = append(all, api.Warning{Code: api.WarnUnhealthy, Message: a.Node + " is handed back unhealthy: it " + a.Why})
	}
	if more := len(ailments) - maxNamed; more > 0 {
		all = append(all, api.Warning{Code: api.WarnUnhealthy, Message: fmt.Sprintf("%d more nodes are handed back unhealthy", more)})
	}
	return all
}
