package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

const statusReady = "Ready"

// The components that a diagnosis can name, beside those of package kube.
const (
	PeersDaemon = "another member's daemon"
	IMEX        = "IMEX"
)

// domainReady does not take the domain's word for it. Only a daemon updates
// its own entry, so a dead one stays Ready for good.
func domainReady() check {
	return check{name: api.DomainReady, since: 1, reason: api.DomainNotReady, holds: scene.domainReady}
}

func (s scene) domainReady() Finding {
	domain, ok := s.now.Domain(s.domainUID)
	if !ok || domain.Terminating {
		return unmet(api.DomainNotReady, "the domain that %s claims is gone or going", s.Workload()).
			blames(kube.DriverController.Title, s.Domain, "deleted")
	}
	daemon, ok := seq.First(s.daemons(), s.readyAnew)
	if !ok {
		return unmet(api.DomainNotReady, "%s has no ready daemon on %s", domain.Ref, s.Node).blames(kube.DomainDaemon.Title, domain.Ref, "")
	}
	if flaw := s.flaw(domain, daemon); flaw != "" {
		return unmet(api.DomainNotReady, "%s %s", domain.Ref, flaw).
			blames(kube.DriverController.Title, domain.Ref, fmt.Sprintf("%s with %d entries", status(domain), len(domain.Entries)))
	}
	if peer, down := s.peerDown(); down {
		return unmet(api.DomainNotReady, "%s lists %s, which is not Ready", domain.Ref, peer.Name).
			blames("another member", peer.Ref(), peer.ReadyDetail)
	}
	if peers := s.peerDaemons(domain); !peers.Holds {
		return peers
	}
	pod, _, ok := s.claimant()
	if !ok || !s.readyAnew(pod) {
		return s.workloadMissing()
	}
	return met("%s is Ready with %d members; %s is at %s, and %s is Ready", domain.Ref, len(domain.Entries), s.Node, daemon.IP, pod.Ref).
		dated(latest(readySince(daemon), readySince(pod)), domain.StatusAt)
}

// peerDown finds a member that is dead, whatever its entry says.
func (s scene) peerDown() (kube.Node, bool) {
	for _, name := range s.Members {
		if n, _ := s.now.Node(name); name != s.Node && !n.Ready {
			return kube.Node{Name: name, ReadyDetail: cmp.Or(n.ReadyDetail, "deleted")}, true
		}
	}
	return kube.Node{}, false
}

// peerDaemons asks the other members' pods, since a daemon can die on a node that lives.
func (s scene) peerDaemons(domain kube.Domain) Finding {
	const component = PeersDaemon
	if !s.seesAll() {
		return met("")
	}
	daemons := map[string][]kube.Pod{}
	for _, p := range seq.Filter(s.now.Elsewhere, s.isDaemon) {
		daemons[p.Node] = append(daemons[p.Node], p)
	}
	for _, name := range s.Members {
		if name == s.Node {
			continue
		}
		pod, exists := kube.Liveliest(daemons[name])
		if !exists {
			return unmet(api.DomainNotReady, "%s lists %s, which has no daemon", domain.Ref, name).blamesAbsent(component, name)
		}
		if !pod.Live() || !pod.Ready {
			return unmet(api.DomainNotReady, "%s lists %s, whose daemon is not Ready", domain.Ref, name).blamesPod(component, pod, s.now.Events)
		}
	}
	return met("")
}

func status(d kube.Domain) string { return cmp.Or(d.Status, "no status") }

// flaw returns the first thing wrong with a domain's membership, if any.
func (s scene) flaw(domain kube.Domain, daemon kube.Pod) string {
	var copied []kube.Entry
	hasCliques := false
	for _, clique := range s.cliquesOf(domain.UID) {
		copied, hasCliques = append(copied, clique.Entries...), true
	}
	if flaw := s.entriesFlaw(domain.Entries, daemon); flaw != "" {
		return flaw
	}
	// The status is a copy of the cliques, and can freeze.
	if flaw := s.ownEntryFlaw(copied, daemon); hasCliques && flaw != "" {
		return "has a stale status: its ComputeDomainClique " + flaw
	}
	if i := slices.IndexFunc(copied, notReady); i >= 0 {
		return "has a stale status: its ComputeDomainClique lists " + copied[i].Node + " as " + copied[i].Status
	}
	if domain.Status != statusReady {
		return "reads " + status(domain)
	}
	return ""
}

