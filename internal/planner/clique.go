package planner

import (
	"context"
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/seq"
	"github.com/rejoin/rejoin/internal/site"
	"github.com/rejoin/rejoin/internal/step"
)

// Clique looks at a rack's clique afresh, since the campaign's plan may be hours old.
func Clique(ctx context.Context, s *site.Site, intent step.CliqueIntent) (step.CliquePlan, error) {
	probe := gate.Exemption{Domain: footprint.ProbeDomain(s.Config.Namespace, intent.Holder, intent.Clique), Probe: true}
	v, err := look(ctx, s, scope{clusterUID: intent.ClusterUID, clique: intent.Clique, holder: intent.Holder, survey: func() (kube.Survey, error) {
		return s.Cluster.SurveyClique(ctx, intent.Clique, slices.Concat(intent.Trays, intent.Standing), probe)
	}})
	if err == nil && intent.Stale { // another run may have certified some while the rack waited
		v.histories, err = s.HistoriesOf(ctx, v.identity.UID, intent.Trays...)
	}
	if err != nil {
		return step.CliquePlan{}, err
	}
	return v.planClique(intent)
}

// AwaitClique returns when a clique's obstacles may be gone, or at the deadline.
func AwaitClique(ctx context.Context, s *site.Site, intent step.CliqueIntent, deadline time.Time) error {
	intent.Stale = false // obstacles do not depend on it
	for began := time.Now(); time.Now().Before(deadline); {
		pause := min(max(time.Second, time.Since(began)/10), time.Minute, time.Until(deadline))
		if err := site.Sleep(ctx, pause); err != nil {
			return err
		}
		plan, err := Clique(ctx, s, intent)
		if stop := finding.Of(err); stop != nil && !campaign.Transient(finding.Lead(stop).Reason) || err == nil && len(plan.Obstacles) == 0 {
			break
		}
	}
	return nil
}

func (v view) planClique(intent step.CliqueIntent) (plan step.CliquePlan, _ error) {
	var down []string
	for _, r := range v.reboots[intent.Clique] {
		switch {
		case !r.By(intent.Holder):
		case slices.Contains(intent.Trays, r.Node):
			plan.Recorded = append(plan.Recorded, r.Node)
		case !r.Over(v.Nodes[r.Node]):
			down = append(down, r.Node)
		}
	}
	if len(plan.Recorded) > 0 {
		return plan, nil
	}
	if err := finding.Stop(v.Remediators.StopsReboots()...); err != nil {
		return plan, err // for the whole campaign, and not for each tray
	}
	t := v.trays(intent.Holder, intent.Timeouts, intent.Windows, seq.Set(intent.Shunned))
	if plan.Obstacles = t.obstacles(intent.Clique); len(plan.Obstacles) > 0 {
		return plan, nil
	}
	if down = append(down, seq.Filter(intent.Standing, func(name string) bool { return !v.Nodes[name].Ready })...); len(down) > 0 {
		return plan, finding.Stop(campaign.MemberDown(down[0]))
	}
	return t.sort(intent), nil
}

// sort parts the trays that can be tested now from those that never can.
func (t trays) sort(intent step.CliqueIntent) (plan step.CliquePlan) {
	var held []api.Finding
	for _, name := range intent.Trays {
		d := t.draftOf(name)
		lasting, waits := d.Objections(gate.Lasting), d.Objections(gate.NodeWaits)
		if now := d.Subject.Clique; now != "" && now != intent.Clique {
			lasting = finding.One(api.NodeNotReady, "check its fabric, then use --retry-failed", "%s has moved to the clique %s since the plan", name, now)
		}
		switch tray := (api.Tray{Node: name, Clique: intent.Clique}); {
		case intent.Stale && t.certifiedBy(name) != "":
			plan.Refused = append(plan.Refused, campaign.Carried(tray, t.standing(name).By))
		case len(lasting) > 0:
			campaign.Refuse(&tray, lasting)
			plan.Refused = append(plan.Refused, tray)
		case len(waits) > 0:
			held = append(held, waits...)
		default:
			plan.Ready, plan.Spec = append(plan.Ready, name), d.Spec
		}
	}
	plan.Spec.Until, plan.Spec.Subject.Members = intent.Until, t.members(intent.Clique)
	if len(plan.Ready) == 0 {
		plan.Obstacles = held
	} else {
		plan.Spec.Protection, _ = t.protect(plan.Spec) // a draft has only some of the members
	}
	return plan
}
