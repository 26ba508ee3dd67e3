package footprint

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/cluster"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/seq"
)

// Leftover is something that a dead run left in the cluster.
type Leftover struct {
	What   string
	Holder api.Holder
	// Expires is when it counts as a dead run's, whatever becomes of the run.
	Expires time.Time
	Remove  func(context.Context) error
}

// Leftovers lists the probes, windows and locks of runs that are dead or whose lock has
// expired, in the order in which to remove them. Reboot records are never among them.
func (w *Writer) Leftovers(ctx context.Context, dead func(api.Holder) bool) (all []Leftover, err error) {
	// A run locks before it makes its probe, so reading the probes first shows
	// none of a live run without its lock.
	probes, err := w.probes(ctx)
	if err != nil {
		return nil, err
	}
	locks, err := w.Locks(ctx)
	if err != nil {
		return nil, err
	}
	var live, stale []gate.Lock
	for _, lock := range locks {
		if lock.Expired(time.Now()) || dead(lock.Holder) {
			stale = append(stale, lock)
		} else {
			live = append(live, lock)
		}
	}
	for _, p := range probes {
		if !slices.ContainsFunc(live, func(l gate.Lock) bool { return l.Holder == p.Holder }) {
			lock, _ := seq.First(stale, func(l gate.Lock) bool { return l.Holder == p.Holder })
			all = append(all, Leftover{"the probe " + p.Domain.Path(), p.Holder, lock.Expires, func(ctx context.Context) error { return w.confiscate(ctx, p) }})
		}
	}
	windows, err := w.StaleWindows(ctx, dead)
	if err != nil {
		return nil, err
	}
	all = append(all, windows...)
	for _, lock := range stale {
		all = append(all, Leftover{"the lock on clique " + lock.Clique, lock.Holder, lock.Expires, func(ctx context.Context) error {
			return w.releaseIf(ctx, lock.Clique, func(held gate.Lock) bool { return held == lock })
		}})
	}
	return all, nil
}

// confiscate removes the probe of a run that may yet be resumed, or Reset. Its
// record tells it so first, or it would blame the node for the missing workload.
func (w *Writer) confiscate(ctx context.Context, p Probe) error {
	reboots, err := w.Reboots(ctx, "")
	for _, reboot := range reboots {
		if reboot.Holder == p.Holder && !reboot.Closed && err == nil {
			err = w.Amend(ctx, reboot.Node, p.Holder, func(r *gate.Reboot) { r.Closed = true })
		}
	}
	if err != nil {
		return err
	}
	return w.RemoveProbe(ctx, p.Domain)
}

// Vacate removes a holder's probes, window and locks, whether or not its history
// remembers making them: after a Reset it may not.
func (w *Writer) Vacate(ctx context.Context, holder api.Holder) error {
	probes, err := w.probes(ctx)
	if err != nil {
		return err
	}
	for _, p := range probes {
		if p.Holder == holder {
			err = errors.Join(err, w.RemoveProbe(ctx, p.Domain))
		}
	}
	if err := errors.Join(err, w.Unmark(ctx, holder)); err != nil {
		return err
	}
	locks, err := w.Locks(ctx)
	for _, lock := range locks {
		if lock.Holder == holder {
			if failed := w.Release(ctx, lock.Clique, holder); failed != nil {
				err = errors.Join(err, fmt.Errorf("the lock on clique %s remains: %w", lock.Clique, failed))
			}
		}
	}
	return err
}

// probes finds every probe by either of its halves.
func (w *Writer) probes(ctx context.Context) (all []Probe, err error) {
	var halves []metav1.Object
	sets, err := w.typed.AppsV1().DaemonSets(metav1.NamespaceAll).List(ctx, ofKind(probeKind))
	if err != nil {
		return nil, err
	}
	for i := range sets.Items {
		halves = append(halves, &sets.Items[i])
	}
	domains, err := w.dynamic.Resource(cluster.DomainResource).List(ctx, ofKind(probeKind))
	if ignore(err, apierrors.IsNotFound) != nil {
		return nil, err
	}
	for i := 0; err == nil && i < len(domains.Items); i++ {
		halves = append(halves, &domains.Items[i])
	}
	for _, half := range halves {
		p := Probe{Domain: kube.Ref{Kind: kube.KindDomain, Namespace: half.GetNamespace(), Name: half.GetName()}}
		// A probe whose holder cannot be read belongs to no live run.
		p.Holder, _ = annotation[api.Holder](half, holderKey)
		if !slices.ContainsFunc(all, func(known Probe) bool { return known.Domain == p.Domain }) {
			all = append(all, p)
		}
	}
	return all, nil
}
