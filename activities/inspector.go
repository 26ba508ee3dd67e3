package activities

import (
	"context"
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/judge"
)

// An inspector judges a campaign's trays from one view: once for the plan, and
// again whenever a rack takes a clique. Its cost for a tray does not grow with
// the fleet.
type inspector struct {
	view
	site     *Site
	holder   api.Holder
	timeouts api.Timeouts
	spared   map[string]bool
	crews    map[string][]string // members, by clique
}

func (s *Site) inspector(v view, holder api.Holder, timeouts api.Timeouts, spared map[string]bool) *inspector {
	return &inspector{view: v, site: s, holder: holder, timeouts: timeouts.Or(Timeouts(s.config)), spared: spared, crews: map[string][]string{}}
}

// members leaves out of a probe each node that could keep it from forming.
func (in *inspector) members(clique string) []string {
	if _, known := in.crews[clique]; !known {
		in.crews[clique] = slices.DeleteFunc(slices.Clone(in.Cliques[clique]), func(name string) bool {
			node := in.Nodes[name]
			entry, _ := in.inventory.Lookup(name)
			if in.spared[name] || entry.OutsideNVLink || !node.Ready || node.Unschedulable {
				return true
			}
			return judge.Assess(api.NodeRequest{Node: name, Members: []string{name}}, judge.Rules{}, in.Survey).Subject.Driver.Image == ""
		})
	}
	return in.crews[clique]
}

// assess lists what is wrong with a tray itself, and so will not pass by waiting.
func (in *inspector) assess(ctx context.Context, name string) (Brief, error) {
	// Any two members are enough to show that it has a peer.
	members := in.members(in.Nodes[name].Clique())
	request := api.NodeRequest{
		Node: name, Members: append([]string{name}, members[:min(2, len(members))]...),
		Timeouts: in.timeouts, Loan: &api.Loan{Guarded: true},
	}
	unrivalled := in.view
	unrivalled.locks, unrivalled.reboots = nil, nil
	return in.site.briefFrom(ctx, unrivalled, Intent{Request: request, Holder: in.holder})
}

// obstacles lists what a run's whole clique has to wait for.
func (in *inspector) obstacles(ctx context.Context, run Run) []api.Finding {
	run.Subject.Node = ""
	busy, _ := judge.Idle("", in.members(run.Subject.Clique), run.Excuse, in.Survey)
	return append(in.rivals(run, in.site.dead(ctx)), busy...)
}

// budgets lists what one tray alone has to wait for.
func (in *inspector) budgets(name string) []api.Finding {
	spent, _ := judge.Idle(name, nil, judge.Excuse{}, in.Survey)
	return spent
}

// rebooting reports whether some run is waiting for a node to come back.
func (in *inspector) rebooting(name string) bool {
	return slices.ContainsFunc(in.reboots[in.Nodes[name].Clique()], func(r footprint.Reboot) bool {
		return r.Node == name && !back(r, in.Nodes[name]) && (r.Holder.Token == in.holder.Token || time.Now().Before(r.BlocksUntil))
	})
}

func back(reboot footprint.Reboot, node judge.Node) bool {
	return node.Ready && node.BootID != "" && node.BootID != reboot.BootID
}

// refuse settles a tray that will not be rebooted.
func refuse(t *api.Tray, findings []api.Finding) {
	t.Finding = judge.Lead(findings)
	cordon := slices.IndexFunc(findings, func(f api.Finding) bool { return f.Reason == api.NodeCordoned })
	switch {
	case t.Finding.Reason == api.NotNVLink:
		t.State = api.TrayExcluded
	case cordon >= 0:
		t.State, t.Finding = api.TrayExcluded, findings[cordon]
	default:
		t.State, t.Verdict = api.TrayDone, t.Finding.Reason.Verdict()
		t.Finding.Message = judge.Stop(api.Report{}, findings).Message
	}
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}
