package judge

import (
	"slices"
	"strings"

	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/seq"
)

// followBoots keeps apart what each boot has produced.
func (l *Ledger) followBoots(o Observation) {
	s := l.scene(o.Snapshot, o.At)
	l.WentDown = l.WentDown || !s.node.Ready
	if id := s.node.BootID; id != "" && id != l.CurrentBoot && id != s.BootID {
		if l.Rebooted() {
			l.noteReboot(s.Node, l.CurrentBoot, id)
		}
		l.CurrentBoot, l.Old, l.Current = id, seq.AppendNew(l.Old, l.Current...), nil
		if o.Gap != nil {
			l.retireUnwatched(s, o)
		}
	}
	l.Current = seq.AppendNew(l.Current, seq.Filter(s.products(), func(p Fingerprint) bool { return !slices.Contains(l.Old, p) })...)
}

// bootOf is the boot that a kubelet's Rebooted event tells of, if e is one.
func bootOf(e kube.Event) string {
	if _, id, ok := strings.Cut(e.Message, "boot id: "); ok && e.Reason == "Rebooted" {
		return strings.TrimSpace(id)
	}
	return ""
}

// bootsTold lists the boots that a node's Events tell of, oldest first.
func bootsTold(events []kube.Event, node kube.Ref) (ids []string) {
	events = seq.Filter(events, func(e kube.Event) bool { return e.About == node && bootOf(e) != "" })
	slices.SortStableFunc(events, func(a, b kube.Event) int { return a.At.Compare(b.At) })
	for _, e := range events {
		ids = seq.AppendNew(ids, bootOf(e))
	}
	return ids
}
