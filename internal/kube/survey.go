package kube

import (
	"slices"
	"strings"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/seq"
)

// Survey is one reading of the cluster, taken to decide whether to reboot. It
// may cover a single clique or a whole fleet.
type Survey struct {
	ServesDomains bool
	Nodes         map[string]Node     // by name
	Cliques       map[string][]string // node names, sorted, by clique label
	Pods          map[string][]Pod    // by node
	Claims        map[Ref]Claim
	Domains       map[string]Domain // by UID
	Controllers   []Controller      // those that serve all nodes, and the owners of an adopted workload
	Budgets       []Budget
	// Channels says whether a node publishes an IMEX channel. It has only
	// nodes whose ResourceSlices and pods were read.
	Channels map[string]bool
}

// Budget is a PodDisruptionBudget that allows no disruption now.
type Budget struct {
	Ref
	Selects func(podLabels map[string]string) bool
}

// Domain finds a domain by name.
func (s Survey) Domain(ref Ref) (Domain, bool) {
	for _, d := range s.Domains {
		if d.Ref == ref {
			return d, true
		}
	}
	return Domain{}, false
}

// DomainRef reads NAMESPACE/NAME.
func DomainRef(path string) Ref {
	namespace, name, _ := strings.Cut(path, "/")
	return Ref{KindDomain, namespace, name}
}

// Holdings are what a pod holds through its claims.
type Holdings struct {
	GPU     bool
	Domains []string // UIDs
	Unread  bool     // it uses a claim that the survey lacks
}

// Holdings reads a pod's claims.
func (s Survey) Holdings(p Pod) (h Holdings) {
	for _, used := range p.Claims {
		claim, ok := s.Claims[Ref{KindClaim, p.Namespace, used.Name}]
		h.GPU, h.Unread = h.GPU || claim.HoldsGPU, h.Unread || !ok
		if claim.DomainUID != "" {
			h.Domains = append(h.Domains, claim.DomainUID)
		}
	}
	return h
}

// Bystanders lists the pods that a reboot of the node will restart.
func (s Survey) Bystanders(node string) (paths []string) {
	for _, p := range seq.Filter(s.Pods[node], Pod.Live) {
		paths = append(paths, p.Path())
	}
	slices.SortFunc(paths, strings.Compare)
	return paths
}

// Claimant finds the live pod on a node that holds a channel of the domain.
func (s Survey) Claimant(node string, domain Ref) (Pod, bool) {
	d, ok := s.Domain(domain)
	return seq.First(s.Pods[node], func(p Pod) bool { return ok && p.Live() && slices.Contains(s.Holdings(p).Domains, d.UID) })
}

// Members lists the nodes of the domain that a request is about, sorted.
func (s Survey) Members(request api.NodeRequest) []string {
	members := seq.AppendNew([]string{request.Node}, request.Members...)
	if request.Domain != "" {
		domain, _ := s.Domain(DomainRef(request.Domain))
		for _, entry := range domain.Entries {
			members = seq.AppendNew(members, entry.Node)
		}
	} else if clique := s.Nodes[request.Node].Clique(); len(request.Members) == 0 && clique != "" {
		members = seq.AppendNew(members, seq.Filter(s.Cliques[clique], func(name string) bool { return s.Nodes[name].Usable() })...)
	}
	slices.Sort(members)
	return members
}

// Pick returns the named nodes. One that the survey lacks has only its name.
func (s Survey) Pick(names []string) []Node {
	return seq.Map(names, func(name string) Node {
		n := s.Nodes[name]
		n.Name = name
		return n
	})
}
