package kube

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// A kubelet renews its Lease every ten seconds until it dies. Times are seconds after midnight.
type kubelet struct {
	skew   time.Duration
	diesAt float64
}

func at(seconds float64) time.Time {
	return time.Date(2026, 12, 25, 0, 0, 0, 0, time.UTC).Add(time.Duration(seconds * float64(time.Second)))
}

func (k kubelet) readAt(h Heartbeat, times ...float64) Heartbeat {
	for _, seconds := range times {
		renewed := at(min(seconds, k.diesAt)).Truncate(10 * time.Second)
		h = h.Read(Lease{RenewedAt: renewed.Add(k.skew), WrittenAt: renewed, Lasts: 40 * time.Second}, at(seconds), at(seconds))
	}
	return h
}

func TestOnlyARenewalThatWasSeenIsLife(t *testing.T) {
	for _, skew := range []time.Duration{0, time.Hour, -time.Hour} {
		living, dead := kubelet{skew, 1000}, kubelet{skew, 5}
		assert.False(t, living.readAt(Heartbeat{}, 1).Fresh(at(1)), "one read shows nothing")
		assert.Zero(t, dead.readAt(Heartbeat{}, 1, 11, 21).After)
		assert.Equal(t, at(9.5), living.readAt(Heartbeat{}, 1, 9.5, 10.2).After)

		h := living.readAt(Heartbeat{}, 9.5, 10.2)
		assert.True(t, h.Fresh(at(20)))
		assert.False(t, h.Fresh(at(21)), "it has missed a heartbeat")
		assert.True(t, living.readAt(h, 305).Fresh(at(305)), "once its rhythm is known, one read is enough")
		assert.False(t, kubelet{skew, 295}.readAt(h, 305).Fresh(at(305)))
		assert.False(t, h.Read(Lease{}, at(11), at(11)).Fresh(at(11)), "the Lease has gone")
	}
}

func TestClockThatJumpsAheadMakesNoOldRenewalFresh(t *testing.T) {
	h := kubelet{0, 1000}.readAt(Heartbeat{}, 9.5, 10.2)
	assert.False(t, kubelet{200 * time.Second, 105}.readAt(h, 305).Fresh(at(305)))
}

func TestWaitForARenewalTakesFewReads(t *testing.T) {
	k := kubelet{0, 1000}
	h, reads := k.readAt(Heartbeat{}, 9.5, 10.2, 100.5), 0
	for ; h.After.Before(at(100.5)); reads++ {
		h = k.readAt(h, h.NextRead().Sub(at(0)).Seconds())
	}
	assert.LessOrEqual(t, reads, 8)
	assert.WithinDuration(t, at(110), h.ReadAt, time.Second/2)
}

func TestWaitForAHeartbeatOutlastsOneThatIsReadLate(t *testing.T) {
	living, dead := kubelet{0, 1000}, kubelet{0, 5}
	late := living.readAt(Heartbeat{}, 1, 18, 35, 45)
	assert.False(t, late.Fresh(at(45)))
	assert.False(t, late.Hopeless(at(0)))
	assert.True(t, living.readAt(late, 115, 125).Hopeless(at(0)), "but not for ever")
	assert.False(t, dead.readAt(Heartbeat{}, 1, 35).Hopeless(at(0)))
	assert.True(t, dead.readAt(Heartbeat{}, 1, 35, 45).Hopeless(at(0)))
}

func TestSilenceCountsFromTheReadThatShowedARenewal(t *testing.T) {
	// A busy server stamps each renewal late, so their age cannot be reckoned.
	renewed := func(seconds, stamped float64) Lease {
		return Lease{RenewedAt: at(seconds), WrittenAt: at(stamped), Lasts: 40 * time.Second}
	}
	h := Heartbeat{}.Read(renewed(0, 0), at(1), at(1)).Read(renewed(28, 30), at(30), at(30))
	assert.False(t, h.Read(h.Lease, at(45), at(45)).Fresh(at(45)))
	assert.False(t, h.Read(h.Lease, at(45), at(45)).Hopeless(at(0)), "it renewed a moment ago")
	assert.True(t, h.Read(h.Lease, at(71), at(71)).Hopeless(at(0)))
}
