package judge

import (
	"fmt"
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/seq"
)

// Testimony is all that a ledger holds against its node. It is kept beside the
// reboot record as well, because a Reset takes the history back and the
// cluster may never show these things again.
type Testimony struct {
	Writes    []api.Intervention     `json:"writes,omitempty"`
	Deletions []Deletion             `json:"deletions,omitempty"`
	Dropped   int                    `json:"dropped,omitempty"`
	RebuiltAt time.Time              `json:"rebuilt_at,omitzero"`
	Reboots   []string               `json:"reboots,omitempty"`
	Missed    map[api.Stage]Standing `json:"missed,omitempty"`
}

// Testimony leaves out what proves nothing. A deletion that was explained later
// stays, so that it overrules the record.
func (l Ledger) Testimony() Testimony {
	t := Testimony{Writes: l.Writes, Dropped: l.Dropped, Reboots: l.Reboots}
	if t.Deletions = seq.Filter(l.Deletions, func(d Deletion) bool { return d.Doubt == "" }); len(t.Deletions) > 0 {
		t.RebuiltAt = l.RebuiltAt
	}
	for name, st := range l.Stages {
		if st.missed() {
			if t.Missed == nil {
				t.Missed = map[api.Stage]Standing{}
			}
			t.Missed[name] = st
		}
	}
	return t
}

// Hear adds to a ledger the testimony of another life of its run.
func (l Ledger) Hear(t Testimony) Ledger {
	return l.Absorb(Ledger{
		Baseline: l.Baseline, CurrentBoot: l.CurrentBoot, Reboots: t.Reboots, Stages: t.Missed,
		changeLog: changeLog{Writes: t.Writes, Deletions: t.Deletions, Dropped: t.Dropped, RebuiltAt: t.RebuiltAt},
	})
}

// Fingerprint is the same for two testimonies that say the same. It is zero for none.
func (t Testimony) Fingerprint() Fingerprint {
	parts := slices.Concat(seq.Map(t.Writes, describeIntervention), seq.Map(t.Deletions, Deletion.key), t.Reboots)
	for name := range t.Missed {
		parts = append(parts, string(name))
	}
	if len(parts) == 0 && t.Dropped == 0 {
		return 0
	}
	slices.Sort(parts)
	return fingerprint(append(parts, fmt.Sprint(t.Dropped > 0, t.RebuiltAt.IsZero()))...)
}
