package footprint_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/gate"
)

var record = address{"leases", "rejoin", "reboot-tray-1"}

// entry asks now for a reboot of tray-1. It blocks for an hour and is kept for a day.
func entry(holder api.Holder, bootID string) gate.Reboot {
	now := time.Now().UTC()
	return gate.Reboot{
		Node: "tray-1", Clique: "clique.1", Holder: holder, BootID: bootID, At: now,
		Reset: api.Reset{Outcome: api.ResetUnknown}, BlocksUntil: now.Add(time.Hour), KeepUntil: now.Add(24 * time.Hour),
	}
}

func wins(t *testing.T, w *footprint.Writer, e gate.Reboot) bool {
	t.Helper()
	_, won, err := w.Claim(t.Context(), e)
	assert.NoError(t, err)
	return won
}

func reboots(t *testing.T, w *footprint.Writer) []gate.Reboot {
	t.Helper()
	all, err := w.Reboots(t.Context(), "")
	require.NoError(t, err)
	return all
}

func TestClaimLosesToOneThatGetsInBetweenItsReadAndItsWrite(t *testing.T) {
	for name, c := range map[string]struct {
		write string
		rival api.Holder
	}{
		"another run, on a new record":      {"POST leases", theirs},
		"another run, on an old record":     {"PUT leases", theirs},
		"a second worker, on a new record":  {"POST leases", ours},
		"a second worker, on an old record": {"PUT leases", ours},
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
				if c.write == "PUT leases" {
					require.True(t, wins(t, w, entry(api.Holder{Token: "earlier"}, "boot-0")))
				}
				first := entry(c.rival, "boot-1")
				s.before(c.write, func() { assert.True(t, wins(t, w, first)) })

				rival, won, err := w.Claim(t.Context(), entry(ours, "boot-1"))
				require.NoError(t, err)
				assert.False(t, won)
				assert.Equal(t, first, rival)
			})
		})
	}
}

func TestOneOfManyClaimsWins(t *testing.T) {
	inCluster(t, func(t *testing.T, _ *apiServer, w *footprint.Writer) {
		var winners atomic.Int32
		var runs sync.WaitGroup
		for i := range 16 {
			runs.Go(func() {
				if wins(t, w, entry(api.Holder{Token: fmt.Sprint(i)}, "boot-1")) {
					winners.Add(1)
				}
			})
		}
		runs.Wait()
		assert.EqualValues(t, 1, winners.Load())
		assert.Len(t, reboots(t, w), 1)
	})
}

func TestRunThatFindsItsOwnEntryNeverWinsAgain(t *testing.T) {
	inCluster(t, func(t *testing.T, _ *apiServer, w *footprint.Writer) {
		require.True(t, wins(t, w, entry(ours, "boot-1")))
		assert.False(t, wins(t, w, entry(ours, "boot-1")), "a retry")
		assert.False(t, wins(t, w, entry(ours, "boot-2")), "the node is back")
		assert.False(t, wins(t, w, entry(api.Holder{Workflow: ours.Workflow, Token: ours.Token, Rack: "r2"}, "boot-2")), "another rack of its campaign")

		require.NoError(t, w.Amend(t.Context(), "tray-1", ours, func(r *gate.Reboot) { r.Closed = true }))
		require.NoError(t, w.Vacate(t.Context(), ours))
		assert.False(t, wins(t, w, entry(ours, "boot-2")), "it has cleaned up")

		time.Sleep(2 * time.Hour)
		require.True(t, wins(t, w, entry(theirs, "boot-2")))
		assert.False(t, wins(t, w, entry(ours, "boot-3")), "another run has rebooted the node since")
		time.Sleep(48 * time.Hour)
		assert.False(t, wins(t, w, entry(ours, "boot-3")), "its entry is old")
	})
}

func TestLaterRebootsLeaveTheTraceOfATestWhoseResultWasLost(t *testing.T) {
	inCluster(t, func(t *testing.T, _ *apiServer, w *footprint.Writer) {
		for i := range 4 {
			e := entry(api.Holder{Workflow: fmt.Sprint("run", i), Token: fmt.Sprint(i)}, fmt.Sprint("boot-", i))
			e.Tests = i < 2
			require.True(t, wins(t, w, e))
			time.Sleep(48 * time.Hour)
		}
		history, err := w.History(t.Context(), "tray-1")
		require.NoError(t, err)
		lost, _ := history.Unanswered()
		assert.Equal(t, "run1", lost.RunID)
		assert.Equal(t, "clique.1", history.Clique)
		assert.Len(t, reboots(t, w), 2, "the record does not grow")
	})
}

func TestClaimWhoseAnswerIsLostWinsNeitherThenNorLater(t *testing.T) {
	inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
		s.dropReply("POST leases")
		_, won, err := w.Claim(t.Context(), entry(ours, "boot-1"))
		require.ErrorIs(t, err, errCut)
		assert.False(t, won)
		assert.False(t, wins(t, w, entry(ours, "boot-1")))
	})
}

