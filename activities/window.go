package activities

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/cluster"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/judge"
)

// Cover is a maintenance window. Which nodes it has marked, and how they stood
// before, is written on those nodes.
type Cover struct {
	Holder     api.Holder  `json:"holder"`
	ClusterUID string      `json:"cluster_uid"`
	Guard      judge.Guard `json:"guard"`
	Expires    time.Time   `json:"expires"`
	// Scope is where nodes that appear are to be marked.
	Scope cluster.Scope `json:"scope,omitzero"`
}

func (c Cover) window() footprint.Window {
	return footprint.Window{Holder: c.Holder, Marks: c.Guard.Marks, Expires: c.Expires}
}

// WindowBrief is a window's plan, and what a workflow needs to follow it.
type WindowBrief struct {
	Window     api.Window `json:"window"`
	Cover      Cover      `json:"cover"`
	Searchable bool       `json:"searchable"`
}

// PlanWindow says what a window would mark, and all that would stop it.
func (s *Site) PlanWindow(ctx context.Context, request api.WindowRequest) api.Window {
	brief, err := s.windowBrief(ctx, request)
	if err != nil {
		return StoppedWindow(api.NewWindow(""), api.WindowPlanned, s.Explain(err))
	}
	return brief.Window
}

// PlanWindow is the first step of a window. What stops it is in the plan.
func (a *Activities) PlanWindow(ctx context.Context, request api.WindowRequest) (brief WindowBrief, err error) {
	err = a.site.patiently(ctx, func() error {
		brief, err = a.site.windowBrief(ctx, request)
		return err
	})
	return brief, err
}

// StoppedWindow writes into a window that these findings stop it.
func StoppedWindow(w api.Window, state api.WindowState, findings []api.Finding) api.Window {
	stopped := judge.Stop(api.Report{}, findings)
	w.Findings = findings
	return w.In(state, stopped.Reason, stopped.Message)
}

func (s *Site) windowBrief(ctx context.Context, request api.WindowRequest) (WindowBrief, error) {
	if _, err := labels.Parse(request.Selector); err != nil {
		return WindowBrief{}, stopf(api.InvalidRequest, "write it as for kubectl's -l", "%q is not a label selector: %v", request.Selector, err)
	}
	identity, err := s.requireCluster(ctx, request.ClusterUID)
	if err != nil {
		return WindowBrief{}, err
	}
	scope, nodes, err := s.windowScope(ctx, request)
	if err != nil {
		return WindowBrief{}, err
	}
	found, _ := s.cluster.Remediators(ctx) // what is unknown is marked against, and warned of
	guard := s.guard(found, nodes)

	w := api.NewWindow("").In(api.WindowPlanned, "", "a window can be opened")
	w.Cluster, w.Selector, w.Remediators, w.Marks = identity, request.Selector, found.Describe(nodes), append(w.Marks, guard.Describe()...)
	for _, n := range nodes {
		w.Nodes = append(w.Nodes, n.Name)
	}
	findings, held := found.Held(nodes, request.Nodes...)
	w.Warnings = append(w.Warnings, slices.Concat(found.Unprotected(guard.Marks, nodes), held, backlog(guard.Breaker.Stops(found.Sentinel.Breaker)))...)
	for _, name := range request.Nodes {
		if !slices.Contains(w.Nodes, name) {
			findings = append(findings, judge.Fit(name, judge.Rules{}, judge.Survey{})...)
		}
	}
	if len(guard.Marks) == 0 {
		findings = append(findings, api.Finding{Reason: api.InvalidRequest, Message: "there is no mark to set", Fix: "set maintenance.labels or maintenance.annotations"})
	}
	if findings = append(findings, s.mayNotMark(ctx)...); len(findings) > 0 {
		w = StoppedWindow(w, api.WindowPlanned, findings)
	}
	return WindowBrief{Window: w, Cover: Cover{ClusterUID: identity.UID, Guard: guard, Scope: scope}, Searchable: s.searchable}, ctx.Err()
}

// windowScope takes a rack from the inventory, which may list trays that have
// yet to register. Where it names no such rack, a rack is a clique.
func (s *Site) windowScope(ctx context.Context, request api.WindowRequest) (cluster.Scope, []judge.Node, error) {
	scope := cluster.Scope{Names: request.Nodes, Selector: request.Selector}
	nodes, err := s.cluster.NodesIn(ctx, scope)
	if err != nil || request.Rack == "" {
		return scope, nodes, err
	}
	v := view{Survey: judge.Survey{Nodes: map[string]judge.Node{}}}
	if v.inventory, err = s.inventory(); err != nil {
		return scope, nil, err
	}
	for _, n := range nodes {
		v.Nodes[n.Name] = n
	}
	for _, name := range v.inventoryNodes() {
		if entry, _ := v.inventory.Lookup(name); entry.Rack == request.Rack || entry.Rack == "" && v.Nodes[name].Clique() == request.Rack {
			scope.Names = append(scope.Names, name)
		}
	}
	if len(scope.Names) == 0 {
		return scope, nil, stopf(api.InvalidRequest, "`rejoin check` lists the racks", "the inventory has no rack %q", request.Rack)
	}
	return scope, scope.Pick(nodes), nil
}

