package judge

import (
	"fmt"
	"slices"
	"strings"
)

// followBoots keeps apart what each boot has produced.
func (l *Ledger) followBoots(o Observation) {
	s := l.scene(o.Snapshot, o.At)
	l.WentDown = l.WentDown || !s.node.Ready
	if id := s.node.BootID; id != "" && id != l.CurrentBoot && id != s.BootID {
		if l.Rebooted() {
			l.noteReboot(s.Node, l.CurrentBoot, id)
		}
		l.CurrentBoot, l.Old, l.Current = id, appendNew(l.Old, l.Current...), nil
		if o.Gap != nil {
			l.retireUnwatched(s, o)
		}
	}
	l.Current = appendNew(l.Current, filter(s.products(), func(p Fingerprint) bool { return !slices.Contains(l.Old, p) })...)

	// A boot that came and went while nobody watched has left only its Event.
	told := filter(bootsTold(o.Events, s.nodeRef()), func(id string) bool { return id != s.BootID && !slices.Contains(s.PastBoots, id) })
	if len(told) > 1 {
		l.noteReboot(s.Node, told[0], told[1])
	}
	for _, peer := range o.Nodes {
		if was := s.PeerBoots[peer.Name]; was != "" && peer.BootID != "" && peer.BootID != was {
			l.noteReboot(peer.Name, was, peer.BootID)
		}
	}
}

func (l *Ledger) noteReboot(node, from, to string) {
	if len(l.Reboots) < maxNotes {
		l.Reboots = appendNew(l.Reboots, fmt.Sprintf("%s booted unasked: boot ID %s became %s", node, short(from), short(to)))
	}
}

// bootID is the boot that a kubelet's Rebooted event tells of, if e is one.
func (e Event) bootID() string {
	if _, id, ok := strings.Cut(e.Message, "boot id: "); ok && e.Reason == "Rebooted" {
		return strings.TrimSpace(id)
	}
	return ""
}

// bootsTold lists the boots that a node's Events tell of, oldest first.
func bootsTold(events []Event, node Ref) (ids []string) {
	events = filter(events, func(e Event) bool { return e.About == node && e.bootID() != "" })
	slices.SortStableFunc(events, func(a, b Event) int { return a.At.Compare(b.At) })
	for _, e := range events {
		ids = appendNew(ids, e.bootID())
	}
	return ids
}