func notReady(e kube.Entry) bool { return e.Status != "" && e.Status != statusReady }

func (s scene) entriesFlaw(entries []kube.Entry, daemon kube.Pod) string {
	missing := seq.Filter(s.Members, func(name string) bool {
		return !slices.ContainsFunc(entries, func(e kube.Entry) bool { return e.Node == name })
	})
	if len(missing) > 0 {
		return fmt.Sprintf("lacks %d of its %d members: %s", len(missing), len(s.Members), phrase.List(missing))
	}
	if flaw := s.ownEntryFlaw(entries, daemon); flaw != "" {
		return flaw
	}
	if entry, ok := seq.First(entries, notReady); ok {
		return "lists " + entry.Node + " as " + entry.Status
	}
	return ""
}

func (s scene) ownEntryFlaw(entries []kube.Entry, daemon kube.Pod) string {
	own := seq.Filter(entries, func(e kube.Entry) bool { return e.Node == s.Node })
	if len(own) != 1 {
		return fmt.Sprintf("lists %s %d times", s.Node, len(own))
	}
	peers := s.peers()
	other, apart := seq.First(entries, func(e kube.Entry) bool { return slices.Contains(peers, e.Node) && e.Clique != own[0].Clique })
	// An index is a daemon's name among its peers, so only one of two that share it can be reached.
	rival, shared := seq.First(entries, func(e kube.Entry) bool {
		return e.Node != s.Node && e.Clique == own[0].Clique && e.Index != nil && own[0].Index != nil && *e.Index == *own[0].Index
	})
	reported, labelled := daemon.Labels[kube.DaemonCliqueLabel]
	switch entry := own[0]; {
	case daemon.IP == "" || entry.IP != daemon.IP:
		return fmt.Sprintf("has a stale entry for %s: it says %s, and the daemon is at %s", s.Node, entry.IP, daemon.IP)
	case entry.Clique == "":
		return "lists " + s.Node + " in no clique"
	case labelled && reported != entry.Clique:
		// A daemon that keeps its address and loses its clique leaves the old entry looking right.
		return fmt.Sprintf("has a stale entry for %s: it says clique %s, and the daemon is in %q", s.Node, entry.Clique, reported)
	case entry.Index != nil && *entry.Index < 0:
		return fmt.Sprintf("lists %s with the index %d, which is outside the fabric", s.Node, *entry.Index)
	case shared:
		return fmt.Sprintf("lists %s with the index %d, which is that of %s", s.Node, *entry.Index, rival.Node)
	case apart:
		return fmt.Sprintf("lists %s in clique %s, and %s in %q", s.Node, entry.Clique, other.Node, other.Clique)
	}
	return ""
}

func (s scene) workloadMissing() Finding {
	pod, ok := kube.Liveliest(s.workload)
	if !ok {
		f := unmet(api.DomainNotReady, "%s has no pod on %s", s.Workload(), s.Node).
			blames("workload", s.Workload(), "no pod on the node")
		f.Events = s.unstarted(s.At)
		return f
	}
	why := s.whyNot(pod)
	if s.readyAnew(pod) {
		why = "holds no channel of any domain"
	}
	return unmet(api.DomainNotReady, "the workload's %s %s", pod.Ref, why).
		blamesPod("workload", pod, s.now.Events)
}

func (s scene) cliquesOf(domainUID string) []kube.Clique {
	return seq.Filter(s.now.Cliques, func(c kube.Clique) bool { return strings.HasPrefix(c.Name, domainUID+".") })
}
