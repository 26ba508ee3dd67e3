package activities

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/judge"
)

const (
	// maxRacks is how many children Temporal lets a workflow have at once.
	maxRacks = 2000
	// typicalRecovery is what an estimate supposes of a tray.
	typicalRecovery = 10 * time.Minute
)

// FleetIntent is a campaign that is about to be planned.
type FleetIntent struct {
	Request api.FleetRequest `json:"request"`
	// Holder is zero for a plan that no campaign follows yet.
	Holder api.Holder `json:"holder,omitzero"`
}

// FleetBrief is a campaign's plan, and what its racks need to follow it.
type FleetBrief struct {
	Plan       api.FleetPlan     `json:"plan"`
	Spared     api.Packed[Spare] `json:"spared,omitempty"`
	Searchable bool              `json:"searchable"`
}

// Spare is an excluded node, which its clique's probe must leave alone.
type Spare struct {
	Node   string `json:"node"`
	Clique string `json:"clique"`
}

// PlanFleet fixes a campaign's trays, from one reading of the cluster.
func (a *Activities) PlanFleet(ctx context.Context, intent FleetIntent) (brief FleetBrief, err error) {
	err = a.site.patiently(ctx, func() error {
		brief, err = a.site.briefFleet(ctx, intent)
		return err
	})
	return brief, err
}

// PlanFleet says what a campaign would do. It changes nothing. If the cluster
// cannot be read, the plan says that.
func (s *Site) PlanFleet(ctx context.Context, request api.FleetRequest) api.FleetPlan {
	brief, err := s.briefFleet(ctx, FleetIntent{Request: request})
	if err != nil {
		return api.FleetPlan{Findings: s.Explain(err)}
	}
	return brief.Plan
}

func (s *Site) briefFleet(ctx context.Context, intent FleetIntent) (FleetBrief, error) {
	request := intent.Request
	v, err := s.lookAtAll(ctx, request.ClusterUID)
	if err := s.vet(ctx, Intent{}.uses(), &v, err); err != nil {
		return FleetBrief{}, err
	}
	if len(v.forbidden) > 0 {
		return FleetBrief{}, Stop(v.forbidden...)
	}
	f := v.fleet()
	racks, err := f.choose(request)
	if err != nil {
		return FleetBrief{}, err
	}
	if len(racks) > maxRacks {
		return FleetBrief{}, stopf(api.InvalidRequest, "split the fleet with a selector", "%d racks are selected, and one campaign can take %d", len(racks), maxRacks)
	}
	spared, err := f.spared(request)
	if err != nil {
		return FleetBrief{}, err
	}
	p := &planner{inspector: s.inspector(v, intent.Holder, request.Timeouts, spared), request: request}
	plan, err := p.plan(ctx, racks)
	if request.All {
		plan.Warnings = append(plan.Warnings, f.strangers()...)
	}
	brief := FleetBrief{Plan: plan, Searchable: s.searchable}
	for _, name := range f.names {
		if spared[name] {
			brief.Spared = append(brief.Spared, Spare{name, v.Nodes[name].Clique()})
		}
	}
	return brief, err
}

// A planner narrows a selection down to the trays that will be rebooted.
type planner struct {
	*inspector
	request api.FleetRequest
}

// A candidate is a tray that nothing in the cluster speaks against.
type candidate struct {
	*api.Tray
	brief Brief
}

func (p *planner) plan(ctx context.Context, racks []api.RackRoll) (api.FleetPlan, error) {
	var candidates []*candidate
	for _, rack := range racks {
		fit, err := p.sift(ctx, rack.Trays)
		if err != nil {
			return api.FleetPlan{}, err
		}
		candidates = append(candidates, fit...)
	}
	p.checkBMCs(ctx, candidates)
	p.holdToConfirmed(candidates)
	candidates = slices.DeleteFunc(candidates, func(c *candidate) bool { return c.State != api.TrayPlanned })
	p.noteWaits(ctx, candidates)

	plan := api.FleetPlan{
		Findings: []api.Finding{}, Warnings: sharedWarnings(candidates), Cluster: p.identity, Racks: racks, Reboots: len(candidates),
		MaxFailures: cmp.Or(p.request.MaxFailures, api.DefaultMaxFailures), Until: api.At(p.request.Until), Timeouts: p.timeouts,
	}
	if len(candidates) > 0 {
		plan.Example = candidates[0].brief.Plan
		plan.Example.Members = p.members(plan.Example.Clique)
	}
	return estimated(plan, p.request.Parallel), ctx.Err()
}

