package gate

import (
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/seq"
)

// The site is an idle clique of two nodes, with the driver installed. The target is n1.
const target, peer, clique = "n1", "n2", "U.1"

var (
	now        = time.Date(2026, 12, 25, 2, 0, 0, 0, time.UTC)
	us, others = api.Holder{Workflow: "us", Token: "1"}, api.Holder{Workflow: "others", Token: "2"}
)

type site struct{ Case }

func ref(kind, name string) kube.Ref { return kube.Ref{Kind: kind, Namespace: "ns", Name: name} }

func healthyNode(name string) kube.Node {
	return kube.Node{
		Name: name, BootID: name + "-boot", Ready: true, Labels: map[string]string{kube.CliqueLabel: clique, kube.StampLabel: "1"},
		Annotations: map[string]string{}, Writes: kube.NodeWrites{Labels: map[string][]kube.Write{}},
	}
}

func pod(name string, c kube.Container) kube.Pod {
	return kube.Pod{Meta: kube.Meta{Ref: ref(kube.KindPod, name), Owner: ref(kube.KindDaemonSet, name)}, Labels: map[string]string{}, Containers: []kube.Container{c}}
}

// idleSite is the site as a plan reads it.
func idleSite() *site {
	probe := ref(kube.KindDomain, "probe")
	return &site{Case{
		Spec: Spec{
			Holder: us, Until: now.Add(time.Hour), Exemption: Exemption{Domain: probe, Probe: true},
			Subject: judge.Subject{Node: target, Clique: clique, Members: []string{target, peer}, Domain: probe, Test: judge.CurrentTest()},
		},
		Reading: Reading{At: now, Listed: true, Survey: kube.Survey{
			ServesDomains: true,
			Nodes:         map[string]kube.Node{target: healthyNode(target), peer: healthyNode(peer)},
			Pods: map[string][]kube.Pod{target: {
				pod("plugin", kube.Container{Name: "compute-domains", Image: "driver:1", Ready: true}),
				pod("discovery", kube.Container{Name: "gfd", Argv: []string{"/usr/bin/gpu-feature-discovery"}}),
			}},
			Claims: map[kube.Ref]kube.Claim{}, Domains: map[string]kube.Domain{},
			Controllers: []kube.Controller{{Meta: kube.Meta{Ref: ref(kube.KindDeployment, "controller")}, Containers: []kube.Container{{Name: "compute-domain"}}}},
		}},
	}}
}

// dueSite is the same site in the last look before the request.
func dueSite() *site {
	s := idleSite()
	s.Lock, s.Due = s.LockFor(now, 0), &Due{BootID: "n1-boot", Domain: judge.Finding{Holds: true}}
	return s
}

func (s *site) plugin() *kube.Container { return &s.Pods[target][0].Containers[0] }

func (s *site) controller() *kube.Container { return &s.Controllers[0].Containers[0] }

func (s *site) edit(name string, edit func(*kube.Node)) {
	n := s.Nodes[name]
	edit(&n)
	s.Nodes[name] = n
}

// run adds a pod of the DaemonSet owner, holding the given claims.
func (s *site) run(node, owner string, claims ...kube.Claim) *kube.Pod {
	p := pod(owner, kube.Container{Name: "main"})
	for _, c := range claims {
		s.Claims[c.Ref], p.Claims = c, append(p.Claims, kube.PodClaim{Name: c.Name, Template: c.Name})
	}
	s.Pods[node] = append(s.Pods[node], p)
	return &s.Pods[node][len(s.Pods[node])-1]
}

// serve adds a pod that a drain would evict.
func (s *site) serve(node, owner string) *kube.Pod {
	p := s.run(node, owner)
	p.Owner.Kind = kube.KindReplicaSet
	return p
}

// channel adds a domain, and returns a claim on its channel.
func (s *site) channel(name string) kube.Claim {
	s.Domains[name] = kube.Domain{Meta: kube.Meta{Ref: ref(kube.KindDomain, name), UID: name}, Template: name + "-channel"}
	return kube.Claim{Meta: kube.Meta{Ref: ref(kube.KindClaim, name+"-channel")}, DomainUID: name}
}

func gpuClaim(held bool) kube.Claim {
	return kube.Claim{Meta: kube.Meta{Ref: ref(kube.KindClaim, "gpu")}, HoldsGPU: held}
}

func reasons(findings []api.Finding) (all []api.Reason) {
	for _, f := range findings {
		all = seq.AppendNew(all, f.Reason)
	}
	return all
}

func (s *site) install() judge.Install {
	install, _ := judge.ReadInstall(s.Survey, s.Nodes[target])
	return install
}

func (s *site) adopt(domain kube.Ref) {
	s.Subject.Domain, s.Exemption = domain, Exemption{Domain: domain}
}
