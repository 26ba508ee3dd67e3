package lab

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/rejoin/rejoin/internal/lab/redfish"
)

// retryAfter is how soon a simulator tries again after a failed write.
const retryAfter = 250 * time.Millisecond

// Tray is one machine: its BMC, its kubelet and the programs that run on it.
// Its methods may be called from any goroutine, and take effect in order.
type Tray struct {
	Name   string
	UUID   string
	Serial string
	BMC    *redfish.BMC

	lab     *Lab
	rack    *Rack    // nil for the system node
	install *install // nil outside NVLink
	labels  map[string]string
	truth   truth
	wakeUp  chan struct{}
	stopped chan struct{}
	twin    *Tray // the same machine under its second name; only the tray's own goroutine sets it

	exposed atomic.Pointer[runtimeView]

	mu        sync.Mutex
	commands  [][]string
	logs      Logs
	links     map[string]string // by peer: what its daemon says, where a script has chosen that
	pending   []func(*host)
	listedBMC *redfish.BMC // the one that the inventory names
}

func (l *Lab) tray(name string) *Tray {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.trays[name]
}

// startTray powers a tray on. It runs until ctx ends.
func (l *Lab) startTray(ctx context.Context, t *Tray) {
	t.lab, t.wakeUp, t.stopped = l, make(chan struct{}, 1), make(chan struct{})
	if t.UUID == "" {
		t.UUID = string(uuid.NewUUID())
	}
	l.mu.Lock()
	l.trays[t.Name] = t
	l.mu.Unlock()
	h := newHost(t)
	l.workers.Go(func() { h.lease.keep(ctx) })
	l.workers.Go(func() { t.run(ctx, h) })
}

// run reconciles whenever something has changed or fallen due, and otherwise sleeps.
func (t *Tray) run(ctx context.Context, h *host) {
	defer close(t.stopped)
	for ctx.Err() == nil {
		t.mu.Lock()
		pending := t.pending
		t.pending = nil
		t.mu.Unlock()
		for _, change := range pending {
			change(h)
		}
		h.next = time.Time{}
		if err := h.reconcile(ctx); err != nil && ctx.Err() == nil {
			if !apierrors.IsConflict(err) {
				t.lab.log.Warn("will retry", "node", t.Name, "error", err)
			}
			h.due(time.Now().Add(retryAfter))
		}
		h.expose()
		var timer <-chan time.Time
		if !h.next.IsZero() {
			timer = time.After(time.Until(h.next))
		}
		select {
		case <-ctx.Done():
		case <-t.wakeUp:
		case <-timer:
		}
	}
}

func (t *Tray) wake() {
	select {
	case t.wakeUp <- struct{}{}:
	default:
	}
}

func (t *Tray) enqueue(f func(*host)) {
	t.mu.Lock()
	t.pending = append(t.pending, f)
	t.mu.Unlock()
	t.wake()
}

// Arm sets what goes wrong from the next reset on.
func (t *Tray) Arm(fault Fault) { t.enqueue(func(h *host) { h.armed = fault }) }

// Inject makes a fault hold from now on. The zero Fault is the cure.
func (t *Tray) Inject(fault Fault) { t.enqueue(func(h *host) { h.armed, h.fault = fault, fault }) }

// SetTiming sets how long later reboots take.
func (t *Tray) SetTiming(timing Timing) {
	t.enqueue(func(h *host) { h.timing = timing.withDefaults() })
}

// Hold keeps a gate step from happening until release is called. It does not
// undo a step that has happened. Hold(Booted) keeps a tray down.
func (t *Tray) Hold(step Step) (release func()) {
	t.enqueue(func(h *host) { h.holds[step]++ })
	return sync.OnceFunc(func() { t.enqueue(func(h *host) { h.holds[step]-- }) })
}

// PowerCycle reboots the tray behind its BMC's back, as a crash would.
func (t *Tray) PowerCycle() { t.enqueue(func(h *host) { h.stop(false) }) }

// Miswire makes the inventory name another BMC for this tray.
func (t *Tray) Miswire(to *redfish.BMC) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.listedBMC = to
}

// Node returns the tray's Node as last seen, or nil. Do not change it.
func (t *Tray) Node() *corev1.Node { return t.lab.cache.node(t.Name) }

// Pod returns a pod of that role on the tray that is not being deleted, or nil. Do not change it.
func (t *Tray) Pod(role Role) *corev1.Pod {
	for _, pod := range t.lab.cache.podsOn(t.Name) {
		if roleOf(pod) == role && pod.DeletionTimestamp == nil {
			return pod
		}
	}
	return nil
}

// Domain returns the domain that the tray's Node is labelled for, or nil.
func (t *Tray) Domain() *Domain {
	if node := t.Node(); node != nil {
		return t.lab.cache.domain(node.Labels[LabelDomain])
	}
	return nil
}

func (t *Tray) resetByBMC(resetType string) {
	t.truth.note(ResetReceived, time.Now())
	t.enqueue(func(h *host) {
		if h.armed.OnReset != IgnoresReset {
			h.firmware.started = false
			h.revive()
			h.stop(resetType == "GracefulRestart")
		}
	})
}