// sift applies the exclusions first, so that nothing is asked about a node
// that is left out.
func (p *planner) sift(ctx context.Context, trays []api.Tray) (fit []*candidate, _ error) {
	for i := range trays {
		t := &trays[i]
		if p.spared[t.Node] {
			t.State, t.Finding = api.TrayExcluded, api.Finding{Reason: api.ExcludedByName, Message: "it was excluded by name"}
			continue
		}
		brief, err := p.assess(ctx, t.Node)
		if err != nil {
			return nil, err
		}
		if p.rebooting(t.Node) { // its rack judges it once it is back
			brief.Plan.Findings = slices.DeleteFunc(brief.Plan.Findings, func(f api.Finding) bool { return f.Reason == api.NodeNotReady })
		}
		t.SharedUUID = brief.Run.SharedUUID
		switch {
		case len(brief.Plan.Findings) > 0:
			refuse(t, brief.Plan.Findings)
		case p.request.Sample > 0 && len(fit) == p.request.Sample:
			t.State, t.Finding = api.TrayExcluded, api.Finding{Reason: api.NotSampled, Message: "it is not in its rack's sample"}
		default:
			fit = append(fit, &candidate{t, brief})
		}
	}
	return fit, nil
}

func (p *planner) checkBMCs(ctx context.Context, candidates []*candidate) {
	var group errgroup.Group
	group.SetLimit(concurrentBMCs)
	for _, c := range candidates {
		group.Go(func() error {
			if p.site.planBMC(ctx, p.view, c.brief.Run, &c.brief.Plan); len(c.brief.Plan.Findings) > 0 {
				refuse(c.Tray, c.brief.Plan.Findings)
			}
			return nil
		})
	}
	_ = group.Wait() // each error is in its tray
}

func (p *planner) holdToConfirmed(candidates []*candidate) {
	confirmed := setOf(p.request.Confirmed)
	for _, c := range candidates {
		if len(confirmed) > 0 && !confirmed[c.Node] && c.State == api.TrayPlanned {
			c.State, c.Finding = api.TrayNotRun, api.Finding{Reason: api.NotConfirmed, Message: "the plan that was agreed to did not have it rebooted"}
		}
	}
}

// noteWaits says of each tray what it would have to wait for, were it due now.
func (p *planner) noteWaits(ctx context.Context, candidates []*candidate) {
	byClique := map[string][]api.Finding{}
	for _, c := range candidates {
		obstacles, known := byClique[c.Clique]
		if !known {
			obstacles = p.obstacles(ctx, c.brief.Run)
			byClique[c.Clique] = obstacles
		}
		if obstacles = slices.Concat(obstacles, p.budgets(c.Node)); len(obstacles) > 0 {
			c.Finding = judge.Lead(obstacles)
		}
	}
}

// sharedWarnings gives each kind of warning once.
func sharedWarnings(candidates []*candidate) []api.Warning {
	all := []api.Warning{}
	for _, c := range candidates {
		for _, w := range c.brief.Plan.Warnings {
			if !slices.ContainsFunc(all, func(known api.Warning) bool { return known.Code == w.Code }) {
				all = append(all, w)
			}
		}
	}
	return all
}

// estimated supposes that the longest rack or clique sets the pace, unless
// too few racks may run at once for that.
func estimated(plan api.FleetPlan, parallel int) api.FleetPlan {
	longest, racks, inClique := 0, 0, map[string]int{}
	for _, rack := range plan.Racks {
		inRack := 0
		for _, t := range rack.Trays {
			if t.State == api.TrayPlanned {
				inRack++
				inClique[t.Clique]++
				longest = max(longest, inRack, inClique[t.Clique])
			}
		}
		racks += min(inRack, 1)
	}
	plan.Parallel = max(1, min(racks, cmp.Or(parallel, racks)))
	rounds := max(longest, (plan.Reboots+plan.Parallel-1)/plan.Parallel)
	plan.TraySeconds = min(typicalRecovery+time.Duration(plan.Timeouts.Settle), plan.Timeouts.WorstCase()).Seconds()
	plan.EstimatedSeconds = float64(rounds) * plan.TraySeconds
	return plan
}
