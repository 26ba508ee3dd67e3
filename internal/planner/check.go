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

// Inventory plans a run on each node of the inventory, from one reading of the
// cluster. If that cannot be had, every plan says so.
func Inventory(ctx context.Context, s *site.Site, windows []string) []api.Plan {
	v, unread := lookAtAll(ctx, s, "", api.Holder{})
	names := []string{""}
	if v.inventory != nil {
		names = listedNames(v.inventory, v.Nodes)
	}
	plans := make([]api.Plan, len(names))
	eachAtOnce(names, func(i int, name string) {
		if unread != nil {
			plans[i] = finding.JudgedPlan(api.Plan{Node: name}, s.Explain(unread))
		} else {
			plans[i] = v.planNode(step.Intent{Request: api.NodeRequest{Node: name, Windows: windows}}).Plan
		}
	})
	return plans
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
