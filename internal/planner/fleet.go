package planner

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/fleet"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/seq"
	"github.com/rejoin/rejoin/internal/site"
	"github.com/rejoin/rejoin/internal/step"
)

// maxRacks is how many children Temporal lets a workflow have at once.
const maxRacks = 2000

// Fleet fixes a campaign's trays, from one reading of the cluster.
func Fleet(ctx context.Context, s *site.Site, intent step.FleetIntent) (step.FleetPlan, error) {
	v, err := lookAtAll(ctx, s, intent.Request.ClusterUID, intent.Holder)
	if err := cmp.Or(err, finding.Stop(v.Forbidden...)); err != nil {
		return step.FleetPlan{}, err
	}
	if v.histories, err = s.Histories(ctx, v.identity.UID); err != nil {
		return step.FleetPlan{}, err
	}
	plan, err := v.planFleet(intent)
	plan.Searchable = s.Searchable(ctx)
	return plan, cmp.Or(err, ctx.Err())
}

// PreviewFleet is the plan of [Fleet] alone. If the site cannot be read, it says that.
func PreviewFleet(ctx context.Context, s *site.Site, request api.FleetRequest) api.FleetPlan {
	plan, err := Fleet(ctx, s, step.FleetIntent{Request: request})
	if err != nil {
		return api.FleetPlan{Findings: s.Explain(err)}
	}
	return plan.Plan
}

func (v view) planFleet(intent step.FleetIntent) (plan step.FleetPlan, err error) {
	request, f := intent.Request, floorOf(v.inventory, v.Nodes, v.histories)
	names, bystanders, err := f.choose(request)
	if err != nil {
		return plan, err
	}
	racks := f.racks(slices.Concat(names, bystanders), v.config.TraysPerRack)
	if len(racks) > maxRacks {
		return plan, finding.Stopf(api.InvalidRequest, "split the fleet with a selector", "%d racks are selected, and one campaign can take %d", len(racks), maxRacks)
	}
	spared, err := f.spared(request)
	if err != nil {
		return plan, err
	}
	plan.Plan = v.trays(intent.Holder, request.Timeouts, request.Windows, spared).plan(request, racks, seq.Set(bystanders))
	plan.Plan.Warnings = append(plan.Plan.Warnings, inPart(racks)...)
	plan.Plan.Warnings = append(plan.Plan.Warnings, campaign.Overrun(plan.Plan, v.At)...)
	plan.Plan.CertifiedBy = seq.Distinct(slices.Concat(names, bystanders), v.certifiedBy)
	if plan.Plan.Reboots == 0 { // so that its racks are its verdict
		plan.Plan.Racks = campaign.Amended(racks, campaign.Assess(racks, v.standing, nil))
	}
	if request.All {
		plan.Plan.Warnings = append(plan.Plan.Warnings, f.strangers()...)
	}
	for _, name := range f.names {
		if spared[name] {
			plan.Spared = append(plan.Spared, campaign.Spare{Node: name, Clique: v.Nodes[name].Clique()})
		}
	}
	return plan, nil
}

// plan narrows a selection down to the trays that will be rebooted. It asks
// the BMCs last, and only those of trays that nothing else speaks against.
func (t trays) plan(request api.FleetRequest, racks []api.RackResult, bystanders map[string]bool) api.FleetPlan {
	var fit []*api.Tray
	drafts, carry := map[string]*draft{}, seq.Set(request.Carry)
	sieve := campaign.Sieve{
		Spared: t.spared, Bystanders: bystanders, Sample: request.Sample, Unsampled: seq.Set(request.Unsampled),
		Holds: func(node string) (fleet.Attempt, bool) {
			s := t.standing(node)
			return s.By, s.State == fleet.Certified && (request.Stale || carry[node] || bystanders[node])
		},
		LastTested: func(node string) time.Time { return t.standing(node).By.RebootedAt.Time },
		Objections: func(tray *api.Tray) []api.Finding {
			d := t.draftOf(tray.Node)
			t.tryProbe(&d, t.members(d.Subject.Clique))
			drafts[tray.Node], tray.SharedUUID = &d, d.SharedUUID
			return t.lasting(d)
		},
	}
	for _, rack := range racks {
		fit = append(fit, sieve.Sift(rack.Trays)...)
	}
	eachAtOnce(fit, func(_ int, tray *api.Tray) {
		d := drafts[tray.Node]
		if t.askBMC(d); len(d.BMC) > 0 {
			campaign.Refuse(tray, t.lasting(*d))
		}
	})
	fit = campaign.HoldTo(request.Confirmed, fit)
	t.noteWaits(fit, drafts)

	plan := campaign.Plan(request, t.timeouts, racks)
	plan.Cluster = t.identity
	for _, tray := range fit {
		for _, w := range drafts[tray.Node].plan.Warnings {
			if !slices.ContainsFunc(plan.Warnings, func(known api.Warning) bool { return known.Code == w.Code }) {
				plan.Warnings = append(plan.Warnings, w) // each kind once
			}
		}
	}
	if len(fit) > 0 {
		plan.Example = finding.JudgedPlan(drafts[fit[0].Node].plan, nil)
		plan.Example.Members = t.members(plan.Example.Clique)
	}
	return plan
}

// lasting lists what waiting would not mend. A tray that some run is waiting
// for is judged by its rack, once it is back.
func (t trays) lasting(d draft) []api.Finding {
	node := t.Nodes[d.Subject.Node]
	awaited := slices.ContainsFunc(t.reboots[node.Clique()], func(r gate.Reboot) bool {
		return r.Node == node.Name && !r.Over(node) && (r.By(t.holder) || t.At.Before(r.BlocksUntil))
	})
	return slices.DeleteFunc(d.Objections(gate.Lasting), func(f api.Finding) bool { return awaited && f.Reason == api.NodeNotReady })
}

// noteWaits says of each tray what it would have to wait for, were it due now.
func (t trays) noteWaits(fit []*api.Tray, drafts map[string]*draft) {
	byClique := map[string][]api.Finding{}
	for _, tray := range fit {
		if _, known := byClique[tray.Clique]; !known {
			byClique[tray.Clique] = t.obstacles(tray.Clique)
		}
		if waits := slices.Concat(byClique[tray.Clique], drafts[tray.Node].Objections(gate.NodeWaits)); len(waits) > 0 {
			tray.Finding = finding.Lead(waits)
		}
	}
}
