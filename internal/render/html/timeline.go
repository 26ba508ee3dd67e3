package html

import (
	"cmp"
	"math"
	"slices"

	"github.com/rejoin/rejoin/internal/render/view"
	"github.com/rejoin/rejoin/internal/seq"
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

func (s scale) At(seconds float64) float64 {
	return math.Round(min(max(seconds/s.end, 0), 1)*1000) / 10
}

// extent is a stretch of a timeline, in percent.
type extent struct{ Left, Width float64 }

func (s scale) Between(from, to float64) extent {
	return extent{s.At(min(from, to)), math.Round(max(s.At(to)-s.At(from), 0)*10) / 10}
}

// Ticks are the seconds that the axis names.
func (s scale) Ticks() (ticks []float64) {
	for i := range int(math.Round(s.end/s.step)) + 1 {
		ticks = append(ticks, float64(i)*s.step)
	}
	return ticks
}

type bar struct {
	view.Check
	extent
}

// Rows gives each check a row. The last four stages start together, at the
// confirmed reboot, which is when their waits and their timeouts start.
func (r timedRun) Rows() []bar {
	return seq.Map(r.Checks, func(c view.Check) bar {
		if c.Stage == 1 {
			return bar{c, r.Between(0, c.ElapsedSeconds)}
		}
		if c.Stage == 0 { // the links, whose wait starts with the daemon
			return bar{c, r.Between(r.Stages.DaemonRescheduled.ElapsedSeconds, c.ElapsedSeconds)}
		}
		return bar{c, r.Between(r.Stages.RebootConfirmed.ElapsedSeconds, c.ElapsedSeconds)}
	})
}

// Segments puts the stages end to end on one row, by time, since they can pass
// in any order.
func (r timedRun) Segments() (bars []bar) {
	byTime := func(a, b view.Check) int { return cmp.Compare(a.ElapsedSeconds, b.ElapsedSeconds) }
	from := 0.0
	for _, c := range slices.SortedStableFunc(slices.Values(r.Checks), byTime) {
		if c.ElapsedSeconds > 0 && (c.Stage > 0 || c.State == view.Failed) {
			bars, from = append(bars, bar{c, r.Between(from, c.ElapsedSeconds)}), c.ElapsedSeconds
		}
	}
	return bars
}

// Firmware is the part of the reboot that the BMC saw firmware take, or nil.
func (r timedRun) Firmware() *bar {
	boot := r.Evidence.Boot
	if boot.LastState == "" {
		return nil
	}
	var c view.Check
	c.Passed, c.Evidence = boot.FirmwareSeconds > 0, view.Boot(boot)
	c.ElapsedSeconds = cmp.Or(boot.FirmwareSeconds, r.Stages.RebootConfirmed.ElapsedSeconds)
	return &bar{c, r.Between(0, c.ElapsedSeconds)}
}
