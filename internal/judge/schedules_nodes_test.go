package judge

import (
	"maps"
	"slices"
	"time"

	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/lab/schedule"
)

// What a rehearsal's nodes do by themselves, at the lab's pace.

const (
	toolkitPod, peerPluginPod, controllerPod = "nvidia-container-toolkit", "plugin-of-peer", "controller"
	selectedLabel                            = "example.com/accelerator"

	missedAfter = 10 * time.Second // a silent node then reads NotReady
)

// runsPlatform adds the pods, and the label, that only a schedule's faults touch.
func runsPlatform(w *world) {
	toolkit := healthyPod(toolkitPod, kube.Container{Name: "toolkit"})
	peers := healthyPod(peerPluginPod, kube.Container{Name: "compute-domains"})
	peers.Node, peers.Owner = peer, ref(kube.KindDaemonSet, plugin)
	controller := healthyPod(controllerPod, kube.Container{Name: "compute-domain"})
	controller.Node, controller.Owner = "system", ref(kube.KindReplicaSet, controllerPod)

	w.Pods, w.Elsewhere = append(w.Pods, toolkit), append(w.Elsewhere, peers, controller)
	w.Controllers = append(w.Controllers,
		kube.Controller{Meta: object(kube.KindDaemonSet, toolkitPod, "gpu-operator")},
		kube.Controller{Meta: object(kube.KindReplicaSet, controllerPod, "kube-controller-manager")})
	w.controller(plugin).Placement.Keys = []string{selectedLabel}
	labelled("kubelet", selectedLabel, "true")(w)
}

// unlessDown has a node do something later, unless it goes down before.
func (r *rehearsal) unlessDown(node string, d time.Duration, do func()) {
	outages := r.outages[node]
	r.in(d, func() {
		if r.outages[node] == outages {
			do()
		}
	})
}

func (r *rehearsal) isUp(node string) bool { return r.diedAt[node].IsZero() }

func (r *rehearsal) stop(node string) {
	if r.outages[node]++; r.isUp(node) {
		r.diedAt[node] = r.now
	}
	r.note(schedule.WentDown, node, "")
	r.unlessDown(node, missedAfter, func() {
		r.Nodes[slices.IndexFunc(r.Nodes, func(n kube.Node) bool { return n.Name == node })].Ready = false
	})
}

func (r *rehearsal) reboot(node string, boot func()) {
	if !r.isUp(node) {
		return
	}
	r.stop(node)
	r.unlessDown(node, schedule.Down, func() {
		delete(r.diedAt, node)
		r.outages[node]++
		r.note(schedule.Booted, node, "")
		boot()
	})
}

func (r *rehearsal) rebootPeer() { r.reboot(peer, func() { r.peer().BootID = r.newID("boot") }) }

func (r *rehearsal) rebootTarget() {
	if r.isUp(target) && r.Has(schedule.Graceful) {
		goesDown(r.world)
		for i := range r.Pods {
			r.Pods[i].Finished, r.Pods[i].Ready = true, false
		}
	}
	r.reboot(target, r.bootTarget)
}

func (r *rehearsal) bootTarget() {
	if r.Has(schedule.ClockJumps) {
		r.skew = time.Hour
	}
	if r.Has(schedule.OtherMachine) {
		r.node().SystemUUID = r.newID("machine")
	}
	if r.Has(schedule.NodeRecreated, schedule.LabelSelected) {
		r.registerAnew()
	}
	boots(r.world)
	r.reach(schedule.AtBoot)

	at := func(percent int, do func()) { r.unlessDown(target, schedule.Recovery/100*time.Duration(percent), do) }
	at(10, func() {
		turnsReady(r.world)
		r.start(toolkitPod)
		r.note(schedule.NodeHeld, target, "")
	})
	at(30, func() {
		r.start(plugin)
		publishesSlice(r.world)
		r.reach(schedule.MidRecovery)
	})
	at(50, r.startDiscovery)
	at(75, r.startDaemon)
	at(100, r.startWorkload)
}

// registerAnew loses all that was written on the Node.
func (r *rehearsal) registerAnew() {
	n := r.node()
	n.UID = r.newID(target)
	maps.DeleteFunc(n.Labels, func(key, _ string) bool { return key != selectedLabel || r.Has(schedule.LabelSelected) })
	maps.DeleteFunc(n.Writes.Labels, func(key string, _ []kube.Write) bool { return n.Labels[key] == "" })
	uncordoned(r.world)
	r.note(schedule.RegisteredAnew, target, "")
}

// start runs a pod of the target, or the one that has replaced it.
func (r *rehearsal) start(pod string) {
	if !r.pod(pod).Live() {
		replaced(pod)(r.world)
	}
	starts(pod)(r.world)
}

func (r *rehearsal) startDiscovery() {
	if r.Has(schedule.StaleLabel) {
		return
	}
	version := gpuDriver
	if r.Has(schedule.OtherDriver) {
		version = schedule.OtherGPUDriver
	}
	r.start(discovery)
	together(labelled("nfd-master", kube.CliqueLabel, clique), labelled("nfd-master", driverLabel, version), stamps)(r.world)
	r.note(schedule.LabelHeld, target, "")
}

func (r *rehearsal) startDaemon() {
	if r.Has(schedule.StaleDaemon) {
		return
	}
	r.start(daemon)
	updatesEntry(r.world)
	r.note(schedule.DaemonHeld, target, "")
	r.note(schedule.DomainHeld, target, "")
}

func (r *rehearsal) startWorkload() {
	r.start(workload)
	r.note(schedule.WorkloadHeld, target, "")
	if !r.Has(schedule.StaleDaemon, schedule.StaleLabel) {
		r.reach(schedule.LastStage)
		r.reach(schedule.Settling)
	}
}
