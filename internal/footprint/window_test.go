package footprint_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/maintenance"
)

var (
	tray      = address{"nodes", "", "tray-1"}
	unmanaged = maintenance.Mark{Kind: maintenance.Label, Key: "managed", Value: "false"}
	keepOff   = maintenance.Mark{Kind: maintenance.Annotation, Key: "keep-off", Value: "true"}
)

func addTray(s *apiServer) {
	s.apply(tray, `{"metadata": {"labels": {"managed": "true", "rack": "r1"}}, "status": {"nodeInfo": {"bootID": "boot-1"}}}`)
}

func windowOf(holder api.Holder, marks ...maintenance.Mark) maintenance.Window {
	return maintenance.Window{Holder: holder, Expires: time.Now().Add(time.Hour), Protection: maintenance.Protection{Marks: marks}}
}

// open marks tray-1 for an hour.
func open(t *testing.T, w *footprint.Writer, holder api.Holder, marks ...maintenance.Mark) {
	t.Helper()
	found, err := w.Mark(t.Context(), windowOf(holder, marks...), []string{"gone", "tray-1"}, false)
	require.NoError(t, err)
	require.Len(t, found, 1, "only the nodes that exist")
}

// assertRestored finds no trace of a window, and this value of the label "managed".
func assertRestored(t *testing.T, s *apiServer, managed string) {
	t.Helper()
	assert.Equal(t, map[string]string{"managed": managed, "rack": "r1"}, s.get(tray).GetLabels())
	assert.Empty(t, s.get(tray).GetAnnotations())
}

func TestLastOfOverlappingWindowsRestoresTheNode(t *testing.T) {
	for name, order := range map[string][2]api.Holder{"first in, first out": {ours, theirs}, "first in, last out": {theirs, ours}} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
				addTray(s)
				for range 2 { // a repeat must not take our mark for the node's own value
					open(t, w, ours, unmanaged, keepOff)
					open(t, w, theirs, unmanaged, keepOff)
				}
				for range 2 {
					require.NoError(t, w.Unmark(t.Context(), order[0]))
					assert.Equal(t, "false", s.get(tray).GetLabels()["managed"])
					assert.Equal(t, "true", s.get(tray).GetAnnotations()["keep-off"])
				}
				require.NoError(t, w.Unmark(t.Context(), order[1]))
				assertRestored(t, s, "true")
			})
		})
	}
}

func TestWindowRestoresWhatWasLastMeant(t *testing.T) {
	edit := func(s *apiServer, value string) { s.apply(tray, `{"metadata": {"labels": {"managed": "`+value+`"}}}`) }
	for name, c := range map[string]struct {
		during func(*testing.T, *apiServer, *footprint.Writer)
		want   string
	}{
		"somebody changes the mark": {func(_ *testing.T, s *apiServer, _ *footprint.Writer) { edit(s, "mine") }, "mine"},
		"somebody changes it as the window closes": {func(_ *testing.T, s *apiServer, _ *footprint.Writer) {
			s.before("PATCH nodes", func() { edit(s, "mine") })
		}, "mine"},
		"somebody changes it, and it is marked again": {func(t *testing.T, s *apiServer, w *footprint.Writer) {
			edit(s, "mine")
			open(t, w, ours, unmanaged)
		}, "mine"},
		"another window gave it another value": {func(t *testing.T, _ *apiServer, w *footprint.Writer) {
			open(t, w, theirs, maintenance.Mark{Kind: maintenance.Label, Key: "managed", Value: "never"})
			require.NoError(t, w.Unmark(t.Context(), theirs))
		}, "true"},
		"the only other window has expired": {func(t *testing.T, _ *apiServer, w *footprint.Writer) {
			open(t, w, theirs, unmanaged)
			time.Sleep(2 * time.Hour)
		}, "true"},
		"a worker dies halfway through closing it": {func(t *testing.T, s *apiServer, w *footprint.Writer) {
			s.dropReply("PATCH nodes")
			require.ErrorIs(t, w.Unmark(t.Context(), ours), errCut)
		}, "true"},
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
				addTray(s)
				open(t, w, ours, unmanaged, keepOff)
				c.during(t, s, w)
				require.NoError(t, w.Unmark(t.Context(), ours))
				assertRestored(t, s, c.want)
			})
		})
	}
}

