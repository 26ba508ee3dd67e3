package judge

import (
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

// discoveryPeriod is how often feature discovery relabels. One that has lived
// this long has had its chance to remove a wrong label.
const discoveryPeriod = time.Minute

// cliqueLabelRepublished asks for more than the label, which survives a reboot
// on the Node: its publisher must have been at work since.
func cliqueLabelRepublished() check {
	return check{name: api.CliqueLabelRepublished, since: 1, reason: api.CliqueLabelNotRepublished, holds: scene.labelRepublished, leases: Ledger.clockWanted}
}

func (s scene) labelRepublished() Finding {
	clique := s.node.Clique()
	if clique == "" {
		return s.blamePublisher(unmet(api.CliqueLabelNotRepublished,
			"%s has no clique label; %s has not published one, or found the fabric unattached", s.Node, s.publisher().Title))
	}
	fresh := s.labelIsFresh()
	if peer, theirs := s.dissenter(clique); theirs != "" && (fresh.Holds || clique != s.Clique) {
		return unmet(api.CliqueChanged, "%s is in clique %s, but %s is in %s", s.Node, clique, peer, theirs).
			blames("NVLink fabric manager", s.nodeRef(), kube.CliqueLabel+"="+clique)
	}
	if !fresh.Holds {
		return s.blamePublisher(fresh)
	}
	return fresh
}

// dissenter finds a peer that is now in another clique. If no peer carries a
// label, the clique from before the reboot speaks for them.
func (s scene) dissenter(clique string) (peer, theirs string) {
	labelled := false
	for _, name := range s.peers() {
		n, _ := s.now.Node(name)
		if n.Clique() != "" && n.Clique() != clique {
			return name, n.Clique()
		}
		labelled = labelled || n.Clique() != ""
	}
	if !labelled && clique != s.Clique {
		return "its domain", s.Clique
	}
	return "", ""
}

func (s scene) labelIsFresh() Finding {
	_, container, _ := s.publisher().On(s.now.Pods)
	switch {
	case !s.runsAnew(container):
		return s.stale("has not run since")
	case s.Driver.Publisher == api.Driver:
		return s.freshByDriver()
	case s.Driver.Indirect:
		return s.freshByInference(container)
	default:
		return s.freshByStamp(container)
	}
}

func (s scene) freshByStamp(discovery kube.Container) Finding {
	stamp, stamped, isNew := s.stamp()
	if !isNew || stamped.Before(discovery.StartedAt.Truncate(time.Second)) && stamp != s.discovery.Stamp {
		return s.stale("has not published since")
	}
	written := latest(s.blame(s.node.Writes.Labels[kube.StampLabel]).At, s.blame(s.node.Writes.Labels[kube.CliqueLabel]).At)
	return met("%s, stamped %s by the new container %s", s.node.Clique(), stamp, phrase.Short(discovery.ID)).
		dated(stamped, written)
}

func (s scene) freshByInference(discovery kube.Container) Finding {
	agrees := slices.ContainsFunc(s.now.Features, func(f kube.Feature) bool { return f.Clique == s.node.Clique() })
	switch {
	case s.at.Sub(s.discovery.Since) < discoveryPeriod:
		return s.stale("writes no timestamp, and has not yet run for a minute")
	case s.HasFeature && !agrees:
		return s.stale("reports another clique, or none, in its NodeFeature")
	}
	return met("%s has outlasted a minute of the new container %s (indirect)", s.node.Clique(), phrase.Short(discovery.ID)).
		dated(discovery.StartedAt.Add(discoveryPeriod), time.Time{})
}

// freshByDriver leans on order: the plugin labels before it publishes its
// slice. It leaves an old label alone if it finds no clique, so a new daemon
// has to bear the label out.
func (s scene) freshByDriver() Finding {
	slice, ok := seq.First(s.now.Slices, func(m kube.Slice) bool { return m.Driver == kube.DomainDriver && s.isNew(m.UID) })
	if !ok {
		return s.stale("has not published its ResourceSlice since")
	}
	daemon, ok := seq.First(s.daemons(), s.readyAnew)
	if !ok || daemon.Labels[kube.DaemonCliqueLabel] != s.node.Clique() {
		return s.stale("has restarted, but no new daemon reports that clique")
	}
	return met("%s, with the new slice %s and a new daemon in that clique", s.node.Clique(), phrase.Short(slice.UID)).
		dated(readySince(daemon), slice.Created)
}

func (s scene) stale(why string) Finding {
	return unmet(api.CliqueLabelNotRepublished, "%s still carries its label from before the reboot; %s %s", s.Node, s.publisher().Title, why)
}

func (s scene) publisher() kube.Component {
	if s.Driver.Publisher == api.Driver {
		return kube.KubeletPlugin
	}
	return kube.FeatureDiscovery
}

func (s scene) blamePublisher(f Finding) Finding {
	publisher := s.publisher()
	if pod, _, ok := publisher.On(s.now.Pods); ok {
		return f.blamesPod(publisher.Title, pod, s.now.Events)
	}
	return f.blamesAbsent(publisher.Title, s.Node)
}
