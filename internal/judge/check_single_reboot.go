package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

// singleReboot allows one boot in the whole domain: the one that we asked for.
func singleReboot() check {
	return check{
		name: "single_reboot", since: 1, reason: api.UnexpectedReboot, voids: true,
		follow: (*Ledger).followOtherBoots,
		absorb: func(l *Ledger, other Ledger) {
			l.Reboots = seq.AppendNew(l.Reboots, other.Reboots...)
			if l.Rebooted() && other.Rebooted() && l.CurrentBoot != other.CurrentBoot && len(l.Reboots) == 0 {
				l.noteReboot(l.Baseline.Node, other.CurrentBoot, l.CurrentBoot)
			}
		},
		notes: func(l Ledger) string { return fmt.Sprint(len(l.Reboots)) },
		decide: func(l Ledger, _ api.Reset) result {
			switch {
			case len(l.Reboots) > 0:
				return broken("%s", strings.Join(l.Reboots, "; "))
			case l.Confirmed() && l.Stages[api.RebootConfirmed].Since.Latest.Before(l.RequestedAt):
				return broken("%s had booted before we asked it to", l.Baseline.Node)
			case !l.Confirmed() || !l.Decided():
				return unproven(notReached)
			}
			return proved("%s booted once, and every other member kept its boot ID", l.Baseline.Node)
		},
	}
}

func (l *Ledger) followOtherBoots(s scene, _ Observation) {
	// A boot that came and went while nobody watched has left only its Event.
	told := seq.Filter(bootsTold(s.now.Events, s.nodeRef()), func(id string) bool { return id != s.BootID && !slices.Contains(s.PastBoots, id) })
	if l.Rebooted() { // the present boot's own may have been dropped
		told = seq.AppendNew(told, l.CurrentBoot)
	}
	if len(told) > 1 {
		l.noteReboot(s.Node, told[0], told[1])
	}
	for _, peer := range s.now.Nodes {
		if was := s.PeerBoots[peer.Name]; was != "" && peer.BootID != "" && peer.BootID != was {
			l.noteReboot(peer.Name, was, peer.BootID)
		}
	}
}

func (l *Ledger) noteReboot(node, from, to string) {
	if len(l.Reboots) < maxNotes {
		l.Reboots = seq.AppendNew(l.Reboots, fmt.Sprintf("%s booted unasked: boot ID %s became %s", node, phrase.Short(from), phrase.Short(to)))
	}
}
