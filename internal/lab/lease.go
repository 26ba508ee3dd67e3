package lab

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// lease is a kubelet's heartbeat. It has its own goroutine, so that a tray
// that is busy with its pods is not taken for dead.
type lease struct {
	tray  *Tray
	skew  atomic.Pointer[time.Duration] // nil while the kubelet is down
	renew chan struct{}
	last  *coordinationv1.Lease
	busy  sync.Mutex // held while a renewal is on its way
}

func newLease(t *Tray) *lease { return &lease{tray: t, renew: make(chan struct{}, 1)} }

// suspend returns once the last renewal has landed.
func (l *lease) suspend() {
	l.busy.Lock()
	defer l.busy.Unlock()
	l.skew.Store(nil)
}

func (l *lease) resume(skew time.Duration) {
	l.skew.Store(&skew)
	select {
	case l.renew <- struct{}{}:
	default:
	}
}

func (l *lease) keep(ctx context.Context) {
	interval := l.tray.lab.opts.LeaseInterval
	var tick <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.renew:
		case <-tick:
		}
		tick = nil
		l.busy.Lock()
		if skew := l.skew.Load(); skew != nil {
			tick = time.After(interval - rand.N(interval/10+1)) // Jitter spreads a rack's renewals.
			if err := l.write(ctx, time.Now().Add(*skew)); err != nil {
				l.last, tick = nil, time.After(min(interval, time.Second))
			} else {
				l.tray.truth.noteHeartbeat()
			}
		}
		l.busy.Unlock()
	}
}

func (l *lease) write(ctx context.Context, now time.Time) (err error) {
	name := l.tray.Name
	leases := l.tray.lab.As(byKubelet).CoordinationV1().Leases(corev1.NamespaceNodeLease)
	spec := coordinationv1.LeaseSpec{HolderIdentity: &name, LeaseDurationSeconds: new(int32(40)), RenewTime: &metav1.MicroTime{Time: now}}
	if l.last == nil {
		l.last, err = leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}, metav1.CreateOptions{})
		if !apierrors.IsAlreadyExists(err) {
			return err
		}
		if l.last, err = leases.Get(ctx, name, metav1.GetOptions{}); err != nil {
			return err
		}
	}
	l.last.Spec = spec
	l.last, err = leases.Update(ctx, l.last, metav1.UpdateOptions{})
	return err
}
