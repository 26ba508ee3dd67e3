package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"
)

func (s *suite) measureRack(ctx context.Context, dir string) (t table, err error) {
	o, err := s.qualify(ctx, dir, s.rack)
	if err != nil {
		return nil, err
	}
	o.judgePace(&t, 1.05)
	t.note("peak RSS", "%s", megabytes(o.peakRSS))
	return t, nil
}

func (s *suite) measureFleet(ctx context.Context, dir string) (t table, err error) {
	o, err := s.qualify(ctx, dir, s.fleet)
	if err != nil {
		return nil, err
	}
	o.judgePace(&t, 1.10)
	t.judge("Peak RSS of the worker with its server", megabytes(o.peakRSS), "under 600 MB", o.peakRSS < 600e6)
	return t, nil
}

// A pace splits a rack's share of a campaign's time. The parts add up to the whole.
type pace struct {
	before  time.Duration // from the command's start to the first reset
	limit   time.Duration // the true recovery times, and the settle times
	between time.Duration // from each end of a settle time to the next reset
	after   time.Duration // from the last end of a settle time to the command's exit
}

func (o outcome) paceOf(rack []reboot) pace {
	p := pace{before: rack[0].truth.Reset.Sub(o.began)}
	free := rack[0].truth.Reset
	for _, r := range rack {
		p.between += r.truth.Reset.Sub(free)
		free = r.truth.Domain.Add(o.settle)
		p.limit += free.Sub(r.truth.Reset)
	}
	p.after = o.ended.Sub(free)
	return p
}

// judgePace holds the whole command against the limit of the mean rack, and
// says where the rack that finished last spent the rest.
func (o outcome) judgePace(t *table, target float64) {
	var paces []pace
	var limits sample
	for _, rack := range o.reboots {
		p := o.paceOf(rack)
		paces, limits = append(paces, p), append(limits, p.limit)
	}
	last := slices.MinFunc(paces, func(a, b pace) int { return int(a.after - b.after) })
	over, trays := ratio(o.wall(), limits.mean()), len(o.reboots[0])
	t.judge(fmt.Sprintf("%d x %d trays, %.0f s recoveries, over the limit", o.racks, trays, o.recovery.Seconds()),
		times(over), fmt.Sprintf("at most %.2f times", target), over <= target)
	t.note("from start to exit", "%s", seconds(o.wall()))
	t.note("limit", "%s (racks: %s to %s)", seconds(limits.mean()), seconds(slices.Min(limits)), seconds(slices.Max(limits)))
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
