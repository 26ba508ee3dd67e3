package judge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/maintenance"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

// otherLabels traces the target's labels and annotations beyond those that a stage reads.
func (s scene) otherLabels() (all []trace) {
	add := func(what string, values map[string]string, writes map[string][]kube.Write, matters func(key string) bool) {
		for key, by := range writes {
			for _, write := range seq.Filter(by, func(w kube.Write) bool { return s.actor(w.Manager) != automatic }) {
				all = append(all, trace{
					what: what + key, object: s.nodeRef(), value: values[key] + " " + write.Manager, write: write,
					harmless: func() bool { return !matters(key) }, scripted: func() bool { return s.scriptsLabel(key) },
				})
			}
		}
	}
	add("set the label ", s.node.Labels, s.node.Writes.Labels, func(key string) bool { return vendors(key) || s.selected()[key] })
	add("set the annotation ", s.node.Annotations, s.node.Writes.Annotations, vendors)
	slices.SortFunc(all, func(a, b trace) int { return cmp.Or(cmp.Compare(a.what, b.what), cmp.Compare(a.value, b.value)) })
	return all
}

// handEdits traces what a person has written where only programs should: any
// status, and any part of an object that a controller or a kubelet makes.
func (s scene) handEdits() (all []trace) {
	add := func(what string, object kube.Ref, writes ...[]kube.Write) {
		for _, by := range writes {
			for _, w := range by {
				if s.actor(w.Manager) == person && s.precedes(w.At) {
					all = append(all, trace{what: what, object: object, value: fmt.Sprint(w.Manager, w.At.Unix()), write: w})
				}
			}
		}
	}
	whole := func(m kube.Meta) { add("edited", m.Ref, m.SpecWrites, m.StatusWrites) }
	add("edited", s.nodeRef(), s.node.Writes.Others)
	for _, p := range s.now.Pods {
		switch {
		case isAgent(p) || s.ofWorkload(p) || p.IsDaemon():
			whole(p.Meta)
		case p.HostAccess && !isMonitor(p):
			add("given access to the host", p.Ref, p.SpecWrites)
		}
		if s.isVisitor(p) {
			all = append(all, trace{what: "started with access to the host", object: p.Owner, write: s.suspect(s.sendersOf(p)), atLeast: stranger})
		}
		// A DaemonSet that has come to the node since the baseline, or was made for it.
		if set, ok := s.lateAgent(p); ok && (p.HostAccess || set.Created.Before(s.At)) {
			add("made or changed", set.Ref, set.SpecWrites)
		}
	}
	for _, p := range s.now.Elsewhere {
		whole(p.Meta)
	}
	for _, m := range s.now.Slices {
		whole(m.Meta)
	}
	for _, f := range s.now.Features {
		whole(f.Meta)
	}
	for _, clique := range s.cliquesOf(s.domainUID) {
		whole(clique.Meta)
	}
	for _, m := range s.watched() {
		add("status edited", m.Ref, m.StatusWrites)
	}
	return all
}

// isVisitor reports whether a controller has put p on the node since the
// baseline, with access to the host, as a Job that mends something would.
func (s scene) isVisitor(p kube.Pod) bool {
	return s.seesAll() && p.HostAccess && p.Owner.Builtin() && p.Owner.Kind != kube.KindDaemonSet &&
		s.precedes(p.Created) && !isMonitor(p) && !s.ofWorkload(p)
}

// Visitors lists the pods whose owners an observation of this snapshot should show. Mostly there are none.
func (l Ledger) Visitors(now kube.Snapshot) []kube.Pod {
	return seq.Filter(now.Pods, scene{Baseline: l.Baseline, now: now}.isVisitor)
}

// sendersOf lists who has written to a pod's owners since the baseline.
func (s scene) sendersOf(p kube.Pod) (writes []kube.Write) {
	for _, owner := range s.ownersOf(p) {
		c, _ := kube.Named(s.now.Controllers, owner)
		writes = append(writes, seq.Filter(c.SpecWrites, func(w kube.Write) bool { return s.precedes(w.At) })...)
	}
	return writes
}

// agents lists the DaemonSets that run on the node for the platform.
func (s scene) agents() (sets []kube.Ref) {
	for _, p := range s.now.Pods {
		if s.seesAll() && isAgent(p) {
			sets = seq.AppendNew(sets, p.Owner)
		}
	}
	return sets
}

func (s scene) lateAgent(p kube.Pod) (kube.Controller, bool) {
	if !isAgent(p) || slices.Contains(s.Watched, p.Owner) || s.ofWorkload(p) || p.IsDaemon() {
		return kube.Controller{}, false
	}
	return kube.Named(s.now.Controllers, p.Owner)
}

// followRemovals warns of a label that pods were placed by and that has gone,
// since the API does not show who removes one.
func (l *Ledger) followRemovals(s scene) {
	for _, key := range l.Selected {
		if _, kept := s.node.Labels[key]; !kept && s.node.UID == s.Machine.UID {
			l.noteUnexplained("the label %s has gone from %s; the API does not show who removes a label", key, s.Node)
		}
	}
}

// selectedLabels leaves out NVIDIA's, which come and go with every reboot.
func (s scene) selectedLabels() []string {
	return seq.Filter(slices.Sorted(maps.Keys(s.selected())), func(key string) bool {
		_, present := s.node.Labels[key]
		return present && !vendors(key)
	})
}

// followRepairs names what a remediator has asked for during the run. One that
// has sent its signal may be what brought the node back.
func (l *Ledger) followRepairs(repairs []maintenance.Repair) {
	s := l.Baseline
	for _, r := range repairs {
		switch {
		case r.Node != s.Node || !s.precedes(r.Created):
		case r.Signalled:
			l.noteWrite(api.Intervention{What: "acted on " + s.Node, Object: phrase.Clip(r.String()), Manager: "janitor", At: api.At(r.Created)})
		default:
			l.noteUnexplained("%s was made for %s during the run, and may yet act on it", r.Ref, s.Node)
		}
	}
}
