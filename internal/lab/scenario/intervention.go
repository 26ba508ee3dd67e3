package scenario

import (
	"context"

	"github.com/rejoin/rejoin/internal/lab"
)

var workload = []lab.Step{lab.WorkloadReady}

// intervention holds recoveries that end looking healthy because somebody helped.
var intervention = []Scenario{{
	Name: "relabel", Summary: "the clique label is gone after the boot; kubectl label puts it back",
	Rack:       faulty(lab.Fault{NoCliqueLabel: true}),
	AfterReset: []Action{until(unlabelled), stand, relabel},
	Want:       intervened.mentioning("set the label " + lab.LabelClique + ", by kubectl-label"),
}, {
	Name: "uncordon", Summary: "kubectl cordons the node, then uncordons it",
	AfterReset: cordonAndUncordon(lab.Kubectl), Holds: workload,
	Want: intervened.mentioning("cordoned, by kubectl"),
}, {
	Name: "uncordon-remediator", Summary: "a remediator cordons the node, then uncordons it",
	AfterReset: cordonAndUncordon("fault-quarantine"), Holds: workload,
	Want: intervened.mentioning("cordoned, by fault-quarantine"),
}, {
	Name: "driver-restart", Summary: "kubectl rollout restart of the driver's plugin",
	AfterReset: []Action{await(lab.NodeSchedulable, lab.DaemonReady), restartRollout(lab.PluginPod), stand}, Holds: workload,
	Want: intervened.mentioning("kubelet-plugin: restarted or changed, by kubectl-rollout"),
}, {
	Name: "driver-restart-discovery", Summary: "kubectl rollout restart of a stuck feature discovery",
	Rack:       faulty(lab.Fault{Discovery: lab.CreateError, SurvivorsOnly: true}),
	AfterReset: []Action{await(lab.NodeSchedulable), until(stuck(lab.DiscoveryPod)), stand, restartRollout(lab.DiscoveryPod)},
	Want:       intervened.mentioning("gpu-feature-discovery: restarted or changed, by kubectl-rollout"),
}, {
	Name: "driver-pod-deleted", Summary: "the stuck plugin pod is deleted by hand",
	Rack:       faulty(lab.Fault{Plugin: lab.CreateError, SurvivorsOnly: true}),
	AfterReset: deleteWhenStuck(lab.PluginPod),
	Want:       intervened.mentioning("deleted, by unknown"),
}, {
	Name: "driver-pod-deleted-daemon", Summary: "the stuck daemon pod is deleted by hand",
	Rack:       faulty(lab.Fault{Daemon: lab.CreateError, SurvivorsOnly: true}),
	AfterReset: deleteWhenStuck(lab.DaemonPod),
	Want:       intervened.mentioning("deleted, by unknown"),
}, {
	Name: "claim-recreated", Summary: "the workload's claim is recreated with kubectl",
	AfterReset: []Action{await(lab.DaemonReady), by(lab.Kubectl, (*lab.Tray).RecreateClaim), stand}, Holds: workload,
	Want: intervened.mentioning("-copy: recreated, by kubectl-create"),
}, {
	Name: "claim-recreated-template", Summary: "the claim's template is recreated with kubectl",
	AfterReset: []Action{await(lab.DaemonReady), by(lab.Kubectl, (*lab.Tray).RecreateTemplate), stand}, Holds: workload,
	Want: intervened.mentioning("-channel: recreated, by kubectl-create"),
}, {
	Name: "claim-recreated-domain", Summary: "the domain is recreated with kubectl",
	AfterReset: []Action{await(lab.NodeSchedulable, lab.PluginUp), rebuildDomain(lab.Kubectl, ""), stand}, Holds: workload,
	Want: intervened.mentioning("recreated, by kubectl-create"),
}}

// automatic holds changes during a run that are no intervention.
var automatic = []Scenario{{
	Name: "unrelated-label", Summary: "somebody sets an unrelated label and annotation",
	AfterReset: []Action{await(lab.Booted), setLabel(lab.Kubectl, "example.com/owner", "research"), annotate, stand}, Holds: workload,
	Want: pass,
}, {
	Name: "eviction", Summary: "Kubernetes evicts a bystander from the unreachable node",
	Before: []Action{runPod(0, lab.Pod{Name: "web", Evicted: true})},
	Rack:   lab.RackSpec{Timing: outlastsEviction},
	Want:   pass,
}, {
	Name: "eviction-workload", Summary: "Kubernetes evicts and replaces the workload's pod, and collects its claim",
	Rack: lab.RackSpec{Timing: outlastsEviction, Tenant: &lab.Tenant{Owner: lab.Deployment, Evicted: true}}, OnTenant: true,
	Want: pass,
}, {
	Name: "operator-at-work", Summary: "GPU Operator pauses its operands and replaces the plugin's pods",
	Rack: lab.RackSpec{Driver: lab.Driver{Operator: true}},
	AfterReset: []Action{
		await(lab.NodeReady), setLabel("driver-manager", deployLabel, "paused-for-driver-upgrade"),
		rollPlugin, stand, setLabel("driver-manager", deployLabel, "true"),
	},
	Holds: workload,
	Want:  pass,
}, {
	Name: "gitops-at-work", Summary: "a GitOps controller syncs the driver's DaemonSet",
	AfterReset: []Action{await(lab.NodeReady), syncPlugin, stand}, Holds: workload,
	Want: pass,
}, {
	Name: "startup-taint", Summary: "a network agent sets its start-up taint, and lifts it",
	AfterReset: []Action{await(lab.Booted), taint("cilium-agent", ciliumTaint), await(lab.NodeReady), stand, untaint("cilium-agent", ciliumTaint)},
	Holds:      workload,
	Want:       pass,
}, {
	Name: "own-window", Summary: "rejoin's own maintenance window marks the members",
	Needs: "run under `rejoin maintain`, or beside a remediator",
	Want:  pass,
}}

const (
	deployLabel = "nvidia.com/gpu.deploy.device-plugin"
	ciliumTaint = "node.cilium.io/agent-not-ready"
)

// outlastsEviction keeps a tray down for a moment after it has been tainted.
var outlastsEviction = lab.Timing{Down: lab.DefaultGrace * 13 / 10}

func cordonAndUncordon(actor lab.Actor) []Action {
	return []Action{await(lab.Booted), by(actor, (*lab.Tray).Cordon), await(lab.NodeReady), stand, by(actor, (*lab.Tray).Uncordon)}
}

func deleteWhenStuck(role lab.Role) []Action {
	return []Action{await(lab.NodeSchedulable), until(stuck(role)), stand, deletePod(role)}
}

func relabel(ctx context.Context, r *lab.Rack) error {
	return r.Target().Label(ctx, lab.Kubectl, lab.LabelClique, r.Clique)
}

func annotate(ctx context.Context, r *lab.Rack) error {
	return r.Target().Annotate(ctx, lab.Kubectl, "example.com/note", "new cable ordered")
}

func rollPlugin(ctx context.Context, r *lab.Rack) error {
	return r.Target().AnnotateTemplate(ctx, "gpu-operator", lab.PluginPod, "nvidia.com/last-applied-hash", "2")
}

func syncPlugin(ctx context.Context, r *lab.Rack) error {
	return r.Target().AnnotateDaemonSet(ctx, "argocd-controller", lab.PluginPod, "argocd.argoproj.io/tracking-id", "dra-driver")
}
