package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/lab"
)

const defaultSettle = 30 * time.Second

// A campaign is the size of one `rejoin qualify --all`.
type campaign struct {
	racks, trays, sample int
	recovery, settle     time.Duration
	polled               bool // the baseline watches the same reboots
	starved              bool // the worker has a quarter of a core
}

func (c *campaign) bind(flags *pflag.FlagSet, name string, defaults campaign) {
	*c = defaults
	flags.IntVar(&c.racks, name+"-racks", c.racks, "racks")
	flags.IntVar(&c.trays, name+"-trays", c.trays, "trays in a rack")
	flags.IntVar(&c.sample, name+"-sample", c.sample, "trays of each rack to reboot (default all)")
	flags.DurationVar(&c.recovery, name+"-recovery", c.recovery, "mean time from a reset to a ready domain")
	flags.DurationVar(&c.settle, name+"-settle", c.settle, "settle time")
}

func (c campaign) check() error {
	switch {
	case c.racks < 1 || c.trays < 2 || c.sample < 0:
		return fmt.Errorf("a campaign needs a rack of two trays at least, and has %d of %d", c.racks, c.trays)
	case c.polled && min(c.recovery, c.settle) <= pollInterval:
		return fmt.Errorf("recovery and settle must be longer than %s, or the baseline's poll misses a tray", pollInterval)
	}
	return nil
}

// timing keeps a tray down for half of its recovery. Under the baseline's eye
// that varies by one poll interval, so that each stage falls at a random phase.
func (c campaign) timing(random *rand.Rand) lab.Timing {
	timing := lab.Timing{Down: c.recovery / 2, Recovery: c.recovery / 2, Quick: true}
	if c.polled {
		timing.Down += time.Duration(random.Int64N(int64(pollInterval))) - pollInterval/2
	}
	return timing
}

// heartbeatOf is the interval at which all of a lab's kubelets together send 25
// heartbeats a second at most.
func heartbeatOf(nodes int) time.Duration {
	return max(lab.DefaultGrace/5, time.Duration(nodes)*time.Second/25)
}

func startLab(ctx context.Context, dir string, nodes int) (*lab.Lab, error) {
	return lab.Start(ctx, lab.Options{Dir: dir, Grace: 5 * heartbeatOf(nodes), LeaseInterval: heartbeatOf(nodes)})
}

// A reboot is one tray's, as each party saw it.
type reboot struct {
	truth            lab.Recovery
	reported, polled stageTimes
}

// An outcome is a campaign in which every tray passed.
type outcome struct {
	campaign
	usage
	machineCPU time.Duration
	heartbeat  time.Duration
	reboots    [][]reboot // by rack, in order of time
}

func (s *suite) qualify(ctx context.Context, dir string, c campaign) (outcome, error) {
	l, err := startLab(ctx, dir, c.racks*c.trays)
	if err != nil {
		return outcome{}, err
	}
	defer l.Stop()
	first, err := s.build(ctx, l, dir, c)
	if err != nil {
		return outcome{}, err
	}
	stopPolling := func() map[string]stageTimes { return nil }
	if c.polled {
		stopPolling = pollAll(ctx, newPoller(l.RESTConfig()), first.Nodes())
	}
	args := []string{"qualify", "--all", "--yes"}
	if c.sample > 0 {
		args = append(args, "--sample", strconv.Itoa(c.sample))
	}
	say("the lab is ready with %d trays", c.racks*c.trays)
	o, before := outcome{campaign: c, heartbeat: heartbeatOf(c.racks * c.trays)}, busy()
	if cmd := s.command(dir, args...); c.starved {
		cmd.Env = append(cmd.Environ(), "GOMAXPROCS=1")
		o.usage, err = measure(ctx, dir, cmd, starve)
	} else {
		o.usage, err = measure(ctx, dir, cmd, nil)
	}
	o.machineCPU = busy() - before
	polled := stopPolling()
	if err != nil {
		return o, err
	}
	return o, o.collect(first, polled)
}

func (s *suite) build(ctx context.Context, l *lab.Lab, dir string, c campaign) (*lab.Rack, error) {
	first, err := l.AddRack(ctx, lab.RackSpec{Trays: c.trays, Namespace: "rejoin"})
	if err != nil {
		return nil, err
	}
	if err := first.AddNeighbours(ctx, c.racks-1, lab.RackSpec{Trays: c.trays}); err != nil {
		return nil, err
	}
	random := rand.New(rand.NewPCG(s.seed, 0))
	for _, tray := range first.Nodes() {
		tray.SetTiming(c.timing(random))
	}
	config := first.Config()
	config.Settle = c.settle
	return first, configure(dir, config, l.Admin())
}

// pollAll has the baseline follow each tray's reboot. Stop returns what it saw, by node.
func pollAll(ctx context.Context, p poller, trays []*lab.Tray) (stop func() map[string]stageTimes) {
	ctx, cancel := context.WithCancel(ctx)
	seen, began := make([]stageTimes, len(trays)), time.Now()
	var polls sync.WaitGroup
	for i, tray := range trays {
		polls.Go(func() { seen[i], _ = p.follow(ctx, tray, began) }) // It fails only once stopped.
	}
	return func() map[string]stageTimes {
		cancel()
		polls.Wait()
		byNode := map[string]stageTimes{}
		for i, tray := range trays {
			byNode[tray.Name] = seen[i]
		}
		return byNode
	}
}

// collect sets the campaign's report beside the lab's log.
func (o *outcome) collect(first *lab.Rack, polled map[string]stageTimes) error {
	var result api.Campaign
	if err := json.Unmarshal(o.stdout, &result); err != nil {
		return fmt.Errorf("read the campaign's report: %w", err)
	}
	reported := map[string]stageTimes{}
	for _, report := range result.Nodes {
		if report.Verdict == api.Pass {
			reported[report.NodeID] = reportedTimes(report)
		}
	}
	for _, rack := range first.Racks() {
		var reboots []reboot
		for _, tray := range rack.Trays {
			r, resets := reboot{tray.Recovery(), reported[tray.Name], polled[tray.Name]}, tray.BMC.Counts().Resets
			switch {
			case resets == 0 && r.reported == nil && o.sample > 0:
				continue
			case resets != 1 || r.reported == nil || r.truth.Domain.IsZero():
				return fmt.Errorf("%s was reset %d times; it should be reset once, recover and pass", tray.Name, resets)
			case o.polled && r.polled == nil:
				return fmt.Errorf("the baseline did not see %s recover", tray.Name)
			}
			reboots = append(reboots, r)
		}
		if want := min(cmp.Or(o.sample, o.trays), o.trays); len(reboots) != want {
			return fmt.Errorf("%d trays of %s were rebooted; that should be %d", len(reboots), rack.Name, want)
		}
		slices.SortFunc(reboots, func(a, b reboot) int { return a.truth.Reset.Compare(b.truth.Reset) })
		o.reboots = append(o.reboots, reboots)
	}
	return nil
}

func reportedTimes(report api.Report) stageTimes {
	all := stageTimes{}
	for _, stage := range api.AllStages() {
		all[stage] = report.Stages.Of(stage).At.Time
	}
	return all
}