// backlog words a breaker that would stop a reboot as a warning.
func backlog(findings []api.Finding) (all []api.Warning) {
	for _, f := range findings {
		all = append(all, api.Warning{Code: api.WarnBreaker, Message: f.Message + "; once it is reset, events from inside the window may still quarantine their nodes"})
	}
	return all
}

// Marking is some nodes that a window is to cover.
type Marking struct {
	Cover Cover    `json:"cover"`
	Nodes []string `json:"nodes"`
}

// cacheLag is the time that a remediator's cache gets to see a mark.
const cacheLag = time.Second

// OpenWindow marks the nodes, and returns once remediators will have seen it.
func (a *Activities) OpenWindow(ctx context.Context, in Marking) error {
	if _, err := a.site.mark(ctx, in, false); err != nil {
		return err
	}
	return sleep(ctx, cacheLag)
}

// MarkNewNodes marks nodes that have appeared, and warns of those that a
// remediator reached first.
func (a *Activities) MarkNewNodes(ctx context.Context, in Marking) ([]api.Warning, error) {
	nodes, err := a.site.mark(ctx, in, true)
	_, warnings := judge.Remediators{}.Held(nodes)
	return warnings, err
}

func (s *Site) mark(ctx context.Context, in Marking, joined bool) (nodes []judge.Node, err error) {
	err = s.inCluster(ctx, in.Cover.ClusterUID, func() error {
		if time.Now().After(in.Cover.Expires) {
			return stopf(api.Expired, "open a new one", "the window expired at %s", stamp(in.Cover.Expires))
		}
		nodes, err = s.writer.Mark(ctx, in.Cover.window(), in.Nodes, joined)
		return err
	})
	return nodes, err
}

// AwaitNewNodes returns the nodes of the window's scope that it does not cover,
// as soon as there are any. It writes nothing, so it may outlive the window.
func (a *Activities) AwaitNewNodes(ctx context.Context, c Cover) (bare []string, err error) {
	err = a.site.watchNodes(ctx, c.ClusterUID, c.Scope, c.Expires, func(nodes []judge.Node) bool {
		_, bare = footprint.Coverage(nodes, c.Holder)
		return len(bare) > 0
	})
	return bare, err
}

// Closing is a window whose nodes have until a deadline to be healthy.
type Closing struct {
	Cover    Cover     `json:"cover"`
	Deadline time.Time `json:"deadline"`
}

// Handback is the state in which a window leaves its nodes.
type Handback struct {
	Unhealthy []string      `json:"unhealthy,omitempty"`
	Warnings  []api.Warning `json:"warnings,omitempty"`
}

// AwaitHealthy returns once the window's nodes have been healthy for a while,
// or at the deadline. Ready is not enough: start-up faults come after it.
func (a *Activities) AwaitHealthy(ctx context.Context, in Closing) (back Handback, _ error) {
	c, ailing := in.Cover, time.Now()
	var ailments []judge.Ailment
	err := a.site.watchNodes(ctx, c.ClusterUID, cluster.Scope{Selector: judge.WindowKey}, in.Deadline, func(nodes []judge.Node) bool {
		covered, _ := footprint.Coverage(nodes, c.Holder)
		if ailments = judge.Unhealthy(covered, c.Guard.Monitored); len(ailments) > 0 {
			ailing = time.Now()
		}
		return len(ailments) == 0 && time.Since(ailing) >= time.Duration(c.Guard.Quiet) || time.Now().After(in.Deadline)
	})
	if err != nil {
		return back, err
	}
	for _, ailment := range ailments {
		back.Unhealthy = append(back.Unhealthy, ailment.Node)
	}
	breaker, _ := a.site.cluster.Breaker(ctx, c.Guard.Breaker) // one that is unread is warned of
	back.Warnings = append(judge.HandedBack(ailments), backlog(c.Guard.Breaker.Stops(breaker))...)
	return back, nil
}

// CloseWindow takes the window's marks off.
func (a *Activities) CloseWindow(ctx context.Context, c Cover) error {
	return a.site.inCluster(ctx, c.ClusterUID, func() error { return a.site.writer.Unmark(ctx, c.Holder) })
}

// watchNodes shows done the nodes of a scope, a few times a second, from one
// watch. It gives up on a cluster that it cannot see, but not before a deadline.
func (s *Site) watchNodes(ctx context.Context, clusterUID string, scope cluster.Scope, deadline time.Time, done func([]judge.Node) bool) error {
	if err := s.inCluster(ctx, clusterUID, func() error { return nil }); err != nil {
		return err
	}
	watching, cancel := context.WithCancel(ctx)
	defer cancel()
	observer, seen, shown := s.cluster.ObserveNodes(watching, scope), time.Now(), time.Time{}
	for ctx.Err() == nil {
		view := observer.Next(tick)
		if view.Blind != nil {
			if time.Now().After(deadline) && time.Since(seen) > patience {
				return Stop(s.Explain(fmt.Errorf("watching the nodes: %w", view.Blind))...)
			}
			continue
		}
		if seen = time.Now(); time.Since(shown) < tick/2 {
			continue
		}
		if done(scope.Pick(view.Nodes)) {
			return nil
		}
		shown = time.Now()
	}
	return ctx.Err()
}
