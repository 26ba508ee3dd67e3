package judge

import (
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/seq"
)

// A deletion names no actor, and the Events that would tell get dropped. So
// it counts as somebody's only if no controller had a reason for it.
const (
	// causeWindow is how far apart a deletion and its cause may reach us, on
	// their separate watches.
	causeWindow = 5 * time.Second
	// rebuildWindow is how long a controller that rebuilds a domain may take
	// from deleting its pods to deleting the domain.
	rebuildWindow = time.Minute
)

// TrackedPod is a driver or workload pod whose deletion would matter.
type TrackedPod struct {
	kube.Ref
	UID      string   `json:"uid"`
	Owner    kube.Ref `json:"owner"`
	Revision string   `json:"revision,omitempty"`
	// OwnerGeneration is the owner's when the pod was first seen.
	OwnerGeneration int64 `json:"owner_generation,omitempty"`
	OfDomain        bool  `json:"of_domain,omitempty"`
	// Outdated is true if its owner has let it run on an old template, as OnDelete does.
	Outdated bool `json:"outdated,omitempty"`
	// Restarts is as many as the reboot explains.
	Restarts int32 `json:"restarts,omitempty"`
	// ExcusedAt is when Kubernetes last had a reason to delete it.
	ExcusedAt time.Time `json:"excused_at,omitzero"`
}

// Deletion is the end of a tracked pod that nothing had explained at the time.
type Deletion struct {
	Pod TrackedPod `json:"pod"`
	At  time.Time  `json:"at"`
	// Doubt says why it proves nothing, if it does not.
	Doubt     string `json:"doubt,omitempty"`
	Explained bool   `json:"explained,omitempty"`
}

func (l *Ledger) followDeletions(s scene, o Observation) {
	if d, ok := s.now.Domain(s.DomainBefore.UID); l.RebuiltAt.IsZero() && (!ok || d.Terminating) {
		l.RebuiltAt = s.at
	}
	for _, tracked := range l.Pods {
		pod, exists := seq.First(s.now.Pods, func(p kube.Pod) bool { return p.UID == tracked.UID })
		if exists && !pod.Terminating || s.excuses(tracked) || s.at.Sub(tracked.ExcusedAt) < causeWindow {
			continue
		}
		if !l.noteDeletion(Deletion{Pod: tracked, At: s.at, Doubt: s.doubt(tracked, pod, o)}) {
			l.Dropped++
		}
	}
	l.Pods = s.track(l.Pods)

	l.Deletions = slices.Clone(l.Deletions)
	for i, d := range l.Deletions {
		l.Deletions[i].Explained = d.Explained || s.at.Sub(d.At) < causeWindow && !s.ownerWants(d.Pod)
	}
}

// maxSuspects bounds the deletions that are kept beyond [maxNotes].
const maxSuspects = 100

// noteDeletion reports false if it has had to drop one that may count. Those
// that prove nothing never take the room of one that does.
func (l *Ledger) noteDeletion(d Deletion) bool {
	i := slices.IndexFunc(l.Deletions, func(known Deletion) bool { return known.Pod.UID == d.Pod.UID })
	suspect := d.Doubt == "" && !d.Explained
	switch {
	case i >= 0 && (d.Explained || suspect && !l.Deletions[i].Explained):
		l.Deletions = slices.Clone(l.Deletions)
		l.Deletions[i] = d
	case i >= 0:
	case len(l.Deletions) < maxNotes || suspect && len(l.Deletions) < maxNotes+maxSuspects:
		l.Deletions = append(slices.Clip(l.Deletions), d)
	case suspect:
		return false
	}
	return true
}

// track lists the pods that matter now, keeping what was known of them.
func (s scene) track(known []TrackedPod) (all []TrackedPod) {
	ofDomain := slices.Concat(s.daemons(), s.workload)
	for _, p := range s.now.Pods {
		_, inDomain := kube.Named(ofDomain, p.Ref)
		if p.Terminating || !inDomain && !p.ServesDriver() {
			continue
		}
		tracked, ok := seq.First(known, func(t TrackedPod) bool { return t.UID == p.UID })
		if !ok {
			tracked = TrackedPod{Ref: p.Ref, UID: p.UID, Owner: p.Owner, Revision: p.Revision, OfDomain: inDomain}
			if !s.newBoot().Holds {
				owner, owned := kube.Named(s.now.Controllers, p.Owner)
				tracked.Restarts, tracked.Outdated = p.Restarts()+1, owned && owner.Revision != p.Revision
			}
		}
		if owner, ok := kube.Named(s.now.Controllers, p.Owner); ok && tracked.OwnerGeneration == 0 {
			tracked.OwnerGeneration = owner.Generation
		}
		if s.excuses(tracked) {
			tracked.ExcusedAt = s.at
		}
		all = append(all, tracked)
	}
	return all
}

// excuses reports whether Kubernetes has a reason of its own to delete a pod.
func (s scene) excuses(t TrackedPod) bool {
	pod, _ := seq.First(s.now.Pods, func(p kube.Pod) bool { return p.UID == t.UID })
	evicted := pod.Disruption != "" && pod.Disruption != evictedOnRequest
	return pod.Finished || evicted || !s.ownerWants(t)
}

const evictedOnRequest = "EvictionByEvictionAPI"

// ownerWants reports whether a pod's owner would have kept it. Of a custom
// owner nothing can be known.
func (s scene) ownerWants(t TrackedPod) bool {
	if !t.Owner.Builtin() {
		return true
	}
	owner, ok := kube.Named(s.now.Controllers, t.Owner)
	if !ok || owner.Terminating || !s.hasNode || owner.Revision != t.Revision && !t.Outdated {
		return false
	}
	if owner.Kind != kube.KindDaemonSet {
		return owner.Generation == t.OwnerGeneration
	}
	evicting := slices.ContainsFunc(s.node.TaintsBeyond(s.Taints), func(t kube.Taint) bool {
		return t.Effect == "NoExecute" && !t.Builtin()
	})
	return owner.Placement.Allows(s.node) && !evicting
}

func (s scene) doubt(t TrackedPod, pod kube.Pod, o Observation) string {
	switch {
	case o.Gap != nil:
		return "while nobody watched"
	case pod.Disruption == evictedOnRequest:
		return "through the eviction API"
	case !t.Owner.Builtin():
		return "perhaps by its own controller"
	case t.Outdated:
		return "perhaps to update it"
	case s.node.UID != s.Machine.UID && t.Owner.Kind == kube.KindDaemonSet:
		// A Node that registers anew lacks its labels, and the controller may act on that late.
		return "perhaps because its Node registered anew"
	case !s.newBoot().Holds || !s.node.Ready:
		return "before the node was back"
	}
	return ""
}

// deletions sorts the deletions into interventions and unexplained changes.
func (l Ledger) deletions() (counted []api.Intervention, doubtful []string) {
	for _, d := range l.Deletions {
		rebuilding := d.Pod.OfDomain && !l.RebuiltAt.IsZero() && d.At.Sub(l.RebuiltAt).Abs() < rebuildWindow
		switch {
		case d.Explained:
		case d.Doubt != "":
			doubtful = append(doubtful, d.Pod.String()+" was deleted, "+d.Doubt)
		case rebuilding:
			doubtful = append(doubtful, d.Pod.String()+" was deleted, about when its domain was rebuilt")
		default:
			counted = append(counted, api.Intervention{What: "deleted", Object: d.Pod.String(), Manager: unknownManager, At: api.At(d.At)})
		}
	}
	return counted, doubtful
}
