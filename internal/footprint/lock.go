package footprint

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/gate"
)

const lockKind = "lock"

func lockName(clique string) string { return "clique-" + digest(clique) }

// Locks lists every lock, expired ones too.
func (w *Writer) Locks(ctx context.Context) ([]gate.Lock, error) {
	leases, err := w.leases().List(ctx, ofKind(lockKind))
	if err != nil {
		return nil, err
	}
	locks := make([]gate.Lock, len(leases.Items))
	for i := range leases.Items {
		if locks[i], err = readLock(&leases.Items[i]); err != nil {
			return nil, err
		}
	}
	return locks, nil
}

// Acquire takes a lock unless somebody else holds it, and returns the lock as
// it then stands. The lock of a holder that is dead counts as free.
func (w *Writer) Acquire(ctx context.Context, want gate.Lock, dead func(api.Holder) bool) (gate.Lock, error) {
	return w.writeLock(ctx, want, func(held gate.Lock) bool {
		return held.Holder == want.Holder || held.Expired(time.Now()) || dead(held.Holder)
	})
}

// Extend keeps a lock until want.Expires at least, unless it has been lost. It
// returns the lock as it then stands.
func (w *Writer) Extend(ctx context.Context, want gate.Lock) (gate.Lock, error) {
	return w.writeLock(ctx, want, func(held gate.Lock) bool { return held.Holder == want.Holder })
}

func (w *Writer) writeLock(ctx context.Context, want gate.Lock, may func(held gate.Lock) bool) (held gate.Lock, err error) {
	err = w.swap(ctx, lockName(want.Clique), func(lease *coordinationv1.Lease) (bool, error) {
		if held, err = readLock(lease); err != nil || !may(held) {
			return false, err
		}
		if held.Holder != want.Holder || held.Expires.Before(want.Expires) {
			held = want
		}
		mark(&lease.ObjectMeta, lockKind, want.Clique)
		lease.Spec.HolderIdentity, lease.Spec.RenewTime = &want.Holder.Workflow, new(metav1.NowMicro())
		lease.Spec.LeaseDurationSeconds = new(int32(min(max(0, time.Until(held.Expires).Seconds()), 1<<30)) + 1)
		return true, annotate(&lease.ObjectMeta, holderKey, want.Holder)
	})
	return held, err
}

// Release removes the holder's lock on a clique, and leaves anyone else's.
func (w *Writer) Release(ctx context.Context, clique string, holder api.Holder) error {
	return w.releaseIf(ctx, clique, func(held gate.Lock) bool { return held.Holder == holder })
}

func (w *Writer) releaseIf(ctx context.Context, clique string, may func(gate.Lock) bool) error {
	lease, err := w.leases().Get(ctx, lockName(clique), metav1.GetOptions{})
	if err != nil {
		return ignore(err, apierrors.IsNotFound)
	}
	if held, err := readLock(lease); err != nil || !may(held) {
		return err
	}
	unchanged := metav1.Preconditions{UID: &lease.UID, ResourceVersion: &lease.ResourceVersion}
	return ignore(w.leases().Delete(ctx, lease.Name, metav1.DeleteOptions{Preconditions: &unchanged}), apierrors.IsNotFound)
}

func readLock(lease *coordinationv1.Lease) (lock gate.Lock, err error) {
	lock.Clique = lease.Labels[cliqueLabel]
	if spec := lease.Spec; spec.RenewTime != nil && spec.LeaseDurationSeconds != nil {
		lock.Expires = spec.RenewTime.Add(time.Duration(*spec.LeaseDurationSeconds) * time.Second)
	}
	lock.Holder, err = annotation[api.Holder](lease, holderKey)
	return lock, err
}
