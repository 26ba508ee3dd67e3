package judge

import (
	"slices"
	"time"

	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/seq"
)

// stampError bounds how wrong a corrected timestamp can be: both it and the
// offset come from stamps that were cut to whole seconds.
const stampError = time.Second

// stampLag is how long a kubelet may take to report what it has stamped.
const stampLag = 10 * time.Second

// Gap comes with the first observation after a time when nobody watched. Only
// then do the objects' own timestamps count.
type Gap struct {
	// Offset is how far the node's clock is ahead of ours.
	Offset time.Duration
}

func (g Gap) correct(onNode time.Time) time.Time { return onNode.Add(-g.Offset) }

// Interval is a stretch of time.
type Interval struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

func (i Interval) spans(t time.Time) bool { return t.After(i.From) && t.Before(i.To) }

// lastGap is zero if there has been none.
func (l Ledger) lastGap() Interval { return seq.Head(l.Gaps[max(0, len(l.Gaps)-1):]) }

// Moment is the best guess of an instant, and the bounds that it lies within.
type Moment struct {
	At       time.Time `json:"at"`
	Earliest time.Time `json:"earliest"`
	Latest   time.Time `json:"latest"`
}

func exactly(t time.Time) Moment { return Moment{t, t, t} }

func (m Moment) add(d time.Duration) Moment {
	return Moment{m.At.Add(d), m.Earliest.Add(d), m.Latest.Add(d)}
}

func (m Moment) notBefore(floor Moment) Moment {
	return Moment{latest(m.At, floor.At), latest(m.Earliest, floor.Earliest), latest(m.Latest, floor.At)}
}

// when dates a change that this observation is the first to show.
func (l Ledger) when(o Observation, d dates) Moment {
	if o.Gap == nil {
		return exactly(o.At)
	}
	from := latest(l.SeenAt, earliest(l.RequestedAt, o.At))
	stamped := o.Gap.correct(d.onNode)
	best := latest(stamped, d.written)
	// A stamp from outside the gap is another clock's, or not that of the last step.
	if d.onNode.IsZero() || best.Before(from.Add(-stampLag)) || o.inFuture(stamped) {
		return Moment{At: o.At, Earliest: from, Latest: o.At}
	}
	within := func(t time.Time) time.Time { return earliest(latest(t, from), o.At) }
	return Moment{At: within(best), Earliest: within(stamped.Add(-stampError)), Latest: within(best.Add(2 * stampError))}
}

func (o Observation) inFuture(t time.Time) bool { return t.After(o.At.Add(stampLag)) }

// bootMark finds, on the node's clock, when the kubelet first reported the
// present boot. Its Rebooted event is proof. Events get dropped, though, and
// the end of its last silence may have come later than the boot.
func (l Ledger) bootMark(s scene, gap Gap) (mark time.Time, proven bool) {
	if e, ok := seq.First(s.now.Events, func(e kube.Event) bool {
		return e.About == s.nodeRef() && bootOf(e) == s.node.BootID
	}); ok && !e.At.IsZero() {
		return e.At, true
	}
	if gap.correct(s.node.ReportingSince).After(l.SeenAt.Add(-stampError)) {
		return s.node.ReportingSince, false
	}
	return time.Time{}, false
}

// bootMoment dates the new boot ID.
func (l Ledger) bootMoment(s scene, o Observation) Moment {
	if o.Gap == nil || !s.newBoot().Holds {
		return exactly(o.At)
	}
	if mark, _ := l.bootMark(s, *o.Gap); !mark.IsZero() {
		return l.when(o, dates{onNode: mark})
	}
	// The boot came some time before its first container.
	m := l.when(o, dates{})
	for _, p := range o.Pods {
		for _, c := range seq.Filter(p.Containers, s.runsAnew) {
			if started := l.when(o, dates{onNode: c.StartedAt}); started.Latest.Before(m.Latest) {
				m.At, m.Latest = started.At, started.Latest
			}
		}
	}
	return m
}

// sinceTheBoot dates a finding that has held for as long as the boot ID has.
func (s scene) sinceTheBoot(f Finding) Finding {
	return f.dated(s.bootedAt.At.Add(s.gap.Offset), time.Time{})
}

// retireUnwatched counts as old what the old boot made while nobody watched.
func (l *Ledger) retireUnwatched(s scene, o Observation) {
	mark, proven := l.bootMark(s, *o.Gap)
	if mark.IsZero() {
		mark, proven = latest(l.SeenAt, l.RequestedAt).Add(o.Gap.Offset-stampError), true
	}
	retire := func(id string, proven bool) {
		l.Murky = l.Murky || !proven && !slices.Contains(l.Old, fingerprint(id))
		l.Old = seq.AppendNew(l.Old, fingerprint(id))
	}
	for _, p := range o.Pods {
		for _, c := range p.Containers {
			if c.Running && c.StartedAt.Before(mark.Truncate(time.Second)) {
				retire(c.ID, proven)
			} else if c.Running && o.inFuture(o.Gap.correct(c.StartedAt)) {
				retire(c.ID, false) // the clock has been set back since, perhaps by the boot
			}
		}
	}
	for _, slice := range o.Slices {
		if slice.Created.Before(o.Gap.correct(mark).Add(-2 * stampError)) {
			retire(slice.UID, proven)
		}
	}
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }
