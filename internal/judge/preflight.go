package judge

import (
	"maps"
	"slices"

	"github.com/rejoin/rejoin/api"
)

// Assessment is what a survey says of a run before it starts.
type Assessment struct {
	Subject  Subject
	Findings []api.Finding
	Warnings []api.Warning
}

// Rules are the worker's own limits on what may be rebooted.
type Rules struct {
	OwnNode    string // where the worker runs
	HostDigest string
}

// Assess lists all that the node, its members and its driver have against a
// run. Whether they are idle is for [Idle] to say.
func Assess(request api.NodeRequest, rules Rules, s Survey) Assessment {
	a := Assessment{Subject: Subject{Node: request.Node, HostDigest: rules.HostDigest}}
	a.Findings = Fit(request.Node, rules, s)
	node, ok := s.Nodes[request.Node]
	if !ok {
		return a
	}
	install, findings := s.install(node)
	a.Subject.Clique, a.Subject.Driver, a.Findings = node.Clique(), install, append(a.Findings, findings...)
	switch {
	case install.Mode == api.HostManagedMode:
		a.Findings = append(a.Findings, block(api.HostManaged, "",
			"the driver declares a host-managed IMEX daemon, which SDN20-02 does not cover"))
	case install.Publisher == api.UnknownPublisher && node.Clique() != "":
		a.Findings = append(a.Findings, block(api.NoCliqueLabel,
			"run GPU feature discovery on the node, or set GPU_CLIQUE_LABEL_ENABLED=true in the DRA driver",
			"nothing on %s publishes its clique label, so no reboot could show it republished", node.Name))
	case install.Indirect:
		a.Warnings = append(a.Warnings, api.Warning{Code: api.WarnIndirectEvidence, Message: "GPU feature discovery runs without its timestamp, " +
			"so republication can only be inferred; for direct proof remove GFD_NO_TIMESTAMP or --no-timestamp"})
	}
	a.Subject.Members = s.Members(request)
	a.Findings = append(a.Findings, s.membersFit(request, node, a.Subject.Members)...)
	return a
}

// Fit lists what is wrong with the node itself.
func Fit(name string, rules Rules, s Survey) (all []api.Finding) {
	n, ok := s.Nodes[name]
	if !ok {
		return []api.Finding{block(api.NodeNotFound, "check the name and --context against: kubectl get nodes", "the cluster has no node %s", name)}
	}
	add := func(wrong bool, reason api.Reason, fix, message string) {
		if wrong {
			all = append(all, block(reason, fix, "%s %s", name, message))
		}
	}
	describe := "kubectl describe node " + name
	add(n.controlPlane(), api.ProtectedNode, "choose a worker node", "is a control-plane node")
	add(name == rules.OwnNode, api.ProtectedNode, "run the worker on another machine", "is the node that this worker runs on")
	add(!n.Ready || n.BootID == "", api.NodeNotReady, "bring it back first: "+describe, "is not Ready")
	add(n.Unschedulable, api.NodeCordoned, "if it is fit for work: kubectl uncordon "+name,
		"is cordoned, so it could not be seen to become schedulable")
	add(n.Clique() == "", api.NoCliqueLabel, "check its fabric and feature discovery; if it is outside NVLink, say nvlink=false in the inventory",
		"has no label "+CliqueLabel)
	add(rules.HostDigest != "" && !n.qualified(rules.HostDigest), api.HostNotQualified,
		"run `rejoin verify-host --publish` on the host, and see: "+describe,
		"has no condition NVIDIAIMEXPrepared=True for its current boot and the digest "+rules.HostDigest)
	return all
}

// Members lists the nodes of the domain that a request is about, sorted.
func (s Survey) Members(request api.NodeRequest) []string {
	members := appendNew([]string{request.Node}, request.Members...)
	if request.Domain != "" {
		domain, _ := s.Domain(DomainRef(request.Domain))
		for _, entry := range domain.Entries {
			members = appendNew(members, entry.Node)
		}
	} else if clique := s.Nodes[request.Node].Clique(); len(request.Members) == 0 && clique != "" {
		members = appendNew(members, filter(s.Cliques[clique], func(name string) bool { return s.Nodes[name].usable() })...)
	}
	slices.Sort(members)
	return members
}

