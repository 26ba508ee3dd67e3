package judge

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rejoin/rejoin/api"
)

// A site is the survey of an idle clique with the driver installed.
type site struct{ Survey }

func idleSite() site {
	controller := Controller{Meta: object(KindDeployment, "controller", "helm"), Containers: []Container{{Name: "compute-domain"}}}
	return site{Survey{
		ServesDomains: true,
		Nodes:         map[string]Node{target: healthyNode(target), peer: healthyNode(peer)},
		Cliques:       map[string][]string{clique: {target, peer}},
		Pods:          map[string][]Pod{target: healthy().Pods[:2]},
		Claims:        map[Ref]Claim{}, Domains: map[string]Domain{}, Controllers: []Controller{controller},
	}}
}

func (s *site) plugin() *Container     { return &s.Pods[target][0].Containers[0] }
func (s *site) controller() *Container { return &s.Controllers[0].Containers[0] }

func (s *site) edit(name string, edit func(*Node)) {
	n := s.Nodes[name]
	edit(&n)
	s.Nodes[name] = n
}

// run adds a pod of the DaemonSet owner, holding the given claims.
func (s *site) run(node, owner string, claims ...Claim) *Pod {
	p := healthyPod(owner, Container{Name: "main"})
	for _, c := range claims {
		s.Claims[c.Ref], p.Claims = c, append(p.Claims, PodClaim{c.Name, c.Name})
	}
	s.Pods[node] = append(s.Pods[node], p)
	return &s.Pods[node][len(s.Pods[node])-1]
}

// channel adds a domain, and returns a claim on its channel.
func (s *site) channel(name string) Claim {
	s.Domains[name] = Domain{Meta: Meta{Ref: ref(KindDomain, name), UID: name}, Template: name + "-channel"}
	return Claim{Meta: Meta{Ref: ref(KindClaim, name+"-channel")}, DomainUID: name}
}

func gpuClaim(held bool) Claim { return Claim{Meta: Meta{Ref: ref(KindClaim, "gpu")}, HoldsGPU: held} }

func reasons(findings []api.Finding) (all []api.Reason) {
	for _, f := range findings {
		all = appendNew(all, f.Reason)
	}
	return all
}

func (s *site) assess(members ...string) Assessment {
	return Assess(api.NodeRequest{Node: target, Members: members}, Rules{}, s.Survey)
}

func TestOwnershipIsReadFromTheDeclaration(t *testing.T) {
	env := func(values ...string) (c Container) {
		for _, v := range values {
			c.Env = append(c.Env, Variable{Name: "IMEX_MODE", Value: v, Indirect: v == ""})
		}
		return c
	}
	flags := func(line string) Container {
		return Container{Argv: []string{"bash", "-c", line}, Env: env("driverManaged").Env}
	}
	const unknown api.OwnershipMode = ""
	for name, c := range map[string]struct {
		declared Container
		want     api.OwnershipMode
	}{
		"nothing":          {Container{}, api.DriverManagedMode},
		"variable":         {env("hostManaged"), api.HostManagedMode},
		"last duplicate":   {env("hostManaged", "driverManaged"), api.DriverManagedMode},
		"flag with =":      {flags("run --imex-mode=hostManaged -v 4"), api.HostManagedMode},
		"flag with quotes": {flags(`set -e; run --imex-mode "hostManaged"`), api.HostManagedMode},
		"another flag":     {flags("run --imex-mode-x=hostManaged"), api.DriverManagedMode},
		"shell variable":   {flags("run --imex-mode=${MODE}"), unknown},
		"valueFrom":        {env(""), unknown},
		"envFrom":          {Container{EnvFrom: true}, unknown},
		"envFrom and env":  {Container{EnvFrom: true, Env: env("driverManaged").Env}, api.DriverManagedMode},
		"unheard of":       {env("fabricManaged"), unknown},
	} {
		s := idleSite()
		for _, container := range []*Container{s.plugin(), s.controller()} {
			container.Argv, container.Env, container.EnvFrom = c.declared.Argv, c.declared.Env, c.declared.EnvFrom
		}
		got := s.assess()
		assert.Equal(t, c.want, got.Subject.Driver.Mode, name)
		want := map[api.OwnershipMode][]api.Reason{unknown: {api.OwnershipUnknown}, api.HostManagedMode: {api.HostManaged}}
		assert.Equal(t, want[c.want], reasons(got.Findings), name)
	}

	s := idleSite()
	s.plugin().Env = env("hostManaged").Env
	assert.Equal(t, []api.Reason{api.OwnershipUnknown}, reasons(s.assess().Findings), "controller and plugin disagree")
}

