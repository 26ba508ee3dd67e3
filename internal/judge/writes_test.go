package judge

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
)

const (
	counts  = "an intervention"
	doubted = "an unexplained change"
	ignored = "nothing"
)

// weight is what a recovery that ends well makes of what happened in it.
func weight(t *testing.T, r api.Report) string {
	t.Helper()
	switch {
	case gist(r) == "fail intervention" && r.PostReboot.InterventionRequired:
		return counts
	case !assert.Equal(t, pass, gist(r), r.Message):
		return ""
	case len(warned(r, api.WarnUnexplainedChange)) > 0:
		return doubted
	}
	return ignored
}

type change struct {
	setup  event
	events []event
	want   string
}

func weigh(t *testing.T, changes map[string]change) {
	t.Helper()
	for name, c := range changes {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, weight(t, rebooting(t, c.setup).play(amid(c.events...)...).verdict()))
		})
	}
}

func relabelled(manager string) []event {
	return []event{unlabelled(kube.CliqueLabel), labelled(manager, kube.CliqueLabel, clique)}
}

func TestWritesAreWeighedByTheirManager(t *testing.T) {
	ours := func(w *world) { w.subject.Automatic = []string{"site-agent"} }
	for want, managers := range map[string][]string{
		counts:  {"kubectl", "kubectl-label", "kubectl-client-side-apply", "k9s", "helm", "Mozilla", "fault-quarantine"},
		doubted: {"python-requests", "Go-http-client"},
		ignored: {"nfd-master", "gpu-operator", "helm-controller", "rejoin", "site-agent"},
	} {
		for _, manager := range managers {
			assert.Equal(t, want, weight(t, rebooting(t, ours).play(amid(relabelled(manager)...)...).verdict()), manager)
		}
	}
}

func TestWrites(t *testing.T) {
	claim, template := func(w *world) *kube.Meta { return &w.Claims[0].Meta }, func(w *world) *kube.Meta { return &w.Templates[0] }
	driverPod := func(w *world) {
		p := healthyPod("driver", kube.Container{Name: "nvidia-driver-ctr"})
		p.InitContainers = []kube.Container{{Name: "k8s-driver-manager"}}
		w.Pods = append(w.Pods, p)
	}
	marked := func(w *world) { w.node().Annotations["quarantineHealthEvent"] = "[{}]" }
	weigh(t, map[string]change{
		"cordon by hand":                           {events: []event{cordoned("kubectl"), uncordoned}, want: counts},
		"cordon by a remediator":                   {events: []event{cordoned("fault-quarantine"), uncordoned}, want: counts},
		"automatic cordon":                         {events: []event{cordoned("driver-manager"), uncordoned}, want: doubted},
		"kubectl cordon while driver-manager runs": {setup: driverPod, events: []event{cordoned("kubectl"), uncordoned}, want: doubted},
		"kubectl cordon after driver-manager":      {setup: driverPod, events: []event{starts("driver"), cordoned("kubectl"), uncordoned}, want: counts},
		"relabel while driver-manager runs":        {setup: driverPod, events: relabelled("kubectl-label"), want: counts},
		"taint by hand":                            {events: []event{tainted("kubectl-taint", "x"), untainted}, want: counts},
		"start-up taint":                           {events: []event{tainted("kubelet", "x"), untainted}, want: doubted},
		"Kubernetes' own taint":                    {events: []event{tainted("kube-controller-manager", "node.kubernetes.io/not-ready"), untainted}, want: ignored},
		"remediation mark":                         {events: []event{marked}, want: counts},
		"forged stamp":                             {events: []event{labelled("kubectl-label", kube.StampLabel, "1")}, want: counts},
		"operand label":                            {events: []event{labelled("kubectl-label", kube.OperandPrefix+"driver", "false")}, want: counts},
		"domain label":                             {events: []event{labelled("kubectl-label", kube.DomainLabel, domainUID)}, want: counts},
		"unrelated label":                          {events: []event{labelled("kubectl-label", "owner", "research")}, want: ignored},
		"labelled by hand before":                  {setup: labelled("kubectl-label", kube.CliqueLabel, clique), want: ignored},
		"rollout restart":                          {events: []event{rolledOut("kubectl-rollout", plugin)}, want: counts},
		"workload restart":                         {events: []event{rolledOut("kubectl-rollout", workload)}, want: counts},
		"operator's rollout":                       {events: []event{rolledOut("gpu-operator", plugin)}, want: ignored},
		"change that nobody signed":                {events: []event{func(w *world) { w.controller(plugin).Generation++ }}, want: doubted},
		"driver put back by its operator":          {events: []event{recreated("gpu-operator", func(w *world) *kube.Meta { return &w.controller(plugin).Meta })}, want: doubted},
		"claim by hand":                            {events: []event{recreated("kubectl-create", claim)}, want: counts},
		"claim by Kubernetes":                      {events: []event{recreated("kube-controller-manager", claim)}, want: ignored},
		"template by hand":                         {events: []event{recreated("kubectl-create", template)}, want: counts},
		"domain by hand":                           {events: []event{rebuilt("kubectl-create")}, want: counts},
		"domain by GitOps":                         {events: []event{rebuilt("argocd-controller")}, want: ignored},
		"Node recreated":                           {events: []event{func(w *world) { w.node().UID = "n1-2" }}, want: doubted},
	})
}

