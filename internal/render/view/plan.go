package view

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/seq"
)

// OfPlan is the head of what a run would do. A plan tests nothing, so one that
// can go ahead has no headline.
func OfPlan(p api.Plan) Head {
	if s := OfVerdict(p.Verdict); s != Passed {
		return Head{State: s, Headline: s.Upper(), Subject: p.Node + " will not be rebooted", Facts: planFacts(p)}
	}
	return Head{Subject: "Plan: reboot " + p.Node + " out of band, once", Facts: planFacts(p)}
}

// planFacts lists every pod: a person is about to agree to their restart.
func planFacts(p api.Plan) []Fact {
	return slices.Concat(known(
		Fact{"cluster", Cluster(p.Cluster)},
		Fact{"node", Join(", ", p.Node, Prefixed("rack ", p.Rack), Prefixed("clique ", p.Clique))},
		Fact{"reboot by", rebootMethod(p.BMC)},
		Fact{"identity", identity(p.BMC)},
		Fact{"members", counted(p.Members)},
		Fact{"workload", p.Workload},
		Fact{"IMEX daemon", string(p.OwnershipMode)},
		Fact{"label publisher", string(p.CliquePublisher)},
		Fact{"must prove", proofs(p)},
		Fact{"IMEX links", plannedLinks(p)},
	), listed("pods to restart", p.Pods), listed("marks on members", p.Marks), known(Fact{"timeouts", timeouts(p.Timeouts)}))
}

// proofs names what a pass will rest on.
func proofs(p api.Plan) string {
	beyond := seq.Filter(p.Checks, func(c api.CheckResult) bool {
		return !checkState(api.Report{Warnings: p.Warnings}, c).Is(Off, Waived) && !slices.Contains(api.AllStages(), api.Stage(c.Name))
	})
	return Prefixed("the five stages, ", strings.Join(seq.Map(beyond, func(c api.CheckResult) string { return c.Name }), ", "))
}

// FleetPlan is what a campaign would do, with the keys that its JSON adds.
type FleetPlan struct {
	Success  bool   `json:"success"`
	Platform string `json:"platform"`
	api.FleetPlan
	Racks       []api.RackResult `json:"racks"` // never packed
	Excluded    []api.LeftOut    `json:"excluded"`
	CarriedOver []string         `json:"carried_over,omitempty"`
}

// OfFleetPlan is the view of a campaign's plan.
func OfFleetPlan(plan api.FleetPlan) FleetPlan {
	p := FleetPlan{Success: plan.Reboots > 0 || campaign.Unstarted(plan).Success, Platform: Platform, FleetPlan: plan, Racks: plan.Racks}
	for _, rack := range plan.Racks {
		for _, t := range rack.Trays {
			if t.Verdict == api.Pass {
				p.CarriedOver = append(p.CarriedOver, t.Node)
			} else if t.State == api.TrayExcluded {
				p.Excluded = append(p.Excluded, api.LeftOut{Node: t.Node, Rack: rack.Name, Reason: t.Finding.Reason, Message: t.Finding.Message})
			}
		}
	}
	return p
}

// Head is what the plan opens with.
func (p FleetPlan) Head() Head {
	cluster, tray := Fact{"cluster", Cluster(p.Cluster)}, p.Example
	carried := Fact{"carried over", counted(p.CarriedOver)}
	switch {
	case p.Reboots == 0 && p.Success:
		return Head{Subject: "Plan: reboot nothing, since all is certified", Facts: known(cluster, carried)}
	case p.Reboots == 0:
		return Head{State: Blocked, Headline: Blocked.Upper(), Subject: "no tray can be rebooted", Facts: known(cluster, carried)}
	}
	return Head{Subject: "Plan: reboot " + Plural(p.Reboots, "tray") + " out of band, once each", Facts: slices.Concat(known(
		cluster, carried,
		Fact{"blast radius", fmt.Sprintf("one tray of a rack or clique at a time, %s at once; halts after %s",
			Plural(p.Parallel, "rack"), Plural(p.MaxFailures, "failure")) +
			when(p.MaxRackFailures > 0, fmt.Sprintf("; a rack stops after %d", p.MaxRackFailures))},
		Fact{"canary", when(p.Canary > 0, "at most "+Plural(p.Canary, "tray")+" down at once, until one has recovered")},
		Fact{"estimate", fmt.Sprintf("about %s, if a tray takes %s", Rough(duration(p.EstimatedSeconds)), Rough(duration(p.TraySeconds)))},
		Fact{"no reboot after", Instant(p.Until)},
		Fact{"reboot by", Join(", ", tray.BMC.Method, tray.BMC.ResetType)},
		Fact{"workload", Prefixed("for each clique, ", tray.Workload)},
		Fact{"IMEX daemon", string(tray.OwnershipMode)},
		Fact{"label publisher", string(tray.CliquePublisher)},
		Fact{"IMEX links", plannedLinks(tray)},
	), listed("marks on members", tray.Marks), known(Fact{"timeouts", timeouts(p.Timeouts)}))}
}

