package gate

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
)

func TestPinned(t *testing.T) {
	sameClique := kube.Placement{StaysInClique: true}
	for name, c := range map[string]struct {
		kind  string
		owner kube.Controller
		spare string // the clique of a third node
		says  string // nothing, if it is pinned
	}{
		"bare pod":             {says: "has no owner"},
		"DaemonSet":            {kind: kube.KindDaemonSet, spare: clique},
		"nowhere else to go":   {kind: kube.KindReplicaSet},
		"a spare node":         {kind: kube.KindReplicaSet, spare: clique, says: "on n3 instead"},
		"another rack":         {kind: kube.KindStatefulSet, spare: "V.1", says: "on n3 instead"},
		"bound to its clique":  {kind: kube.KindStatefulSet, owner: kube.Controller{Placement: sameClique}, spare: "V.1"},
		"bound by a selector":  {kind: kube.KindJob, owner: kube.Controller{Placement: kube.Placement{Matches: func(n kube.Node) bool { return n.Labels["pool"] == "a" }}}, spare: clique},
		"Job that gives up":    {kind: kube.KindJob, owner: kube.Controller{GivesUp: true}, says: "would fail rather"},
		"custom, a spare node": {kind: "TrainingJob", spare: clique, says: "on n3 instead"},
	} {
		s := idleSite()
		s.run(target, "train", s.channel("train"))
		s.Nodes["n3"] = kube.Node{Name: "n3", Labels: map[string]string{kube.CliqueLabel: c.spare}}
		s.adopt(ref(kube.KindDomain, "train"))
		if c.owner.Ref = ref(c.kind, "train"); c.kind != "" {
			s.Subject.Owners = []kube.Ref{c.owner.Ref}
		}
		if c.owner.Builtin() {
			s.Controllers = append(s.Controllers, c.owner)
		}
		findings := s.Objections(All)
		if c.says == "" {
			assert.Empty(t, findings, name)
		} else if assert.Equal(t, []api.Reason{api.WorkloadNotPinned}, reasons(findings), name) {
			assert.Contains(t, findings[0].Message, c.says, name)
		}
	}
}

func TestWhatAMemberMustBeDependsOnTheWorkload(t *testing.T) {
	cordoned, outside := func(n *kube.Node) { n.Unschedulable = true }, func(n *kube.Node) { n.Labels[kube.CliqueLabel] = "V.1" }
	adopted := func(s *site) {
		s.run(target, "train", s.channel("train"))
		s.adopt(ref(kube.KindDomain, "train"))
		s.Subject.Owners = []kube.Ref{ref(kube.KindDaemonSet, "train")}
	}
	alone := func(s *site) { s.Exemption = Exemption{Harness: true} }
	for name, c := range map[string]struct {
		workload func(*site)
		peer     func(*kube.Node)
		want     []api.Reason
	}{
		"a probe cannot land on a cordoned member":  {func(*site) {}, cordoned, []api.Reason{api.NodeCordoned}},
		"a probe stays in one clique":               {func(*site) {}, outside, []api.Reason{api.TooFewMembers}},
		"an adopted pod is there already":           {adopted, cordoned, nil},
		"an adopted domain needs a peer in its own": {adopted, outside, []api.Reason{api.TooFewMembers}},
		"the reboot alone needs no peer":            {alone, outside, nil},
		"but it waits for one that is down":         {alone, func(n *kube.Node) { n.Ready = false }, []api.Reason{api.NodeNotReady}},
	} {
		s := idleSite()
		c.workload(s)
		s.edit(peer, c.peer)
		assert.Equal(t, c.want, reasons(s.Objections(All)), name)
	}
}
