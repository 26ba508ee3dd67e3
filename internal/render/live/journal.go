package live

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/render/view"
)

// A journal turns a series of partial reports into the changes between them.
type journal struct {
	said    map[topic]string
	now     time.Time // of the latest report
	last    time.Time // of the latest entry written
	entries []entry
}

// topic is something that has one state at a time.
type topic struct{ kind, subject, part string }

type entry struct {
	at   time.Time
	text string
}

// changed records the state of a topic, and reports whether it is news.
func (j *journal) changed(t topic, state string) bool {
	news := j.said[t] != state
	j.said[t] = state
	return news
}

// note dates an entry by the event itself where that is known, so that a
// command that attaches late tells the true story.
func (j *journal) note(at api.Time, words ...string) {
	if at.IsZero() {
		at = api.At(j.now)
	}
	j.entries = append(j.entries, entry{at.Time, view.Clean(view.Join(" ", words...))})
}

// flush writes the new entries, in an order in which time never runs back.
func (j *journal) flush(w io.Writer) {
	slices.SortStableFunc(j.entries, func(a, b entry) int { return a.at.Compare(b.at) })
	for _, e := range j.entries {
		if e.at.After(j.last) {
			j.last = e.at
		}
		fmt.Fprintln(w, j.last.UTC().Format(time.RFC3339), e.text)
	}
	j.entries = nil
}

func (j *journal) notice(text string) {
	if j.changed(topic{kind: "notice"}, text) && text != "" {
		j.note(api.Time{}, text)
	}
}

func (j *journal) run(r api.Report) {
	for _, step := range r.Steps {
		j.step(r.NodeID, step)
		j.diagnosis(r, step)
	}
	for _, i := range r.Interventions {
		if text := view.Intervention(i); j.changed(topic{"intervention", text, view.Instant(i.At)}, "seen") {
			j.note(i.At, r.NodeID, "intervention:", text)
		}
	}
}

func (j *journal) step(node string, s api.Step) {
	t := topic{"step", node, s.Name}
	wasDone := j.said[t] == string(api.StepDone)
	elapsed, detail := view.Measured(stepTime(s, j.now).Seconds()), view.Prefixed(": ", s.Detail)
	switch {
	case !j.changed(t, string(s.State)):
	case s.State == api.StepRunning && wasDone:
		j.note(api.Time{}, node, s.Name, "no longer holds"+detail)
	case s.State == api.StepRunning:
		j.note(s.StartedAt, node, s.Name, "started"+view.Prefixed(", timeout ", view.Limit(s.TimeoutSeconds)))
	case s.State == api.StepDone:
		j.note(s.EndedAt, node, s.Name, "done in", elapsed+detail)
	case s.State == api.StepFailed:
		j.note(s.EndedAt, node, s.Name, "failed after", elapsed+detail)
	}
}

func (j *journal) diagnosis(r api.Report, step api.Step) {
	d := diagnosisOf(r, step)
	text := cmp.Or(d.Message, step.Detail)
	if d.LastState != "" {
		text = view.Join("; ", text, view.Join(": ", d.Component, d.LastState))
	}
	if d.Stage != "" && step.State == api.StepRunning && j.changed(topic{"diagnosis", r.NodeID, step.Name}, text) {
		j.note(api.Time{}, r.NodeID, step.Name, "waiting:", text)
	}
}

func (j *journal) campaign(c view.Campaign) {
	for _, r := range c.Nodes {
		state := string(c.Trays[r.NodeID].State)
		if news := j.changed(topic{kind: "tray", subject: r.NodeID}, state); news && r.Running() {
			j.note(r.StartedAt, r.NodeID, "started")
		} else if news {
			j.note(r.FinishedAt, r.NodeID, view.Join(": ", state, string(r.Reason), r.Message))
		}
		j.diagnosis(r, currentStep(r))
	}
	for _, k := range c.Racks {
		if done, due := k.Counts.Progress(); done == due && j.changed(topic{kind: "rack", subject: k.Name}, string(k.State)) {
			j.note(api.Time{}, "rack", k.Name, string(k.State)+":", k.Counts.String())
		}
	}
	done, due := c.Counts.Progress()
	if text := fmt.Sprintf("%d of %s done", done, view.Plural(due, "tray")); done > 0 && j.changed(topic{kind: "progress"}, text) {
		j.note(api.Time{}, view.Join(", ", text, timeLeft(c, j.now)))
	}
	switch pause := (topic{kind: "pause"}); {
	case c.Paused && j.changed(pause, "paused"):
		j.note(api.Time{}, "paused:", untilResumed)
	case !c.Paused && j.changed(pause, ""):
		j.note(api.Time{}, "resumed")
	}
}