func TestAnotherRunWaitsForTheNodeOrForTheBlockToEnd(t *testing.T) {
	for name, c := range map[string]struct {
		after  time.Duration
		bootID string
		wins   bool
	}{
		"the node is not back": {time.Hour - time.Second, "boot-1", false},
		"the node is back":     {time.Second, "boot-2", true},
		"the block has ended":  {time.Hour + time.Second, "boot-1", true},
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, func(t *testing.T, _ *apiServer, w *footprint.Writer) {
				require.True(t, wins(t, w, entry(theirs, "boot-1")))
				time.Sleep(c.after)
				assert.Equal(t, c.wins, wins(t, w, entry(ours, c.bootID)))
			})
		})
	}
}

func TestRecordForgetsOnlyRunsThatCanRebootNoMore(t *testing.T) {
	inCluster(t, func(t *testing.T, _ *apiServer, w *footprint.Writer) {
		require.True(t, wins(t, w, entry(api.Holder{Token: "old"}, "boot-1")))
		time.Sleep(2 * time.Hour)
		kept := entry(theirs, "boot-2")
		require.True(t, wins(t, w, kept))
		time.Sleep(23 * time.Hour)
		last := entry(ours, "boot-3")
		require.True(t, wins(t, w, last))
		assert.Equal(t, []gate.Reboot{kept, last}, reboots(t, w))
	})
}

func TestWithdrawTakesOnlyThatVeryEntry(t *testing.T) {
	inCluster(t, func(t *testing.T, _ *apiServer, w *footprint.Writer) {
		other, unsent := entry(theirs, "boot-0"), entry(ours, "boot-1")
		require.True(t, wins(t, w, other))
		require.True(t, wins(t, w, unsent))
		require.NoError(t, w.Withdraw(t.Context(), unsent))
		assert.Equal(t, []gate.Reboot{other}, reboots(t, w))

		time.Sleep(time.Millisecond)
		sent := entry(ours, "boot-1")
		require.True(t, wins(t, w, sent), "what was never sent may be tried again")
		require.NoError(t, w.Withdraw(t.Context(), unsent), "a late repeat by the first attempt")
		require.NoError(t, w.Withdraw(t.Context(), entry(api.Holder{Token: "loser"}, "boot-1")))
		assert.Equal(t, []gate.Reboot{other, sent}, reboots(t, w))
	})
}

func TestAmendKeepsAnEntryThatArrivesMeanwhile(t *testing.T) {
	inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
		accept := func(r *gate.Reboot) { r.Reset.Outcome = api.ResetAccepted }
		require.NoError(t, w.Amend(t.Context(), "tray-1", ours, accept))
		assert.Empty(t, s.written(), "there is nothing to amend")

		own, other := entry(ours, "boot-1"), entry(theirs, "boot-2")
		require.True(t, wins(t, w, own))
		s.before("PUT leases", func() { assert.True(t, wins(t, w, other)) })
		require.NoError(t, w.Amend(t.Context(), "tray-1", ours, accept))
		accept(&own)
		assert.Equal(t, []gate.Reboot{own, other}, reboots(t, w))
	})
}

func TestRebootsAreFoundByNodeAndByClique(t *testing.T) {
	inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
		// Names of the greatest length, which differ only at the end.
		here, there := entry(ours, "boot-1"), entry(ours, "boot-1")
		here.Node, there.Node, there.Clique = strings.Repeat("n", 252)+"1", strings.Repeat("n", 252)+"2", "clique.2"
		require.True(t, wins(t, w, here))
		require.True(t, wins(t, w, there))
		for at := range s.objects {
			assert.Empty(t, validation.IsDNS1123Subdomain(at.name))
		}

		inClique, err := w.Reboots(t.Context(), "clique.2")
		require.NoError(t, err)
		assert.Equal(t, []gate.Reboot{there}, inClique)
		got, found, err := w.Recorded(t.Context(), here.Node, ours)
		require.NoError(t, err)
		assert.True(t, found)
		assert.Equal(t, here, got)
		for node, holder := range map[string]api.Holder{here.Node: theirs, "tray-1": ours} {
			_, found, err = w.Recorded(t.Context(), node, holder)
			require.NoError(t, err)
			assert.False(t, found)
		}
	})
}

func TestRecordThatCannotBeReadIsNotAnEmptyOne(t *testing.T) {
	for name, spoil := range map[string]func(*apiServer){
		"cut short":    func(s *apiServer) { s.annotate(record, "rejoin/reboots", `[{"node":"tray-1"`) },
		"emptied":      func(s *apiServer) { s.annotate(record, "rejoin/reboots", ``) },
		"not a list":   func(s *apiServer) { s.annotate(record, "rejoin/reboots", `{}`) },
		"a wrong time": func(s *apiServer) { s.annotate(record, "rejoin/reboots", `[{"at":"yesterday"}]`) },
		"out of reach": func(s *apiServer) { s.drop("GET leases") },
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
				e := entry(ours, "boot-1")
				require.True(t, wins(t, w, e))
				s.written()

				spoil(s)
				_, won, err := w.Claim(t.Context(), e)
				assert.Error(t, err)
				assert.False(t, won)
				spoil(s)
				_, _, err = w.Recorded(t.Context(), "tray-1", ours)
				assert.Error(t, err)
				spoil(s)
				_, err = w.Reboots(t.Context(), "clique.1")
				assert.Error(t, err)
				spoil(s)
				assert.Error(t, w.Withdraw(t.Context(), e))
				spoil(s)
				assert.Error(t, w.Amend(t.Context(), "tray-1", ours, func(*gate.Reboot) {}))
				assert.Empty(t, s.written())
			})
		})
	}
}