func TestPublisher(t *testing.T) {
	enabled := func(s *site) { s.plugin().Env = []Variable{{Name: "GPU_CLIQUE_LABEL_ENABLED", Value: "true"}} }
	flag := func(text string) func(*site) { return func(s *site) { s.plugin().Argv = []string{"run " + text} } }
	noDiscovery := func(s *site) { s.Pods[target] = s.Pods[target][:1] }
	wroteIt := func(s *site) {
		s.Nodes[target].Writes.Labels[CliqueLabel] = []Write{{Manager: "compute-domain-kubelet-plugin"}}
	}
	for name, c := range map[string]struct {
		setup []func(*site)
		want  api.Publisher
	}{
		"discovery":             {nil, api.DevicePlugin},
		"driver, by variable":   {[]func(*site){noDiscovery, enabled}, api.Driver},
		"driver, by bare flag":  {[]func(*site){noDiscovery, flag("--gpu-clique-label-enabled -v 4")}, api.Driver},
		"flag beats variable":   {[]func(*site){noDiscovery, enabled, flag("--gpu-clique-label-enabled=false")}, api.UnknownPublisher},
		"both, discovery wrote": {[]func(*site){enabled}, api.DevicePlugin},
		"both, driver wrote":    {[]func(*site){enabled, wroteIt}, api.Driver},
		"driver wrote, now off": {[]func(*site){wroteIt}, api.DevicePlugin},
	} {
		s := idleSite()
		for _, setup := range c.setup {
			setup(&s)
		}
		got := s.assess()
		assert.Equal(t, c.want, got.Subject.Driver.Publisher, name)
		assert.Equal(t, c.want == api.UnknownPublisher, len(got.Findings) > 0, name)
		assert.Empty(t, got.Warnings, name)
	}

	s := idleSite()
	delete(s.Nodes[target].Labels, stampLabel)
	assert.Equal(t, api.WarnIndirectEvidence, s.assess().Warnings[0].Code)
}

func TestAssess(t *testing.T) {
	onTarget := func(edit func(*Node)) func(*site) { return func(s *site) { s.edit(target, edit) } }
	for want, setup := range map[api.Reason]func(*site){
		api.NodeNotFound:   func(s *site) { delete(s.Nodes, target) },
		api.NodeNotReady:   onTarget(func(n *Node) { n.Ready = false }),
		api.NodeCordoned:   onTarget(func(n *Node) { n.Unschedulable = true }),
		api.NoCliqueLabel:  onTarget(func(n *Node) { delete(n.Labels, CliqueLabel) }),
		api.ProtectedNode:  onTarget(func(n *Node) { n.Labels["node-role.kubernetes.io/control-plane"] = "" }),
		api.TooFewMembers:  func(s *site) { s.edit(peer, func(n *Node) { n.Unschedulable = true }) },
		api.DriverNotFound: func(s *site) { s.Controllers = nil },
	} {
		s := idleSite()
		setup(&s)
		assert.Equal(t, []api.Reason{want}, reasons(s.assess().Findings))
	}
	s := idleSite()
	assert.Equal(t, []string{target, peer}, s.assess().Subject.Members)
	assert.Equal(t, []api.Reason{api.NodeNotFound}, reasons(s.assess(peer, "n3").Findings))
}

