package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/redfish"
	"github.com/rejoin/rejoin/internal/seq"
)

// added holds the sizes of two measurements, each of what one setting adds to the time.
type added struct {
	rack          campaign
	read          time.Duration
	members, runs int
}

func (a *added) bind(flags *pflag.FlagSet) {
	a.rack.racks = 1
	flags.IntVar(&a.rack.trays, "evidence-trays", 18, "trays in each of the two racks")
	flags.DurationVar(&a.rack.recovery, "evidence-recovery", time.Minute, "time from a reset to a ready domain")
	flags.DurationVar(&a.rack.settle, "evidence-settle", defaultSettle, "settle time")
	flags.DurationVar(&a.read, "evidence-read", 200*time.Millisecond, "time that a BMC takes over a GET")
	flags.IntVar(&a.members, "links-members", 18, "trays in the domain")
	flags.IntVar(&a.runs, "links-runs", 5, "runs of each setting to take the median of")
}

func (a added) check() error {
	if a.members < 2 || a.runs < 1 {
		return errors.New("the links need two members and one run at least")
	}
	return a.rack.check()
}

// A side is a rack with a configuration and a state folder of its own.
type side struct {
	*lab.Rack
	dir string
}

func addSide(ctx context.Context, l *lab.Lab, dir string, spec lab.RackSpec, choose func(*lab.Config)) (side, error) {
	rack, err := l.AddRack(ctx, spec)
	if err != nil {
		return side{}, err
	}
	config := rack.Config()
	choose(&config)
	return side{rack, dir}, errors.Join(os.MkdirAll(dir, 0o755), configure(dir, config, l.Admin()))
}

func (s *suite) measureEvidence(ctx context.Context, dir string) (t table, err error) {
	c := s.added.rack
	l, err := startLab(ctx, dir, 2*c.trays)
	if err != nil {
		return nil, err
	}
	defer l.Stop()
	with, without := outcome{campaign: c}, outcome{campaign: c}
	sides := map[*outcome]side{}
	for name, o := range map[string]*outcome{"with": &with, "without": &without} {
		spec := lab.RackSpec{Trays: c.trays, Timing: c.timing(nil)}
		sides[o], err = addSide(ctx, l, filepath.Join(dir, name), spec, func(config *lab.Config) { config.Settle, config.NoEvidence = c.settle, o == &without })
		if err != nil {
			return nil, err
		}
		for _, tray := range sides[o].Trays {
			tray.BMC.SetDelays(redfish.Delays{Read: s.added.read})
		}
	}
	say("the lab is ready with two racks of %d trays", c.trays)
	both, ctx := errgroup.WithContext(ctx)
	for o, side := range sides {
		both.Go(func() (err error) {
			if o.usage, err = s.rejoin(ctx, side.dir, "qualify", "--rack", side.Name, "--yes"); err != nil {
				return err
			}
			return errors.Join(o.collect(side.Rack, nil), requireEvidence(o.stdout, o == &with))
		})
	}
	if err := both.Wait(); err != nil {
		return nil, err
	}
	share := 100 * (ratio(with.wall(), without.wall()) - 1)
	t.judge(fmt.Sprintf("Evidence adds to %d trays of %.0f s, at %s a GET", c.trays, c.recovery.Seconds(), s.added.read), fmt.Sprintf("%.2f%%", share), "at most 2%", share <= 2)
	t.note("for each tray", "%s", seconds((with.wall()-without.wall())/time.Duration(c.trays)))
	t.note("bmc.evidence: true", "%s; %d GETs a tray", with.usage, sides[&with].reads())
	t.note("bmc.evidence: false", "%s; %d GETs a tray", without.usage, sides[&without].reads())
	return t, nil
}

func (s side) reads() (mean int) {
	for _, tray := range s.Trays {
		mean += tray.BMC.Counts().Reads
	}
	return mean / len(s.Trays)
}

// requireEvidence keeps a campaign from looking fast by reading nothing.
func requireEvidence(stdout []byte, wanted bool) error {
	var result api.Campaign
	err := json.Unmarshal(stdout, &result)
	for _, r := range result.Nodes {
		e := r.Evidence
		if whole := e.Hardware.NVLinks.Up == redfish.NVLinks && len(e.Hardware.Firmware) > 0 && e.Boot.FirmwareSeconds > 0; whole != wanted {
			return fmt.Errorf("bmc.evidence is %t, and that the report of %s has all of it is %t", wanted, r.NodeID, whole)
		}
	}
	return err
}

// measureLinks has the two settings take turns, so that a change of load falls on both.
func (s *suite) measureLinks(ctx context.Context, dir string) (t table, err error) {
	l, err := startLab(ctx, dir, 2*s.added.members)
	if err != nil {
		return nil, err
	}
	defer l.Stop()
	settings, proof := []string{"auto", "off"}, map[string]api.CheckStatus{"auto": api.CheckPass, "off": api.CheckOff}
	sides, runs := map[string]side{}, map[string][]usage{}
	for _, links := range settings {
		spec := lab.RackSpec{Trays: s.added.members, Timing: lab.Timing{Quick: true}}
		if sides[links], err = addSide(ctx, l, filepath.Join(dir, links), spec, func(config *lab.Config) { config.Extra["links"] = links }); err != nil {
			return nil, err
		}
	}
	for i := range s.added.runs {
		for _, links := range settings {
			u, err := s.certify(ctx, sides[links], i, proof[links])
			if err != nil {
				return nil, fmt.Errorf("links: %s: %w", links, err)
			}
			runs[links] = append(runs[links], u)
		}
	}
	more := median(runs["auto"]).wall() - median(runs["off"]).wall()
	t.judge(fmt.Sprintf("Proving the links of %d members adds to a run", s.added.members), seconds(more), "under 2 s", more < 2*time.Second)
	for _, links := range settings {
		t.note(fmt.Sprintf("links: %s, median of %d", links, s.added.runs), "%s", median(runs[links]))
	}
	return t, nil
}

// certify makes a side's nth run, on its trays in turn.
func (s *suite) certify(ctx context.Context, on side, n int, links api.CheckStatus) (usage, error) {
	tray := on.Trays[n%len(on.Trays)]
	before := tray.BMC.Counts().Resets
	u, err := s.rejoin(ctx, on.dir, "run", tray.Name, "--yes")
	if err != nil {
		return u, err
	}
	var report api.Report
	if err := json.Unmarshal(u.stdout, &report); err != nil {
		return u, err
	}
	check, _ := seq.First(report.Checks, func(c api.CheckResult) bool { return c.Name == string(api.PeersConnected) })
	if resets := tray.BMC.Counts().Resets - before; resets != 1 || check.Status != links {
		return u, fmt.Errorf("%s was reset %d times, and its links are %q; that should be once, and %q", tray.Name, resets, check.Status, links)
	}
	return u, nil
}
