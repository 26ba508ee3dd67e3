package gate

import (
	"maps"
	"slices"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/kube"
)

func membersAreFit(c *Case) (all []api.Finding) {
	target, exists := c.target()
	if _, ok := c.Domain(c.Subject.Domain); exists && c.Adopts() && !ok {
		return finding.One(api.DomainNotFormed, "check the name against: kubectl get computedomains -A", "there is no ComputeDomain %s", c.Subject.Domain.Path())
	}
	if target.Clique() == "" {
		return nil // which is an objection of its own
	}
	peers := 0
	for _, name := range c.Subject.Members {
		const fix = "repair it, or leave it out of --members"
		switch n, ok := c.Nodes[name]; {
		case name == target.Name:
		case !ok:
			all = append(all, finding.New(api.NodeNotFound, fix, "the cluster has no member %s", name))
		case !n.Ready:
			all = append(all, finding.New(api.NodeNotReady, fix, "the member %s is not Ready", name))
		case n.Unschedulable && c.Exemption.Probe:
			all = append(all, finding.New(api.NodeCordoned, fix, "the member %s is cordoned", name))
		case n.Clique() == target.Clique():
			peers++
		case c.Exemption.Probe:
			all = append(all, finding.New(api.TooFewMembers, "name members of one clique", "the member %s is not in the clique of %s", name, target.Name))
		}
	}
	return append(all, when(peers == 0 && len(all) == 0 && !c.RebootOnly(), api.TooFewMembers,
		"see its clique: kubectl get nodes -l "+kube.CliqueLabel+"="+target.Clique(), "%s has no Ready, schedulable peer to form a domain with", target.Name)...)
}

// workloadIsPinned asks that something will bring an adopted workload back to
// the target, and to no other node.
func workloadIsPinned(c *Case) []api.Finding {
	s := c.Subject
	_, hasNode := c.target()
	if _, hasDomain := c.Domain(s.Domain); !c.Adopts() || !hasDomain || !hasNode {
		return nil
	}
	refuse := func(format string, args ...any) []api.Finding {
		return finding.One(api.WorkloadNotPinned,
			"use a DaemonSet, or an owner whose node affinity allows only the domain's members; or leave out --domain", format, args...)
	}
	pod, ok := c.Claimant(s.Node, s.Domain)
	if !ok {
		return finding.One(api.DomainNotFormed, "choose one of its members: kubectl describe computedomain "+s.Domain.Name+" -n "+s.Domain.Namespace,
			"%s has no workload pod on %s", s.Domain, s.Node)
	}
	if len(s.Owners) == 0 {
		return refuse("%s has no owner, so nothing would bring it back to %s", pod.Ref, s.Node)
	}
	placement := pod.Placement
	owner, known := kube.Named(c.Controllers, s.Owners[0])
	if known {
		placement = owner.Placement
	}
	if owner.GivesUp {
		return refuse("%s would fail rather than replace %s", owner.Ref, pod.Ref)
	}
	if owner.Kind == kube.KindDaemonSet {
		return nil
	}
	// Each node has one channel, so the other members have no room for it.
	for _, name := range slices.Sorted(maps.Keys(c.Nodes)) {
		n := c.Nodes[name]
		eligible := n.Clique() != "" && (n.Clique() == s.Clique || !placement.StaysInClique)
		if eligible && !slices.Contains(s.Members, name) && placement.Allows(n) {
			return refuse("%s could replace %s on %s instead of on %s", s.Workload(), pod.Ref, name, s.Node)
		}
	}
	return nil
}
