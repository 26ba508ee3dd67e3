package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
)

// alike are the stages that the baseline defines as the lab does, so that its
// error in them is the lag of polling alone. The others it may latch early.
var alike = []api.Stage{api.RebootConfirmed, api.CliqueLabelRepublished}

func (s *suite) measureAccuracy(ctx context.Context, dir string) (t table, err error) {
	o, err := s.qualify(ctx, dir, s.accuracy)
	if err != nil {
		return nil, err
	}
	own, baseline := o.errors(byRejoin, api.AllStages()...), o.errors(byBaseline, api.AllStages()...)
	ownAlike, baselineAlike := o.errors(byRejoin, alike...), o.errors(byBaseline, alike...)
	p99 := own.percentile(99)
	lead := min(ratio(baseline.mean(), own.mean()), ratio(baselineAlike.mean(), ownAlike.mean()))
	t.judge("Error of a stage's time, p99", millis(p99), "at most 100 ms", p99 <= 100*time.Millisecond)
	t.judge("Baseline's mean error over rejoin's", fmt.Sprintf("%.0f times", lead), "at least 25 times", lead >= 25)
	o.noteErrors(&t)
	t.note("rejoin, stages defined alike", "%s", ownAlike)
	t.note("baseline, stages defined alike", "%s", baselineAlike)
	for _, stage := range api.AllStages() {
		t.note(string(stage)+", mean", "%s; baseline %s", millis(o.errors(byRejoin, stage).mean()), millis(o.errors(byBaseline, stage).mean()))
	}
	o.noteCPU(&t)
	return t, nil
}

func (o outcome) noteErrors(t *table) {
	own := o.errors(byRejoin, api.AllStages()...)
	t.note(fmt.Sprintf("rejoin's error in %d stages", len(own)), "%s", own)
	if o.polled {
		t.note("baseline's error in the same", "%s", o.errors(byBaseline, api.AllStages()...))
	}
}

func byRejoin(r reboot) stageTimes   { return r.reported }
func byBaseline(r reboot) stageTimes { return r.polled }

// errors are the distances between one witness's times and the true ones.
func (o outcome) errors(witness func(reboot) stageTimes, stages ...api.Stage) (all sample) {
	for _, r := range slices.Concat(o.reboots...) {
		truth := stageTimes{
			api.RebootConfirmed: r.truth.Booted, api.NodeRegistered: r.truth.Node, api.CliqueLabelRepublished: r.truth.Label,
			api.DaemonRescheduled: r.truth.Daemon, api.DomainReady: r.truth.Domain,
		}
		for _, stage := range stages {
			all = append(all, witness(r)[stage].Sub(truth[stage]).Abs())
		}
	}
	return all
}
