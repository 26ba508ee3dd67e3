package gate

import (
	"cmp"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/maintenance"
)

// A hazard is something that one guard objects to.
type hazard struct {
	reason api.Reason
	arises func(*site)
}

func onTarget(edit func(*kube.Node)) func(*site) { return func(s *site) { s.edit(target, edit) } }

func rebooting(node string, by api.Holder) func(*site) {
	return func(s *site) {
		s.Reboots = []Reboot{{Node: node, Holder: by, BootID: node + "-boot", BlocksUntil: now.Add(time.Minute)}}
	}
}

func repairing(node string) func(*site) {
	return func(s *site) {
		s.Remediators.Repairs = []maintenance.Repair{{Ref: ref("RebootNode", "repair"), Node: node, Open: true}}
	}
}

const driverLabel = "nvidia.com/cuda.driver-version.full"

// hazards can be there at any time.
var hazards = map[string]hazard{
	"no such node":  {api.NodeNotFound, func(s *site) { delete(s.Nodes, target) }},
	"not Ready":     {api.NodeNotReady, onTarget(func(n *kube.Node) { n.Ready = false })},
	"unlabelled":    {api.NoCliqueLabel, onTarget(func(n *kube.Node) { delete(n.Labels, kube.CliqueLabel) })},
	"control plane": {api.ProtectedNode, onTarget(func(n *kube.Node) { n.Labels["node-role.kubernetes.io/control-plane"] = "" })},
	// https://github.com/NVIDIA/NVSentinel/issues/458
	"left cordoned":    {api.NodeCordoned, onTarget(func(n *kube.Node) { n.Unschedulable = true })},
	"quarantined":      {api.NodeCordoned, onTarget(func(n *kube.Node) { n.Annotations[maintenance.QuarantineMark] = "[{}]" })},
	"the worker's own": {api.ProtectedNode, func(s *site) { s.OwnNode = target }},
	"unqualified host": {api.HostNotQualified, func(s *site) { s.Subject.HostDigest = "sha256:abc" }},
	"unknown check":    {api.EvidenceUnavailable, func(s *site) { s.Subject.Test.Checks = []api.Stage{"from_the_future"} }},
	"no driver":        {api.DriverNotFound, func(s *site) { s.Controllers = nil }},
	"controller off":   {api.DriverUnhealthy, func(s *site) { s.Controllers[0].Stopped, s.Controllers[0].Down = true, true }},
	"controller down":  {api.DriverUnhealthy, func(s *site) { s.Controllers[0].Down = true }},
	"plugin broken":    {api.DriverUnhealthy, func(s *site) { s.plugin().Ready = false }},
	"plugin starting": {api.DriverUnhealthy, func(s *site) {
		s.plugin().Ready, s.Pods[target][0].Created, s.Subject.Timeouts.DomainForms = false, now, api.Duration(time.Minute)
	}},
	"no slice":           {api.DriverUnhealthy, func(s *site) { s.Channels = map[string]bool{target: false} }},
	"peer's plugin gone": {api.DriverUnhealthy, func(s *site) { s.Channels = map[string]bool{peer: true} }},
	"probe refused":      {api.ProbeRefused, func(s *site) { s.ProbeRefusal = finding.One(api.ProbeRefused, "", "quota") }},
	"no peer":            {api.TooFewMembers, func(s *site) { s.Subject.Members = []string{target} }},
	"peer down":          {api.NodeNotReady, func(s *site) { s.edit(peer, func(n *kube.Node) { n.Ready = false }) }},
	"peer gone":          {api.NodeNotFound, func(s *site) { delete(s.Nodes, peer) }},
	"no such domain":     {api.DomainNotFormed, func(s *site) { s.adopt(ref(kube.KindDomain, "train")) }},
	"bare pod":           {api.WorkloadNotPinned, func(s *site) { s.run(target, "train", s.channel("train")); s.adopt(ref(kube.KindDomain, "train")) }},
	"not listed":         {api.NotInInventory, func(s *site) { s.Listed = false }},
	"outside NVLink":     {api.NotNVLink, func(s *site) { s.OutsideNVLink, s.OwnNode = true, target }},
	"rebooted before":    {api.AlreadyRebooted, rebooting(target, us)},
	"peer rebooting":     {api.CliqueLocked, rebooting(peer, others)},
	"another's lock":     {api.CliqueLocked, func(s *site) { s.Lock = Lock{clique, others, now.Add(time.Minute)} }},
	"missing right":      {api.Forbidden, func(s *site) { s.Forbidden = finding.One(api.Forbidden, "", "no watch") }},
	"breaker unknown": {api.BreakerTripped, func(s *site) {
		s.Remediators.Unread = map[maintenance.Product]string{maintenance.NVSentinel: "timeout"}
	}},
	"tenant on a peer": {api.DomainBusy, func(s *site) { s.run(peer, "llm").Resources = oneGPU }},
	"another driver": {api.DriverMismatch, func(s *site) {
		s.Subject.GPUDriver, s.Nodes[target].Labels[driverLabel], s.Nodes[peer].Labels[driverLabel] = "590.44.01", "590.44.01", "580.95.05"
	}},
	"swapped":           {api.IdentityMismatch, func(s *site) { s.Subject.SystemUUID = "as-planned" }},
	"another's window":  {api.InMaintenance, func(s *site) { s.Covered = map[string][]api.Holder{peer: {others}} }},
	"peer under repair": {api.InMaintenance, repairing(peer)},
	"under repair":      {api.NodeCordoned, repairing(target)},
	"budget spent": {api.DomainBusy, func(s *site) {
		s.serve(target, "db")
		s.Budgets = []kube.Budget{{Ref: ref("PodDisruptionBudget", "all"), Selects: func(map[string]string) bool { return true }}}
	}},
	"another machine": {api.IdentityMismatch, func(s *site) { s.BMC = finding.One(api.IdentityMismatch, "", "swapped") }},
}