func TestDeletions(t *testing.T) {
	goes := func(name string, before ...event) []event { return append(before, deleted(name), replaced(name)) }
	evicted := func(reason string) event { return func(w *world) { w.pod(workload).Disruption = reason } }
	selects := func(value string) event {
		return func(w *world) {
			w.controller(plugin).Placement.Matches = func(n kube.Node) bool { return n.Clique() == value }
		}
	}
	custom := func(w *world) {
		w.pod(workload).Owner = ref("TrainingJob", workload)
		w.subject.Owners = []kube.Ref{w.pod(workload).Owner}
	}
	bystander := together(runs("web"), func(w *world) { w.pod("web").Owner = ref(kube.KindReplicaSet, "web") })
	weigh(t, map[string]change{
		"plugin":    {events: goes(plugin), want: counts},
		"discovery": {events: goes(discovery), want: counts},
		"daemon":    {events: goes(daemon), want: counts},
		"workload":  {events: goes(workload), want: counts},
		"forced":    {events: []event{replaced(daemon)}, want: counts},
		"orphaned":  {events: []event{func(w *world) { w.pod(plugin).Owner = kube.Ref{} }}, want: counts},
		"any agent": {setup: runs("container-toolkit"), events: goes("container-toolkit"), want: counts},
		"a monitor": {setup: runs("node-exporter"), events: goes("node-exporter"), want: ignored},
		"bystander": {setup: bystander, events: []event{deleted("web")}, want: ignored},

		"failed pod":            {events: goes(daemon, func(w *world) { w.pod(daemon).Finished = true }), want: ignored},
		"evicted by Kubernetes": {events: goes(workload, evicted("DeletionByTaintManager")), want: ignored},
		"outdated template":     {events: goes(plugin, rolledOut("gpu-operator", plugin)), want: ignored},
		"cause arrives later":   {events: []event{deleted(plugin), rolledOut("gpu-operator", plugin), replaced(plugin)}, want: ignored},
		"cause comes too late":  {events: []event{deleted(plugin), after(time.Minute), rolledOut("gpu-operator", plugin), replaced(plugin)}, want: counts},
		"selector flickers":     {events: goes(plugin, selects("other"), selects(clique)), want: ignored},

		"long outdated":        {setup: rolledOut("helm", plugin), events: goes(plugin), want: doubted},
		"eviction API":         {events: goes(workload, evicted(evictedOnRequest)), want: doubted},
		"node not Ready":       {events: append(goes(daemon, goesDown), turnsReady), want: counts},
		"custom owner":         {setup: custom, events: goes(workload), want: doubted},
		"Node registered anew": {events: goes(daemon, func(w *world) { w.node().UID = "n1-2" }), want: doubted},
		"long after that":      {events: goes(daemon, func(w *world) { w.node().UID = "n1-2" }, after(65*time.Second)), want: counts},
		"during a rebuild":     {events: append(goes(workload), rebuilt("argocd-controller")), want: doubted},
	})
}

func TestWhatAGapLeavesOfAnIntervention(t *testing.T) {
	missed := func(events ...event) string {
		return weight(t, rebooting(t).play(boots, turnsReady).miss(slices.Concat(events, recovers("boot"))...).verdict())
	}
	assert.Equal(t, counts, missed(relabelled("kubectl-label")...), "the label's new owner")
	assert.Equal(t, counts, missed(rolledOut("kubectl-rollout", plugin), rolledOut("gpu-operator", plugin)), "a later write hides no earlier one")
	assert.Equal(t, doubted, missed(replaced(daemon)))
}

func TestInterventionNamesObjectManagerAndTime(t *testing.T) {
	got := rebooting(t).play(amid(cordoned("kubectl"), uncordoned, deleted(daemon), replaced(daemon))...).verdict()
	assert.Equal(t, []api.Intervention{
		{What: "cordoned", Object: "node n1", Manager: "kubectl", At: api.At(epoch.Add(3 * time.Second))},
		{What: "deleted", Object: "pod ns/daemon", Manager: "unknown", At: api.At(epoch.Add(5 * time.Second))},
	}, got.Interventions)
}
