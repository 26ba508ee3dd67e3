package judge

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/maintenance"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

// A trace is the state of something that a stage depends on, with who wrote
// it. One that the last observation did not show is a change.
type trace struct {
	what   string
	object kube.Ref
	value  string
	write  kube.Write
	// atLeast is the actor that the change points to, whoever signed it.
	atLeast actor
	// These two may be nil, and are asked only of a change. One that is scripted
	// may be the work of a script that runs kubectl.
	harmless, scripted func() bool
}

func (t trace) fingerprint() Fingerprint { return fingerprint(t.what, t.object.String(), t.value) }

func fingerprints(traces []trace) (all []Fingerprint) {
	for _, t := range traces {
		all = append(all, t.fingerprint())
	}
	return all
}

// remediationMarks are the annotations that a remediator leaves on a node it acts on.
var remediationMarks = []string{
	maintenance.QuarantineMark,
	"quarantinedNodeUncordonedManually",
	"quarantinedNodeUntaintedManually",
	"latestFaultRemediationState",
	"weave.works/kured-reboot-in-progress",
}

func (s scene) traces() []trace {
	all := slices.Concat(s.nodeTraces(), s.remediationTraces(), s.objectTraces())
	if s.seesAll() {
		all = slices.Concat(all, s.otherLabels(), s.handEdits())
	}
	return all
}

// remediationTraces go by the taint, since operators built from one template
// all sign their writes "manager".
func (s scene) remediationTraces() (all []trace) {
	for _, t := range s.node.Taints {
		if maintenance.Remediates(t) {
			all = append(all, trace{what: "set the remediation taint " + t.Key, object: s.node.Ref(), write: s.blame(s.node.Writes.Taints), atLeast: remediator})
		}
	}
	return all
}

func (s scene) nodeTraces() (all []trace) {
	label := func(n kube.Node, key string) {
		value, ok := n.Labels[key]
		if !ok {
			return
		}
		// A new owner is a change too: the label may have gone and come back unseen.
		for _, write := range signed(n.Writes.Labels[key]) {
			all = append(all, trace{
				what: "set the label " + key, object: n.Ref(), value: value + " " + write.Manager, write: write,
				scripted: func() bool { return s.scriptsLabel(key) },
			})
		}
	}
	for _, member := range s.now.Nodes {
		label(member, kube.CliqueLabel)
	}
	n := s.node
	label(n, kube.StampLabel)
	label(n, kube.DomainLabel)
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		if strings.HasPrefix(key, kube.OperandPrefix) {
			label(n, key)
		}
	}
	// Even an automatic cordon is worth a warning: nothing shows who lifts it.
	if n.Unschedulable {
		all = append(all, trace{what: "cordoned", object: n.Ref(), write: s.blame(n.Writes.Unschedulable), atLeast: stranger, scripted: s.driverManagerRuns})
	}
	if len(n.Taints) > 0 {
		taints := phrase.List(seq.Map(n.Taints, kube.Taint.String))
		all = append(all, trace{what: "set the taints to " + taints, object: n.Ref(), write: s.blame(n.Writes.Taints)})
	}
	for _, key := range remediationMarks {
		if value := n.Annotations[key]; value != "" && value != "[]" {
			all = append(all, trace{what: "set the remediation mark " + key, object: n.Ref(), value: value, write: s.blame(n.Writes.Annotations[key]), atLeast: remediator})
		}
	}
	return all
}

// objectTraces suspects only the writes that the last observation did not show.
// A change that brought none, such as the removal of a field, has no known author.
func (s scene) objectTraces() (all []trace) {
	for _, m := range s.watched() {
		fresh := seq.Filter(m.SpecWrites, func(w kube.Write) bool { return !slices.Contains(s.signed, signature(m, w)) })
		t := trace{what: "recreated", object: m.Ref, value: m.UID, write: s.suspect(fresh)}
		switch {
		case s.stopped(m.Ref):
			// kubectl scale signs no scaling to zero, and no autoscaler has a reason for this one.
			if t.what, t.value = "scaled to zero", fmt.Sprint(m.UID, " ", m.Generation); len(fresh) == 0 {
				t.atLeast = person
			}
		case m.Builtin() && m.Generation > 1:
			t.what, t.value = "restarted or changed", fmt.Sprint(m.UID, " ", m.Generation)
		case m.Builtin() && slices.Contains(s.Watched, m.Ref):
			t.atLeast = stranger // an operator puts back what anybody deletes
		}
		all = append(all, t)
	}
	return all
}

// stopped reports whether a Deployment that serves all nodes is scaled to zero.
func (s scene) stopped(ref kube.Ref) bool {
	if !slices.ContainsFunc(s.Driver.Central, func(c Central) bool { return c.Ref == ref }) {
		return false
	}
	c, _ := kube.Named(s.now.Controllers, ref)
	return c.Stopped
}

