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
	pass         = "pass"
	notConfirmed = "fail reboot_not_confirmed -reboot -node -label -daemon -domain"
	noLabel      = "fail clique_label_not_republished -label"
	noDaemon     = "fail daemon_not_rescheduled -daemon -domain"
	noDomain     = "fail domain_not_ready -domain"
)

func TestRebootIsProvedByTheBootIDAlone(t *testing.T) {
	tell(t, map[string]story{
		"healthy":                 {events: recovers(), want: pass, says: "n1 rejoined ns/domain unaided, 9s after"},
		"nothing happens":         {want: notConfirmed, says: "reads Ready"},
		"stays down":              {events: []event{goesDown}, want: notConfirmed, says: "is down"},
		"only restarts":           {events: append([]event{goesDown}, recovers("boot")...), want: notConfirmed},
		"empty boot ID":           {events: append(recovers("boot"), func(w *world) { w.node().BootID = "" }), want: notConfirmed},
		"the Node is gone":        {events: []event{func(w *world) { w.Nodes = w.Nodes[1:] }}, want: notConfirmed, says: "no Node n1"},
		"second boot":             {events: append(recovers(), recovers()...), want: "fail unexpected_reboot", says: "n1-boot-1 became n1-boot-2"},
		"second boot, no Event":   {events: append(recoversThen(dropsEvents), recovers()...), want: "fail unexpected_reboot"},
		"a peer boots":            {events: amid(func(w *world) { w.peer().BootID = "other" }), want: "fail unexpected_reboot", says: "n2 booted"},
		"an earlier run's Events": {setup: together(boots, boots, turnsReady), events: recovers(), want: pass},
	})
}

func TestBootBeforeTheRequestIsNotOurs(t *testing.T) {
	w := rebooting(t)
	w.ledger.RequestedAt = time.Time{}
	w.play(recovers()...).ledger.RequestedAt = w.now
	assert.Equal(t, "fail unexpected_reboot", gist(w.verdict()))
}

func TestRequestThatMayNotHaveArrivedBlamesNoNode(t *testing.T) {
	unknown := api.NewReport("run", target)
	unknown.Evidence.Reset.Outcome = api.ResetUnknown
	assert.Equal(t, api.Error, rebooting(t).play(after(time.Hour)).ledger.Conclude(unknown).Verdict)
	assert.Equal(t, api.Fail, rebooting(t).play(goesDown, after(time.Hour)).ledger.Conclude(unknown).Verdict)
}

func TestFailedTaskIsTheBMCsFault(t *testing.T) {
	failing := func(w *world) { w.ledger.Task = Task{Failure: "Exception: no power", FailedAt: w.now} }
	w := rebooting(t).play(failing, together())
	assert.True(t, w.ledger.Decided(), "a heartbeat has shown that the node is still up")
	assert.Equal(t, "error bmc_rejected -reboot -node -label -daemon -domain", gist(w.verdict()))
	assert.Contains(t, w.verdict().Message, "Exception: no power")

	rebootsEvenSo := rebooting(t).play(dies(target), failing, after(20*time.Second), together(boots, func(w *world) { delete(w.diedAt, target) }))
	assert.Equal(t, pass, gist(rebootsEvenSo.play(recovers("boot")...).verdict()))
}

func TestNodeStage(t *testing.T) {
	const unschedulable = "fail node_not_schedulable -node"
	tell(t, map[string]story{
		"never Ready":    {events: recovers("ready"), want: "fail node_not_registered -node"},
		"cordoned":       {events: amid(cordoned("gpu-operator")), want: unschedulable, says: "by gpu-operator"},
		"new taint":      {events: amid(tainted("npd", "unhealthy")), want: unschedulable, says: "unhealthy:NoSchedule"},
		"built-in taint": {events: amid(tainted("kube-controller-manager", "node.kubernetes.io/disk-pressure")), want: unschedulable},
		"old taint":      {setup: tainted("kubectl-taint", "reserved"), events: recovers(), want: pass},
		"lifted taint":   {events: amid(tainted("cilium-agent", "starting"), untainted), want: pass},
		"Node recreated": {events: amid(func(w *world) { w.node().UID = "n1-2" }), want: pass},
	})
}

