package render

import (
	"cmp"
	"math"
	"slices"

	"github.com/rejoin/rejoin/api"
)

// A scale places seconds since the reboot request on a timeline, in percent.
type scale struct{ end, step float64 }

// scaleOf ends on a round time, a little past the given one.
func scaleOf(seconds float64) scale {
	const mostTicks, headroom = 6, 1.05
	seconds = max(seconds*headroom, 1)
	step := 3600 * math.Ceil(seconds/mostTicks/3600)
	for _, round := range []float64{1800, 900, 600, 300, 120, 60, 30, 15, 10, 5, 2, 1} {
		if seconds/round <= mostTicks {
			step = round
		}
	}
	return scale{step * math.Ceil(seconds/step), step}
}

func (s scale) at(seconds float64) float64 {
	return math.Round(min(max(seconds/s.end, 0), 1)*1000) / 10
}

// extent is a stretch of a timeline, in percent.
type extent struct{ Left, Width float64 }

func (s scale) between(from, to float64) extent {
	return extent{s.at(from), math.Round(max(s.at(to)-s.at(from), 0)*10) / 10}
}

type tick struct {
	Left  float64
	Label string
}

func (s scale) ticks() (ticks []tick) {
	for i := range int(math.Round(s.end/s.step)) + 1 {
		seconds := float64(i) * s.step
		ticks = append(ticks, tick{s.at(seconds), cmp.Or(limit(seconds), "0")})
	}
	return ticks
}

// stageBar is a stage on a row of its own.
type stageBar struct {
	stage
	extent
	Number int
}

// gantt starts the last four stages together, at the confirmed reboot, which is
// when their waits and their timeouts start.
func (s scale) gantt(stages []stage) (bars []stageBar) {
	from := 0.0
	for i, st := range stages {
		bars = append(bars, stageBar{st, s.between(min(from, st.ElapsedSeconds), st.ElapsedSeconds), i + 1})
		if st.Name == api.RebootConfirmed {
			from = st.ElapsedSeconds
		}
	}
	return bars
}

// segments puts the stages end to end on one row, by time, since they can pass
// in any order.
func (s scale) segments(stages []stage) []stageBar {
	bars := slices.DeleteFunc(s.gantt(stages), func(b stageBar) bool { return b.ElapsedSeconds == 0 })
	slices.SortStableFunc(bars, func(a, b stageBar) int { return cmp.Compare(a.ElapsedSeconds, b.ElapsedSeconds) })
	from := 0.0
	for i, b := range bars {
		bars[i].extent, from = s.between(from, b.ElapsedSeconds), b.ElapsedSeconds
	}
	return bars
}

// spread is one stage's median, 95th percentile and maximum.
type spread struct {
	api.StageTimes
	Body, Tail extent // from the median to the 95th percentile, and on to the maximum
}

func (s scale) spreads(times []api.StageTimes) (spreads []spread) {
	for _, t := range times {
		if t.Count > 0 {
			spreads = append(spreads, spread{t, s.between(t.P50, t.P95), s.between(t.P95, t.Max)})
		}
	}
	return spreads
}
