package schedule

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// A BMC's lag outlasts the time for which a death may go unnoticed.
	minLag, maxLag     = 4500 * time.Millisecond, 6 * time.Second
	minStand, maxStand = 200 * time.Millisecond, 2500 * time.Millisecond
)

// Generate makes the schedule of a seed. The same seed gives the same schedule.
func Generate(seed uint64) Schedule {
	d := dice{rand.New(rand.NewPCG(seed, 0))}
	s := Schedule{Seed: seed, Trays: d.among(2, 2, 2, 3)}
	lag, lags := d.between(minLag, maxLag), d.IntN(20) == 0
	var touched part
	for count := d.among(0, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3); len(s.Faults) < count; {
		r := d.rule()
		if r.touches&touched != 0 || r.kind != Kill && s.Has(r.kind) {
			continue
		}
		f := d.fault(r, lag)
		s.Faults, touched, lags = append(s.Faults, f), touched|r.touches, lags || f.At == SlowBMC
	}
	if lags {
		s.BMCLag = lag
	}
	slices.SortStableFunc(s.Faults, func(a, b Fault) int { return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Delay, b.Delay)) })
	return s
}

type dice struct{ *rand.Rand }

func (d dice) among(choices ...int) int { return choices[d.IntN(len(choices))] }

func (d dice) between(least, most time.Duration) time.Duration {
	return (least + time.Duration(d.Int64N(int64(most-least)))).Round(10 * time.Millisecond)
}

func (d dice) rule() rule {
	total := 0
	for _, r := range rules {
		total += r.weight
	}
	left := d.IntN(total)
	return rules[slices.IndexFunc(rules, func(r rule) bool {
		left -= r.weight
		return left < 0
	})]
}

func (d dice) fault(r rule, lag time.Duration) Fault {
	f := Fault{Kind: r.kind, At: r.first + Landmark(d.IntN(int(r.last-r.first)+1))}
	if r.timing != inherent {
		f.Delay = d.between(0, reach(f.At, lag))
	}
	if r.timing == standing {
		f.Lasts = d.between(minStand, maxStand)
	}
	if r.kind == Reset {
		f.Back = float64(d.IntN(100)) / 100
	}
	return f
}

// reach is the longest delay after a landmark: about as far as the next one.
func reach(l Landmark, lag time.Duration) time.Duration {
	return [...]time.Duration{
		Forming: 500 * time.Millisecond, BeforeReset: 500 * time.Millisecond, SlowBMC: lag * 3 / 2, WhileDown: Down,
		AtBoot: Recovery / 3, MidRecovery: Recovery / 2, LastStage: 300 * time.Millisecond, Settling: Settle + time.Second,
	}[l]
}
