package track

import (
	"context"
	"fmt"
	"time"

	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/maintenance"
	"github.com/rejoin/rejoin/internal/seq"
	"github.com/rejoin/rejoin/internal/site"
	"github.com/rejoin/rejoin/internal/step"
)

// NewNodes returns the nodes of a window's scope that it does not cover, as
// soon as there are any. It writes nothing, so it may outlive the window.
func NewNodes(ctx context.Context, s *site.Site, w maintenance.Window) (bare []string, err error) {
	err = watchNodes(ctx, s, w.ClusterUID, w.Scope, "", w.Expires, func(nodes []kube.Node, _ []kube.Pod) bool {
		_, bare = footprint.Coverage(nodes, w.Holder)
		return len(bare) > 0
	})
	return bare, err
}

// Healthy returns once a window's nodes have been healthy for a while, or at
// the deadline. Ready is not enough: start-up faults come after it.
func Healthy(ctx context.Context, s *site.Site, in step.Closing) (step.Handback, error) {
	w, p, ailing := in.Window, in.Window.Protection, time.Now()
	var ailments []maintenance.Ailment
	var monitors string
	if p.Monitored {
		monitors = maintenance.MonitorSelector
	}
	err := watchNodes(ctx, s, w.ClusterUID, kube.Scope{Selector: maintenance.WindowKey}, monitors, in.Deadline, func(nodes []kube.Node, pods []kube.Pod) bool {
		covered, _ := footprint.Coverage(nodes, w.Holder)
		if ailments = maintenance.Unhealthy(maintenance.WithMonitors(covered, pods), p.Monitored); len(ailments) > 0 {
			ailing = time.Now()
		}
		return len(ailments) == 0 && time.Since(ailing) >= time.Duration(p.Quiet) || time.Now().After(in.Deadline)
	})
	if err != nil {
		return step.Handback{}, err
	}
	breaker, _ := s.Cluster.Breaker(ctx, p.Breaker) // one that is unread is warned of
	return step.Handback{
		Unhealthy: seq.Map(ailments, func(a maintenance.Ailment) string { return a.Node }),
		Warnings:  append(maintenance.HandedBack(ailments), p.Breaker.Backlog(breaker)...),
	}, nil
}

// watchNodes shows done the nodes of a scope and the pods of a selector, a few
// times a second. It gives up on a cluster that it cannot see, but not before a deadline.
func watchNodes(ctx context.Context, s *site.Site, clusterUID string, scope kube.Scope, pods string, deadline time.Time, done func([]kube.Node, []kube.Pod) bool) error {
	if err := s.InCluster(ctx, clusterUID, func() error { return nil }); err != nil {
		return err
	}
	watching, cancel := context.WithCancel(ctx)
	defer cancel()
	observer, seen, shown := s.Cluster.ObserveNodes(watching, scope, pods), time.Now(), time.Time{}
	for ctx.Err() == nil {
		view := observer.Next(tick)
		if view.Blind != nil {
			if time.Now().After(deadline) && time.Since(seen) > site.Patience {
				return finding.Stop(s.Explain(fmt.Errorf("watching the nodes: %w", view.Blind))...)
			}
			continue
		}
		if seen = time.Now(); time.Since(shown) < tick/2 {
			continue
		}
		if done(scope.Pick(view.Nodes), view.Pods) {
			return nil
		}
		shown = time.Now()
	}
	return ctx.Err()
}
