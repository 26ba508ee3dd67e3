package scenario

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/redfish"
)

var (
	withGPUClaims = lab.RackSpec{Driver: lab.Driver{GPUs: true}}
	busy          = blocked("domain_busy").mentioning("llm-0")
	wrongMachine  = blocked("identity_mismatch")
)

var refusal = []Scenario{{
	Name: "busy", Summary: "a pod holds a GPU on the target",
	Before: []Action{runPod(0, lab.Pod{Name: "llm-0", GPU: lab.ByResource})},
	Want:   busy,
}, {
	Name: "busy-peer", Summary: "a pod holds a GPU on a peer",
	Before: []Action{runPod(1, lab.Pod{Name: "llm-0", GPU: lab.ByResource})},
	Want:   busy,
}, {
	Name: "busy-claim", Summary: "a pod holds a GPU through a claim",
	Rack: withGPUClaims, Before: []Action{runPod(1, lab.Pod{Name: "llm-0", GPU: lab.ByClaim})},
	Want: busy,
}, {
	Name: "busy-terminating", Summary: "a terminating pod still holds a GPU",
	Before: []Action{runPod(0, lab.Pod{Name: "llm-0", GPU: lab.ByResource, Terminating: true})},
	Want:   busy,
}, {
	Name: "busy-runtime", Summary: "a pod sees every GPU through NVIDIA's runtime, and requests none",
	Source: "https://github.com/NVIDIA/gpu-operator/issues/2570",
	Rack:   trap(lab.Driver{}, lab.Fault{}), Before: []Action{runPod(0, lab.Pod{Name: "llm-0", GPU: lab.ByRuntime})},
	Want: busy,
}, {
	Name: "busy-other-scheduler", Summary: "a pod on a peer holds a GPU under Volcano's name for it",
	Rack: trap(lab.Driver{}, lab.Fault{}), Before: []Action{runPod(1, lab.Pod{Name: "llm-0", Resource: "volcano.sh/vgpu-number"})},
	Want: busy,
}, {
	Name: "busy-site-resource", Summary: "a pod holds a GPU under a name that gpu_resources lists",
	Rack: trap(lab.Driver{}, lab.Fault{}), Before: []Action{runPod(0, lab.Pod{Name: "llm-0", Resource: "example.com/accelerator"})},
	Settings: map[string]any{"gpu_resources": []string{"example.com/accelerator"}},
	Want:     busy,
}, {
	Name: "budget-spent", Summary: "a disruption budget protects an application's pod on the target",
	Rack: trap(lab.Driver{}, lab.Fault{}), Before: []Action{runPod(0, lab.Pod{Name: "web", Budget: true})},
	Want: blocked("domain_busy").mentioning("disruption budget"),
}, {
	Name: "budget-of-daemonset", Summary: "a disruption budget selects a DaemonSet, so it never allows a disruption",
	Source: "https://github.com/kubernetes/kubernetes/issues/106309",
	Rack:   trap(lab.Driver{}, lab.Fault{}), Before: []Action{runPod(0, lab.Pod{Name: "agent", DaemonSet: true, Budget: true})},
	Want: pass,
}, {
	Name: "busy-domain", Summary: "a tenant's domain is on the members",
	Rack: lab.RackSpec{Tenant: &lab.Tenant{}},
	Want: blocked("domain_busy").mentioning(lab.TenantName),
}, {
	Name: "late-tenant", Summary: "a GPU pod arrives after the drain check, before the reboot",
	Before: []Action{arriveLate},
	Want:   busy,
}, {
	Name: "finished-job", Summary: "only finished GPU pods, monitors that see the GPUs, and a pod with a network device",
	Rack: withGPUClaims,
	Before: []Action{
		runPod(0, lab.Pod{Name: "done", GPU: lab.ByResource, Phase: corev1.PodSucceeded}),
		runPod(1, lab.Pod{Name: "crashed", GPU: lab.ByClaim, Phase: corev1.PodFailed}),
		runPod(0, lab.Pod{Name: "dcgm", GPU: lab.ByAdminClaim}),
		runPod(0, lab.Pod{Name: "gpu-health", GPU: lab.ByRuntime, DaemonSet: true}),
		runPod(1, lab.Pod{Name: "storage", Resource: "rdma/hca"}),
	},
	Want: pass,
}, {
	Name: "cordoned", Summary: "the target is cordoned",
	Before: []Action{by(lab.Kubectl, (*lab.Tray).Cordon)},
	Want:   blocked("node_cordoned"),
}, {
	Name: "not-ready-before", Summary: "the target is NotReady",
	Before: []Action{inject(lab.Fault{NeverReady: true}), until(func(t *lab.Tray) bool { return len(t.Node().Spec.Taints) > 0 })},
	Want:   blocked("node_not_ready"),
}, {
	Name: "no-label-before", Summary: "the target has no clique label",
	Before: []Action{inject(lab.Fault{NoCliqueLabel: true}), until(unlabelled)},
	Want:   blocked("no_clique_label"),
}, {
	Name: "powered-off", Summary: "the BMC reports the target off",
	Before: []Action{do(func(t *lab.Tray) { t.BMC.SetPowerState("Off") })},
	Want:   blocked("powered_off"),
}, {
	Name: "control-plane", Summary: "the target is a control-plane node",
	Before: []Action{setLabel("kubeadm", "node-role.kubernetes.io/control-plane", "")},
	Want:   blocked("protected_node"),
}, {
	Name: "alone", Summary: "the target is the only node in its clique",
	Rack: lab.RackSpec{Trays: 1},
	Want: blocked("too_few_members"),
}, {
	Name: "bare-pod", Summary: "nothing would bring the adopted workload back to the target",
	Rack: lab.RackSpec{Tenant: &lab.Tenant{Owner: lab.BarePods}}, OnTenant: true,
	Want: blocked("workload_not_pinned"),
}, {
	Name: "host-managed", Summary: "the driver declares a host-managed daemon",
	Rack: lab.RackSpec{Driver: lab.Driver{Mode: "hostManaged"}},
	Want: Outcome{Verdict: "skipped", Reason: "host_managed"},
}, {
	Name: "no-daemon", Summary: "driver-managed, yet no daemon ever appears",
	Rack: lab.RackSpec{Driver: lab.Driver{Defect: lab.NoDaemons}},
	Want: blocked("domain_not_formed"),
}, {
	Name: "controller-stopped", Summary: "the driver's controller is scaled to 0",
	Rack: trap(lab.Driver{}, lab.Fault{}), Before: []Action{scaleController(0)},
	Want: blocked("driver_unhealthy").mentioning("scaled to 0"),
}, {
	Name: "unknown-mode", Summary: "the driver declares a mode that rejoin does not know",
	Rack: lab.RackSpec{Driver: lab.Driver{Mode: "fabricManaged"}},
	Want: blocked("ownership_unknown"),
}, {
	Name: "swapped-bmc", Summary: "the inventory rows of two trays are swapped",
	Before: []Action{swapBMCs},
	Want:   wrongMachine,
}, {
	Name: "swapped-bmc-switch", Summary: "the inventory points at a switch tray",
	Before: []Action{miswire(redfish.SwitchTray)},
	Want:   wrongMachine,
}, {
	Name: "swapped-bmc-dpu", Summary: "the inventory points at a DPU",
	Before: []Action{miswire(redfish.DPU)},
	Want:   wrongMachine,
}, {
	Name: "wrong-password", Summary: "the BMC answers 401",
	Before: []Action{do(func(t *lab.Tray) { t.BMC.SetPassword("another") })},
	Want:   Outcome{Verdict: "error", Reason: "bmc_auth"},
}, {
	Name: "two-runs", Summary: "a second run in the same clique",
	Needs: "first start a run on a peer from another state folder, and keep it waiting",
	Want:  blocked("clique_locked"),
}}

// arriveLate keeps the probe from becoming ready until a GPU pod has come.
func arriveLate(_ context.Context, r *lab.Rack) error {
	release := r.Target().Hold(lab.WorkloadReady)
	r.Go(func(ctx context.Context) error {
		defer release()
		return perform(ctx, r, []Action{await(lab.DaemonReady), runPod(1, lab.Pod{Name: "llm-0", GPU: lab.ByResource}), stand})
	})
	return nil
}

func swapBMCs(_ context.Context, r *lab.Rack) error {
	target, peer := r.Target(), lastPeer(r)
	target.Miswire(peer.BMC)
	peer.Miswire(target.BMC)
	return nil
}

func miswire(kind redfish.Kind) Action {
	return func(_ context.Context, r *lab.Rack) error {
		bmc, err := r.AddBMC(kind)
		if err == nil {
			r.Target().Miswire(bmc)
		}
		return err
	}
}
