package planner

import (
	"context"
	"fmt"
	"slices"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/seq"
	"github.com/rejoin/rejoin/internal/site"
	"github.com/rejoin/rejoin/internal/step"
)

// Check plans a run on the node that an intent names. If it names none, it
// plans one on each node of some racks or else of the inventory, from one
// reading of the cluster. If the site cannot be read, every plan says so; the
// only error is that there is no such rack.
func Check(ctx context.Context, s *site.Site, intent step.Intent, racks []string) (_ []step.NodePlan, err error) {
	unplanned := func(node string, err error) step.NodePlan {
		return step.NodePlan{Plan: finding.JudgedPlan(api.Plan{Node: node}, s.Explain(err))}
	}
	if node := intent.Request.Node; node != "" {
		plan, err := Node(ctx, s, intent)
		if err != nil {
			plan = unplanned(node, err)
		}
		return []step.NodePlan{plan}, nil
	}
	v, unread := lookAtAll(ctx, s, "", intent.Holder)
	names := []string{""}
	if v.inventory != nil {
		names = listedNames(v.inventory, v.Nodes)
	}
	if len(racks) > 0 && unread == nil { // which nodes a rack has depends on their cliques
		if names, err = floorOf(v.inventory, v.Nodes, nil).inRacks(racks); err != nil {
			return nil, err
		}
	}
	plans := make([]step.NodePlan, len(names))
	eachAtOnce(names, func(i int, name string) {
		own := intent
		if own.Request.Node = name; unread != nil {
			plans[i] = unplanned(name, unread)
		} else {
			plans[i] = v.planNode(own)
		}
	})
	return plans, nil
}

// Inventory is the plans of a [Check] of the whole inventory.
func Inventory(ctx context.Context, s *site.Site) []api.Plan {
	plans, _ := Check(ctx, s, step.Intent{}, nil) // it names no rack
	return seq.Map(plans, func(p step.NodePlan) api.Plan { return p.Plan })
}

// WarnOfWindows gives a check the warnings that concern the whole cluster:
// remediators that no mark stops, links that cannot be read, and windows that have expired.
func WarnOfWindows(ctx context.Context, s *site.Site, check *api.Check) {
	general := func(w api.Warning) bool { return w.Code == api.WarnUnprotected || w.Code == api.WarnLinksUnproven }
	for i, plan := range check.Nodes {
		check.Warnings = seq.AppendNew(check.Warnings, seq.Filter(plan.Warnings, general)...)
		check.Nodes[i].Warnings = slices.DeleteFunc(plan.Warnings, general)
	}
	if !slices.ContainsFunc(check.Nodes, func(p api.Plan) bool { return p.Cluster.UID != "" }) {
		return // the plans say why the cluster cannot be read
	}
	expired, err := s.ExpiredWindows(ctx)
	if err != nil {
		check.Warnings = append(check.Warnings, api.Warning{Code: api.WarnWindowExpired, Message: "whether any window has expired is unknown: " + err.Error()})
	}
	for _, window := range expired {
		check.Warnings = append(check.Warnings, api.Warning{
			Code:    api.WarnWindowExpired,
			Message: fmt.Sprintf("%s have outlived the run %s, and keep remediators away; `rejoin clean` removes them", window.What, window.Holder.Workflow),
		})
	}
}