func TestNodeThatHadOptedOutStaysSo(t *testing.T) {
	inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
		s.apply(tray, `{"metadata": {"labels": {"managed": "false", "rack": "r1"}}}`)
		open(t, w, ours, unmanaged)
		require.NoError(t, w.Unmark(t.Context(), ours))
		assertRestored(t, s, "false")
	})
}

func TestWindowThatOpensAsAnotherClosesKeepsItsMarks(t *testing.T) {
	inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
		addTray(s)
		open(t, w, ours, unmanaged)
		s.before("PATCH nodes", func() { open(t, w, theirs, unmanaged) })
		require.NoError(t, w.Unmark(t.Context(), ours))
		assert.Equal(t, "false", s.get(tray).GetLabels()["managed"])

		require.NoError(t, w.Unmark(t.Context(), theirs))
		assertRestored(t, s, "true")
	})
}

func TestWindowRemembersTheNodeAsItFirstFoundIt(t *testing.T) {
	inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
		addTray(s)
		open(t, w, ours, unmanaged)
		s.apply(tray, `{"status": {"nodeInfo": {"bootID": "boot-2"}}}`)
		open(t, w, ours, unmanaged)

		covered, bare := footprint.Coverage([]kube.Node{{Name: "tray-1", Annotations: s.get(tray).GetAnnotations()}, {Name: "tray-2"}}, ours)
		require.Len(t, covered, 1)
		assert.Equal(t, "boot-1", covered[0].Before.BootID)
		assert.Equal(t, []string{"tray-2"}, bare)
	})
}

func TestProlongNamesTheNodesThatAreNoLongerProtected(t *testing.T) {
	inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
		for _, name := range []string{"kept", "edited", "never-marked"} {
			s.apply(address{"nodes", "", name}, `{}`)
		}
		_, err := w.Mark(t.Context(), windowOf(ours, unmanaged), []string{"kept", "edited"}, false)
		require.NoError(t, err)
		s.apply(address{"nodes", "", "edited"}, `{"metadata": {"labels": {"managed": null}}}`)

		time.Sleep(50 * time.Minute)
		lost, err := w.Prolong(t.Context(), windowOf(ours, unmanaged), []string{"kept", "edited", "never-marked", "gone"})
		require.NoError(t, err)
		assert.Equal(t, []string{"edited", "never-marked", "gone"}, lost)

		time.Sleep(time.Hour)
		assert.Empty(t, leftovers(t, w, nobody), "the window lasts as long as was asked")
	})
}

func TestExpiredWindowIsSweptUnlessProlongedMeanwhile(t *testing.T) {
	inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
		addTray(s)
		open(t, w, ours, unmanaged)
		time.Sleep(2 * time.Hour)
		stale := leftovers(t, w, nobody)
		require.Len(t, stale, 1)
		_, err := w.Prolong(t.Context(), windowOf(ours, unmanaged), []string{"tray-1"})
		require.NoError(t, err)
		sweep(t, stale)
		assert.Equal(t, "false", s.get(tray).GetLabels()["managed"])

		time.Sleep(2 * time.Hour)
		sweep(t, leftovers(t, w, nobody))
		assertRestored(t, s, "true")
	})
}

// Only the annotation knows what to restore, so nothing may overwrite it.
func TestDamagedWindowIsReportedAndLeftAlone(t *testing.T) {
	inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
		addTray(s)
		open(t, w, ours, unmanaged)
		whole := s.get(tray).GetAnnotations()["rejoin/window"]
		s.annotate(tray, "rejoin/window", whole[:len(whole)-1])
		s.written()

		const complaint = "the annotation rejoin/window of tray-1 is damaged"
		_, err := w.Mark(t.Context(), windowOf(theirs, unmanaged), []string{"tray-1"}, false)
		assert.ErrorContains(t, err, complaint)
		lost, err := w.Prolong(t.Context(), windowOf(ours, unmanaged), []string{"tray-1"})
		assert.ErrorContains(t, err, complaint)
		assert.Equal(t, []string{"tray-1"}, lost)
		assert.ErrorContains(t, w.Unmark(t.Context(), ours), complaint)
		stale := leftovers(t, w, nobody)
		require.Len(t, stale, 1)
		assert.ErrorContains(t, stale[0].Remove(t.Context()), complaint)
		covered, _ := footprint.Coverage([]kube.Node{{Name: "tray-1", Annotations: s.get(tray).GetAnnotations()}}, ours)
		assert.Empty(t, covered)
		assert.Empty(t, s.written())
	})
}
