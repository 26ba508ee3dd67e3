package activities

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/judge"
)

// Roster is a clique that a rack is about to take.
type Roster struct {
	Holder     api.Holder   `json:"holder"`
	ClusterUID string       `json:"cluster_uid"`
	Until      time.Time    `json:"until"`
	Timeouts   api.Timeouts `json:"timeouts"`
	Clique     string       `json:"clique"`
	// Trays are those still to test, and Shunned the nodes to keep out of the probe.
	Trays   []string           `json:"trays"`
	Shunned api.Packed[string] `json:"shunned,omitempty"`
	// Standing were members a moment ago. If one is down, the rack stops.
	Standing []string `json:"standing,omitempty"`
}

// Muster is how a clique stands now.
type Muster struct {
	// Recorded are trays that this campaign has rebooted and then, through a
	// Reset, forgotten. If there are any, nothing else is filled in.
	Recorded []string `json:"recorded,omitempty"`
	// Obstacles are what the rack has to wait for.
	Obstacles []api.Finding `json:"obstacles,omitempty"`
	// Refused have become unfit since the plan.
	Refused []api.Tray `json:"refused,omitempty"`
	// Ready can be tested, under a lock and a probe made from Run.
	Ready []string `json:"ready,omitempty"`
	Run   Run      `json:"run,omitzero"`
}

// MusterClique looks at a clique afresh, since the plan may be hours old.
func (a *Activities) MusterClique(ctx context.Context, roster Roster) (m Muster, err error) {
	err = a.site.patiently(ctx, func() error {
		m, err = a.site.muster(ctx, roster)
		return err
	})
	return m, err
}

// AwaitClique returns when a clique's obstacles may be gone, or at the
// deadline. However long that takes, it adds nothing to the rack's history.
func (a *Activities) AwaitClique(ctx context.Context, roster Roster, deadline time.Time) error {
	for began := time.Now(); time.Now().Before(deadline); {
		pause := min(max(time.Second, time.Since(began)/10), time.Minute, time.Until(deadline))
		if err := sleep(ctx, pause); err != nil {
			return err
		}
		if m, err := a.site.muster(ctx, roster); Findings(err) != nil || err == nil && len(m.Obstacles) == 0 {
			break
		}
	}
	return nil
}

func (s *Site) muster(ctx context.Context, roster Roster) (Muster, error) {
	probe := judge.Excuse{Domain: footprint.ProbeDomain(s.config.Namespace, roster.Holder, roster.Clique), Probe: true}
	v, err := s.look(ctx, roster.ClusterUID, roster.Clique, func() (judge.Survey, error) {
		return s.cluster.SurveyClique(ctx, roster.Clique, slices.Concat(roster.Trays, roster.Standing), probe)
	})
	if err != nil {
		return Muster{}, err
	}
	var m Muster
	var down []string
	for _, r := range v.reboots[roster.Clique] {
		switch {
		case r.Holder.Token != roster.Holder.Token:
		case slices.Contains(roster.Trays, r.Node):
			m.Recorded = append(m.Recorded, r.Node)
		case !back(r, v.Nodes[r.Node]):
			down = append(down, r.Node)
		}
	}
	if len(m.Recorded) > 0 {
		return m, nil
	}
	found, err := v.remediators()
	if err := cmp.Or(err, stopIf(found.StopsReboots())); err != nil {
		return m, err
	}
	in := s.inspector(v, roster.Holder, roster.Timeouts, setOf(roster.Shunned))
	if m.Obstacles = in.obstacles(ctx, Run{Holder: roster.Holder, Subject: judge.Subject{Clique: roster.Clique}, Excuse: probe}); len(m.Obstacles) > 0 {
		return m, nil
	}
	down = append(down, slices.DeleteFunc(slices.Clone(roster.Standing), func(name string) bool { return v.Nodes[name].Ready })...)
	if len(down) > 0 {
		return m, stopf(api.RackStopped, "bring it back, then use --retry-failed", "%s has gone down, so no other member of its clique is rebooted", down[0])
	}
	return in.callRoll(ctx, roster)
}

func (in *inspector) callRoll(ctx context.Context, roster Roster) (m Muster, _ error) {
	var held []api.Finding
	for _, name := range roster.Trays {
		brief, err := in.assess(ctx, name)
		if err != nil {
			return m, err
		}
		findings, budgets := brief.Plan.Findings, in.budgets(name)
		if now := brief.Plan.Clique; now != "" && now != roster.Clique {
			findings = []api.Finding{{Reason: api.NodeNotReady, Message: fmt.Sprintf("%s has moved to the clique %s since the plan", name, now), Fix: "check its fabric, then use --retry-failed"}}
		}
		switch {
		case len(findings) > 0:
			t := api.Tray{Node: name, Clique: roster.Clique}
			refuse(&t, findings)
			m.Refused = append(m.Refused, t)
		case len(budgets) > 0:
			held = append(held, budgets...)
		default:
			m.Ready, m.Run = append(m.Ready, name), brief.Run
		}
	}
	if len(m.Ready) == 0 {
		m.Obstacles = held
	}
	m.Run.Until, m.Run.Subject.Members = roster.Until, in.members(roster.Clique)
	return m, nil
}

// Fate is what the cluster says of a tray that did not pass.
type Fate struct {
	Rebooted bool `json:"rebooted"`
	Down     bool `json:"down"`
}

// ReadFate goes by the reboot record, which knows even if the tray's workflow does not.
func (a *Activities) ReadFate(ctx context.Context, d Departure) (fate Fate, err error) {
	err = a.site.inCluster(ctx, d.ClusterUID, func() error {
		reboot, found, err := a.site.writer.Recorded(ctx, d.Node, d.Holder)
		if err != nil || !found {
			return err
		}
		node, _, err := a.site.cluster.Node(ctx, d.Node)
		fate = Fate{Rebooted: true, Down: !back(reboot, node)}
		return err
	})
	return fate, err
}
