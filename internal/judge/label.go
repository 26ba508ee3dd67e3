package judge

import (
	"slices"
	"strconv"
	"time"

	"github.com/rejoin/rejoin/api"
)

// discoveryPeriod is how often feature discovery relabels. One that has lived
// this long has had its chance to remove a wrong label.
const discoveryPeriod = time.Minute

// labelRepublished asks for more than the label, which survives a reboot on
// the Node: its publisher must have been at work since.
func (s scene) labelRepublished() Finding {
	clique := s.node.Clique()
	if clique == "" {
		return s.blamePublisher(unmet(api.CliqueLabelNotRepublished,
			"%s has no clique label; %s has not published one, or found the fabric unattached", s.Node, s.publisher().title))
	}
	fresh := s.labelIsFresh()
	if peer, theirs := s.dissenter(clique); theirs != "" && (fresh.Holds || clique != s.Clique) {
		return unmet(api.CliqueChanged, "%s is in clique %s, but %s is in %s", s.Node, clique, peer, theirs).
			blames("NVLink fabric manager", s.nodeRef(), CliqueLabel+"="+clique)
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
		n, _ := s.now.node(name)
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
	_, container, _ := s.publisher().on(s.now.Pods)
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

func (s scene) freshByStamp(discovery Container) Finding {
	stamp := s.node.Labels[stampLabel]
	seconds, err := strconv.ParseInt(stamp, 10, 64)
	if err != nil || !s.isNew(stamp) || seconds < discovery.StartedAt.Unix() {
		return s.stale("has not published since")
	}
	written := latest(s.blame(s.node.Writes.Labels[stampLabel]).At, s.blame(s.node.Writes.Labels[CliqueLabel]).At)
	return met("%s, stamped %s by the new container %s", s.node.Clique(), stamp, short(discovery.ID)).
		dated(time.Unix(seconds, 0), written)
}

func (s scene) freshByInference(discovery Container) Finding {
	agrees := slices.ContainsFunc(s.now.Features, func(f Feature) bool { return f.Clique == s.node.Clique() })
	switch {
	case s.at.Sub(s.discoverySince) < discoveryPeriod:
		return s.stale("writes no timestamp, and has not yet run for a minute")
	case s.HasFeature && !agrees:
		return s.stale("reports another clique, or none, in its NodeFeature")
	}
	return met("%s has outlasted a minute of the new container %s (indirect)", s.node.Clique(), short(discovery.ID)).
		dated(discovery.StartedAt.Add(discoveryPeriod), time.Time{})
}

// freshByDriver leans on order: the plugin labels before it publishes its
// slice. It leaves an old label alone if it finds no clique, so a new daemon
// has to bear the label out.
func (s scene) freshByDriver() Finding {
	slice, ok := first(s.now.Slices, func(m Slice) bool { return m.Driver == DomainDriver && s.isNew(m.UID) })
	if !ok {
		return s.stale("has not published its ResourceSlice since")
	}
	daemon, ok := first(s.daemons(), s.readyAnew)
	if !ok || daemon.Labels[daemonCliqueLabel] != s.node.Clique() {
		return s.stale("has restarted, but no new daemon reports that clique")
	}
	return met("%s, with the new slice %s and a new daemon in that clique", s.node.Clique(), short(slice.UID)).
		dated(readySince(daemon), slice.Created)
}

func (s scene) stale(why string) Finding {
	return unmet(api.CliqueLabelNotRepublished, "%s still carries its label from before the reboot; %s %s", s.Node, s.publisher().title, why)
}

func (s scene) publisher() component {
	if s.Driver.Publisher == api.Driver {
		return kubeletPlugin
	}
	return featureDiscovery
}

func (s scene) blamePublisher(f Finding) Finding {
	publisher := s.publisher()
	if pod, _, ok := publisher.on(s.now.Pods); ok {
		return f.blamesPod(publisher.title, pod, s.now.Events)
	}
	return f.blamesAbsent(publisher.title, s.Node)
}