func TestLabelStage(t *testing.T) {
	moves, movesPeer := labelled("nfd-master", kube.CliqueLabel, "U.2"), func(w *world) { w.peer().Labels[kube.CliqueLabel] = "U.2" }
	noPeerLabel := func(w *world) { delete(w.peer().Labels, kube.CliqueLabel) }
	const changed = "fail clique_changed -label"
	tell(t, map[string]story{
		"removed":                        {events: amid(unlabelled(kube.CliqueLabel)), want: noLabel, says: "no clique label"},
		"removed and restored":           {events: amid(unlabelled(kube.CliqueLabel), labelled("nfd-master", kube.CliqueLabel, clique)), want: pass},
		"discovery never runs":           {events: recovers(discovery), want: noLabel, says: "GPU feature discovery has not run since"},
		"no new stamp":                   {events: recovers("stamp"), want: noLabel, says: "has not published since"},
		"old stamp, clock back":          {events: append([]event{skewed(-2 * time.Hour)}, recovers("stamp")...), want: noLabel},
		"stamp older than the container": {events: append(amid(stamps)[:3], recovers("boot", "stamp")...), want: noLabel},
		"NTP sets the clock back before the stamp": {
			events: slices.Insert(append([]event{skewed(28000 * time.Second)}, recovers()...), 6, skewed(0)), want: pass,
		},
		"and there is no new stamp": {events: slices.Insert(append([]event{skewed(28000 * time.Second)}, recovers("stamp")...), 6, skewed(0)), want: noLabel},
		"stamp is no number":        {events: recoversThen(labelled("nfd-master", kube.StampLabel, "soon")), want: noLabel},
		"other clique":              {events: amid(moves), want: changed, says: "n1 is in clique U.2, but n2 is in U.1"},
		"its peer has moved":        {events: amid(movesPeer), want: changed},
		"all have moved":            {events: amid(moves, movesPeer), want: pass},
		"no peer label":             {events: amid(noPeerLabel), want: pass},
		"moved, no peer label":      {events: amid(moves, noPeerLabel), want: changed},

		"driver":            {setup: driverPublishes, events: recovers(discovery, "stamp"), want: pass},
		"driver never runs": {setup: driverPublishes, events: recovers(plugin), want: noLabel, says: "kubelet plugin"},
		"driver, no slice":  {setup: driverPublishes, events: recovers("slice"), want: noLabel, says: "ResourceSlice"},
		"driver, old slice": {setup: driverPublishes, events: recoversThen(func(w *world) { w.Slices[0].UID = "slice-0" }), want: noLabel},
		"driver, GPU slice": {setup: driverPublishes, events: recoversThen(func(w *world) { w.Slices[0].Driver = "gpu.nvidia.com" }), want: noLabel},
		"driver leaves the old label": {
			setup: driverPublishes, events: amid(func(w *world) { w.pod(daemon).Labels[kube.DaemonCliqueLabel] = "" }), want: noLabel + " -domain",
		},

		"indirect":            {setup: noTimestamp, events: recovers("stamp"), want: pass, says: "unaided, 1m"},
		"indirect never runs": {setup: noTimestamp, events: recovers("stamp", discovery), want: noLabel},
		"indirect dies young": {setup: noTimestamp, events: append(recovers("stamp"), after(50*time.Second), crashes(discovery)), want: noLabel},
		"indirect, unattached": {
			setup: noTimestamp, events: append(recovers("stamp"), func(w *world) { w.Features[0].Clique = "" }), want: noLabel, says: "NodeFeature",
		},
	})
}

func TestDaemonStage(t *testing.T) {
	tell(t, map[string]story{
		"stale":                        {events: recovers(daemon), want: noDaemon, says: "from before the reboot"},
		"crashes":                      {events: recoversThen(crashes(daemon)), want: noDaemon, says: "(CrashLoopBackOff)"},
		"pod not Ready":                {events: recoversThen(func(w *world) { w.pod(daemon).Ready = false }), want: noDaemon},
		"container not ready":          {events: recoversThen(func(w *world) { w.pod(daemon).Containers[0].Ready = false }), want: noDaemon},
		"finished":                     {events: recoversThen(func(w *world) { w.pod(daemon).Finished = true }), want: noDaemon},
		"another domain's":             {events: amid(func(w *world) { w.pod(daemon).Labels[kube.DomainLabel] = "other" }), want: noDaemon, says: "no daemon pod"},
		"plugin is down":               {events: append(recovers(plugin, daemon), crashes(plugin)), want: noDaemon, says: "kubelet plugin is not Ready"},
		"restarted under the old boot": {events: append([]event{starts(daemon)}, recovers(daemon)...), want: noDaemon},
		"back from the first of two boots": {
			events: append(recovers(), recovers(daemon)...), want: "fail unexpected_reboot -daemon -domain",
		},
	})
}

