package judge

import (
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
)

// Standing is where one stage stands. No stage is latched: one that stops
// holding is false again.
type Standing struct {
	Finding
	Since       Moment `json:"since,omitzero"` // when it last began to hold
	Regressions int    `json:"regressions,omitempty"`
	// GivenUp is the deadline that it missed. Nothing changes it afterwards.
	GivenUp time.Time `json:"given_up,omitzero"`
	// Unsure is true if a gap hides whether it missed that deadline.
	Unsure bool `json:"unsure,omitempty"`
}

func (st Standing) closed() bool { return !st.GivenUp.IsZero() }

func (l *Ledger) followStages(s scene, o Observation) {
	if confirmed := l.Stages[api.RebootConfirmed]; !confirmed.Holds {
		f := s.rebootConfirmed()
		l.advance(api.RebootConfirmed, f, l.bootMoment(s, o))
	}
	if !l.Stages[api.RebootConfirmed].Holds {
		return
	}
	for _, r := range l.Baseline.rules() {
		f, was := r.apply(s), l.Stages[r.stage]
		if o.Gap != nil && was.Reason == api.NodeNotSchedulable {
			f.dates = dates{} // lifting a taint or a cordon leaves no time behind
		}
		if o.Gap != nil && was.Holds && f.Holds && o.Gap.correct(f.dates.onNode).After(l.SeenAt.Add(stampError)) {
			l.advance(r.stage, unmet(r.reason, "it lapsed while nobody watched"), exactly(l.SeenAt))
		}
		l.advance(r.stage, f, l.began(r.stage, f, o))
	}
}

// began dates a stage that holds. For one that does not, its Latest is now.
func (l Ledger) began(stage api.Stage, f Finding, o Observation) Moment {
	boot := l.Stages[api.RebootConfirmed].Since
	// After a quick reboot the node has been Ready throughout, and so since the boot.
	if o.Gap != nil && stage == api.NodeRegistered && f.Holds && l.Stages[stage].Evidence == "" &&
		o.Gap.correct(f.dates.onNode).Before(boot.Earliest) {
		return boot
	}
	return l.when(o, f.dates).notBefore(boot)
}

// advance records a stage's latest finding. If the finding holds, at is when
// it began to; otherwise at.Latest is now.
func (l *Ledger) advance(stage api.Stage, f Finding, at Moment) {
	st := l.Stages[stage]
	if st.closed() {
		return
	}
	if st.Holds && !f.Holds {
		st.Regressions++
	}
	began := f.Holds && !st.Holds
	deadline, known := l.deadline(stage, st)
	last := st.Finding
	st.Finding = f
	switch {
	case began && known && at.Latest.After(deadline.Earliest):
		st.Unsure = !at.Earliest.After(deadline.Latest)
		st.Finding, st.GivenUp = late(stage, last, f, st.Unsure), deadline.At
	case began:
		st.Since = at
	case !f.Holds && known && at.Latest.After(deadline.Latest):
		st.GivenUp = deadline.At
	}
	l.Stages[stage] = st
}

// late is the finding for a stage that holds, but was not seen to in time.
func late(stage api.Stage, last, f Finding, unsure bool) Finding {
	if last.Reason == "" {
		last.Reason = map[api.Stage]api.Reason{
			api.RebootConfirmed:        api.RebootNotConfirmed,
			api.NodeRegistered:         api.NodeNotRegistered,
			api.CliqueLabelRepublished: api.CliqueLabelNotRepublished,
			api.DaemonRescheduled:      api.DaemonNotRescheduled,
			api.DomainReady:            api.DomainNotReady,
			hostQualified:              api.HostNotQualified,
		}[stage]
	}
	last.Cause = ""
	last.Evidence = string(stage) + " came after its timeout: " + f.Evidence
	if unsure {
		last.Evidence = "nobody was watching, and the objects' own timestamps cannot tell whether " + string(stage) + " met its timeout"
	}
	return last
}

// deadline is when a stage is given up. One that has held before has until
// the last stage's deadline to return.
func (l Ledger) deadline(stage api.Stage, st Standing) (_ Moment, known bool) {
	timeouts := l.Baseline.Timeouts
	if stage == api.RebootConfirmed {
		return exactly(l.RequestedAt).add(timeouts.Of(stage)), !l.RequestedAt.IsZero()
	}
	limit := timeouts.Of(stage)
	if st.Regressions > 0 || stage == hostQualified {
		limit = timeouts.LastStage()
	}
	confirmed := l.Stages[api.RebootConfirmed]
	return confirmed.Since.add(limit), confirmed.Holds
}

// Resolved reports whether a stage holds or has been given up.
func (l Ledger) Resolved(stage api.Stage) bool {
	st := l.Stages[stage]
	return st.Holds || st.closed()
}

// Confirmed reports whether the reboot was confirmed in time.
func (l Ledger) Confirmed() bool { return l.Stages[api.RebootConfirmed].Holds }

// Decided reports whether nothing is left to wait for: every stage has been
// followed to its end and, if all hold, they have held together for long enough.
func (l Ledger) Decided() bool {
	if !l.Confirmed() {
		return l.Resolved(api.RebootConfirmed)
	}
	if slices.ContainsFunc(l.Baseline.rules(), func(r rule) bool { return !l.Resolved(r.stage) }) {
		return false
	}
	since, all := l.HoldingSince()
	return !all || l.SeenAt.Sub(since) >= time.Duration(l.Baseline.Timeouts.Settle)
}

// HoldingSince returns since when all stages have been watched holding together.
func (l Ledger) HoldingSince() (since time.Time, all bool) {
	for _, r := range l.Baseline.rules() {
		st := l.Stages[r.stage]
		if !st.Holds {
			return time.Time{}, false
		}
		since = latest(since, st.Since.At)
	}
	if n := len(l.Gaps); n > 0 {
		since = latest(since, l.Gaps[n-1].To)
	}
	return since, true
}

// Overdue is the time by which a watched run would have been decided.
func (l Ledger) Overdue() time.Time {
	t := l.Baseline.Timeouts
	if l.Confirmed() {
		return l.Stages[api.RebootConfirmed].Since.At.Add(t.LastStage() + time.Duration(t.Settle))
	}
	return latest(l.RequestedAt, l.Baseline.At).Add(t.Of(api.RebootConfirmed))
}
