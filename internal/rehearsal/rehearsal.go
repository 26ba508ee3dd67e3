// Package rehearsal does what a run does before its reboot, and undoes it: it
// locks a clique, forms the probe's domain, and removes both.
//
// No workflow stands behind it. So its lock is short and kept alive, and a
// minute after a kill `rejoin clean` takes what is left for a dead run's.
package rehearsal

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/seq"
	"github.com/rejoin/rejoin/internal/site"
	"github.com/rejoin/rejoin/internal/step"
	"github.com/rejoin/rejoin/internal/track"
)

const (
	lockLife      = time.Minute
	cliquesAtOnce = 16
)

// Play forms a domain in each clique that has a node that nothing blocks, and
// writes what it finds into those nodes' plans. It returns once all is removed
// again, also if ctx ends, and then lists what could not be.
func Play(ctx context.Context, s *site.Site, plans []step.NodePlan) (leftovers []string) {
	var ready []*step.NodePlan
	for i := range plans {
		if plans[i].Plan.Verdict == api.Pass {
			ready = append(ready, &plans[i])
		}
	}
	cliques := seq.Group(ready, func(p *step.NodePlan) string { return p.Plan.Clique })
	left, trackers := make([][]string, len(cliques)), track.New(ctx, s)
	var group errgroup.Group
	group.SetLimit(cliquesAtOnce)
	for i := 0; i < len(cliques) && ctx.Err() == nil; i++ {
		group.Go(func() error {
			r := rehearsal{s, trackers, cliques[i][0].Spec}
			r.spec.Holder.Rack = r.spec.Subject.Clique // so that it removes no other clique's probe
			left[i] = r.play(ctx, cliques[i])
			return nil
		})
	}
	_ = group.Wait() // none fails
	return slices.Concat(left...)
}

// A rehearsal is that of one clique, whose nodes' plans all name the same probe.
type rehearsal struct {
	site     *site.Site
	trackers *track.Trackers
	spec     gate.Spec
}

func (r rehearsal) play(ctx context.Context, plans []*step.NodePlan) (leftovers []string) {
	lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	go r.keepLock(lasting)
	began := time.Now()
	err := r.setUp(ctx)
	// Each node is asked as its own run would ask, until one has waited in vain.
	var took time.Duration
	for _, p := range plans {
		if err == nil {
			err = r.await(ctx, p)
		}
		if err != nil {
			p.Plan = finding.JudgedPlan(p.Plan, r.site.Explain(err))
			continue
		}
		if took == 0 {
			took = time.Since(began).Round(time.Millisecond)
		}
		p.Plan.FormedSeconds = took.Seconds()
	}
	leftovers = r.site.Leave(lasting, step.Departure{Holder: r.spec.Holder, ClusterUID: r.spec.ClusterUID}).Leftovers
	for _, p := range plans {
		p.Plan.Warnings = slices.DeleteFunc(p.Plan.Warnings, func(w api.Warning) bool { return w.Code == api.WarnProbeUntried })
		if len(leftovers) > 0 {
			p.Plan = finding.JudgedPlan(p.Plan, append(p.Plan.Findings, finding.New(api.DomainBusy, "in a minute, run `rejoin clean`", "%s", leftovers[0])))
		}
	}
	return leftovers
}

// setUp sees each write through, so that none lands after the clean-up.
func (r rehearsal) setUp(ctx context.Context) error {
	writing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*site.Patience)
	defer cancel()
	if err := r.site.LockClique(writing, r.spec.ClusterUID, r.lock); err != nil {
		return err
	}
	if err := r.site.CheckDrained(ctx, r.spec); err != nil {
		return err
	}
	return r.site.CreateProbe(writing, r.spec)
}

func (r rehearsal) lock() gate.Lock {
	return gate.Lock{Clique: r.spec.Subject.Clique, Holder: r.spec.Holder, Expires: time.Now().Add(lockLife)}
}

// keepLock can afford to lose it: the probe itself keeps any run out.
func (r rehearsal) keepLock(ctx context.Context) {
	for site.Sleep(ctx, lockLife/4) == nil {
		_, _ = r.site.Writer.Extend(ctx, r.lock())
	}
}

func (r rehearsal) await(ctx context.Context, p *step.NodePlan) error {
	spec := p.Spec
	tracker, release := r.trackers.Use(spec.Subject.Node, spec, nil)
	defer r.trackers.End(spec.Subject.Node)
	defer release()
	formed, err := tracker.Formed(ctx, time.Now().Add(time.Duration(spec.Subject.Timeouts.DomainForms)))
	p.Plan.Warnings = seq.AppendNew(p.Plan.Warnings, formed.Baseline.LinkWarnings()...)
	return err
}
