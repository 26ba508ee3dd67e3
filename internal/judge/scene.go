package judge

import (
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/seq"
)

// Fingerprint stands for something that was seen. It keeps a ledger small.
type Fingerprint uint64

func fingerprint(parts ...string) Fingerprint {
	h := fnv.New64a()
	h.Write([]byte(strings.Join(parts, "\x00")))
	return Fingerprint(h.Sum64())
}

// A scene is one snapshot as a run sees it: with its target, workload and
// domain picked out, and with the knowledge of what is old.
type scene struct {
	Baseline
	now kube.Snapshot
	at  time.Time

	old, signed  []Fingerprint
	discovery    Uptime
	bootedAt     Moment
	registeredAt time.Time
	paused       []string
	// linksProved and linksFailed are of this very observation.
	linksProved, linksFailed bool

	// These are set for an observation alone.
	heartbeats map[string]kube.Heartbeat
	answers    map[string]Answer
	gap        Gap
	unwatched  bool

	node      kube.Node
	hasNode   bool
	workload  []kube.Pod // the workload's pods on the target
	domainUID string     // the domain that they claim now, or else the original
}

func (l Ledger) scene(now kube.Snapshot, at time.Time) scene {
	s := scene{
		Baseline: l.Baseline, now: now, at: at, old: l.Old, signed: l.Signatures, discovery: l.Discovery,
		bootedAt: l.Stages[api.RebootConfirmed].Since, registeredAt: l.RegisteredAt, paused: l.Paused,
	}
	s.node, s.hasNode = now.Node(s.Node)
	s.workload = seq.Filter(now.Pods, s.ofWorkload)
	s.domainUID = s.DomainBefore.UID
	if _, uid, ok := s.claimant(); ok {
		s.domainUID = uid
	}
	return s
}

func (l Ledger) sceneOf(o Observation) scene {
	s := l.scene(o.Snapshot, o.At)
	s.answers = o.Answers
	if s.heartbeats, s.unwatched = o.Heartbeats, o.Gap != nil; s.unwatched {
		s.gap = *o.Gap
	}
	return s
}

func (s scene) nodeRef() kube.Ref { return kube.Ref{Kind: kube.KindNode, Name: s.Node} }

// ofWorkload counts owners by name, so a workload that a controller has made anew is still the same workload.
func (s scene) ofWorkload(p kube.Pod) bool {
	return slices.Contains(s.Owners, p.Owner) || slices.ContainsFunc(s.ownersOf(p), func(owner kube.Ref) bool { return slices.Contains(s.Owners, owner) })
}

// ownersOf follows a pod's owners upwards, as far as the snapshot has them.
func (s scene) ownersOf(p kube.Pod) (chain []kube.Ref) {
	for owner := p.Owner; owner.Name != "" && !slices.Contains(chain, owner); {
		controller, _ := kube.Named(s.now.Controllers, owner)
		chain, owner = append(chain, owner), controller.Owner
	}
	return chain
}

// claimant is the workload's live pod on the target that holds a channel.
func (s scene) claimant() (pod kube.Pod, domainUID string, ok bool) {
	for _, p := range seq.Filter(s.workload, kube.Pod.Live) {
		for _, used := range p.Claims {
			claim, _ := kube.Named(s.now.Claims, kube.Ref{Kind: kube.KindClaim, Namespace: p.Namespace, Name: used.Name})
			if claim.DomainUID != "" {
				return p, claim.DomainUID, true
			}
		}
	}
	return kube.Pod{}, "", false
}

func (s scene) daemons() []kube.Pod { return seq.Filter(s.now.Pods, s.isDaemon) }

func (s scene) isDaemon(p kube.Pod) bool {
	return p.Labels[kube.DomainLabel] == s.domainUID && p.IsDaemon()
}

// peers are the other members of the target's clique.
func (b Baseline) peers() []string {
	return seq.Filter(b.Members, func(name string) bool { return name != b.Node && !slices.Contains(b.Outsiders, name) })
}

// products lists what the node has made: containers, slices and the label's stamp.
func (s scene) products() (all []Fingerprint) {
	for _, p := range s.now.Pods {
		for _, c := range p.Containers {
			if c.ID != "" {
				all = append(all, fingerprint(c.ID))
			}
		}
	}
	for _, slice := range s.now.Slices {
		all = append(all, fingerprint(slice.UID))
	}
	if stamp := s.node.Labels[kube.StampLabel]; stamp != "" {
		all = append(all, fingerprint(stamp))
	}
	return all
}

func (s scene) isNew(id string) bool { return id != "" && !slices.Contains(s.old, fingerprint(id)) }

func (s scene) runsAnew(c kube.Container) bool { return c.Running && s.isNew(c.ID) }

// readyAnew reports whether a pod is Ready, and wholly by the new boot's doing.
func (s scene) readyAnew(p kube.Pod) bool {
	return p.Live() && p.Ready && len(p.Containers) > 0 &&
		!slices.ContainsFunc(p.Containers, func(c kube.Container) bool { return !c.Ready || !s.runsAnew(c) })
}

// whyNot says in a few words why a pod is not ready anew.
func (s scene) whyNot(p kube.Pod) string {
	stale := slices.ContainsFunc(p.Containers, func(c kube.Container) bool { return c.Running && !s.isNew(c.ID) })
	if stale && p.Live() {
		return "still shows its container from before the reboot"
	}
	return "is not Ready"
}

func readySince(p kube.Pod) time.Time {
	since := p.ReadySince
	for _, c := range p.Containers {
		since = latest(since, c.StartedAt)
	}
	return since
}

func (s scene) summary() api.Domain {
	d, ok := s.now.Domain(s.domainUID)
	if !ok {
		return api.Domain{}
	}
	own, _ := seq.First(d.Entries, func(e kube.Entry) bool { return e.Node == s.Node })
	return api.Domain{Namespace: d.Namespace, Name: d.Name, UID: d.UID, Status: d.Status, Members: len(d.Entries), TargetAddress: own.IP}
}
