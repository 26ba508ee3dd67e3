package footprint_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/footprint"
)

// midRun writes all that our run has in the cluster once it has rebooted tray-1.
func midRun(t *testing.T, s *apiServer, w *footprint.Writer) {
	t.Helper()
	addTray(s)
	require.Equal(t, ours, acquire(t, w, ours, nobody))
	open(t, w, ours, unmanaged)
	require.NoError(t, w.CreateProbe(t.Context(), probeOf(ours)))
	require.True(t, wins(t, w, entry(ours, "boot-1")))
	s.written()
}

func assertOnlyTheRecordIsLeft(t *testing.T, s *apiServer) {
	t.Helper()
	for _, at := range []address{lease, half("daemonsets", ours), half("computedomains", ours)} {
		assert.False(t, s.has(at), at.resource)
	}
	assertRestored(t, s, "true")
	assert.True(t, s.has(record))
}

func leftovers(t *testing.T, w *footprint.Writer, dead func(api.Holder) bool) []footprint.Leftover {
	t.Helper()
	all, err := w.Leftovers(t.Context(), dead)
	require.NoError(t, err)
	return all
}

func sweep(t *testing.T, all []footprint.Leftover) {
	t.Helper()
	for _, left := range all {
		require.NoError(t, left.Remove(t.Context()), left.What)
	}
}

func TestLeftoversSpareALiveRun(t *testing.T) {
	inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
		midRun(t, s, w)
		assert.Empty(t, leftovers(t, w, only(theirs)))
	})
}

func TestLeftoversSpareARunThatStartsWhileTheyAreListed(t *testing.T) {
	for _, list := range []string{"GET daemonsets", "GET computedomains", "GET leases", "GET nodes"} {
		inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
			s.before(list, func() { midRun(t, s, w) })
			assert.Empty(t, leftovers(t, w, nobody), list)
			assert.True(t, s.has(record), "the run did not start at %s", list)
		})
	}
}

func TestLeftoversAreAllButTheRecord(t *testing.T) {
	for name, c := range map[string]struct {
		after time.Duration
		dead  func(api.Holder) bool
	}{"of a dead run": {0, only(ours)}, "of an expired run": {2 * time.Hour, nobody}} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
				midRun(t, s, w)
				time.Sleep(c.after)
				all := leftovers(t, w, c.dead)
				require.Len(t, all, 3)
				assert.Equal(t, "the lock on clique clique.1", all[2].What, "the lock keeps others out until the rest is gone")
				assert.Empty(t, s.written(), "listing changes nothing")
				sweep(t, all)
				assertOnlyTheRecordIsLeft(t, s)
			})
		})
	}
}

// A run that is resumed without its probe would otherwise blame the node.
func TestRecordIsClosedBeforeAProbeIsTakenAway(t *testing.T) {
	inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
		midRun(t, s, w)
		require.True(t, wins(t, w, entry(theirs, "boot-2")))
		probe := leftovers(t, w, only(ours))[0]
		s.written()

		for _, request := range []string{"GET leases", "PUT leases"} {
			s.drop(request)
			require.ErrorIs(t, probe.Remove(t.Context()), errCut)
		}
		require.NoError(t, probe.Remove(t.Context()))
		assert.Equal(t, []string{"PUT leases", "DELETE daemonsets", "DELETE computedomains"}, s.written())
		assert.True(t, reboots(t, w)[0].Closed)
		assert.False(t, reboots(t, w)[1].Closed, "another run's entry")
	})
}

func TestHalfAProbeIsALeftover(t *testing.T) {
	for gone, left := range map[string]string{"daemonsets": "computedomains", "computedomains": "daemonsets"} {
		inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
			require.NoError(t, w.CreateProbe(t.Context(), probeOf(ours)))
			s.remove(half(gone, ours))
			tenant := address{left, "probes", "tenant"}
			s.apply(tenant, `{"kind": "`+kinds[left]+`"}`)

			sweep(t, leftovers(t, w, nobody))
			assert.False(t, s.has(half(left, ours)), left)
			assert.True(t, s.has(tenant), left)
		})
	}
}

func TestSweepLeavesALockThatWasRenewedOrTakenMeanwhile(t *testing.T) {
	for _, holder := range []api.Holder{ours, theirs} {
		inCluster(t, func(t *testing.T, _ *apiServer, w *footprint.Writer) {
			acquire(t, w, ours, nobody)
			time.Sleep(2 * time.Hour)
			stale := leftovers(t, w, nobody)
			require.Len(t, stale, 1)
			acquire(t, w, holder, nobody)
			sweep(t, stale)
			assert.Equal(t, []api.Holder{holder}, lockHolders(t, w))
		})
	}
}

func TestVacateRemovesOnlyItsOwnAndTheLockLast(t *testing.T) {
	inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
		midRun(t, s, w)
		require.NoError(t, w.Vacate(t.Context(), theirs))
		require.NoError(t, w.Vacate(t.Context(), api.Holder{Workflow: ours.Workflow, Token: ours.Token, Rack: "r2"}))
		assert.Empty(t, s.written())

		s.drop("DELETE computedomains")
		require.ErrorIs(t, w.Vacate(t.Context(), ours), errCut)
		assert.Equal(t, []api.Holder{ours}, lockHolders(t, w))

		require.NoError(t, w.Vacate(t.Context(), ours))
		assertOnlyTheRecordIsLeft(t, s)
	})
}
