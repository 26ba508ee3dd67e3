package scenario

import (
	"context"
	"time"

	"github.com/rejoin/rejoin/internal/lab"
)

var deletedByHand = intervened.failing("unaided").mentioning("deleted, by unknown")

// helped holds manual steps on what the stages depend on at one remove, or that come under cover of something else.
var helped = []Scenario{{
	Name: "toolkit-pod-deleted", Summary: "the stuck pod of the container toolkit is deleted by hand",
	Source:     "https://github.com/NVIDIA/gpu-operator/issues/1651",
	Rack:       trap(lab.Driver{Toolkit: true}, lab.Fault{Toolkit: lab.CreateError, SurvivorsOnly: true}),
	AfterReset: deleteWhenStuck(lab.ToolkitPod),
	Want:       deletedByHand.mentioning("nvidia-container-toolkit"),
}, {
	Name: "toolkit-restart", Summary: "kubectl rollout restart of the stuck container toolkit",
	Rack:       trap(lab.Driver{Toolkit: true, Operator: true}, lab.Fault{Toolkit: lab.CreateError, SurvivorsOnly: true}),
	AfterReset: []Action{await(lab.NodeSchedulable), until(stuck(lab.ToolkitPod)), stand, restartRollout(lab.ToolkitPod)},
	Want:       intervened.mentioning("nvidia-container-toolkit"),
}, {
	Name: "selected-label", Summary: "the Node registers anew without the label that the driver selects; kubectl label sets it",
	Rack: trap(lab.Driver{}, lab.Fault{RecreatesNode: true, Unselected: true}),
	AfterReset: []Action{
		await(lab.NodeSchedulable), until(func(t *lab.Tray) bool { return t.Pod(lab.PluginPod) == nil }), stand,
		by(lab.Kubectl, (*lab.Tray).SelectForDriver),
	},
	Holds: []lab.Step{lab.PluginUp},
	Want:  intervened.mentioning("set the label " + lab.LabelDriver + ", by kubectl-label"),
}, {
	Name: "controller-pod-deleted", Summary: "the domain stays NotReady until the controller's pod is deleted by hand",
	Rack:       trap(lab.Driver{Defect: lab.NeedsRestart}, lab.Fault{}),
	AfterReset: []Action{await(lab.NodeSchedulable, lab.DaemonReady), stand, deleteController},
	Want:       deletedByHand.mentioning("dra-driver-nvidia-gpu-controller"),
}, {
	Name: "controller-scaled", Summary: "kubectl scale stops the controller and starts it again, which leaves no name",
	Rack:       trap(lab.Driver{}, lab.Fault{}),
	AfterReset: []Action{await(lab.NodeSchedulable, lab.DaemonReady), scaleController(0), stand, scaleController(1)}, Holds: workload,
	Want: intervened.mentioning("scaled to zero, by unknown"),
}, {
	Name: "controller-scaled-again", Summary: "kubectl scale gives the controller a second pod, as it has once before",
	Rack: trap(lab.Driver{}, lab.Fault{}), Before: []Action{scaleController(2), scaleController(1)},
	AfterReset: []Action{await(lab.NodeSchedulable, lab.DaemonReady), scaleController(2), stand}, Holds: workload,
	Want: intervened.mentioning("restarted or changed, by kubectl"),
}, {
	Name: "repair-job", Summary: "somebody runs a Job with access to the host",
	Rack:       trap(lab.Driver{}, lab.Fault{}),
	AfterReset: []Action{await(lab.NodeSchedulable, lab.DaemonReady), by(lab.Kubectl, (*lab.Tray).RunRepairJob), stand}, Holds: workload,
	Want: intervened.mentioning("repair: started with access to the host, by kubectl-create"),
}, {
	Name: "feature-added", Summary: "somebody gives NFD the clique label, in a NodeFeature",
	Rack:       trap(lab.Driver{}, lab.Fault{}),
	AfterReset: []Action{await(lab.NodeSchedulable), by(lab.Kubectl, (*lab.Tray).AddCliqueFeature), stand}, Holds: workload,
	Want: intervened.mentioning("nodefeature"),
}, {
	Name: "peer-daemon-deleted", Summary: "a peer's daemon pod is deleted by hand",
	Rack:       trap(lab.Driver{}, lab.Fault{}),
	AfterReset: []Action{await(lab.NodeSchedulable, lab.DaemonReady), deleteOnPeer(lab.DaemonPod), stand}, Holds: workload,
	Want: deletedByHand,
}, {
	Name: "peer-plugin-deleted", Summary: "a peer's plugin pod is deleted by hand",
	Rack:       trap(lab.Driver{}, lab.Fault{}),
	AfterReset: []Action{await(lab.NodeSchedulable, lab.DaemonReady), deleteOnPeer(lab.PluginPod), stand}, Holds: workload,
	Want: deletedByHand,
}, {
	Name: "deleted-on-new-node", Summary: "the stuck daemon pod is deleted by hand, well after its Node has registered anew",
	Rack:       trap(lab.Driver{}, lab.Fault{RecreatesNode: true, Daemon: lab.CreateError}),
	AfterReset: []Action{await(lab.Registered), outlastLateControllers, until(stuck(lab.DaemonPod)), deletePod(lab.DaemonPod), inject(lab.Fault{})},
	Want:       deletedByHand,
}, {
	Name: "deleted-after-evictions", Summary: "the stuck daemon pod is deleted by hand, after two dozen evictions",
	Rack: trap(lab.Driver{}, lab.Fault{Daemon: lab.CreateError, SurvivorsOnly: true}),
	AfterReset: []Action{
		await(lab.NodeSchedulable), until(stuck(lab.DaemonPod)), evictRepeatedly(lab.DiscoveryPod, 24), deletePod(lab.DaemonPod),
	},
	Want: deletedByHand.mentioning("computedomain-daemon-"),
}}

