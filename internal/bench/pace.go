package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
)

func (s *suite) measureRack(ctx context.Context, dir string) (t table, err error) {
	o, err := s.qualify(ctx, dir, s.rack)
	if err != nil {
		return nil, err
	}
	o.judgePace(&t, 1.02)
	t.note("peak RSS", "%s", megabytes(o.peakRSS))
	return t, nil
}

func (s *suite) measureFleet(ctx context.Context, dir string) (t table, err error) {
	o, err := s.qualify(ctx, dir, s.fleet)
	if err != nil {
		return nil, err
	}
	o.judgePace(&t, 1.05)
	perTray, p99 := o.cpu/time.Duration(len(slices.Concat(o.reboots...))), o.errors(byRejoin, api.AllStages()...).percentile(99)
	t.judge("Peak RSS of the worker with its server", megabytes(o.peakRSS), "under 450 MB", o.peakRSS < 450e6)
	t.judge("CPU time for a tray", seconds(perTray), "at most 0.5 s", perTray <= 500*time.Millisecond)
	t.judge("Error of a stage's time, p99", millis(p99), "at most 50 ms", p99 <= 50*time.Millisecond)
	return t, nil
}

// measureStarved has no target but that of every campaign: each tray passes, after one reset.
func (s *suite) measureStarved(ctx context.Context, dir string) (t table, err error) {
	c := s.fleet
	c.starved = true
	o, err := s.qualify(ctx, dir, c)
	if err != nil {
		return nil, err
	}
	t.judge("With a quarter of a core", fmt.Sprintf("%d trays passed", len(slices.Concat(o.reboots...))), "finishes, with true verdicts", true)
	t.note("from start to exit", "%s", o.usage)
	o.noteErrors(&t)
	return t, nil
}

// A pace splits a rack's share of a campaign's time. The parts add up to the whole.
type pace struct {
	before  time.Duration // from the command's start to the first reset
	limit   time.Duration // the true recovery times, each with a settle time and a heartbeat
	between time.Duration // from each end of those to the next reset; less than nothing if heartbeats come early
	after   time.Duration // from the last end of those to the command's exit
}

func (o outcome) paceOf(rack []reboot) pace {
	p := pace{before: rack[0].truth.Reset.Sub(o.began)}
	free := rack[0].truth.Reset
	for _, r := range rack {
		p.between += r.truth.Reset.Sub(free)
		free = r.truth.Domain.Add(o.settle + o.heartbeat)
		p.limit += free.Sub(r.truth.Reset)
	}
	p.after = o.ended.Sub(free)
	return p
}

// canary is the recovery that all racks but the first few have to wait for.
func (o outcome) canary() time.Duration {
	if len(o.reboots) <= api.DefaultMaxFailures {
		return 0
	}
	first := slices.MinFunc(slices.Concat(o.reboots...), func(a, b reboot) int { return a.truth.Domain.Compare(b.truth.Domain) })
	return first.truth.Domain.Sub(first.truth.Reset)
}

// judgePace holds the whole command against the limit of the mean rack and the canary, and
// says where the rack that finished last spent the rest.
func (o outcome) judgePace(t *table, target float64) {
	var paces []pace
	var limits sample
	for _, rack := range o.reboots {
		p := o.paceOf(rack)
		paces, limits = append(paces, p), append(limits, p.limit)
	}
	last := slices.MinFunc(paces, func(a, b pace) int { return int(a.after - b.after) })
	over, trays := ratio(o.wall(), limits.mean()+o.canary()), len(o.reboots[0])
	t.judge(fmt.Sprintf("%d x %d trays, %.0f s recoveries, over the limit", o.racks, trays, o.recovery.Seconds()),
		times(over), fmt.Sprintf("at most %.2f times", target), over <= target)
	t.note("from start to exit", "%s", seconds(o.wall()))
	t.note("limit", "%s (racks: %s to %s)", seconds(limits.mean()), seconds(slices.Min(limits)), seconds(slices.Max(limits)))
	t.note("in that, a heartbeat for each tray", "%s", seconds(o.heartbeat))
	t.note("beside it, the canary", "%s", seconds(o.canary()))
	t.note("last rack, before its first reset", "%s", seconds(last.before))
	t.note("last rack, between its trays", "%s in all", seconds(last.between))
	t.note("last rack, after its last tray", "%s", seconds(last.after))
	o.noteCPU(t)
	o.noteErrors(t)
}

func (o outcome) noteCPU(t *table) {
	t.note("CPU of rejoin", "%s", seconds(o.cpu))
	t.note("CPU of the machine, with the lab", "%s, %.0f%% of %d cores", seconds(o.machineCPU), 100*ratio(o.machineCPU, o.wall())/float64(runtime.NumCPU()), runtime.NumCPU())
}
