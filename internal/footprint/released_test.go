package footprint_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/frozen"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/maintenance"
)

// These are what 057a5c4 writes. Two releases may share a cluster, so each must
// find and understand the other's: fields may be added, and nothing else changed.
const (
	releasedHolder  = `{"workflow":"qualify-a","token":"token-a","rack":"r1"}`
	releasedReboots = `[{"node":"tray-1","clique":"clique.1","holder":` + releasedHolder + `,"boot_id":"boot-1","at":"2000-01-01T00:00:00Z",` +
		`"reset":{"outcome":"accepted","detail":"204"},"blocks_until":"2000-01-01T01:00:00Z","keep_until":"2000-01-02T00:00:00Z","closed":true}]`
	releasedWindow = `{"holders":[` +
		`{"workflow":"qualify-a","token":"token-a","rack":"r1","expires":"2000-01-01T01:00:00Z","before":{"boot_id":"boot-1"}},` +
		`{"workflow":"certify-b","token":"token-b","expires":"2000-01-01T01:00:00Z","before":{"joined":true}}],` +
		`"marks":[{"kind":"label","key":"managed","value":"false","prior":"true"},{"kind":"annotation","key":"keep-off","value":"true"}]}`
	releasedAiling = `{"holders":[{"workflow":"certify-a","token":"token-a","expires":"2000-01-01T01:00:00Z",` +
		`"before":{"boot_id":"boot-1","faults":["GpuXid 79"],"heard":"1999-12-31T23:00:00Z"}}],"marks":null}`
)

var rack = api.Holder{Workflow: "qualify-a", Token: "token-a", Rack: "r1"}

func releasedLabels(kind string) map[string]string {
	return map[string]string{"app.kubernetes.io/managed-by": "rejoin", "rejoin/kind": kind, "rejoin/clique": "clique.1"}
}

func assertWritten(t *testing.T, s *apiServer, at address, key, released string) {
	t.Helper()
	assert.Empty(t, frozen.Changes([]byte(released), []byte(s.get(at).GetAnnotations()[key])))
}

func TestReleasedRecord(t *testing.T) {
	closed := func() gate.Reboot {
		e := entry(rack, "boot-1")
		e.Reset, e.Closed = api.Reset{Outcome: api.ResetAccepted, Detail: "204"}, true
		return e
	}
	inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
		require.True(t, wins(t, w, closed()))
		assertWritten(t, s, record, "rejoin/reboots", releasedReboots)
		assert.Subset(t, s.get(record).GetLabels(), releasedLabels("record"))
	})
	inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
		s.apply(record, `{"metadata": {"labels": {"rejoin/kind": "record", "rejoin/clique": "clique.1"}}}`)
		s.annotate(record, "rejoin/reboots", releasedReboots)
		assert.Equal(t, []gate.Reboot{closed()}, reboots(t, w))
		assert.False(t, wins(t, w, entry(rack, "boot-2")))
	})
}

func TestReleasedLock(t *testing.T) {
	inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
		acquire(t, w, rack, nobody)
		assertWritten(t, s, lease, "rejoin/holder", releasedHolder)
		assert.Subset(t, s.get(lease).GetLabels(), releasedLabels("lock"))
		assert.Subset(t, s.get(lease).Object["spec"], map[string]any{"renewTime": "2000-01-01T00:00:00.000000Z", "leaseDurationSeconds": 3601.0})
	})
	inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
		s.apply(lease, `{"metadata": {"labels": {"rejoin/kind": "lock", "rejoin/clique": "clique.1"}},
			"spec": {"holderIdentity": "qualify-a", "renewTime": "2000-01-01T00:00:00.000000Z", "leaseDurationSeconds": 3601}}`)
		s.annotate(lease, "rejoin/holder", releasedHolder)
		time.Sleep(time.Hour)
		assert.Equal(t, rack, acquire(t, w, theirs, nobody))
		assert.Equal(t, []api.Holder{rack}, lockHolders(t, w))
	})
}

func TestReleasedProbe(t *testing.T) {
	inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
		require.NoError(t, w.CreateProbe(t.Context(), probeOf(rack)))
		for _, resource := range []string{"daemonsets", "computedomains"} {
			at := address{resource, "probes", "probe-5351de0b2fae"}
			assertWritten(t, s, at, "rejoin/holder", releasedHolder)
			assert.Subset(t, s.get(at).GetLabels(), releasedLabels("probe"))
		}
	})
}

func TestReleasedWindow(t *testing.T) {
	inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
		addTray(s)
		open(t, w, rack, unmanaged, keepOff)
		_, err := w.Mark(t.Context(), windowOf(theirs, unmanaged), []string{"tray-1"}, true)
		require.NoError(t, err)
		assertWritten(t, s, tray, "rejoin/window", releasedWindow)
		assert.Equal(t, "open", s.get(tray).GetLabels()["rejoin/window"])
	})
	inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
		s.apply(tray, `{"metadata": {"labels": {"managed": "false", "rack": "r1", "rejoin/window": "open"}, "annotations": {"keep-off": "true"}}}`)
		s.annotate(tray, "rejoin/window", releasedWindow)
		assert.Empty(t, leftovers(t, w, nobody))
		require.NoError(t, w.Unmark(t.Context(), rack))
		require.NoError(t, w.Unmark(t.Context(), theirs))
		assertRestored(t, s, "true")
	})

	covered, _ := footprint.Coverage([]kube.Node{{Annotations: map[string]string{"rejoin/window": releasedAiling}}}, ours)
	require.Len(t, covered, 1)
	assert.Equal(t, maintenance.Health{BootID: "boot-1", Faults: []string{"GpuXid 79"}, Heard: time.Date(1999, 12, 31, 23, 0, 0, 0, time.UTC)}, covered[0].Before)
}