func TestDomainStage(t *testing.T) {
	notReady := func(e *kube.Entry) { e.Status = "NotReady" }
	indexed := func(member int, index int64) event { return entry(member, func(e *kube.Entry) { e.Index = &index }) }
	inStatus := func(edit func(*kube.Domain)) []event { return recoversThen(func(w *world) { edit(w.domain()) }) }
	inClique := func(edit func(*kube.Clique)) []event { return recoversThen(func(w *world) { edit(&w.Cliques[0]) }) }
	tell(t, map[string]story{
		"reads NotReady":                 {events: inStatus(func(d *kube.Domain) { d.Status = "NotReady" }), want: noDomain, says: "reads NotReady"},
		"has no status":                  {events: inStatus(func(d *kube.Domain) { d.Status = "" }), want: noDomain, says: "no status"},
		"is being deleted":               {events: inStatus(func(d *kube.Domain) { d.Terminating = true }), want: noDomain, says: "gone or going"},
		"lacks a member":                 {events: inStatus(func(d *kube.Domain) { d.Entries = d.Entries[:1] }), want: noDomain, says: "lacks 1 of its 2 members: n2"},
		"lists the target twice":         {events: inStatus(func(d *kube.Domain) { d.Entries = append(d.Entries, d.Entries[0]) }), want: noDomain, says: "2 times"},
		"old address":                    {events: recovers("entry"), want: noDomain, says: "stale entry"},
		"same address":                   {events: append(recovers("entry"), func(w *world) { w.pod(daemon).IP = "10.0.0.1" }), want: pass},
		"target NotReady":                {setup: oldDriver, events: amid(entry(0, notReady)), want: noDomain, says: "n1 as NotReady"},
		"peer NotReady":                  {setup: oldDriver, events: amid(entry(1, notReady)), want: noDomain, says: "n2 as NotReady"},
		"unknown status":                 {events: amid(entry(0, func(e *kube.Entry) { e.Status = "Failed" })), want: noDomain},
		"no entry status":                {setup: oldDriver, events: amid(entry(0, func(e *kube.Entry) { e.Status = "" })), want: pass},
		"in no clique":                   {setup: oldDriver, events: amid(entry(0, func(e *kube.Entry) { e.Clique = "" })), want: noDomain, says: "in no clique"},
		"in another clique":              {setup: oldDriver, events: amid(entry(0, func(e *kube.Entry) { e.Clique = "U.2" })), want: noDomain, says: "clique U.2"},
		"daemon lost its clique":         {events: amid(func(w *world) { w.pod(daemon).Labels[kube.DaemonCliqueLabel] = "" }), want: noDomain, says: "stale entry"},
		"frozen: clique NotReady":        {events: inClique(func(c *kube.Clique) { notReady(&c.Entries[1]) }), want: noDomain, says: "stale status"},
		"frozen: clique lacks it":        {events: inClique(func(c *kube.Clique) { c.Entries = c.Entries[1:] }), want: noDomain, says: "stale status"},
		"an index of its own":            {events: amid(indexed(0, 0), indexed(1, 1)), want: pass},
		"a peer's index":                 {events: amid(indexed(0, 1), indexed(1, 1)), want: noDomain, says: "index 1, which is that of n2"},
		"outside the fabric":             {events: amid(indexed(0, -1)), want: noDomain, says: "outside the fabric"},
		"dead peer":                      {events: amid(func(w *world) { w.peer().Ready = false }), want: noDomain, says: "n2, which is not Ready"},
		"a peer's daemon crashes":        {events: amid(func(w *world) { w.peersDaemon().Ready = false }), want: noDomain, says: "n2, whose daemon is not Ready"},
		"a peer's is another domain's":   {events: amid(func(w *world) { w.peersDaemon().Labels[kube.DomainLabel] = "other" }), want: noDomain, says: "n2, which has no daemon"},
		"workload stale":                 {events: recovers(workload), want: noDomain, says: "from before the reboot"},
		"workload crashes":               {events: recoversThen(crashes(workload)), want: noDomain, says: "ns/workload is not Ready"},
		"workload has no channel":        {events: amid(func(w *world) { w.pod(workload).Claims = nil }), want: noDomain, says: "no channel"},
		"another workload":               {events: amid(func(w *world) { w.pod(workload).Owner.Name = "other" }), want: noDomain, says: "has no pod on n1"},
		"rebuilt":                        {events: amid(rebuilt("argocd-controller")), want: pass},
		"workload claims another domain": {events: amid(func(w *world) { w.Claims[0].DomainUID = "other" }), want: noDaemon},
		"member in another clique from the start": {
			setup:  together(func(w *world) { w.peer().Labels[kube.CliqueLabel] = "V.1" }, entry(1, func(e *kube.Entry) { e.Clique = "V.1" })),
			events: recovers(), want: pass,
		},
		"new ReplicaSet of the same Deployment": {
			setup: func(w *world) { w.subject.Owners = append(w.subject.Owners, ref(kube.KindDeployment, "top")) },
			events: amid(func(w *world) {
				set := kube.Controller{Meta: kube.Meta{Ref: ref(kube.KindReplicaSet, "next"), Owner: ref(kube.KindDeployment, "top")}}
				w.Controllers, w.pod(workload).Owner = append(w.Controllers, set), set.Ref
			}),
			want: pass,
		},
	})
}

