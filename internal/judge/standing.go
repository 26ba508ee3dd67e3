package judge

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/seq"
)

// Standing is where a condition stands. None is latched: one that stops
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

// missed reports whether it is known to have missed its deadline.
func (st Standing) missed() bool { return st.closed() && !st.Unsure }

func (l *Ledger) followCondition(c check, s scene, o Observation) {
	if !l.Confirmed() {
		return
	}
	f, was := unmet(c.reason, "%s does not report its new boot ID", s.Node).blames("kubelet", s.nodeRef(), ""), l.Stages[c.name]
	if s.newBoot().Holds {
		s.bootedAt = l.Stages[api.RebootConfirmed].Since // which this very observation may have shown
		s.linksProved, s.linksFailed = l.linksProved(), l.Stages[api.PeersConnected].missed()
		f = c.holds(s)
	}
	if o.Gap != nil && was.Reason == api.NodeNotSchedulable {
		f.dates = dates{} // lifting a taint or a cordon leaves no time behind
	}
	if o.Gap != nil && was.Holds && f.Holds && o.Gap.correct(f.dates.onNode).After(l.SeenAt.Add(stampError)) {
		l.advance(c, unmet(c.reason, "it lapsed while nobody watched"), exactly(l.SeenAt))
	}
	l.advance(c, f, l.began(c.name, f, o))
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
func (l *Ledger) advance(c check, f Finding, at Moment) {
	st := l.Stages[c.name]
	if st.closed() {
		return
	}
	if st.Holds && !f.Holds {
		st.Regressions++
	}
	began := f.Holds && !st.Holds
	deadline, known := l.deadline(c.name, st)
	last := st.Finding
	st.Finding = f
	switch {
	case began && known && at.Latest.After(deadline.Earliest):
		st.Unsure = !at.Earliest.After(deadline.Latest)
		st.Finding, st.GivenUp = late(c, last, f, st.Unsure), deadline.At
	case began:
		st.Since = at
	case f.final:
		st.GivenUp, st.Unsure = at.Latest, false
	case !f.Holds && known && at.Latest.After(deadline.Latest):
		st.GivenUp, st.Unsure = deadline.At, false
	}
	l.Stages[c.name] = st
}

// late is the finding for a condition that holds, but was not seen to in time.
func late(c check, last, f Finding, unsure bool) Finding {
	last.Reason, last.Cause = cmp.Or(last.Reason, c.reason), ""
	last.Evidence = string(c.name) + " came after its timeout: " + f.Evidence
	if unsure {
		last.Evidence = "nobody was watching, and the objects' own timestamps cannot tell whether " + string(c.name) + " met its timeout"
	}
	return last
}

// deadline is when a condition is given up. One that has no timeout of its
// own, or has held before, has until the last stage's deadline.
func (l Ledger) deadline(stage api.Stage, st Standing) (_ Moment, known bool) {
	timeouts := l.Baseline.Timeouts
	if stage == api.RebootConfirmed {
		return exactly(l.RequestedAt).add(timeouts.Of(stage)), !l.RequestedAt.IsZero()
	}
	limit := timeouts.Of(stage)
	if st.Regressions > 0 || limit == 0 {
		limit = timeouts.LastStage()
	}
	confirmed := l.Stages[api.RebootConfirmed]
	return confirmed.Since.add(limit), confirmed.Holds
}

func (l Ledger) reached(name api.Stage) bool {
	return !l.RequestedAt.IsZero() && l.Stages[name].Evidence != ""
}

// standingResult is the result of a check that has a standing.
func (l Ledger) standingResult(name api.Stage) result {
	switch st := l.Stages[name]; {
	case !l.reached(name):
		return unproven(notReached)
	case st.Waived && st.Holds:
		return result{status: api.CheckOff, evidence: st.Evidence}
	case st.Holds:
		return proved("%s", st.Evidence)
	case !st.missed():
		return unproven("%s", st.Evidence)
	case l.Murky:
		return unproven("nobody was watching, and the API does not show which boot the node's containers belong to")
	default:
		return result{status: api.CheckFail, evidence: st.Evidence, reason: st.Reason, message: st.message()}
	}
}

// Resolved reports whether a stage holds or has been given up.
func (l Ledger) Resolved(stage api.Stage) bool {
	st := l.Stages[stage]
	return st.Holds || st.closed()
}

// Missed says why some conditions were given up, or why any was if none is named.
// It is empty if none was.
func (l Ledger) Missed(stages ...api.Stage) string {
	if stages == nil {
		stages = seq.Map(l.Baseline.conditions(), func(c check) api.Stage { return c.name })
	}
	return strings.Join(seq.Map(seq.Filter(stages, func(s api.Stage) bool { return l.Stages[s].closed() }), func(s api.Stage) string {
		return string(s) + ": " + l.Stages[s].message()
	}), "; ")
}

// Decided reports whether nothing is left to wait for: every stage has been
// followed to its end and, unless a condition has been given up, all have held
// together for long enough and no check is pending.
func (l Ledger) Decided() bool {
	if !l.Confirmed() {
		return l.Resolved(api.RebootConfirmed)
	}
	if slices.ContainsFunc(l.Baseline.conditions(), func(c check) bool { return l.Stages[c.name].closed() }) {
		return !slices.ContainsFunc(api.AllStages(), func(stage api.Stage) bool { return !l.Resolved(stage) })
	}
	_, settled := l.settledBy(l.SeenAt)
	return settled && !slices.ContainsFunc(l.Baseline.checks(), func(c check) bool { return c.pending != nil && c.pending(l) })
}

// settledBy returns when the settling ended, if it had by then.
func (l Ledger) settledBy(now time.Time) (end time.Time, settled bool) {
	since, all := l.HoldingSince()
	end = since.Add(time.Duration(l.Baseline.Timeouts.Settle))
	return end, all && !now.Before(end)
}

// HoldingSince returns since when all conditions have been watched holding together.
func (l Ledger) HoldingSince() (since time.Time, all bool) {
	for _, c := range l.Baseline.conditions() {
		st := l.Stages[c.name]
		if !st.Holds {
			return time.Time{}, false
		}
		since = latest(since, st.Since.At)
	}
	return latest(since, l.lastGap().To), true
}

// Overdue is the time by which a watched run would have been decided.
func (l Ledger) Overdue() time.Time {
	t := l.Baseline.Timeouts
	if l.Confirmed() {
		return l.Stages[api.RebootConfirmed].Since.At.Add(t.LastStage() + time.Duration(t.Settle))
	}
	return latest(l.RequestedAt, l.Baseline.At).Add(t.Of(api.RebootConfirmed))
}