// lateHazards can only befall a run that has begun.
var lateHazards = map[string]hazard{
	"expired":       {api.Expired, func(s *site) { s.Until = now }},
	"lock lost":     {api.CliqueLocked, func(s *site) { s.Lock = Lock{} }},
	"window lost":   {api.Expired, func(s *site) { s.Due.Unmarked = []string{peer} }},
	"booted":        {api.NodeNotReady, onTarget(func(n *kube.Node) { n.BootID = "other" })},
	"moved":         {api.CliqueLocked, func(s *site) { s.Subject.Clique = "V.1" }},
	"peer silent":   {api.NodeNotReady, func(s *site) { s.Due.Silent = []string{peer} }},
	"peer booted":   {api.NodeNotReady, func(s *site) { s.Due.Booted = []string{"n2 booted unasked"} }},
	"domain unseen": {api.DomainNotFormed, func(s *site) { s.Due.Domain = judge.Finding{} }},
	"cancelled":     {api.Cancelled, func(s *site) { s.Due.Cancelled = true }},
}

func TestPlanAndLastLookAgree(t *testing.T) {
	assert.Empty(t, idleSite().Objections(All))
	assert.Empty(t, dueSite().Objections(All))
	for name, h := range hazards {
		plan, due := idleSite(), dueSite()
		h.arises(plan)
		h.arises(due)
		assert.Equal(t, []api.Reason{h.reason}, reasons(plan.Objections(All)), name)
		assert.Equal(t, plan.Objections(All), due.Objections(All), name)
	}
}

func TestLastLookSeesWhatHasBefallenTheRun(t *testing.T) {
	for name, h := range lateHazards {
		s := dueSite()
		h.arises(s)
		assert.Equal(t, []api.Reason{h.reason}, reasons(s.Objections(All)), name)
	}
}

func TestEveryGuardHasAHazardOfItsOwn(t *testing.T) {
	all := slices.Concat(slices.Collect(maps.Values(hazards)), slices.Collect(maps.Values(lateHazards)))
	for i, guard := range guards {
		assert.True(t, slices.ContainsFunc(all, func(h hazard) bool {
			s := dueSite()
			h.arises(s)
			return len(guard.objects(&s.Case)) > 0
		}), "nothing above makes guard %d object", i)
	}
}

func TestOthersHoldNoCliqueForEver(t *testing.T) {
	for name, passes := range map[string]func(*site){
		"the node is back":  func(s *site) { s.edit(peer, func(n *kube.Node) { n.BootID = "new" }) },
		"its time has gone": func(s *site) { s.At = now.Add(2 * time.Minute) },
	} {
		s := idleSite()
		rebooting(peer, others)(s)
		s.Lock = Lock{clique, others, now.Add(-time.Second)}
		passes(s)
		assert.Empty(t, s.Objections(All), name)
	}
}

func TestWindowKeepsOutAllButItsOwnWork(t *testing.T) {
	objects := func(holder api.Holder, within ...string) bool {
		s := idleSite()
		s.Cliques, s.Covered, s.Windows = map[string][]string{clique: {target, peer, "n3"}}, map[string][]api.Holder{"n3": {holder}}, within
		return len(s.Objections(All)) > 0
	}
	assert.True(t, objects(others), "a node of the clique that is no member")
	assert.True(t, objects(others, "a third"))
	assert.False(t, objects(others, others.Workflow))
	assert.False(t, objects(us))
}

func TestCampaignWaitsOnlyForWhatMayPass(t *testing.T) {
	waits := map[string]Kind{
		"peer rebooting": CliqueWaits, "another's lock": CliqueWaits, "tenant on a peer": CliqueWaits, "another's window": CliqueWaits, "peer under repair": CliqueWaits,
		"controller down": CliqueWaits, "plugin starting": CliqueWaits, "budget spent": NodeWaits,
	}
	for name, h := range hazards {
		s := idleSite()
		h.arises(s)
		assert.Equal(t, s.Objections(All), s.Objections(cmp.Or(waits[name], Lasting)), name)
	}
}