func TestNoBaselineIsTakenOfABrokenDomain(t *testing.T) {
	for says, broken := range map[string]event{
		"n1 is not Ready": goesDown,
		"does not exist":  func(w *world) { w.Domains = nil },
		"ns/daemon is not Ready (CrashLoopBackOff)": crashes(daemon),
		"n2, whose daemon":                          func(w *world) { w.peersDaemon().Ready = false },
		"lacks 1 of":                                func(w *world) { w.domain().Entries = w.domain().Entries[:1] },
	} {
		w := healthy()
		broken(w)
		_, whole := Capture(w.subject, w.Snapshot, w.now)
		assert.False(t, whole.Holds)
		assert.Contains(t, whole.Evidence, says)
	}
}

func TestDiagnosisSaysEachThingOnce(t *testing.T) {
	waiting := rebooting(t).play(recoversThen(crashes(daemon))...).ledger.Describe(api.NewReport("run", target))
	assert.Equal(t, []api.Diagnosis{{
		Stage: api.DaemonRescheduled, Component: "compute-domain daemon", Message: "the daemon pod ns/daemon is not Ready",
		LastState: "waiting, CrashLoopBackOff, last exit code 1", Events: []string{"BackOff: Back-off restarting failed container"},
		Command: "kubectl describe pod daemon -n ns",
	}, {
		Stage: api.DomainReady, Component: "compute-domain daemon", Message: "computedomain ns/domain has no ready daemon on n1",
		Events: []string{}, Command: "kubectl describe computedomain domain -n ns",
	}}, waiting.Diagnoses)
}

func TestWhatElseChangedIsAWarning(t *testing.T) {
	assert.Empty(t, rebooting(t).play(recovers()...).verdict().Warnings)

	got := rebooting(t).play(slices.Concat(recovers(), []event{starts(plugin), func(w *world) {
		w.node().Kernel, w.node().GPUs, w.Slices[0].Devices, w.pod(plugin).Containers[0].Image = "6.14", 3, 1, "driver:2"
	}})...).verdict()
	assert.Equal(t, pass, gist(got))
	assert.Equal(t, []string{
		"the kernel was 6.8 and is now 6.14",
		"the number of GPUs was 4 and is now 3",
		"the number of devices of compute-domain.nvidia.com was 2 and is now 1",
		"the DRA driver's image was driver:1 and is now driver:2",
	}, warned(got, api.WarnNodeChanged))
	assert.Equal(t, []string{"pod ns/plugin has more restarts than the reboot explains: 1"}, warned(got, api.WarnRestarts))
}
