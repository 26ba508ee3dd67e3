package render

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rejoin/rejoin/api"
)

// What a short terminal shows first.
const (
	rankFiller = iota
	rankPending
	rankDone
	rankDetail
	rankActive
	rankTitle
)

func runView(r api.Report, now time.Time) func(rows int) screen {
	title := columns(bold.of(r.NodeID), dim.of(r.RunID))
	if !r.StartedAt.IsZero() {
		title = columns(title, plain.of(rough(now.Sub(r.StartedAt.Time))))
	}
	lines := []ranked{{title, rankTitle}}
	rows := table(each(r.Steps, func(s api.Step) []line { return stepRow(s, now) }), 1)
	for i, step := range r.Steps {
		lines = append(lines, ranked{rows[i].indent(2), stepRank(step.State)})
		if d, found := diagnosisOf(r, step); found {
			for _, l := range diagnosisBrief(d) {
				lines = append(lines, ranked{l.indent(6), rankDetail})
			}
		}
	}
	for _, i := range r.Interventions {
		lines = append(lines, ranked{red.of("intervention: " + describeIntervention(i)).indent(2), rankDetail})
	}
	return func(height int) screen { return keep(lines, height) }
}

func stepRank(s api.StepState) int {
	switch s {
	case api.StepRunning, api.StepFailed:
		return rankActive
	case api.StepDone:
		return rankDone
	default:
		return rankPending
	}
}

func stepRow(s api.Step, now time.Time) []line {
	elapsed := stepTime(s, now)
	switch s.State {
	case api.StepRunning:
		return []line{
			words(cyan.of(spinner(now)), bold.of(s.Name)), plain.of(rough(elapsed)),
			words(dim.of(labelled("/ ", limit(s.TimeoutSeconds))), bar(elapsed, s.TimeoutSeconds), plain.of(s.Detail)),
		}
	case api.StepDone:
		return []line{passed.marked(s.Name), plain.of(rough(elapsed)), dim.of(s.Detail)}
	case api.StepFailed:
		return []line{failed.marked(s.Name), plain.of(rough(elapsed)), plain.of(s.Detail)}
	default:
		// As wide as a time can be, so that the columns stay where they are.
		return []line{dim.of(notReached.Mark() + " " + s.Name), dim.of("     -")}
	}
}

func stepTime(s api.Step, now time.Time) time.Duration {
	if s.State == api.StepRunning {
		return took(s.StartedAt, api.At(now))
	}
	return took(s.StartedAt, s.EndedAt)
}

func spinner(now time.Time) string {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return string(frames[now.Nanosecond()/int(time.Second/10)])
}

// bar shows how much of a timeout is used up, and warns when little is left.
func bar(elapsed time.Duration, timeoutSeconds float64) line {
	const cells, warnFrom = 10, 0.8
	if timeoutSeconds <= 0 {
		return nil
	}
	share, used := min(elapsed.Seconds()/timeoutSeconds, 1), cyan
	if share >= warnFrom {
		used = yellow
	}
	full := int(math.Round(share * cells))
	return slices.Concat(used.of(strings.Repeat("━", full)), dim.of(strings.Repeat("─", cells-full)))
}

// diagnosisOf finds what explains a step that is waiting or has failed.
func diagnosisOf(r api.Report, step api.Step) (api.Diagnosis, bool) {
	i := slices.IndexFunc(r.Diagnoses, func(d api.Diagnosis) bool { return string(d.Stage) == step.Name })
	if i < 0 || stepRank(step.State) != rankActive {
		return api.Diagnosis{}, false
	}
	d := r.Diagnoses[i]
	if d.Message == step.Detail {
		d.Message = ""
	}
	return d, true
}

func diagnosisBrief(d api.Diagnosis) (s screen) {
	s.add(yellow.of(d.Message), dim.of(join(": ", d.Component, d.LastState)))
	if len(d.Events) > 0 {
		s.add(dim.of(d.Events[len(d.Events)-1]))
	}
	return s
}

// currentStep is the earliest step that a run is still waiting for.
func currentStep(r api.Report) (api.Step, bool) {
	i := slices.IndexFunc(r.Steps, func(s api.Step) bool { return s.State == api.StepRunning })
	if i < 0 {
		return api.Step{}, false
	}
	return r.Steps[i], true
}
