package footprint_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/gate"
)

// lease is the lock on clique.1.
var lease = address{"leases", "rejoin", "clique-3e2c73742b61"}

func lockFor(holder api.Holder, d time.Duration) gate.Lock {
	return gate.Lock{Clique: "clique.1", Holder: holder, Expires: time.Now().Add(d)}
}

// acquire asks for an hour, and returns who then holds the lock.
func acquire(t *testing.T, w *footprint.Writer, holder api.Holder, dead func(api.Holder) bool) api.Holder {
	t.Helper()
	held, err := w.Acquire(t.Context(), lockFor(holder, time.Hour), dead)
	assert.NoError(t, err)
	return held.Holder
}

func lockHolders(t *testing.T, w *footprint.Writer) (holders []api.Holder) {
	t.Helper()
	locks, err := w.Locks(t.Context())
	require.NoError(t, err)
	for _, lock := range locks {
		holders = append(holders, lock.Holder)
	}
	return holders
}

func TestAcquireLosesToOneThatGetsInBetweenItsReadAndItsWrite(t *testing.T) {
	gone := api.Holder{Token: "gone"}
	for name, write := range map[string]string{"a new lock": "POST leases", "a dead run's lock": "PUT leases"} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
				if write == "PUT leases" {
					acquire(t, w, gone, nobody)
				}
				s.before(write, func() { assert.Equal(t, theirs, acquire(t, w, theirs, only(gone))) })
				assert.Equal(t, theirs, acquire(t, w, ours, only(gone)))
				assert.Equal(t, []api.Holder{theirs}, lockHolders(t, w))
			})
		})
	}
}

func TestOneOfManyAcquiresWins(t *testing.T) {
	inCluster(t, func(t *testing.T, _ *apiServer, w *footprint.Writer) {
		var winners atomic.Int32
		var racks sync.WaitGroup
		for i := range 16 {
			racks.Go(func() {
				if rack := (api.Holder{Token: "one campaign", Rack: fmt.Sprint(i)}); acquire(t, w, rack, nobody) == rack {
					winners.Add(1)
				}
			})
		}
		racks.Wait()
		assert.EqualValues(t, 1, winners.Load())
	})
}

func TestLockIsFreeOnlyIfExpiredOrItsHolderIsDead(t *testing.T) {
	for name, c := range map[string]struct {
		after time.Duration
		dead  func(api.Holder) bool
		want  api.Holder
	}{
		"at its last moment": {time.Hour, nobody, theirs},
		"expired":            {time.Hour + 2*time.Second, nobody, ours},
		"its holder is dead": {0, only(theirs), ours},
		"another is dead":    {0, only(ours), theirs},
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, func(t *testing.T, _ *apiServer, w *footprint.Writer) {
				acquire(t, w, theirs, nobody)
				time.Sleep(c.after)
				assert.Equal(t, c.want, acquire(t, w, ours, c.dead))
				assert.Equal(t, []api.Holder{c.want}, lockHolders(t, w))
			})
		})
	}
}

func TestAcquireWhoseAnswerIsLostCanBeRepeated(t *testing.T) {
	inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
		s.dropReply("POST leases")
		_, err := w.Acquire(t.Context(), lockFor(ours, time.Hour), nobody)
		require.ErrorIs(t, err, errCut)
		assert.Equal(t, ours, acquire(t, w, ours, nobody))
	})
}

func TestExtendLengthensALockAndNeverShortensIt(t *testing.T) {
	inCluster(t, func(t *testing.T, _ *apiServer, w *footprint.Writer) {
		acquire(t, w, ours, nobody)
		for _, d := range []time.Duration{3 * time.Hour, time.Minute} {
			held, err := w.Extend(t.Context(), lockFor(ours, d))
			require.NoError(t, err)
			assert.Equal(t, ours, held.Holder)
		}
		time.Sleep(3 * time.Hour)
		assert.Equal(t, ours, acquire(t, w, theirs, nobody))
	})
}

// Whoever had the lock meanwhile may have rebooted a member.
func TestExtendDoesNotTakeBackALostLock(t *testing.T) {
	for name, lose := range map[string]func(*testing.T, *apiServer, *footprint.Writer){
		"deleted": func(_ *testing.T, s *apiServer, _ *footprint.Writer) { s.remove(lease) },
		"taken":   func(t *testing.T, _ *apiServer, w *footprint.Writer) { acquire(t, w, theirs, only(ours)) },
		"taken, and expired": func(t *testing.T, _ *apiServer, w *footprint.Writer) {
			acquire(t, w, theirs, only(ours))
			time.Sleep(2 * time.Hour)
		},
		"deleted during the write": func(_ *testing.T, s *apiServer, _ *footprint.Writer) {
			s.before("PUT leases", func() { s.remove(lease) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
				acquire(t, w, ours, nobody)
				lose(t, s, w)
				held, err := w.Extend(t.Context(), lockFor(ours, 2*time.Hour))
				require.NoError(t, err)
				assert.NotEqual(t, ours, held.Holder)
				assert.NotContains(t, lockHolders(t, w), ours)
			})
		})
	}
}

func TestReleaseLeavesAnothersLock(t *testing.T) {
	inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
		acquire(t, w, ours, nobody)
		s.before("DELETE leases", func() { acquire(t, w, theirs, only(ours)) })
		_ = w.Release(t.Context(), "clique.1", ours) // a conflict, which its caller tries again
		require.NoError(t, w.Release(t.Context(), "clique.1", ours))
		assert.Equal(t, []api.Holder{theirs}, lockHolders(t, w))

		for range 2 {
			require.NoError(t, w.Release(t.Context(), "clique.1", theirs))
			assert.Empty(t, lockHolders(t, w))
		}
	})
}

func TestDamagedLockIsNotAFreeOne(t *testing.T) {
	inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
		acquire(t, w, theirs, nobody)
		s.annotate(lease, "rejoin/holder", `{"workflow":`)
		s.written()

		const complaint = "the annotation rejoin/holder of rejoin/clique-3e2c73742b61 is damaged; once no run is using that object, mend the annotation or delete the object"
		everybody := func(api.Holder) bool { return true }
		_, err := w.Acquire(t.Context(), lockFor(ours, time.Hour), everybody)
		assert.EqualError(t, err, complaint)
		_, err = w.Extend(t.Context(), lockFor(theirs, time.Hour))
		assert.EqualError(t, err, complaint)
		_, err = w.Locks(t.Context())
		assert.EqualError(t, err, complaint)
		_, err = w.Leftovers(t.Context(), everybody)
		assert.EqualError(t, err, complaint)
		assert.EqualError(t, w.Release(t.Context(), "clique.1", theirs), complaint)
		assert.Empty(t, s.written())
	})
}
