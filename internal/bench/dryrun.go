package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/rejoin/rejoin/internal/lab"
)

// A dryRun is the size of the smaller of two fleets. The larger has ten times its nodes.
type dryRun struct {
	fleet lab.InertNodes
	runs  int
}

func (d *dryRun) bind(flags *pflag.FlagSet) {
	flags.IntVar(&d.fleet.Count, "dry-run-nodes", 1000, "nodes of the smaller fleet; the larger has ten times as many")
	flags.BoolVar(&d.fleet.NoBMCs, "dry-run-no-bmcs", false, "configure a reboot_command instead of BMCs")
	flags.IntVar(&d.runs, "dry-run-runs", 3, "runs to take the median of")
}

func (d dryRun) check() error {
	if d.fleet.Count < 2 || d.runs < 1 {
		return errors.New("a dry run needs two nodes and one run at least")
	}
	return nil
}

func (s *suite) measureDryRun(ctx context.Context, dir string) (t table, err error) {
	few, many := s.dryRun.fleet, s.dryRun.fleet
	many.Count *= 10
	small, err := s.plan(ctx, dir, few)
	if err != nil {
		return nil, err
	}
	large, err := s.plan(ctx, dir, many)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("--dry-run on %d nodes over %d", many.Count, few.Count)
	slower, larger := ratio(large.wall(), small.wall()), ratio(large.peakRSS, small.peakRSS)
	t.judge(name+", time", times(slower), "at most 12 times", slower <= 12)
	t.judge(name+", peak RSS", times(larger), "at most 12 times", larger <= 12)
	t.note(fmt.Sprint(few.Count, " nodes"), "%s", small)
	t.note(fmt.Sprint(many.Count, " nodes"), "%s", large)
	return t, nil
}

// plan returns the run that took the median time.
func (s *suite) plan(ctx context.Context, dir string, fleet lab.InertNodes) (usage, error) {
	dir = filepath.Join(dir, strconv.Itoa(fleet.Count))
	l, err := startInertLab(ctx, dir, fleet)
	if err != nil {
		return usage{}, err
	}
	defer l.Stop()
	runs := make([]usage, s.dryRun.runs)
	for i := range runs {
		if runs[i], err = s.rejoin(ctx, dir, "qualify", "--all", "--dry-run"); err != nil {
			return usage{}, err
		}
	}
	return median(runs), nil
}