func TestIdle(t *testing.T) {
	const probe = "isv-sdn20-02-0a1b2c3d"
	harness, adopted := Excuse{Harness: true}, Excuse{Domain: ref(KindDomain, "train")}
	declared := Excuse{Domain: adopted.Domain, GPUs: true}
	harnessProbe := func(s *site) { s.run(peer, probe+"-claim", s.channel(probe)) }
	training := func(s *site) { s.run(peer, "train", s.channel("train")).RequestsGPU = true }
	spent := func(s *site) {
		s.Budgets = []Budget{{ref("PodDisruptionBudget", "db"), labels.SelectorFromSet(labels.Set{"app": "db"})}}
	}
	for name, c := range map[string]struct {
		setup  func(*site)
		excuse Excuse
		says   string // nothing, if it is idle
	}{
		"plain pod":         {setup: func(s *site) { s.run(target, "web") }},
		"GPU by resource":   {setup: func(s *site) { s.run(target, "llm").RequestsGPU = true }, says: "ns/llm on n1"},
		"GPU on a peer":     {setup: func(s *site) { s.run(peer, "llm", gpuClaim(true)) }, says: "ns/llm on n2"},
		"GPU elsewhere":     {setup: func(s *site) { s.run("n3", "llm", gpuClaim(true)) }},
		"adminAccess":       {setup: func(s *site) { s.run(target, "dcgm", gpuClaim(false)) }},
		"terminating":       {setup: func(s *site) { s.run(peer, "llm", gpuClaim(true)).Terminating = true }, says: "ns/llm"},
		"finished":          {setup: func(s *site) { s.run(peer, "llm", gpuClaim(true)).Finished = true }},
		"unread claim":      {setup: func(s *site) { s.run(peer, "llm").Claims = []PodClaim{{Name: "new"}} }, says: "ns/llm"},
		"another domain":    {setup: func(s *site) { s.run(peer, "train", s.channel("train")) }, says: "another domain, computedomain ns/train"},
		"leftover label":    {setup: func(s *site) { s.Nodes[peer].Labels[DomainLabel] = s.channel("old").DomainUID }, says: "ns/old"},
		"adopted":           {setup: func(s *site) { s.run(peer, "train", s.channel("train")) }, excuse: adopted},
		"adopted, GPUs":     {setup: training, excuse: adopted, says: "own pods hold GPUs"},
		"declared idle":     {setup: training, excuse: declared},
		"only its own pods": {setup: func(s *site) { training(s); s.run(peer, "llm").RequestsGPU = true }, excuse: declared, says: "ns/llm"},
		"budget spent":      {setup: func(s *site) { spent(s); s.run(target, "db").Labels["app"] = "db" }, says: "disruption budget db"},
		"budget on a peer":  {setup: func(s *site) { spent(s); s.run(peer, "db").Labels["app"] = "db" }},

		"harness probe":             {setup: harnessProbe, excuse: harness},
		"harness, not excused":      {setup: harnessProbe, says: probe},
		"harness name, with GPU":    {setup: func(s *site) { s.run(peer, probe+"-claim", s.channel(probe)).RequestsGPU = true }, excuse: harness, says: probe},
		"harness name, two claims":  {setup: func(s *site) { s.run(peer, probe+"-claim", s.channel(probe), gpuClaim(false)) }, excuse: harness, says: probe},
		"harness domain, other pod": {setup: func(s *site) { s.run(peer, "llm", s.channel(probe)) }, excuse: harness, says: "ns/llm"},
		"nearly the harness name":   {setup: func(s *site) { s.run(peer, probe+"x-claim", s.channel(probe+"x")) }, excuse: harness, says: probe},
	} {
		s := idleSite()
		c.setup(&s)
		findings, warnings := Idle(target, []string{target, peer}, c.excuse, s.Survey)
		if c.says == "" {
			assert.Empty(t, findings, name)
			assert.Equal(t, c.excuse.Harness, len(warnings) == 1, name)
		} else if assert.Equal(t, []api.Reason{api.DomainBusy}, reasons(findings), name) {
			assert.Contains(t, Stop(api.Report{}, findings).Message, c.says, name)
		}
	}
}

func TestPinned(t *testing.T) {
	sameClique := Placement{Affinity: &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: CliqueLabel, LabelSelector: &metav1.LabelSelector{}}},
	}}}
	for name, c := range map[string]struct {
		kind  string
		owner Controller
		spare string // the clique of a third node
		says  string // nothing, if it is pinned
	}{
		"bare pod":             {says: "has no owner"},
		"DaemonSet":            {kind: KindDaemonSet, spare: clique},
		"nowhere else to go":   {kind: KindReplicaSet},
		"a spare node":         {kind: KindReplicaSet, spare: clique, says: "on n3 instead"},
		"another rack":         {kind: KindStatefulSet, spare: "V.1", says: "on n3 instead"},
		"bound to its clique":  {kind: KindStatefulSet, owner: Controller{Placement: sameClique}, spare: "V.1"},
		"bound by a selector":  {kind: KindJob, owner: Controller{Placement: Placement{NodeSelector: map[string]string{"pool": "a"}}}, spare: clique},
		"Job that gives up":    {kind: KindJob, owner: Controller{GivesUp: true}, says: "would fail rather"},
		"custom, a spare node": {kind: "TrainingJob", spare: clique, says: "on n3 instead"},
	} {
		s := idleSite()
		s.run(target, "train", s.channel("train"))
		s.Nodes["n3"] = Node{Name: "n3", Labels: map[string]string{CliqueLabel: c.spare}}
		subject := Subject{Node: target, Clique: clique, Members: []string{target, peer}, Domain: ref(KindDomain, "train")}
		if c.owner.Ref = ref(c.kind, "train"); c.kind != "" {
			subject.Owners = []Ref{c.owner.Ref}
		}
		if c.owner.Builtin() {
			s.Controllers = append(s.Controllers, c.owner)
		}
		findings := Pinned(subject, s.Survey)
		if c.says == "" {
			assert.Empty(t, findings, name)
		} else if assert.Equal(t, []api.Reason{api.WorkloadNotPinned}, reasons(findings), name) {
			assert.Contains(t, findings[0].Message, c.says, name)
		}
	}
}

func TestUnchangedRefusesANodeThatHasBootedOrLostAPeer(t *testing.T) {
	s, subject := idleSite(), healthy().subject
	assert.Empty(t, Unchanged(subject, "n1-boot-0", Rules{}, s.Survey))
	assert.Len(t, Unchanged(subject, "earlier", Rules{}, s.Survey), 1)
	s.edit(peer, func(n *Node) { n.Ready = false })
	assert.Len(t, Unchanged(subject, "n1-boot-0", Rules{}, s.Survey), 1)
}
