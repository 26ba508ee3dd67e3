package redfish

import (
	"context"
	"time"
)

// Delays make a BMC slow.
type Delays struct {
	Handshake time.Duration // before each TLS handshake is answered
	Read      time.Duration // before each GET is answered, the service root's too
	Task      time.Duration // from a 202 to the end of its task; with none, the 202 tells the end
}

// SetDelays takes effect at once, also on what is being held up. A task keeps
// the delay that it began with.
func (b *BMC) SetDelays(delays Delays) {
	b.locked(func() {
		close(b.changed)
		b.delays, b.changed = delays, make(chan struct{})
	})
}

// OnHandshake has f called as each TLS handshake begins, before its delay.
func (b *BMC) OnHandshake(f func()) { b.locked(func() { b.onHandshake = f }) }

func (b *BMC) handshake(ctx context.Context) {
	var hook func()
	b.locked(func() { hook = b.onHandshake })
	if hook != nil {
		hook()
	}
	b.dawdle(ctx, func(d Delays) time.Duration { return d.Handshake })
}

func (b *BMC) dawdle(ctx context.Context, delay func(Delays) time.Duration) {
	for start := time.Now(); ; {
		var left time.Duration
		var changed <-chan struct{}
		b.locked(func() { left, changed = delay(b.delays)-time.Since(start), b.changed })
		select {
		case <-changed:
			continue
		case <-time.After(left):
		case <-ctx.Done():
		case <-b.closed.Done():
		}
		return
	}
}
