package judge

import (
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

// daemonRescheduled asks for the domain's daemon, Ready in a container of the new boot.
func daemonRescheduled() check {
	return check{name: api.DaemonRescheduled, since: 1, reason: api.DaemonNotRescheduled, holds: scene.daemonRescheduled}
}

func (s scene) daemonRescheduled() Finding {
	if pod, ok := seq.First(s.daemons(), s.readyAnew); ok {
		return met("%s is Ready in the new container %s", pod.Ref, phrase.Short(pod.Containers[0].ID)).
			dated(readySince(pod), time.Time{})
	}
	pod, exists := kube.Liveliest(s.daemons())
	f := unmet(api.DaemonNotRescheduled, "%s has no daemon pod of the workload's domain", s.Node).
		blamesAbsent(kube.DomainDaemon.Title, s.Node)
	if exists {
		f = unmet(api.DaemonNotRescheduled, "the daemon %s %s", pod.Ref, s.whyNot(pod)).
			blamesPod(kube.DomainDaemon.Title, pod, s.now.Events)
	}
	// A daemon cannot start until the plugin has prepared its claim.
	if plugin, container, ok := kube.KubeletPlugin.On(s.now.Pods); ok && !s.runsAnew(container) {
		f.Evidence = "the daemon cannot start: the driver's kubelet plugin " + s.whyNot(plugin)
		return f.blamesPod(kube.KubeletPlugin.Title, plugin, s.now.Events)
	}
	// Nor is there one until the workload's claim has labelled the node.
	if waiting, ok := kube.Liveliest(s.workload); ok && !exists {
		f.Events = recent(s.now.Events, waiting.Ref)
	}
	if !exists {
		f.Events = seq.AppendNew(f.Events, s.unstarted(s.At)...)
	}
	return f
}
