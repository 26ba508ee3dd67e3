package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/controlplane"
)

const fullRack = 18

// A tally counts one client's requests for one reboot.
type tally struct {
	total int
	// heartbeats are reads of the members' Leases, whose number depends on the kubelets' phases. Total leaves them out.
	heartbeats int
	// These fall between the reset and the new boot ID.
	renewals int // of watches
	record   int // for writing the BMC's answer into the reboot record
	others   int
}

// A trial is one `rejoin run`, watched by the baseline too.
type trial struct {
	down          time.Duration
	outsiders     int
	own, baseline tally
}

func (s *suite) measureRequests(ctx context.Context, dir string) (t table, err error) {
	trials, err := s.runTrials(ctx, dir)
	if err != nil {
		return nil, err
	}
	short, long, crowded := trials[0].own, trials[1].own, trials[2].own
	whileDown := max(short.others, long.others, crowded.others)
	longer, larger := long.total-long.renewals-(short.total-short.renewals), crowded.total-short.total
	t.judge("Requests while a node is down", fmt.Sprint(whileDown), "none but watch renewals", whileDown == 0)
	t.judge("Growth of the total with the wait", fmt.Sprintf("%+d", longer), "none", longer <= 0)
	t.judge("Growth with nodes outside the clique", fmt.Sprintf("%+d", larger), "none", larger <= 0)
	for _, trial := range trials {
		own, name := trial.own, fmt.Sprintf("down %s, %d outside", trial.down, trial.outsiders)
		t.note(name+": rejoin", "%d, and %d reads of heartbeats; while down %d, and %d to record the reset, %d renewals",
			own.total, own.heartbeats, own.others, own.record, own.renewals)
		t.note(name+": baseline", "%d from the reset on; while down %d", trial.baseline.total, trial.baseline.others)
	}
	return t, nil
}

// runTrials reboots a tray briefly, one for long, and one briefly in a larger
// cluster. A run before them makes the namespace, which only a first run does.
func (s *suite) runTrials(ctx context.Context, dir string) ([]trial, error) {
	l, err := startLab(ctx, dir, fullRack+s.outsiders)
	if err != nil {
		return nil, err
	}
	defer l.Stop()
	rack, err := l.AddRack(ctx, lab.RackSpec{Trays: fullRack, Namespace: "rejoin"})
	if err != nil {
		return nil, err
	}
	racks := (s.outsiders + fullRack - 1) / fullRack
	trials := []trial{{down: time.Second}, {down: s.shortWait}, {down: s.longWait}, {down: s.shortWait, outsiders: racks * fullRack}}
	for i := range trials {
		if err := rack.AddNeighbours(ctx, trials[i].outsiders/fullRack, lab.RackSpec{Trays: fullRack}); err != nil {
			return nil, err
		}
		if err := s.runTrial(ctx, dir, rack, rack.Trays[i], &trials[i]); err != nil {
			return nil, err
		}
	}
	return trials[1:], nil
}

func (s *suite) runTrial(ctx context.Context, dir string, rack *lab.Rack, tray *lab.Tray, t *trial) error {
	own, err := rack.Lab().NewProxy(controlplane.Hidden{})
	if err != nil {
		return err
	}
	baseline, err := rack.Lab().NewProxy(controlplane.Hidden{})
	if err != nil {
		return err
	}
	config := rack.Config()
	config.Settle = pollInterval + time.Second
	if err := configure(dir, config, own.Admin()); err != nil {
		return err
	}
	tray.SetTiming(lab.Timing{Down: t.down, Quick: true})
	proxied := rest.CopyConfig(rack.Lab().RESTConfig())
	proxied.Host = baseline.Admin().Server
	stopPolling := pollAll(ctx, newPoller(proxied), []*lab.Tray{tray})
	_, err = s.rejoin(ctx, dir, "run", tray.Name, "--yes")
	if polled := stopPolling(); err == nil && polled[tray.Name] == nil {
		err = fmt.Errorf("the baseline did not see %s recover", tray.Name)
	}
	if resets := tray.BMC.Counts().Resets; err == nil && resets != 1 {
		err = fmt.Errorf("%s was reset %d times; that should be once", tray.Name, resets)
	}
	t.own, t.baseline = count(own.Requests(), tray.Truth()), count(baseline.Requests(), tray.Truth())
	return err
}

// count takes a node as down from its reset until its kubelet sends the new boot ID.
func count(requests []controlplane.Request, truth []lab.Fact) tally {
	last := map[lab.Step]time.Time{}
	for _, fact := range truth {
		last[fact.Step] = fact.Sent
	}
	t := tally{total: len(requests)}
	recorded := false
	for i, r := range requests {
		if r.Resource == "leases" && r.Namespace == corev1.NamespaceNodeLease {
			t.total, t.heartbeats = t.total-1, t.heartbeats+1
		}
		switch {
		case r.At.Before(last[lab.ResetReceived]) || r.At.After(last[lab.Booted]):
		case r.Verb == "watch" && slices.ContainsFunc(requests[:i], func(e controlplane.Request) bool { return e.Verb == r.Verb && e.Resource == r.Resource }):
			t.renewals++
		case r.Resource == "leases" && r.Namespace != corev1.NamespaceNodeLease && !recorded:
			t.record, recorded = t.record+1, r.Verb != "get"
		default:
			t.others++
		}
	}
	return t
}