func (s Survey) membersFit(request api.NodeRequest, target Node, members []string) (all []api.Finding) {
	if request.Domain != "" {
		if _, ok := s.Domain(DomainRef(request.Domain)); !ok {
			return []api.Finding{block(api.DomainNotFormed, "check the name against: kubectl get computedomains -A", "there is no ComputeDomain %s", request.Domain)}
		}
	}
	if target.Clique() == "" {
		return nil
	}
	inClique := 0
	for _, name := range members {
		const fix = "repair it, or leave it out of --members"
		switch n, ok := s.Nodes[name]; {
		case name == target.Name:
			inClique++
		case !ok:
			all = append(all, block(api.NodeNotFound, fix, "the cluster has no member %s", name))
		case !n.Ready:
			all = append(all, block(api.NodeNotReady, fix, "the member %s is not Ready", name))
		case n.Unschedulable && request.Domain == "":
			all = append(all, block(api.NodeCordoned, fix, "the member %s is cordoned", name))
		case n.Clique() == target.Clique():
			inClique++
		case request.Domain == "":
			all = append(all, block(api.TooFewMembers, "name members of one clique", "the member %s is not in the clique of %s", name, target.Name))
		}
	}
	if inClique < 2 && len(all) == 0 {
		all = append(all, block(api.TooFewMembers, "see its clique: kubectl get nodes -l "+CliqueLabel+"="+target.Clique(),
			"%s has no Ready, schedulable peer to form a domain with", target.Name))
	}
	return all
}

// Claimant finds the live pod on a node that holds a channel of the domain.
func (s Survey) Claimant(node string, domain Ref) (Pod, bool) {
	d, ok := s.Domain(domain)
	return first(s.Pods[node], func(p Pod) bool { return ok && p.live() && slices.Contains(s.holdings(p).domains, d.UID) })
}

// Pinned checks that something will bring an adopted workload back to the
// target. The owners lead upwards from its pod there.
func Pinned(subject Subject, s Survey) []api.Finding {
	refuse := func(format string, args ...any) []api.Finding {
		return []api.Finding{block(api.WorkloadNotPinned,
			"use a DaemonSet, or an owner whose node affinity allows only the domain's members; or leave out --domain", format, args...)}
	}
	pod, ok := s.Claimant(subject.Node, subject.Domain)
	if !ok {
		return []api.Finding{block(api.DomainNotFormed, "choose one of its members: kubectl describe computedomain "+subject.Domain.Name+" -n "+subject.Domain.Namespace,
			"%s has no workload pod on %s", subject.Domain, subject.Node)}
	}
	if len(subject.Owners) == 0 {
		return refuse("%s has no owner, so nothing would bring it back to %s", pod.Ref, subject.Node)
	}
	placement := pod.Placement
	owner, known := named(s.Controllers, subject.Owners[0])
	if known {
		placement = owner.Placement
	}
	if owner.GivesUp {
		return refuse("%s would fail rather than replace %s", owner.Ref, pod.Ref)
	}
	if owner.Kind == KindDaemonSet {
		return nil
	}
	// Each node has one channel, so the other members have no room for it.
	for _, name := range slices.Sorted(maps.Keys(s.Nodes)) {
		n := s.Nodes[name]
		eligible := n.Clique() != "" && (n.Clique() == subject.Clique || !placement.staysInClique())
		if eligible && !slices.Contains(subject.Members, name) && placement.allows(n) {
			return refuse("%s could replace %s on %s instead of on %s", subject.Workload(), pod.Ref, name, subject.Node)
		}
	}
	return nil
}

// AssessReboot is [Assess] for the reboot alone, where another harness judges
// the recovery: the driver and the size of the domain are its business.
func AssessReboot(request api.NodeRequest, rules Rules, s Survey) Assessment {
	return Assessment{
		Subject:  Subject{Node: request.Node, Clique: s.Nodes[request.Node].Clique(), Members: s.Members(request)},
		Findings: Fit(request.Node, rules, s),
	}
}

// Unchanged checks, just before the reboot, that the node is still fit, still
// in the boot that was captured, and that no other member is down.
func Unchanged(subject Subject, bootID string, rules Rules, s Survey) []api.Finding {
	all := Fit(subject.Node, rules, s)
	if n, ok := s.Nodes[subject.Node]; ok && n.BootID != bootID {
		all = append(all, block(api.NodeNotReady, "find out what rebooted it, then start a new run",
			"%s has booted unasked since the run began: boot ID %s became %s", n.Name, short(bootID), short(n.BootID)))
	} else if n.Clique() != "" && n.Clique() != subject.Clique {
		all = append(all, block(api.CliqueLocked, "start a new run", "%s has moved to the clique %s, which this run has not locked", n.Name, n.Clique()))
	}
	for _, name := range subject.Members {
		if name != subject.Node && !s.Nodes[name].Ready {
			all = append(all, block(api.NodeNotReady, "bring it back first: kubectl describe node "+name, "the member %s is not Ready", name))
		}
	}
	return all
}