// OfCheck is the head of a preflight. Its subject accounts for every node, as
// in "720 nodes: 700 ready, 20 blocked", and its facts show each value once.
func OfCheck(c api.Check) Head {
	n := Counts{}
	for _, p := range c.Nodes {
		n[OfVerdict(p.Verdict)]++
	}
	ready := fmt.Sprintf("%s: %d ready", Plural(len(c.Nodes), "node"), n[Passed])
	delete(n, Passed)
	h := Head{State: Blocked, Headline: "NOT READY", Subject: Join(", ", ready, n.String()), Facts: known(
		Fact{"cluster", Nodes(seq.Distinct(c.Nodes, func(p api.Plan) string { return Cluster(p.Cluster) }))},
		Fact{"racks", counted(seq.Distinct(c.Nodes, func(p api.Plan) string { return p.Rack }))},
		Fact{"IMEX daemon", Nodes(seq.Distinct(c.Nodes, func(p api.Plan) string { return string(p.OwnershipMode) }))},
		Fact{"label publisher", Nodes(seq.Distinct(c.Nodes, func(p api.Plan) string { return publisher(p.CliquePublisher) }))},
		Fact{"IMEX links", Join("; ", seq.Distinct(c.Nodes, plannedLinks)...)},
	)}
	if c.Success {
		h.State, h.Headline = Passed, "READY"
	}
	if len(c.Nodes) == 1 {
		h.Facts = planFacts(c.Nodes[0])
	}
	h.Facts = append(h.Facts, known(Fact{"probe", formed(c.Nodes)})...)
	return h
}

// formed tells of the domains of `rejoin check --probe`.
func formed(plans []api.Plan) string {
	plans, longest := seq.Filter(plans, func(p api.Plan) bool { return p.FormedSeconds > 0 }), 0.0
	for _, p := range plans {
		longest = max(longest, p.FormedSeconds)
	}
	cliques := seq.Distinct(plans, func(p api.Plan) string { return p.Clique })
	return when(len(cliques) > 0, fmt.Sprintf("formed a ready domain in %s within %.0fs", Plural(len(cliques), "clique"), math.Ceil(longest)))
}

// OfWindow is the head of a maintenance window, planned, open or closed.
func OfWindow(w api.Window) Head {
	h := Head{State: Passed, Headline: strings.ToUpper(string(w.State)), Subject: w.Message, Facts: slices.Concat(known(
		Fact{"window", w.RunID},
		Fact{"cluster", Cluster(w.Cluster)},
		Fact{"selector", w.Selector},
		Fact{"nodes", counted(w.Nodes)},
		Fact{"unhealthy", counted(w.Unhealthy)},
		Fact{"remediators", Join(", ", w.Remediators...)},
		Fact{"expires", when(w.Running(), Instant(w.ExpiresAt))},
	), listed("marks", w.Marks), listed("left behind", w.Leftovers))}
	if s := OfVerdict(w.Verdict); !w.Success && !w.Running() && s != Passed {
		h.State, h.Headline = s, s.Upper()
	} else if !w.Success || len(w.Unhealthy) > 0 {
		h.State = Incomplete
	}
	return h
}
