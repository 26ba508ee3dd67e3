package track

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rejoin/rejoin/internal/cluster"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/kube"
)

// observe folds a view into the ledger, with whatever has to be asked for besides.
func (t *Tracker) observe(ctx context.Context, was sight, view cluster.View) (next judge.Ledger, err error) {
	o := judge.Observation{Snapshot: view.Snapshot, At: view.At, Answers: t.inquiry.answered()}
	if was.blind != nil && view.At.Sub(was.ledger.SeenAt) > blink {
		if o.Gap, err = t.gap(ctx, was.ledger, view); err != nil {
			return next, err
		}
	}
	if nodes, after := was.ledger.Leases(view.At); len(nodes) > 0 {
		if o.Heartbeats, err = t.source.heartbeats(ctx, nodes, after); err != nil {
			return next, err
		}
	}
	for _, pod := range was.ledger.Visitors(view.Snapshot) {
		owners, err := t.ownersOf(ctx, pod)
		if err != nil {
			return next, err
		}
		o.Controllers = slices.Concat(o.Controllers, owners)
	}
	if next = was.ledger.Observe(o); next.Confirmed() && !next.Decided() {
		t.inquiry.put(ctx, t.source, next.Questions(o))
	}
	if !next.Irrevocable(was.ledger) {
		return next, nil
	}
	if err := t.verify(ctx, view, next.Rebooted()); err != nil || !next.Decided() || was.ledger.Decided() {
		return next, err
	}
	return t.close(ctx, next)
}

// ownersOf asks once for each pod.
func (t *Tracker) ownersOf(ctx context.Context, pod kube.Pod) (owners []kube.Controller, err error) {
	owners, known := t.owners[pod.UID]
	if !known {
		if owners, err = t.source.owners(ctx, pod); err == nil {
			t.owners[pod.UID] = owners
		}
	}
	return owners, err
}

// gap needs the node's clock only to date what a new boot has done.
func (t *Tracker) gap(ctx context.Context, l judge.Ledger, view cluster.View) (*judge.Gap, error) {
	name := t.spec.Subject.Node
	lease, err := t.source.Lease(ctx, name)
	if err == nil && !lease.WrittenAt.IsZero() {
		return &judge.Gap{Offset: lease.Offset()}, nil
	}
	if id := view.BootID(name); id == "" || id == l.Baseline.BootID {
		return &judge.Gap{}, nil
	}
	return nil, cmp.Or(err, fmt.Errorf("the Lease of %s does not show its clock", name))
}

// verify reads afresh what a step that cannot be undone rests on: the boot ID
// and, once that has changed, the state of the node and of its pods.
func (t *Tracker) verify(ctx context.Context, view cluster.View, rebooted bool) error {
	name := t.spec.Subject.Node
	node, _, err := t.source.Node(ctx, name)
	current := node.BootID == view.BootID(name)
	if err == nil && current && rebooted {
		var pods []kube.Pod
		pods, err = t.source.Pods(ctx, name)
		current = view.Shows(node, pods)
	}
	if err == nil && !current {
		return errLagging
	}
	return err
}

// close takes the last readings of a run. Its life from before a Reset may have
// gone on watching for a while, and added to the record.
func (t *Tracker) close(ctx context.Context, l judge.Ledger) (judge.Ledger, error) {
	closing, err := t.source.closing(ctx, !l.Confirmed())
	if err != nil {
		return l, err
	}
	reboot, _, err := t.source.recorded(ctx, t.spec)
	return l.Close(closing).Hear(reboot.Against), err
}
