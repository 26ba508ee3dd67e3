package e2e

import (
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/schedule"
)

var (
	scheduleCount = flag.Int("schedules.count", 0, "play this many generated schedules")
	scheduleSeed  = flag.Uint64("schedules.seed", 1, "seed of the first; each further one has the next")
	scheduleLanes = flag.Int("schedules.lanes", 10, "how many are played side by side")
	scheduleLogs  = flag.Bool("schedules.logs", false, "print the log of every schedule, also if its result was deserved")
)

// TestSchedules holds the binary to the oracle, on schedules that nobody chose.
func TestSchedules(t *testing.T) {
	if *scheduleCount == 0 {
		t.Skip("run `make chaos`")
	}
	seeds := make(chan uint64, *scheduleCount)
	for i := range uint64(*scheduleCount) {
		seeds <- *scheduleSeed + i
	}
	close(seeds)
	var (
		lanes sync.WaitGroup
		mu    sync.Mutex
		tally schedule.Tally
	)
	for range *scheduleLanes {
		lanes.Go(func() {
			for seed := range seeds {
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					log, got, ruling := trySchedule(t, seed)
					mu.Lock()
					defer mu.Unlock()
					tally.Add(log, got, ruling)
				})
			}
		})
	}
	lanes.Wait()
	t.Logf("%d schedules from seed %d\n%s", *scheduleCount, *scheduleSeed, &tally)
}

// trySchedule plays a seed's schedule, and fails the test if the oracle objects.
func trySchedule(t *testing.T, seed uint64) (schedule.Log, schedule.Report, schedule.Ruling) {
	s := schedule.Generate(seed)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%s\nto play it again: make schedules SEED=%d SCHEDULES=1", s, seed)
		}
	})
	g := newGame(t, s)
	got := gistOf(g.play())
	log := g.log()
	ruling := schedule.Judge(log, got)
	for _, violation := range ruling.Violations {
		t.Errorf("seed %d: %s", seed, violation)
	}
	t.Logf("%s: %s%s", s, got, map[bool]string{true: ", and either verdict is right"}[ruling.Either])
	if t.Failed() || *scheduleLogs {
		t.Logf("the lab's log:\n%s", log)
	}
	return log, got, ruling
}

func gistOf(r report) schedule.Report {
	stages := []time.Time{{}}
	for _, name := range lab.Timeouts[1:] {
		if at := r.Stages[name].At; at != nil {
			stages = append(stages, *at)
		}
	}
	return schedule.Report{Verdict: r.Verdict, Reason: r.Reason, Warnings: r.warningCodes(), LastStageAt: slices.MaxFunc(stages, time.Time.Compare)}
}
