package render

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
)

// A journal turns a series of partial reports into the changes between them.
type journal struct {
	said    map[topic]string
	now     time.Time // of the latest report
	last    time.Time // of the latest entry handed over
	entries []entry
}

// topic is something that has one state at a time.
type topic struct{ kind, subject, part string }

type entry struct {
	at   time.Time
	text string
}

func (e entry) String() string {
	return e.at.UTC().Format(time.RFC3339) + " " + Clean(e.text)
}

// changed records the state of a topic, and reports whether it is news.
func (j *journal) changed(t topic, state string) bool {
	if j.said[t] == state {
		return false
	}
	j.said[t] = state
	return true
}

// note dates an entry by the event itself where that is known, so that a
// command that attaches late tells the true story.
func (j *journal) note(at api.Time, words ...string) {
	if at.IsZero() {
		at = api.At(j.now)
	}
	j.entries = append(j.entries, entry{at.Time, join(" ", words...)})
}

// flush hands over the new entries, in an order in which time never runs back.
func (j *journal) flush() (entries []entry) {
	entries, j.entries = j.entries, nil
	slices.SortStableFunc(entries, func(a, b entry) int { return a.at.Compare(b.at) })
	for i, e := range entries {
		if e.at.After(j.last) {
			j.last = e.at
		}
		entries[i].at = j.last
	}
	return entries
}

func (j *journal) notice(text string, now time.Time) []entry {
	j.now = now
	if j.changed(topic{kind: "notice"}, text) && text != "" {
		j.note(api.Time{}, text)
	}
	return j.flush()
}

func (j *journal) run(r api.Report, now time.Time) []entry {
	j.now = now
	for _, step := range r.Steps {
		j.step(r.NodeID, step)
		j.diagnosis(r, step)
	}
	for _, i := range r.Interventions {
		if text := describeIntervention(i); j.changed(topic{"intervention", text, instant(i.At)}, "seen") {
			j.note(i.At, r.NodeID, "intervention:", text)
		}
	}
	return j.flush()
}

func (j *journal) step(node string, s api.Step) {
	t := topic{"step", node, s.Name}
	wasDone := j.said[t] == string(api.StepDone)
	if !j.changed(t, string(s.State)) {
		return
	}
	elapsed, detail := measured(stepTime(s, j.now).Seconds()), labelled(": ", s.Detail)
	switch {
	case s.State == api.StepRunning && wasDone:
		j.note(api.Time{}, node, s.Name, "no longer holds"+detail)
	case s.State == api.StepRunning:
		j.note(s.StartedAt, node, s.Name, "started"+labelled(", timeout ", limit(s.TimeoutSeconds)))
	case s.State == api.StepDone:
		j.note(s.EndedAt, node, s.Name, "done in", elapsed+detail)
	case s.State == api.StepFailed:
		j.note(s.EndedAt, node, s.Name, "failed after", elapsed+detail)
	}
}

func (j *journal) diagnosis(r api.Report, step api.Step) {
	d, found := diagnosisOf(r, step)
	if !found || step.State != api.StepRunning {
		return
	}
	text := cmp.Or(d.Message, step.Detail)
	if d.LastState != "" {
		text = join("; ", text, join(": ", d.Component, d.LastState))
	}
	if j.changed(topic{"diagnosis", r.NodeID, step.Name}, text) {
		j.note(api.Time{}, r.NodeID, step.Name, "waiting:", text)
	}
}

func (j *journal) campaign(c api.Campaign, now time.Time) []entry {
	j.now = now
	for _, r := range c.Nodes {
		j.tray(r)
	}
	racks := racksOf(c)
	for _, k := range racks {
		if k.Counts[waiting]+k.Counts[notRun] == 0 && j.changed(topic{kind: "rack", subject: k.Name}, string(k.State)) {
			j.note(api.Time{}, "rack", k.Name, string(k.State)+":", k.Counts.String())
		}
	}
	j.progress(c, racks)
	switch pause := (topic{kind: "pause"}); {
	case c.Paused && j.changed(pause, "paused"):
		j.note(api.Time{}, "paused: no further tray starts until `rejoin resume`")
	case !c.Paused && j.changed(pause, ""):
		j.note(api.Time{}, "resumed")
	}
	return j.flush()
}

func (j *journal) tray(r api.Report) {
	news := j.changed(topic{kind: "tray", subject: r.NodeID}, string(reportState(r)))
	switch {
	case news && r.Running():
		j.note(r.StartedAt, r.NodeID, "started")
	case news:
		j.note(r.FinishedAt, r.NodeID, join(": ", string(reportState(r)), string(r.Reason), r.Message))
	}
	if step, found := currentStep(r); found && r.Running() {
		j.diagnosis(r, step)
	}
}

func (j *journal) progress(c api.Campaign, racks []rack) {
	n := trayCounts(traysOf(c))
	due := n.total() - n[excluded]
	done := due - n[waiting] - n[notRun]
	text := fmt.Sprintf("%d of %s done", done, plural(due, "tray"))
	if done == 0 || !j.changed(topic{kind: "progress"}, text) {
		return
	}
	if left := timeLeft(c, racks, j.now); left > 0 && c.Running {
		text += ", about " + rough(left) + " left"
	}
	j.note(api.Time{}, text)
}
