package judge

import (
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/lab/schedule"
)

// beyondTheJudge are the faults that only the gate, the BMC's client or the workflow meets.
var beyondTheJudge = []schedule.Kind{
	schedule.TenantOnTarget, schedule.TenantOnPeer, schedule.TenantByRuntime, schedule.LaggingBMC, schedule.ReplyDropped, schedule.Cancel,
}

// strike does a fault to the world, and logs it.
func (r *rehearsal) strike(f schedule.Fault) {
	if r.unwatched && f.Kind.OnRun() {
		return // there is no worker to kill, and no server to ask
	}
	node := target
	if f.Kind.OnPeer() {
		node = peer
	} else if f.Kind == schedule.DeleteController {
		node = ""
	}
	logged := r.note(f.Kind.Shows(), node, f.Kind)
	if undo := r.do(f, node); undo != nil {
		r.in(f.Lasts, func() {
			undo(r.world)
			r.log.Events[logged].Gone = r.now
		})
	}
}

func (r *rehearsal) do(f schedule.Fault, node string) (undo event) {
	switch w := r.world; f.Kind {
	case schedule.TargetDies, schedule.TargetPowersOff, schedule.PeerDies, schedule.PeerPowersOff:
		r.stop(node)
	case schedule.TargetReboots:
		r.rebootTarget()
	case schedule.PeerReboots:
		r.rebootPeer()
	case schedule.Cordon:
		cordoned("kubectl")(w)
		return uncordoned
	case schedule.OperatorCordon:
		cordoned("driver-manager")(w)
		return uncordoned
	case schedule.StartupTaint:
		tainted("cilium-agent", "node.cilium.io/agent-not-ready")(w)
		return untainted
	case schedule.LabelOperand:
		labelled("kubectl-label", kube.OperandPrefix+"device-plugin", "true")(w)
	case schedule.LabelSelected:
		labelled("kubectl-label", selectedLabel, "true")(w)
	case schedule.UnrelatedLabel:
		labelled("kubectl-label", "example.com/owner", "research")(w)
	case schedule.RestartPlugin:
		rolledOut("kubectl-rollout", plugin)(w)
		r.replace(plugin, nil)
	case schedule.OperatorRolls:
		rolledOut("gpu-operator", discovery)(w)
		r.replace(discovery, r.startDiscovery)
	case schedule.EvictPlugin:
		w.pod(plugin).Disruption = "EvictionByEvictionAPI"
		r.replace(plugin, nil)
	case schedule.DeletePlugin:
		r.replace(plugin, nil)
	case schedule.DeleteToolkit:
		r.replace(toolkitPod, nil)
	case schedule.DeleteDaemon:
		r.replace(daemon, r.startDaemon)
	case schedule.DeletePeerPlugin:
		r.replaceElsewhere(peerPluginPod)
	case schedule.DeleteController:
		r.replaceElsewhere(controllerPod)
	case schedule.DomainRebuilt:
		rebuilt("argocd-controller")(w)
		r.replace(daemon, r.startDaemon)
		r.replace(workload, r.startWorkload)
	case schedule.GitOpsSync:
		w.controller(plugin).SpecWrites = append(w.controller(plugin).SpecWrites, kube.Write{Manager: "argocd-controller", At: w.now})
	case schedule.Bystander:
		pod := healthyPod("web", kube.Container{Name: "web"})
		pod.Owner = kube.Ref{}
		w.Pods = append(w.Pods, pod)
	case schedule.Kill:
		r.killWorker(f.Lasts)
	case schedule.Reset:
		r.resetWorkflow(f.Back)
	default:
		require.True(r.t, f.Kind.Inherent(), "a rehearsal cannot play %s", f)
	}
	return nil
}

// replace deletes a pod of the target. Its successor starts soon, or else with the next boot.
func (r *rehearsal) replace(pod string, start func()) {
	deleted(pod)(r.world)
	if start == nil {
		start = func() { r.start(pod) }
	}
	if r.isUp(target) {
		r.unlessDown(target, 300*time.Millisecond, start)
	}
}

func (r *rehearsal) replaceElsewhere(pod string) {
	r.Elsewhere[slices.IndexFunc(r.Elsewhere, func(p kube.Pod) bool { return p.Name == pod })].UID = r.newID(pod)
}
