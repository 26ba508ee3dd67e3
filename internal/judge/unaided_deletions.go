package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
)

// A deletion names no actor, and the Events that would tell get dropped. So
// it counts as somebody's only if no controller had a reason for it.
const (
	// causeWindow is how far apart a deletion and its cause may reach us, on
	// their separate watches.
	causeWindow = 5 * time.Second
	// lateWindow is how late a busy controller may act on a cause that has passed.
	lateWindow = 15 * time.Second
	// rebuildWindow is how long a controller that rebuilds a domain may take
	// from deleting its pods to deleting the domain.
	rebuildWindow = time.Minute
)

// TrackedPod is a pod whose deletion would matter.
type TrackedPod struct {
	kube.Ref
	UID      string   `json:"uid"`
	Owner    kube.Ref `json:"owner"`
	Revision string   `json:"revision,omitempty"`
	Node     string   `json:"node,omitempty"` // empty for the target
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

func (d Deletion) key() string { return fmt.Sprint(d.Pod.UID, d.Explained) }

func (l *Ledger) followDeletions(s scene) {
	if d, ok := s.now.Domain(s.DomainBefore.UID); l.RebuiltAt.IsZero() && (!ok || d.Terminating) {
		l.RebuiltAt = s.at
	}
	if s.hasNode && s.node.UID != cmp.Or(l.NodeUID, s.Machine.UID) {
		l.NodeUID, l.RegisteredAt, s.registeredAt = s.node.UID, s.at, s.at
	}
	for _, tracked := range slices.Concat(l.Pods, l.elsewhere) {
		// Taking a pod from its owner has it replaced just as well.
		pod := s.podOf(tracked)
		orphaned := pod.Owner.Name == "" && tracked.Owner.Name != ""
		if pod.UID != "" && !pod.Terminating && !orphaned || s.excuses(tracked, pod) || s.at.Sub(tracked.ExcusedAt) < causeWindow {
			continue
		}
		if !l.noteDeletion(Deletion{Pod: tracked, At: s.at, Doubt: s.doubt(tracked, pod)}) {
			l.Dropped++
		}
	}
	l.Pods, l.elsewhere = s.track(l.Pods, l.elsewhere)

	l.Deletions = slices.Clone(l.Deletions)
	for i, d := range l.Deletions {
		l.Deletions[i].Explained = d.Explained || s.at.Sub(d.At) < causeWindow && !s.ownerWants(d.Pod)
	}
}

// podOf is the zero Pod once it has gone.
func (s scene) podOf(t TrackedPod) kube.Pod {
	pods := s.now.Pods
	if t.Node != "" {
		pods = s.now.Elsewhere
	}
	if pod, _ := kube.Named(pods, t.Ref); pod.UID == t.UID {
		return pod
	}
	return kube.Pod{}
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
func (s scene) track(wereHere, wereElsewhere []TrackedPod) (here, elsewhere []TrackedPod) {
	ofDomain := slices.Concat(s.daemons(), s.workload)
	for _, p := range s.now.Pods {
		if _, inDomain := kube.Named(ofDomain, p.Ref); !p.Terminating && (inDomain || s.seesAll() && isAgent(p) || p.ServesDriver()) {
			here = append(here, s.tracked(p, wereHere, TrackedPod{OfDomain: inDomain}))
		}
	}
	for _, p := range s.now.Elsewhere {
		domain, isDaemon := p.Labels[kube.DomainLabel]
		if !p.Terminating && s.seesAll() && p.Node != "" && (!isDaemon || domain == s.domainUID) {
			elsewhere = append(elsewhere, s.tracked(p, wereElsewhere, TrackedPod{Node: p.Node, OfDomain: isDaemon}))
		}
	}
	return here, elsewhere
}

// tracked brings what is known of a pod up to date, or else completes a new entry.
func (s scene) tracked(p kube.Pod, known []TrackedPod, t TrackedPod) TrackedPod {
	owner, owned := kube.Named(s.now.Controllers, p.Owner)
	if i := slices.IndexFunc(known, func(t TrackedPod) bool { return t.UID == p.UID && t.Owner == p.Owner }); i >= 0 {
		t = known[i]
	} else {
		t.Ref, t.UID, t.Owner, t.Revision = p.Ref, p.UID, p.Owner, p.Revision
		if !s.newBoot().Holds {
			t.Restarts, t.Outdated = p.Restarts()+1, owned && owner.Revision != p.Revision
		}
	}
	if t.OwnerGeneration == 0 {
		t.OwnerGeneration = owner.Generation
	}
	if s.excuses(t, p) || s.hasDouble(p) {
		t.ExcusedAt = s.at
	}
	return t
}

// hasDouble reports whether a DaemonSet has one pod too many on the target.
func (s scene) hasDouble(p kube.Pod) bool {
	return p.Node == s.Node && p.Owner.Kind == kube.KindDaemonSet &&
		slices.ContainsFunc(s.now.Pods, func(other kube.Pod) bool { return other.Owner == p.Owner && other.UID != p.UID && other.Live() })
}

// excuses reports whether Kubernetes has a reason of its own to delete a pod.
func (s scene) excuses(t TrackedPod, pod kube.Pod) bool {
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
	if !ok || owner.Terminating || owner.Rolling || t.Node == "" && !s.hasNode || owner.Revision != t.Revision && !t.Outdated {
		return false
	}
	if owner.Kind != kube.KindDaemonSet {
		return owner.Generation == t.OwnerGeneration
	}
	node, ok := s.now.Node(cmp.Or(t.Node, s.Node))
	evicting := slices.ContainsFunc(node.TaintsBeyond(s.Taints), func(t kube.Taint) bool {
		return t.Effect == "NoExecute" && (!t.Builtin() || t.Key == "node.kubernetes.io/out-of-service")
	})
	return ok && owner.Placement.Allows(node) && !evicting
}

// doubt says how a controller may have been behind a deletion, if one may.
func (s scene) doubt(t TrackedPod, pod kube.Pod) string {
	agent := t.Owner.Kind == kube.KindDaemonSet
	ofWorkload := t.OfDomain && (!agent || slices.Contains(s.Owners, t.Owner))
	switch {
	case s.unwatched:
		return "while nobody watched"
	case pod.Disruption == evictedOnRequest:
		return "through the eviction API"
	case !t.Owner.Builtin(), ofWorkload && slices.ContainsFunc(s.Owners, func(owner kube.Ref) bool { return !owner.Builtin() }):
		return "perhaps by its own controller"
	case t.Outdated:
		return "perhaps to update it"
	case agent && s.at.Sub(s.registeredAt) < lateWindow && t.Node == "":
		// A Node that registers anew lacks its labels, and the controller may act on that late.
		return "perhaps because its Node registered anew"
	case s.at.Sub(t.ExcusedAt) < lateWindow:
		return "perhaps for a cause that had just passed"
	case strings.HasSuffix(t.Owner.Name, "-validator"):
		return "perhaps by GPU Operator, to validate the node again"
	case (!agent || !s.seesAll()) && t.Node == "" && (!s.newBoot().Holds || !s.node.Ready):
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
