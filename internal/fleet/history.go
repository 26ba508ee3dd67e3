package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
)

// kept is how many attempts a node's history holds, beside those that decide.
const kept = 10

// History is what the cluster remembers of a node.
type History struct {
	Attempts []Attempt // newest first
	// Reboots are those that tests have asked for. Each is recorded before it is
	// sent, so one whose attempt is missing still shows.
	Reboots []Reboot
	// Clique is the one that the node was last rebooted in.
	Clique string
}

// Reboot is a test's entry in a node's reboot record.
type Reboot struct {
	RunID, BootID string
	// It may be under way from At until Until.
	At, Until time.Time
}

// With adds attempts, unless it has their verdicts on the same reboots already.
// Of two verdicts on one reboot, a fail comes first.
func (h History) With(attempts ...Attempt) History {
	h.Attempts = slices.Clone(h.Attempts)
	for _, a := range attempts {
		if !slices.ContainsFunc(h.Attempts, func(known Attempt) bool {
			return known.RunID == a.RunID && known.Verdict == a.Verdict && sameInstant(known.RebootedAt, a.RebootedAt)
		}) {
			h.Attempts = append(h.Attempts, a)
		}
	}
	rank := func(a Attempt) int { return slices.Index([]api.Verdict{api.Pass, api.Fail}, a.Verdict) }
	slices.SortStableFunc(h.Attempts, func(a, b Attempt) int {
		return cmp.Or(cmp.Compare(b.RebootedAt.UnixMilli(), a.RebootedAt.UnixMilli()), rank(b)-rank(a))
	})
	return h
}

// sameInstant goes by the millisecond, which is all that JSON keeps.
func sameInstant(a, b api.Time) bool { return a.UnixMilli() == b.UnixMilli() }

// Short is the attempts to store: the newest, and for the last few machines the
// one that decides. Without that a run of errors would let an older pass speak again.
func (h History) Short() (short []Attempt) {
	var deciding []Attempt
	for i, a := range h.Attempts {
		decides := a.decides() && len(deciding) < kept && !slices.ContainsFunc(deciding, func(newer Attempt) bool {
			return !newer.elsewhere(a.SystemUUID, a.Serial)
		})
		if decides {
			deciding = append(deciding, a)
		}
		if decides || i < kept {
			short = append(short, a)
		}
	}
	return short
}

// Unanswered finds the last reboot of which no result is known.
func (h History) Unanswered() (last Reboot, found bool) {
	for _, r := range h.Reboots {
		if r.At.After(last.At) && !slices.ContainsFunc(h.Attempts, r.answeredBy) {
			last, found = r, true
		}
	}
	return last, found
}

// answeredBy goes by the time too: a request that did nothing leaves the boot to a later test.
func (r Reboot) answeredBy(a Attempt) bool {
	return a.BootIDBefore == r.BootID && a.Reason != api.AlreadyRebooted && a.RebootedAt.After(r.At.Add(-time.Second))
}

// down is true unless the node is Ready, and has left the boot that its last test
// was to end. A test with no verdict is waited for only while its reboot may be under way.
func (h History) down(m Machine) bool {
	if len(h.Attempts) == 0 || h.Attempts[0].BootIDBefore != m.BootID || !m.Ready {
		return !m.Ready
	}
	return h.Attempts[0].decides() || slices.ContainsFunc(h.Reboots, func(r Reboot) bool { return r.BootID == m.BootID && m.At.Before(r.Until) })
}
