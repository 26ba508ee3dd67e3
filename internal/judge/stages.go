package judge

import (
	"time"

	"github.com/rejoin/rejoin/api"
)

// hostQualified is a stage in all but name: with a host contract, it has to
// hold like the other four, and has until the last of their deadlines.
const hostQualified api.Stage = "host_qualified"

// A rule decides one of the stages that follow the confirmed reboot.
type rule struct {
	stage  api.Stage
	reason api.Reason // while the Node is not there to be judged
	decide func(scene) Finding
}

// rules lists the stages in the order in which a failure is reported.
func (b Baseline) rules() []rule {
	all := []rule{
		{api.NodeRegistered, api.NodeNotRegistered, scene.nodeRegistered},
		{api.CliqueLabelRepublished, api.CliqueLabelNotRepublished, scene.labelRepublished},
		{api.DaemonRescheduled, api.DaemonNotRescheduled, scene.daemonRescheduled},
		{api.DomainReady, api.DomainNotReady, scene.domainReady},
	}
	if b.HostDigest != "" {
		all = append(all, rule{hostQualified, api.HostNotQualified, scene.hostQualified})
	}
	return all
}

func (r rule) apply(s scene) Finding {
	if !s.rebootConfirmed().Holds {
		return unmet(r.reason, "%s does not report its new boot ID", s.Node).blames("kubelet", s.nodeRef(), "")
	}
	return r.decide(s)
}

func (s scene) nodeRef() Ref { return Ref{Kind: KindNode, Name: s.Node} }

func (s scene) rebootConfirmed() Finding {
	const component = "BMC or host"
	switch n := s.node; {
	case !s.hasNode:
		return unmet(api.RebootNotConfirmed, "there is no Node %s", s.Node).blames(component, s.nodeRef(), "deleted")
	case n.BootID != "" && n.BootID != s.BootID:
		return met("boot ID %s became %s", short(s.BootID), short(n.BootID))
	case n.Ready:
		return unmet(api.RebootNotConfirmed, "%s reads Ready and reports no new boot ID", s.Node).
			blames(component, s.nodeRef(), "Ready, boot ID "+short(s.BootID))
	default:
		return unmet(api.RebootNotConfirmed, "%s is down and has reported no new boot ID", s.Node).
			blames(component, s.nodeRef(), n.ReadyDetail)
	}
}

func (s scene) nodeRegistered() Finding {
	switch n, taints := s.node, s.node.taintsBeyond(s.Taints); {
	case !n.Ready:
		return unmet(api.NodeNotRegistered, "%s has booted and is not Ready", s.Node).
			blames("kubelet", n.ref(), n.ReadyDetail)
	case n.Unschedulable:
		by := s.blame(n.Writes.Unschedulable).Manager
		return unmet(api.NodeNotSchedulable, "%s is cordoned, by %s", s.Node, by).blames(by, n.ref(), "unschedulable")
	case len(taints) > 0:
		return unmet(api.NodeNotSchedulable, "%s has a taint that it did not have before: %s", s.Node, list(texts(taints))).
			blames("whoever sets "+taints[0].Key, n.ref(), "tainted")
	default:
		return met("Ready and schedulable under boot ID %s", short(n.BootID)).dated(n.ReadySince, time.Time{})
	}
}

func (s scene) daemonRescheduled() Finding {
	if pod, ok := first(s.daemons(), s.readyAnew); ok {
		return met("%s is Ready in the new container %s", pod.Ref, short(pod.Containers[0].ID)).
			dated(readySince(pod), time.Time{})
	}
	pod, exists := liveliest(s.daemons())
	f := unmet(api.DaemonNotRescheduled, "%s has no daemon pod of the workload's domain", s.Node).
		blamesAbsent(domainDaemon.title, s.Node)
	if exists {
		f = unmet(api.DaemonNotRescheduled, "the daemon %s %s", pod.Ref, s.whyNot(pod)).
			blamesPod(domainDaemon.title, pod, s.now.Events)
	}
	// A daemon cannot start until the plugin has prepared its claim.
	if plugin, container, ok := kubeletPlugin.on(s.now.Pods); ok && !s.runsAnew(container) {
		f.Evidence = "the daemon cannot start: the driver's kubelet plugin " + s.whyNot(plugin)
		return f.blamesPod(kubeletPlugin.title, plugin, s.now.Events)
	}
	// Nor is there one until the workload's claim has labelled the node.
	if waiting, ok := liveliest(s.workload); ok && !exists {
		f.Events = recent(s.now.Events, waiting.Ref)
	}
	return f
}

func (s scene) hostQualified() Finding {
	if s.node.qualified(s.HostDigest) {
		return met("the host is qualified against %s in this boot", s.HostDigest)
	}
	return unmet(api.HostNotQualified, "%s has not published NVIDIAIMEXPrepared=True for this boot and digest", s.Node).
		blames("rejoin verify-host, on the host", s.nodeRef(), s.node.Qualification.Message)
}
