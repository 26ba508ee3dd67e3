package planner

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/config"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/maintenance"
	"github.com/rejoin/rejoin/internal/seq"
	"github.com/rejoin/rejoin/internal/site"
	"github.com/rejoin/rejoin/internal/step"
)

// Window says what a window would mark. What would stop it is in the plan.
func Window(ctx context.Context, s *site.Site, request api.WindowRequest) (step.WindowPlan, error) {
	if _, err := labels.Parse(request.Selector); err != nil {
		return step.WindowPlan{}, finding.Stopf(api.InvalidRequest, "write it as for kubectl's -l", "%q is not a label selector: %v", request.Selector, err)
	}
	identity, err := s.RequireCluster(ctx, request.ClusterUID)
	if err != nil {
		return step.WindowPlan{}, err
	}
	scope, nodes, err := windowScope(ctx, s, request)
	if err != nil {
		return step.WindowPlan{}, err
	}
	found, _ := s.Cluster.Remediators(ctx) // what is unknown is marked against, and warned of
	p := protection(s.Config, found, nodes)

	w := api.NewWindow("").In(api.WindowPlanned, "", "a window can be opened")
	w.Cluster, w.Selector, w.Remediators, w.Marks = identity, request.Selector, found.Describe(nodes), append(w.Marks, p.Describe()...)
	w.Nodes = append(w.Nodes, seq.Map(nodes, func(n kube.Node) string { return n.Name })...)
	findings, held := found.Held(nodes, request.Nodes...)
	w.Warnings = append(w.Warnings, slices.Concat(found.Unprotected(p.Marks, nodes), held, p.Breaker.Backlog(found.Sentinel.Breaker))...)
	for _, name := range request.Nodes {
		if !slices.Contains(w.Nodes, name) {
			findings = append(findings, gate.NotFound(name))
		}
	}
	if len(p.Marks) == 0 {
		findings = append(findings, finding.New(api.InvalidRequest, "set maintenance.labels or maintenance.annotations", "there is no mark to set"))
	}
	if findings = append(findings, mayNotMark(ctx, s)...); len(findings) > 0 {
		w = finding.StoppedWindow(w, api.WindowPlanned, findings)
	}
	return step.WindowPlan{Report: w, Window: maintenance.Window{ClusterUID: identity.UID, Protection: p, Scope: scope}, Searchable: s.Searchable(ctx)}, ctx.Err()
}

// PreviewWindow is the report of [Window] alone. If the site cannot be read, it says that.
func PreviewWindow(ctx context.Context, s *site.Site, request api.WindowRequest) api.Window {
	plan, err := Window(ctx, s, request)
	if err != nil {
		return finding.StoppedWindow(api.NewWindow(""), api.WindowPlanned, s.Explain(err))
	}
	return plan.Report
}

func protection(cfg *config.Config, found maintenance.Remediators, nodes []kube.Node) maintenance.Protection {
	p := found.Protect(site.Marks(cfg), nodes)
	p.HealthyTimeout, p.Quiet = api.Duration(cfg.Maintenance.HealthyTimeout), api.Duration(cfg.Maintenance.Quiet)
	return p
}

// windowScope takes a rack from the inventory, which may list trays that have
// yet to register. Where it names no such rack, a rack is a clique.
func windowScope(ctx context.Context, s *site.Site, request api.WindowRequest) (kube.Scope, []kube.Node, error) {
	scope := kube.Scope{Names: request.Nodes, Selector: request.Selector}
	nodes, err := s.Cluster.NodesIn(ctx, scope)
	racks := racksOf(request.Rack, request.Racks)
	if err != nil || len(racks) == 0 {
		return scope, nodes, err
	}
	listed, err := s.Inventory()
	if err != nil {
		return scope, nil, err
	}
	byName := map[string]kube.Node{}
	for _, n := range nodes {
		byName[n.Name] = n
	}
	scope.Names, err = floorOf(listed, byName, nil).inRacks(racks)
	return scope, scope.Pick(nodes), err
}
