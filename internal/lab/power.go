package lab

import (
	"context"
	"time"
)

// Die stops the tray without a word, as a kernel panic does: when it returns,
// the tray has made its last write, to its Lease too. Its Node reads Ready
// until the grace period ends, and its BMC says On. It stays so until
// [Tray.Repair], or a reset.
func (t *Tray) Die(ctx context.Context) error {
	return t.apply(ctx, func(h *host) { h.halt(Died) })
}

// PowerOff is [Tray.Die] with a BMC that says Off.
func (t *Tray) PowerOff(ctx context.Context) error {
	return t.apply(ctx, func(h *host) {
		h.BMC.SetPowerState("Off")
		h.halt(PoweredOff)
	})
}

// Heartbeat is when the tray last renewed its Lease, on the lab's clock.
func (t *Tray) Heartbeat() time.Time {
	t.truth.mu.Lock()
	defer t.truth.mu.Unlock()
	return t.truth.heartbeat
}

// apply is enqueue for a caller that needs the change to have happened.
func (t *Tray) apply(ctx context.Context, change func(*host)) error {
	done := make(chan struct{})
	t.enqueue(func(h *host) {
		change(h)
		close(done)
	})
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (h *host) halt(how Step) {
	if h.power != off {
		h.cutPower()
	}
	h.halted = true
	h.truth.note(how, time.Now())
}

func (h *host) cutPower() {
	h.lease.suspend()
	h.power, h.offAt, h.firmware = off, time.Now(), firmware{}
	h.expose()
	h.truth.note(PowerLost, h.offAt)
}

func (h *host) revive() {
	if h.halted {
		h.halted, h.firmware = false, firmware{cold: true}
		h.BMC.SetPowerState("On")
		h.truth.note(Revived, time.Now())
	}
}

// SecondName is the Node that the tray registers as after [Fault.Renamed].
func (t *Tray) SecondName() string { return t.Name + "-new" }

// startRenamed hands the machine over to a tray of another name. The old Node is left as it is.
func (h *host) startRenamed(ctx context.Context) {
	twin := &Tray{Name: h.SecondName(), UUID: h.UUID, Serial: h.Serial, BMC: h.BMC, rack: h.rack, install: h.install, labels: h.labels}
	h.twin = twin
	h.lab.startTray(ctx, twin)
	h.truth.record(Fact{Step: Renamed, Sent: time.Now(), What: twin.Name})
}
