package live

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/render/term"
	"github.com/rejoin/rejoin/internal/render/view"
	"github.com/rejoin/rejoin/internal/seq"
)

var stepRanks = map[view.State]int{view.Running: rankActive, view.Failed: rankActive, view.Passed: rankDone, view.NotReached: rankPending}

func runFrame(r api.Report, now time.Time) (f frame) {
	f.title = term.Screen{term.Columns(term.Bold.Of(r.NodeID), term.Dim.Of(r.RunID), age(r.StartedAt, now))}
	for i, line := range term.Table(seq.Map(r.Steps, func(s api.Step) []term.Line { return stepCells(s, now) }), 1) {
		f.rows = append(f.rows, row{line, stepRanks[view.OfStep(r.Steps[i])]})
		d := diagnosisOf(r, r.Steps[i])
		var details term.Screen
		details.Add(term.Yellow.Of(d.Message), term.Dim.Of(view.Join(": ", d.Component, d.LastState)))
		details.Add(term.Dim.Each(d.Events[max(len(d.Events)-1, 0):]...)...)
		for _, l := range details.Indent(4) {
			f.rows = append(f.rows, row{l, rankDetail})
		}
	}
	for _, i := range r.Interventions {
		f.rows = append(f.rows, row{term.Red.Of("intervention: " + view.Intervention(i)), rankDetail})
	}
	return f
}

func age(started api.Time, now time.Time) term.Line {
	if started.IsZero() {
		return ""
	}
	return term.Plain.Of(view.Rough(now.Sub(started.Time)))
}

func stepCells(s api.Step, now time.Time) []term.Line {
	state, elapsed := view.OfStep(s), stepTime(s, now)
	switch state {
	case view.Running:
		spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")[now.Nanosecond()/int(time.Second/10)]
		return []term.Line{
			term.Words(term.Cyan.Of(string(spinner)), term.Bold.Of(s.Name)), term.Plain.Of(view.Rough(elapsed)),
			term.Words(gauge(elapsed, s.TimeoutSeconds), term.Plain.Of(s.Detail)),
		}
	case view.Passed:
		return []term.Line{term.Marked(state, s.Name), term.Plain.Of(view.Rough(elapsed)), term.Dim.Of(s.Detail)}
	case view.Failed:
		return []term.Line{term.Marked(state, s.Name), term.Plain.Of(view.Rough(elapsed)), term.Plain.Of(s.Detail)}
	default:
		return term.Dim.Each(state.Mark()+" "+s.Name, "     -") // as wide as a time can be, so that the columns stay put
	}
}

func stepTime(s api.Step, now time.Time) time.Duration {
	if s.State == api.StepRunning {
		return view.Took(s.StartedAt, api.At(now))
	}
	return view.Took(s.StartedAt, s.EndedAt)
}

// gauge shows a timeout and how much of it is used up, and warns when little is left.
func gauge(elapsed time.Duration, timeoutSeconds float64) term.Line {
	const cells, warnFrom = 10, 0.8
	if timeoutSeconds <= 0 {
		return ""
	}
	share, used := min(elapsed.Seconds()/timeoutSeconds, 1), term.Cyan
	if share >= warnFrom {
		used = term.Yellow
	}
	full := int(math.Round(share * cells))
	return term.Words(term.Dim.Of("/ "+view.Limit(timeoutSeconds)), used.Of(strings.Repeat("━", full))+term.Dim.Of(strings.Repeat("─", cells-full)))
}

// diagnosisOf is what explains a step that is waiting or has failed, without a
// message that the step has said already. It is zero if there is none.
func diagnosisOf(r api.Report, step api.Step) (d api.Diagnosis) {
	i := slices.IndexFunc(r.Diagnoses, func(d api.Diagnosis) bool { return string(d.Stage) == step.Name })
	if i >= 0 && view.OfStep(step).Is(view.Running, view.Failed) {
		d = r.Diagnoses[i]
	}
	if d.Message == step.Detail {
		d.Message = ""
	}
	return d
}

// currentStep is the earliest step that a run is still waiting for, or zero.
func currentStep(r api.Report) (step api.Step) {
	if i := slices.IndexFunc(r.Steps, func(s api.Step) bool { return s.State == api.StepRunning }); i >= 0 && r.Running() {
		return r.Steps[i]
	}
	return step
}
