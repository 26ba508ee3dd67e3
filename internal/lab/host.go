package lab

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// How far into Timing.Recovery each thing happens, at the earliest.
const (
	nodeReadyAt     = 0.1
	pluginAt        = 0.3
	discoveryAt     = 0.5
	daemonAt        = 0.6
	daemonHealthyAt = 0.75
	workloadAt      = 1.0
)

type power int

const (
	on power = iota
	stopping
	off
)

// host is the state of a tray. Only the tray's own goroutine touches it.
type host struct {
	*Tray
	lease *lease

	armed, fault Fault // for the next boot, and for this one
	timing       Timing
	holds        map[Step]int
	next         time.Time // when to reconcile again, if nothing changes before

	power    power
	firmware firmware
	graceful bool
	halted   bool   // it stays off until it is revived
	machine  string // the system UUID that the kubelet reports
	offAt    time.Time
	bootID   string
	bootedAt time.Time // zero in the first boot, where nothing is delayed
	nodeUID  types.UID
	wroteRV  string // the version of the Node that our last write replaced
	skew     time.Duration

	pods        map[types.UID]*podRun
	staleSlices bool              // the kubelet has yet to delete them
	domainLabel string            // the UID that the plugin has put on the Node
	features    map[string]string // what feature discovery last put out
	applied     map[string]string // what nfd-master last applied to this Node
}

func newHost(t *Tray) *host {
	h := &host{
		Tray: t, lease: newLease(t), timing: Timing{}.withDefaults(),
		holds: map[Step]int{}, pods: map[types.UID]*podRun{},
		machine: t.UUID, bootID: string(uuid.NewUUID()),
	}
	if t.rack != nil {
		h.timing, h.skew = t.rack.spec.Timing.withDefaults(), t.rack.spec.ClockSkew
	}
	if t.install != nil && t.install.Publisher == DriverPlugin {
		h.features = map[string]string{LabelTimestamp: h.timestamp()}
	}
	h.lease.resume(h.skew)
	return h
}

func (t Timing) withDefaults() Timing {
	t.Down, t.Recovery = cmp.Or(t.Down, time.Second), cmp.Or(t.Recovery, 3*time.Second)
	return t
}

// clock is the tray's own idea of the time, in the API's whole seconds.
func (h *host) clock() metav1.Time {
	return metav1.NewTime(time.Now().Add(h.skew + h.fault.ClockJump).Truncate(time.Second))
}

// due reports whether a time has come, and if not arranges to reconcile then.
func (h *host) due(at time.Time) bool {
	if !at.After(time.Now()) {
		return true
	}
	if h.next.IsZero() || at.Before(h.next) {
		h.next = at
	}
	return false
}

// recovered reports whether that share of the recovery time has passed.
func (h *host) recovered(share float64) bool {
	return h.due(h.bootedAt.Add(time.Duration(share * float64(h.timing.Recovery))))
}

func (h *host) held(step Step) bool { return h.holds[step] > 0 }

func (h *host) reconcile(ctx context.Context) error {
	if h.power == stopping {
		if err := h.shutDown(ctx); err != nil {
			return err
		}
	}
	if h.power == off {
		if h.runFirmware(); !h.mayStart() {
			return nil
		}
		if h.armed.Renamed {
			h.startRenamed(ctx)
			return nil
		}
		if err := h.start(ctx); err != nil {
			return err
		}
	}
	if reported, err := h.syncNode(ctx); !reported {
		return err
	}
	return errors.Join(h.syncPods(ctx), h.syncDomainLabel(ctx), h.applyFeatures(ctx))
}

func (h *host) stop(graceful bool) {
	if h.power == on {
		h.power, h.graceful = stopping, graceful || h.armed.Graceful
	}
}

// shutDown writes nothing after a hard reset: everything still reads Ready.
func (h *host) shutDown(ctx context.Context) error {
	if h.graceful {
		if err := errors.Join(h.reportShutdown(ctx), h.terminatePods(ctx)); err != nil {
			return err
		}
	}
	h.cutPower()
	return nil
}

func (h *host) mayStart() bool {
	if h.halted || h.twin != nil || h.armed.OnReset == StaysDown || h.armed.StuckAt != "" || h.held(Booted) || !h.due(h.offAt.Add(h.timing.Down)) {
		return false
	}
	node := h.Node()
	return h.timing.Quick || node == nil || taintedUnreachable(node)
}

func (h *host) start(ctx context.Context) error {
	if h.armed.RecreatesNode {
		err := h.lab.As("cloud-controller-manager").CoreV1().Nodes().Delete(ctx, h.Name, metav1.DeleteOptions{})
		if unlessGone(err) != nil {
			return err
		}
		if err := until(ctx, "the Node to go", func() bool { return h.Node() == nil }); err != nil {
			return err
		}
	}
	if h.armed.OnReset != RestartsKubelet {
		h.fault, h.bootID, h.bootedAt = h.armed, string(uuid.NewUUID()), time.Now()
		h.pods = map[types.UID]*podRun{}
	}
	if h.armed.OtherMachine {
		h.machine = string(uuid.NewUUID())
		h.truth.record(Fact{Step: Replaced, Sent: time.Now(), What: h.machine})
	}
	h.power, h.staleSlices = on, true
	h.lease.resume(h.skew + h.fault.ClockJump)
	return nil
}

func taintedUnreachable(node *corev1.Node) bool {
	for _, taint := range node.Spec.Taints {
		if taint.Key == corev1.TaintNodeUnreachable && taint.Effect == corev1.TaintEffectNoExecute {
			return true
		}
	}
	return false
}
