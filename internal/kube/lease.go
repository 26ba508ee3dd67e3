package kube

import "time"

// Lease is a kubelet's heartbeat. The zero Lease is one that does not exist.
type Lease struct {
	RenewedAt time.Time     // on the node's clock
	WrittenAt time.Time     // on the API server's, cut to the second
	Lasts     time.Duration // after which Kubernetes itself takes it for lapsed
}

// Offset is how far the node's clock is ahead of the API server's.
func (l Lease) Offset() time.Duration {
	// The server's stamp is cut to the second, so less than that is no skew.
	if offset := l.RenewedAt.Sub(l.WrittenAt) - time.Second/2; offset.Abs() > time.Second {
		return offset
	}
	return 0
}

// Precedes reports whether l was written before other.
func (l Lease) Precedes(other Lease) bool {
	if l.WrittenAt.Equal(other.WrittenAt) {
		return l.RenewedAt.Before(other.RenewedAt)
	}
	return !l.WrittenAt.IsZero() && l.WrittenAt.Before(other.WrittenAt)
}

// Heartbeat is what successive reads of a Lease have shown. Only a change
// between two reads counts as life, so no clock has to agree with ours.
type Heartbeat struct {
	Lease
	// ReadAt is when the last read began. The renewal that it shows came after
	// After, which is zero until the Lease has been seen to change.
	ReadAt, After time.Time

	// reckoned is After, moved on by the node's own clock where reads were far apart.
	reckoned time.Time
	period   time.Duration
	// before is when the first read that showed this renewal ended.
	before time.Time
}

// Read takes in one more read, which lasted from began to ended.
func (h Heartbeat) Read(l Lease, began, ended time.Time) Heartbeat {
	was, step := h, l.RenewedAt.Sub(h.RenewedAt)
	switch h.Lease, h.ReadAt = l, began; {
	case l.RenewedAt.IsZero() || was.RenewedAt.IsZero():
		return Heartbeat{Lease: l, ReadAt: began}
	case step == 0:
		return h
	}
	h.After, h.reckoned, h.before = was.ReadAt, was.ReadAt, ended
	if steady := (step - l.WrittenAt.Sub(was.WrittenAt)).Abs() <= time.Second; !steady {
		return h // its clock has been set
	}
	if moved := was.reckoned.Add(step); moved.After(h.reckoned) && moved.Before(ended) {
		h.reckoned = moved
	}
	if consecutive := ended.Sub(was.ReadAt) < step/2; consecutive && step <= l.Lasts {
		h.period = step
	}
	return h
}

// lateness is by how much a renewal may miss its time.
const lateness = time.Second

// Fresh reports whether the kubelet has missed no heartbeat by now.
func (h Heartbeat) Fresh(now time.Time) bool {
	return !h.reckoned.IsZero() && now.Sub(h.reckoned) <= h.period+lateness
}

// Hopeless reports whether to give up a wait for a fresh heartbeat. One that is
// merely late, or was read late, gets a few more chances.
func (h Heartbeat) Hopeless(waitingSince time.Time) bool {
	waited := h.ReadAt.Sub(waitingSince)
	return waited > h.Lasts && h.ReadAt.Sub(h.before) > h.Lasts || waited > 3*h.Lasts
}

// NextRead is when another read is likely to show a renewal. The server's
// stamp only spares requests here, and proves nothing.
func (h Heartbeat) NextRead() time.Time {
	const soon, seldom = 100 * time.Millisecond, 2 * time.Second
	if h.period == 0 {
		return h.ReadAt.Add(min(max(h.ReadAt.Sub(h.WrittenAt)/8, soon), lateness/2))
	}
	wait := h.WrittenAt.Add(h.period * 9 / 10).Sub(h.ReadAt)
	if wait > 0 {
		return h.ReadAt.Add(max(min(wait, h.period/3), soon))
	}
	return h.ReadAt.Add(min(max(-wait/4, h.period/40, soon), seldom))
}
