package judge

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/maintenance"
)

func TestAllButTheHarmlessIsSeen(t *testing.T) {
	byHand := func(pick func(*world) *[]kube.Write) []event {
		return []event{func(w *world) { *pick(w) = append(*pick(w), kube.Write{Manager: "kubectl-edit", At: w.now}) }}
	}
	selects := func(w *world) { w.controller(plugin).Placement.Keys = []string{"pool"} }
	annotated := func(key string) []event {
		return []event{func(w *world) {
			w.node().Annotations[key], w.node().Writes.Annotations[key] = "x", []kube.Write{{Manager: "kubectl-annotate", At: w.now}}
		}}
	}
	debugs := func(privileged bool) []event {
		return []event{func(w *world) {
			meta := kube.Meta{Ref: ref(kube.KindPod, "debugger"), UID: "debugger", SpecWrites: []kube.Write{{Manager: "kubectl-debug", At: w.now}}}
			w.Pods = append(w.Pods, kube.Pod{Meta: meta, Node: target, HostAccess: privileged})
		}}
	}
	controller := func(w *world) {
		set, p := kube.Controller{Meta: object(kube.KindReplicaSet, "controller", "kube-controller-manager")}, healthyPod("controller", kube.Container{})
		p.Node, p.Owner = "control-plane", set.Ref
		w.Controllers, w.Elsewhere = append(w.Controllers, set), append(w.Elsewhere, p)
	}
	job := func(manager string, age time.Duration) []event {
		return []event{func(w *world) {
			owner := kube.Controller{Meta: kube.Meta{Ref: ref(kube.KindJob, "mend"), SpecWrites: []kube.Write{{Manager: manager, At: w.now.Add(-age)}}}}
			w.Pods = append(w.Pods, kube.Pod{Meta: kube.Meta{Ref: ref(kube.KindPod, "mend"), Owner: owner.Ref, Created: w.now}, Node: target, HostAccess: true})
			w.Controllers = append(w.Controllers, owner)
		}}
	}
	scales := func(to string) event {
		return func(w *world) {
			c := w.controller(plugin)
			c.Generation, c.SpecWrites = c.Generation+1, []kube.Write{{Manager: "kubectl", Scale: to}}
		}
	}
	central := func(w *world) { w.subject.Driver.Central = []Central{{Ref: w.controller(plugin).Ref}} }
	stops := func(w *world) { w.controller(plugin).Stopped = true }
	weigh(t, map[string]change{
		"scaled to zero by nobody":       {setup: central, events: []event{stops}, want: counts},
		"the same by an operator":        {setup: central, events: []event{together(stops, rolledOut("gpu-operator", plugin))}, want: ignored},
		"a Job on the host":              {events: job("kubectl-create", 0), want: counts},
		"a CronJob's":                    {events: job("kube-controller-manager", 0), want: doubted},
		"an old Job's new pod":           {events: job("kubectl-create", time.Hour), want: doubted},
		"scaled by hand, as once before": {setup: scales("1"), events: []event{scales("0"), scales("1")}, want: counts},
		"a label that pods select":       {setup: selects, events: []event{labelled("kubectl-label", "pool", "gpu")}, want: counts},
		"the same by a script":           {setup: selects, events: []event{labelled("python-requests", "pool", "gpu")}, want: doubted},
		"its removal":                    {setup: together(selects, labelled("kubelet", "pool", "gpu")), events: []event{unlabelled("pool")}, want: doubted},
		"any of NVIDIA's labels":         {events: []event{labelled("kubectl-label", "nvidia.com/gpu.present", "true")}, want: counts},
		"one of NVIDIA's annotations":    {events: annotated("nvidia.com/gpu-driver-upgrade-requested"), want: counts},
		"a note on the Node":             {events: annotated("example.com/ticket"), want: ignored},
		"the Node's status":              {events: byHand(func(w *world) *[]kube.Write { return &w.node().Writes.Others }), want: counts},
		"the domain's status":            {events: byHand(func(w *world) *[]kube.Write { return &w.domain().StatusWrites }), want: counts},
		"the clique's entries":           {events: byHand(func(w *world) *[]kube.Write { return &w.Cliques[0].SpecWrites }), want: counts},
		"the daemon's readiness":         {events: byHand(func(w *world) *[]kube.Write { return &w.pod(daemon).StatusWrites }), want: counts},
		"any agent's restart":            {setup: runs("cilium"), events: []event{rolledOut("kubectl-rollout", "cilium")}, want: counts},
		"a monitor's":                    {setup: runs("dcgm-exporter"), events: []event{rolledOut("kubectl-rollout", "dcgm-exporter")}, want: ignored},
		"a shell on the host":            {events: debugs(true), want: counts},
		"a plain pod":                    {events: debugs(false), want: ignored},
		"the controller's pod deleted":   {setup: controller, events: []event{func(w *world) { w.Elsewhere = w.Elsewhere[:1] }}, want: counts},
	})
}

func TestWhatOperatorsDoLikeAPersonIsOnlyDoubted(t *testing.T) {
	const operand = kube.OperandPrefix + "device-plugin"
	migManager := together(runs("mig"), func(w *world) { w.pod("mig").Containers[0].Name = "nvidia-mig-manager" })
	leaderWorkerSet := func(w *world) {
		set := &w.controller(workload).Meta
		set.Kind, set.Owner = kube.KindStatefulSet, ref("LeaderWorkerSet", workload)
		w.pod(workload).Owner, w.subject.Owners = set.Ref, []kube.Ref{set.Ref, set.Owner}
	}
	weigh(t, map[string]change{
		"the MIG manager pauses an operand": {
			setup: migManager, events: []event{labelled("kubectl-label", operand, migPause), labelled("kubectl-label", operand, "true")}, want: doubted,
		},
		"a person turns one on beside it":      {setup: migManager, events: []event{labelled("kubectl-label", operand, "true")}, want: counts},
		"a LeaderWorkerSet restarts its group": {setup: leaderWorkerSet, events: []event{deleted(workload), replaced(workload)}, want: doubted},
		"the daemon of its domain is deleted":  {setup: leaderWorkerSet, events: []event{deleted(daemon), replaced(daemon)}, want: counts},
	})
}

func TestRepairDuringTheRunIsNamed(t *testing.T) {
	weightOf := func(edit func(*maintenance.Repair)) string {
		w := rebooting(t).play(recovers()...)
		w.verdict()
		repair := maintenance.Repair{Ref: kube.Ref{Kind: "RebootNode", Name: "fix"}, Node: target, Created: epoch.Add(time.Second)}
		edit(&repair)
		return weight(t, w.ledger.Close(Closing{Repairs: []maintenance.Repair{repair}}).Conclude(api.Report{}))
	}
	assert.Equal(t, doubted, weightOf(func(*maintenance.Repair) {}))
	assert.Equal(t, counts, weightOf(func(r *maintenance.Repair) { r.Signalled = true }))
	assert.Equal(t, ignored, weightOf(func(r *maintenance.Repair) { r.Node = "n9" }))
	assert.Equal(t, ignored, weightOf(func(r *maintenance.Repair) { r.Signalled, r.Created = true, epoch.Add(-time.Hour) }))
}