func signature(m kube.Meta, w kube.Write) Fingerprint {
	return fingerprint(m.UID, w.Manager, fmt.Sprint(w.At.Unix())+w.Scale)
}

func (s scene) signatures() (all []Fingerprint) {
	for _, m := range s.watched() {
		for _, w := range m.SpecWrites {
			all = append(all, signature(m, w))
		}
	}
	return all
}

// watched lists the objects that nobody may restart or recreate by hand.
func (s scene) watched() (all []kube.Meta) {
	for _, ref := range seq.AppendNew(s.Watched, s.underTest()...) {
		if m, ok := s.now.Object(ref); ok && !m.Terminating {
			all = append(all, m)
		}
	}
	return all
}

// underTest lists the objects that the driver and the workload are made of now.
func (s scene) underTest() []kube.Ref {
	refs := seq.AppendNew(s.Owners, s.Driver.Controllers...)
	for _, daemon := range s.daemons() {
		refs = seq.AppendNew(refs, daemon.Owner)
	}
	if d, ok := s.now.Domain(s.domainUID); ok {
		refs = seq.AppendNew(refs, d.Ref, kube.Ref{Kind: kube.KindTemplate, Namespace: d.Namespace, Name: d.Template})
	}
	for _, p := range s.workload {
		for _, used := range p.Claims {
			refs = seq.AppendNew(refs, kube.Ref{Kind: kube.KindClaim, Namespace: p.Namespace, Name: used.Name})
		}
	}
	return refs
}

// followWrites sorts each change by who made it.
func (l *Ledger) followWrites(s scene) {
	known := l.Traces
	l.followRemovals(s)
	for _, t := range l.remember(s) {
		if !slices.Contains(known, t.fingerprint()) {
			l.attribute(s, t)
		}
	}
	if !s.hasNode {
		return
	}
	taints := seq.Filter(s.node.TaintsBeyond(s.Taints), func(t kube.Taint) bool { return !t.Builtin() })
	for _, lifted := range seq.Filter(l.Taints, func(t kube.Taint) bool { return !slices.Contains(taints, t) }) {
		l.noteUnexplained("the taint %s came and went on %s; the API does not show who lifts a taint", lifted, s.Node)
	}
	l.Taints = taints
	if s.node.UID != s.Machine.UID {
		l.noteUnexplained("the Node %s was deleted and has registered anew; the API does not show who deleted it", s.Node)
	}
}

// remember keeps what the next observation will be compared with.
func (l *Ledger) remember(s scene) []trace {
	traces := s.traces()
	l.Traces, l.Signatures, l.Paused = fingerprints(traces), s.signatures(), s.pausedForMIG()
	if s.seesAll() {
		l.Selected = s.selectedLabels()
	}
	return traces
}

func (l *Ledger) attribute(s scene, t trace) {
	if t.harmless != nil && t.harmless() {
		return
	}
	by := s.actor(t.write.Manager)
	if by == person && strings.HasPrefix(t.write.Manager, "kubectl") && t.scripted != nil && t.scripted() {
		by = stranger
	}
	switch max(by, t.atLeast) {
	case person, remediator:
		l.noteWrite(api.Intervention{What: phrase.Clip(t.what), Object: t.object.String(), Manager: phrase.Clip(t.write.Manager), At: api.At(s.at)})
	case stranger:
		l.noteUnexplained("%s: %s, by %s", t.object, t.what, t.write.Manager)
	}
}

// driverManagerRuns errs towards yes while the pod's status is from the old
// boot, since driver-manager is the first thing that the new one starts.
func (s scene) driverManagerRuns() bool {
	return slices.ContainsFunc(s.now.Pods, func(p kube.Pod) bool {
		c, isMain := kube.DriverManager.In(p.Containers)
		return isMain && c.Running || p.Is(kube.DriverManager) && p.Live() && s.newBoot().Holds && !s.readyAnew(p)
	})
}

func (l *Ledger) noteWrite(write api.Intervention) {
	known := slices.ContainsFunc(l.Writes, func(w api.Intervention) bool {
		w.At = write.At
		return w == write
	})
	if !known && len(l.Writes) < maxNotes {
		write.At = api.At(write.At.Truncate(time.Millisecond))
		l.Writes = append(slices.Clip(l.Writes), write)
	}
}

func (l *Ledger) noteUnexplained(format string, args ...any) {
	if len(l.Unexplained) < maxNotes {
		l.Unexplained = seq.AppendNew(l.Unexplained, phrase.Clip(fmt.Sprintf(format, args...)))
	}
}
