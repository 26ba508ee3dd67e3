package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/scenario"
)

var (
	chaosKills = flag.Int("chaos.kills", 0, "kill rejoin at this many random moments")
	chaosSeed  = flag.Uint64("chaos.seed", 1, "seed of the delays before the kills")
)

const (
	chaosLanes  = 8
	killsPerRun = 10
)

// Every other run is one that should pass.
var chaosScenarios = []string{"quick", "label-stale", "healthy", "daemon-stale", "driver-label", "domain-stuck", "quick", "never-down"}

// chaos is what the lanes share: the kills that are left, and the score.
type chaos struct {
	mu              sync.Mutex
	left, runs      int
	kills, outcomes map[string]int
}

// TestChaos kills runs at random moments, and repeats the command each time.
func TestChaos(t *testing.T) {
	if *chaosKills == 0 {
		t.Skip("run `make chaos`")
	}
	c := &chaos{left: *chaosKills, kills: map[string]int{}, outcomes: map[string]int{}}
	var lanes sync.WaitGroup
	for range chaosLanes {
		lanes.Go(func() {
			for n, more := c.nextRun(); more; n, more = c.nextRun() {
				name := chaosScenarios[n%len(chaosScenarios)]
				t.Run(fmt.Sprintf("%d %s", n, name), func(t *testing.T) {
					c.play(t, named(t, name), rand.New(rand.NewPCG(*chaosSeed, uint64(n))))
				})
			}
		})
	}
	lanes.Wait()
	t.Logf("seed %d: %d kills in %d runs\nkills: %v\nresults: %v", *chaosSeed, *chaosKills-c.left, c.runs, c.kills, c.outcomes)
}

func (c *chaos) nextRun() (n int, more bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.left == 0 {
		return 0, false
	}
	c.runs++
	return c.runs - 1, true
}

func (c *chaos) play(t *testing.T, s scenario.Scenario, random *rand.Rand) {
	s.Rack.Trays = 2
	b := stage(t, s)
	b.config.Settle = time.Second
	b.config.Timeouts["reboot_confirmed"] = min(b.config.Timeouts["reboot_confirmed"], 45*time.Second)

	got, runs := c.harass(b, random)
	want := s.Want
	if b.Target().BMC.Counts().Resets == 0 {
		// A kill fell between the record and the request.
		want = scenario.Outcome{Verdict: "error", Reason: "reboot_not_confirmed", Mentions: "may not have been sent"}
	} else if s.Rack.Fault.OnReset == lab.IgnoresReset && strings.Contains(got.Message, "may not have been sent") {
		want.Verdict = "error" // or between the request and the record of its answer
	}
	b.assertOutcome(got, want)
	for id := range runs {
		require.Equal(t, got.RunID, id, "a run was lost")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outcomes[strings.TrimSpace(got.Verdict+" "+got.Reason)]++
}

// Landmarks spread the kills over a run. By the clock alone they would all come
// at its start, since a run that is being killed gets little done.
var landmarks = []func(*bench, *process) bool{
	func(*bench, *process) bool { return true },
	func(_ *bench, p *process) bool { return announcement.MatchString(p.stderr.String()) },
	func(b *bench, _ *process) bool { return b.Target().Pod(lab.WorkloadPod) != nil },
	func(b *bench, _ *process) bool { return lab.PodReady(b.Target().Pod(lab.WorkloadPod)) },
	func(b *bench, _ *process) bool { return !b.Target().Recovery().Reset.IsZero() },
	func(b *bench, _ *process) bool { return !b.Target().Recovery().Booted.IsZero() },
	func(_ *bench, p *process) bool { return strings.Contains(p.stderr.String(), " reboot_confirmed done") },
	func(b *bench, _ *process) bool { // the clean-up has begun
		return !b.Target().Recovery().Reset.IsZero() && b.Target().Pod(lab.WorkloadPod) == nil
	},
}

// harass repeats the command until it prints a result. It also returns the runs that the commands named.
func (c *chaos) harass(b *bench, random *rand.Rand) (got report, runs map[string]bool) {
	runs = map[string]bool{}
	plan := make([]int, killsPerRun)
	for i := range plan {
		plan[i] = random.IntN(len(landmarks))
	}
	slices.Sort(plan)
	for _, landmark := range plan {
		p := b.startCertify()
		if landmark > 0 {
			runs[p.announcedRun()] = true
		}
		b.eventually("the run comes to its landmark", func() bool { return p.hasExited() || landmarks[landmark](b, p) })
		// From 10 ms to 2 s, and as often in each doubling.
		select {
		case <-p.Done():
		case <-time.After(time.Duration(float64(10*time.Millisecond) * math.Pow(200, random.Float64()))):
		}
		if p.hasExited() || !c.spendKill(phaseOf(b, p)) {
			return p.wait().report(), runs
		}
		p.Kill()
		if json.Unmarshal([]byte(p.stdout.String()), &got) == nil {
			return got, runs
		}
	}
	return b.certify(), runs
}

func (c *chaos) spendKill(phase string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.left == 0 {
		return false
	}
	c.left--
	c.kills[phase]++
	return true
}

// phaseOf says how far a run truly is.
func phaseOf(b *bench, p *process) string {
	switch truth := b.Target().Recovery(); {
	case !announcement.MatchString(p.stderr.String()):
		return "starting"
	case truth.Reset.IsZero():
		return "before the reset"
	case truth.Booted.IsZero():
		return "before the boot"
	case truth.Domain.IsZero():
		return "recovering"
	}
	return "after the recovery"
}
