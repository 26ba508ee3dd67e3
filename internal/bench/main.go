// Command bench measures the built rejoin against the lab, and prints each
// figure beside its target. It reads /proc, so it runs on Linux only.
//
// True times come from the lab's log and request counts from a proxy, so no
// figure rests on rejoin's own account. A run in which a tray does not pass, or
// is not reset exactly once, gives no figure at all.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/pflag"
)

// A measurement starts a lab of its own in dir.
type measurement struct {
	name string
	run  func(ctx context.Context, dir string) (table, error)
}

// A suite holds the flags.
type suite struct {
	binary string
	only   []string
	keep   bool
	seed   uint64

	accuracy, rack, fleet campaign
	shortWait, longWait   time.Duration
	outsiders             int
	dryRun                dryRun
	statesNodes           int
	added                 added
}

func main() {
	var s suite
	s.parseFlags()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	met, err := s.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	if !met {
		os.Exit(1)
	}
}

func (s *suite) parseFlags() {
	flags := pflag.NewFlagSet("bench", pflag.ExitOnError)
	flags.SortFlags = false
	flags.StringVar(&s.binary, "rejoin", "bin/rejoin", "the binary to measure")
	flags.StringSliceVar(&s.only, "only", s.names(), "the measurements to take")
	flags.BoolVar(&s.keep, "keep", false, "keep each lab's logs and rejoin's output")
	flags.Uint64Var(&s.seed, "seed", 1, "seeds the trays' down times")
	s.accuracy.bind(flags, "accuracy", campaign{racks: 4, trays: 18, recovery: 20 * time.Second, settle: 6 * time.Second, polled: true})
	flags.DurationVar(&s.shortWait, "requests-short", 15*time.Second, "the short time that a node is down")
	flags.DurationVar(&s.longWait, "requests-long", 3*time.Minute, "the long time that a node is down")
	flags.IntVar(&s.outsiders, "requests-outsiders", 180, "nodes to add outside the clique")
	s.rack.bind(flags, "rack", campaign{racks: 1, trays: 18, recovery: 30 * time.Second, settle: defaultSettle, polled: true})
	s.fleet.bind(flags, "fleet", campaign{racks: 40, trays: 18, recovery: time.Minute, settle: defaultSettle})
	s.dryRun.bind(flags)
	flags.IntVar(&s.statesNodes, "states-nodes", 1000, "nodes of the smaller fleet for rejoin fleet; the larger has ten times as many")
	s.added.bind(flags)
	_ = flags.Parse(os.Args[1:]) // It exits on an error.
}

func (s *suite) measurements() []measurement {
	return []measurement{
		{"accuracy", s.measureAccuracy},
		{"requests", s.measureRequests},
		{"rack", s.measureRack},
		{"fleet", s.measureFleet},
		{"starved", s.measureStarved},
		{"dry-run", s.measureDryRun},
		{"states", s.measureStates},
		{"evidence", s.measureEvidence},
		{"links", s.measureLinks},
	}
}

func (s *suite) names() (names []string) {
	for _, m := range s.measurements() {
		names = append(names, m.name)
	}
	return names
}

func (s *suite) check() (err error) {
	for _, name := range s.only {
		if !slices.Contains(s.names(), name) {
			return fmt.Errorf("there is no measurement %q: choose from %v", name, s.names())
		}
	}
	if _, err := os.Stat(s.binary); err != nil {
		return fmt.Errorf("%w: run `make bench`, or name the binary with --rejoin", err)
	}
	s.binary, err = filepath.Abs(s.binary)
	return errors.Join(err, s.accuracy.check(), s.rack.check(), s.fleet.check(), s.dryRun.check(), s.added.check())
}

// run reports whether every target was met.
func (s *suite) run(ctx context.Context) (met bool, err error) {
	if err := s.check(); err != nil {
		return false, err
	}
	met = true
	for _, m := range s.measurements() {
		if !slices.Contains(s.only, m.name) {
			continue
		}
		figures, err := s.take(ctx, m)
		if err != nil {
			return false, fmt.Errorf("%s: %w", m.name, err)
		}
		figures.print(os.Stdout, m.name)
		met = met && figures.met()
	}
	return met, nil
}

func (s *suite) take(ctx context.Context, m measurement) (table, error) {
	dir, err := os.MkdirTemp("", "rejoin-bench-")
	if err != nil {
		return nil, err
	}
	say("%s: measuring in %s", m.name, dir)
	figures, err := m.run(ctx, dir)
	if err != nil || s.keep {
		return figures, err
	}
	return figures, os.RemoveAll(dir)
}

func say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}
