package track

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/bmc"
	"github.com/rejoin/rejoin/internal/cluster"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/imex"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/site"
)

// A source is all that a tracker asks of the world.
type source interface {
	// recorded finds the run's entry in the reboot record, in the run's own cluster.
	recorded(context.Context, gate.Spec) (_ gate.Reboot, found bool, _ error)
	amend(context.Context, gate.Spec, func(*gate.Reboot)) error
	// observe opens the watches, and returns the way to wait for the next view.
	observe(context.Context, judge.Subject) (next func(idle time.Duration) cluster.View, _ error)
	Node(ctx context.Context, name string) (_ kube.Node, found bool, _ error)
	Pods(ctx context.Context, node string) ([]kube.Pod, error)
	Lease(ctx context.Context, node string) (kube.Lease, error)
	heartbeats(ctx context.Context, nodes []string, after time.Time) (map[string]kube.Heartbeat, error)
	owners(context.Context, kube.Pod) ([]kube.Controller, error)
	closing(ctx context.Context, withNodes bool) (judge.Closing, error)
	task(ctx context.Context, node, path string) (bmc.Task, error)
	Daemon(pod kube.Ref) imex.Exec
	explain(error) []api.Finding
}

type siteSource struct {
	*cluster.Client
	site *site.Site
}

func (s siteSource) recorded(ctx context.Context, spec gate.Spec) (gate.Reboot, bool, error) {
	if _, err := s.site.RequireCluster(ctx, spec.ClusterUID); err != nil {
		return gate.Reboot{}, false, err
	}
	return s.site.Writer.Recorded(ctx, spec.Subject.Node, spec.Holder)
}

func (s siteSource) observe(ctx context.Context, subject judge.Subject) (func(time.Duration) cluster.View, error) {
	observer, err := s.Observe(ctx, subject)
	return observer.Next, err
}

func (s siteSource) amend(ctx context.Context, spec gate.Spec, change func(*gate.Reboot)) error {
	return s.site.Writer.Amend(ctx, spec.Subject.Node, spec.Holder, change)
}

func (s siteSource) heartbeats(ctx context.Context, nodes []string, after time.Time) (map[string]kube.Heartbeat, error) {
	return s.site.Heartbeats(ctx, nodes, after)
}

func (s siteSource) owners(ctx context.Context, pod kube.Pod) ([]kube.Controller, error) {
	var found kube.Survey
	if _, err := s.Owners(ctx, pod, &found); err != nil && !apierrors.IsForbidden(err) { // else the pod has no known sender
		return nil, err
	}
	return found.Controllers, nil
}

func (s siteSource) closing(ctx context.Context, withNodes bool) (c judge.Closing, err error) {
	// The plan has warned of repairs that may not be read.
	if c.Repairs, err = s.Repairs(ctx); err != nil && !apierrors.IsForbidden(err) {
		return c, err
	}
	if !withNodes {
		return c, nil
	}
	c.Nodes, err = s.NodesIn(ctx, kube.Scope{})
	return c, err
}

func (s siteSource) task(ctx context.Context, node, path string) (bmc.Task, error) {
	return s.site.Task(ctx, node, path)
}

func (s siteSource) explain(err error) []api.Finding { return s.site.Explain(err) }