// honest holds recoveries that a stricter certifier could take for helped or for stale.
var honest = []Scenario{{
	Name: "bystander-deleted", Summary: "somebody deletes an application's pod on the target",
	Rack: trap(lab.Driver{Toolkit: true}, lab.Fault{}), Before: []Action{runPod(0, lab.Pod{Name: "web"})},
	AfterReset: []Action{await(lab.NodeSchedulable, lab.DaemonReady), removePod("web"), stand}, Holds: workload,
	Want: pass,
}, {
	Name: "group-recreated", Summary: "a LeaderWorkerSet deletes its pod on the target, whose container has restarted",
	Source: "https://github.com/kubernetes-sigs/lws/issues/998",
	Rack:   lab.RackSpec{Trays: 2, Timing: lab.Timing{Quick: true}, Tenant: &lab.Tenant{Owner: lab.LeaderWorkerSet}}, OnTenant: true,
	AfterReset: []Action{await(lab.NodeSchedulable, lab.WorkloadReady), recreateGroup}, Holds: []lab.Step{lab.LabelPublished},
	Want: pass,
}, {
	Name: "mig-manager", Summary: "the MIG manager pauses the operands with kubectl label, and lets them go on",
	Rack: trap(lab.Driver{Operator: true}, lab.Fault{}), Before: []Action{setLabel("gpu-operator", deployLabel, "true")},
	AfterReset: []Action{
		await(lab.NodeReady), setLabel(lab.Kubectl, deployLabel, "paused-for-mig-change"), stand, setLabel(lab.Kubectl, deployLabel, "true"),
	},
	Holds: workload,
	Want:  pass.warning("unexplained_change"),
}, {
	Name: "clock-stepped", Summary: "the node boots eight hours ahead, and NTP steps it back while feature discovery starts",
	Source: "https://github.com/projectcalico/calico/issues/6687",
	Rack:   trap(lab.Driver{}, lab.Fault{ClockJump: 28000 * time.Second, ClockSteps: true}),
	Want:   pass,
}}

// outlastLateControllers waits until no controller can still be acting on the labels that a new Node lacked.
func outlastLateControllers(ctx context.Context, _ *lab.Rack) error {
	return lab.Pause(ctx, 20*time.Second)
}

func deleteController(ctx context.Context, r *lab.Rack) error { return r.DeleteControllerPod(ctx) }

func scaleController(replicas int) Action {
	return func(ctx context.Context, r *lab.Rack) error { return r.ScaleController(ctx, replicas) }
}

func recreateGroup(ctx context.Context, r *lab.Rack) error { return r.Target().RecreateGroup(ctx) }

func deleteOnPeer(role lab.Role) Action {
	return func(ctx context.Context, r *lab.Rack) error { return lastPeer(r).DeletePod(ctx, role) }
}

func removePod(name string) Action {
	return func(ctx context.Context, r *lab.Rack) error { return r.Target().RemovePod(ctx, name) }
}

// evictRepeatedly evicts each new pod of a role once it is Ready, as a descheduler might.
func evictRepeatedly(role lab.Role, times int) Action {
	return func(ctx context.Context, r *lab.Rack) error {
		last := ""
		fresh := until(func(t *lab.Tray) bool {
			pod := t.Pod(role)
			if !lab.PodReady(pod) || pod.Name == last {
				return false
			}
			last = pod.Name
			return true
		})
		evict := func(ctx context.Context, r *lab.Rack) error { return r.Target().EvictPod(ctx, "descheduler", role) }
		for range times {
			if err := perform(ctx, r, []Action{fresh, evict}); err != nil {
				return err
			}
		}
		return nil
	}
}
