package judge

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/lab/schedule"
	"github.com/rejoin/rejoin/internal/seq"
)

// A rehearsal is a generated schedule being played in a world, from the reset on.
// Its log is written by what happens, and never from the ledger.
type rehearsal struct {
	*world
	schedule.Schedule
	t   *testing.T
	log schedule.Log

	agenda  []appointment // earliest first
	reached []schedule.Landmark
	outages map[string]int // by node; each one voids what the node was about to do
	history []Ledger       // to which a Reset can go back
}

type appointment struct {
	at time.Time
	do func()
}

func newRehearsal(t *testing.T, s schedule.Schedule, test Test) *rehearsal {
	w := rebooting(t, listing(test), runsPlatform, func(w *world) { w.subject.Timeouts.Settle = api.Duration(schedule.Settle) })
	return &rehearsal{
		world: w, Schedule: s, t: t, outages: map[string]int{}, history: []Ledger{w.ledger},
		log: schedule.Log{Target: target, Settle: schedule.Settle},
	}
}

// run shows the ledger every change, and the clock in between, until it is decided.
func (r *rehearsal) run() schedule.Report {
	r.note(schedule.Formed, "", "")
	r.note(schedule.ResetArrived, target, "")
	r.rebootTarget()
	r.reach(schedule.WhileDown)
	for r.unwatched || !r.ledger.Decided() {
		require.Less(r.t, r.now.Sub(epoch), 2*time.Hour, "%s is never decided", r.Schedule)
		r.advance(r.now.Add(max(200*time.Millisecond, r.now.Sub(epoch)/10)))
		r.look(nil)
	}
	r.note(schedule.Ended, "", "")

	got := r.verdict()
	report := schedule.Report{
		Verdict: string(got.Verdict), Reason: string(got.Reason),
		Warnings: seq.Map(got.Warnings, func(w api.Warning) string { return string(w.Code) }),
	}
	for _, stage := range api.AllStages() {
		report.LastStageAt = latest(report.LastStageAt, got.Stages.Of(stage).At.Time)
	}
	return report
}

// advance moves the clock to the next appointment and keeps it, or else to the limit.
func (r *rehearsal) advance(limit time.Time) {
	if len(r.agenda) == 0 || r.agenda[0].at.After(limit) {
		r.now = limit
		return
	}
	next := r.agenda[0]
	r.now, r.agenda = next.at, r.agenda[1:]
	next.do()
}

func (r *rehearsal) in(d time.Duration, do func()) {
	r.agenda = append(r.agenda, appointment{r.now.Add(d), do})
	slices.SortStableFunc(r.agenda, func(a, b appointment) int { return a.at.Compare(b.at) })
}

// reach sets the faults of a landmark going, the first time that the run comes to it.
func (r *rehearsal) reach(l schedule.Landmark) {
	if slices.Contains(r.reached, l) {
		return
	}
	r.reached = append(r.reached, l)
	for _, f := range r.Faults {
		if f.At == l && !slices.Contains(beyondTheJudge, f.Kind) {
			r.in(f.Delay, func() { r.strike(f) })
		}
	}
}

// note returns the event's place in the log.
func (r *rehearsal) note(what schedule.What, node string, cause schedule.Kind) int {
	r.log.Events = append(r.log.Events, schedule.Event{What: what, Tray: node, Sent: r.now, At: r.now, Cause: cause})
	return len(r.log.Events) - 1
}

func (r *rehearsal) look(gap *Gap) {
	if !r.unwatched {
		r.observe(gap)
		r.history = append(r.history, r.ledger)
	}
}

// killWorker leaves the next worker only what a history can carry.
func (r *rehearsal) killWorker(away time.Duration) {
	r.unwatched, r.ledger = true, r.stored(r.ledger)
	r.in(away, func() {
		r.unwatched = false
		r.note(schedule.Watching, "", "")
		r.look(&Gap{Offset: r.skew})
	})
}

// resetWorkflow takes the ledger back. The reboot record keeps its testimony.
func (r *rehearsal) resetWorkflow(back float64) {
	r.history = r.history[:1+schedule.ResetPoint(back, len(r.history))]
	r.ledger = r.stored(r.history[len(r.history)-1]).Hear(r.ledger.Testimony())
	r.look(&Gap{Offset: r.skew})
}

func (r *rehearsal) stored(l Ledger) (read Ledger) {
	require.NoError(r.t, json.Unmarshal([]byte(asJSON(r.t, l)), &read))
	return read
}
