package track

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/bmc"
	"github.com/rejoin/rejoin/internal/cluster"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/imex"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/kube"
)

func TestTrackerStartsFromTheNewestLedgerThatItDidNotWitness(t *testing.T) {
	at := func(minute int) time.Time { return time.Unix(1e9, 0).Add(time.Duration(minute) * time.Minute) }
	seen := func(minute int) judge.Ledger {
		stages := map[api.Stage]judge.Standing{api.NodeRegistered: {Since: judge.Moment{At: at(minute)}}}
		return judge.Ledger{Baseline: judge.Baseline{At: at(0)}, SeenAt: at(minute), Stages: stages}
	}
	for name, c := range map[string]struct{ first, opened, second, want int }{
		"the older comes first":           {first: 1, second: 2, want: 2},
		"the newer comes first":           {first: 2, second: 1, want: 2},
		"the newer comes after a guess":   {first: 1, opened: 10, second: 2, want: 2},
		"one from while it was watching":  {first: 1, opened: 10, second: 11, want: 10},
		"the one that it began from, too": {first: 1, opened: 10, second: 1, want: 10},
	} {
		t.Run(name, func(t *testing.T) {
			tracker := newTracker(nil, gate.Spec{}, nil)
			tracker.learn(seen(c.first))
			if c.opened > 0 {
				tracker.opened, tracker.sight = at(c.opened), sight{ledger: seen(c.opened)}
			}
			tracker.learn(seen(c.second))

			assert.Equal(t, seen(c.want).Stages, tracker.sight.ledger.Stages)
			assert.Equal(t, c.want != c.opened, tracker.sight.blind != nil, "a new start is a gap until the next view")
		})
	}
}

func TestTrackersThatWaitForTheirRebootsShareTheClock(t *testing.T) {
	for trackers, want := range map[int]time.Duration{1: tick, 8: tick, 20: lull / 2, 40: lull, 500: lull} {
		ctx, stop := context.WithCancel(t.Context())
		stop()
		all := &Trackers{ctx: ctx, source: new(fake), open: map[string]*lease{}}
		var last *Tracker
		for i := range trackers {
			last, _ = all.Use(strconv.Itoa(i), gate.Spec{}, nil)
		}
		assert.Equal(t, want, last.idle(), "%d trackers", trackers)
	}
}

// A fake is a cluster of one node, whose watch can fall behind or break.
type fake struct {
	mu           sync.Mutex
	watched, now kube.Node
	broken       error
	record       gate.Reboot
	resetTask    bmc.Task
}

func (f *fake) set(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *fake) recorded(context.Context, gate.Spec) (record gate.Reboot, found bool, _ error) {
	f.set(func() { record = f.record })
	return record, record.Node != "", nil
}

func (f *fake) observe(context.Context, judge.Subject) (func(time.Duration) cluster.View, error) {
	return func(idle time.Duration) (view cluster.View) {
		time.Sleep(idle)
		f.set(func() {
			view = cluster.View{Snapshot: kube.Snapshot{Nodes: []kube.Node{f.watched}}, At: time.Now(), Blind: f.broken}
		})
		return view
	}, nil
}

func (f *fake) Node(context.Context, string) (n kube.Node, found bool, err error) {
	f.set(func() { n = f.now })
	return n, true, nil
}

func (*fake) Pods(context.Context, string) ([]kube.Pod, error)     { return nil, nil }
func (*fake) closing(context.Context, bool) (judge.Closing, error) { return judge.Closing{}, nil }

func (*fake) Lease(context.Context, string) (kube.Lease, error) {
	return kube.Lease{RenewedAt: time.Now(), WrittenAt: time.Now()}, nil
}

func (*fake) owners(context.Context, kube.Pod) ([]kube.Controller, error) { return nil, nil }

func (*fake) heartbeats(context.Context, []string, time.Time) (map[string]kube.Heartbeat, error) {
	return map[string]kube.Heartbeat{"n1": {After: time.Now()}}, nil
}

func (f *fake) task(context.Context, string, string) (task bmc.Task, _ error) {
	f.set(func() { task = f.resetTask })
	return task, nil
}

func (f *fake) amend(_ context.Context, _ gate.Spec, change func(*gate.Reboot)) error {
	f.set(func() { change(&f.record) })
	return nil
}

func (*fake) Daemon(kube.Ref) imex.Exec { return nil }

func (*fake) explain(err error) []api.Finding {
	return finding.One(api.ClusterUnreachable, "", "%v", err)
}

// A watch is a run whose reboot has just been requested, and has a minute to be confirmed.
type watch struct {
	*fake
	*Trackers
	known judge.Ledger
}

// inBubble runs a test on a clock that moves only while all are waiting.
func inBubble(t *testing.T, test func(*testing.T, *watch)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		old := kube.Node{Name: "n1", BootID: "old", Ready: true}
		w := &watch{fake: &fake{watched: old, now: old}, known: judge.Ledger{RequestedAt: time.Now(), SeenAt: time.Now(), CurrentBoot: "old"}}
		w.Trackers = &Trackers{ctx: ctx, source: w.fake, open: map[string]*lease{}}
		w.known.Baseline.Node, w.known.Baseline.BootID, w.known.Baseline.Timeouts.RebootConfirmed = "n1", "old", api.Duration(time.Minute)
		test(t, w)
		cancel()
		time.Sleep(2 * linger) // for the tracker to notice
	})
}

func (w *watch) confirm(t *testing.T) (judge.Ledger, error) {
	tracker, release := w.Use("run", gate.Spec{Subject: w.known.Baseline.Subject}, &w.known)
	defer release()
	return tracker.Await(t.Context(), w.known, func(l judge.Ledger) bool { return l.Resolved(api.RebootConfirmed) })
}

func (w *watch) after(d time.Duration, change func()) { time.AfterFunc(d, func() { w.set(change) }) }

func TestStageIsTimedByItsObservation(t *testing.T) {
	inBubble(t, func(t *testing.T, w *watch) {
		w.after(20*time.Second, func() { w.watched.BootID, w.now.BootID = "new", "new" })
		got, err := w.confirm(t)
		require.NoError(t, err)
		assert.InDelta(t, 20, got.Describe(api.Report{}).Stages.RebootConfirmed.ElapsedSeconds, lull.Seconds())
		assert.Empty(t, got.Gaps)
	})
}

func TestStalledWatchFailsNoNode(t *testing.T) {
	inBubble(t, func(t *testing.T, w *watch) {
		w.after(20*time.Second, func() { w.now.BootID = "new" })
		_, err := w.confirm(t)
		assert.ErrorContains(t, err, string(errLagging))
	})
}

func TestOutageIsWaitedOutAndNotedAsAGap(t *testing.T) {
	inBubble(t, func(t *testing.T, w *watch) {
		w.after(time.Second, func() { w.broken = errors.New("cut") })
		w.after(50*time.Second, func() { w.broken, w.watched.BootID, w.now.BootID = nil, "new", "new" })
		got, err := w.confirm(t)
		require.NoError(t, err)
		assert.True(t, got.Confirmed())
		assert.Len(t, got.Gaps, 1)
	})
}

func TestOutageThatOutlastsTheDeadlineIsAnError(t *testing.T) {
	inBubble(t, func(t *testing.T, w *watch) {
		w.broken = errors.New("cut")
		_, err := w.confirm(t)
		assert.Equal(t, api.ClusterUnreachable, finding.Of(err)[0].Reason)
		assert.Greater(t, time.Since(w.known.RequestedAt), time.Minute)
	})
}

func TestRunThatHasBeenCleanedUpIsNotWatched(t *testing.T) {
	inBubble(t, func(t *testing.T, w *watch) {
		w.record = gate.Reboot{Node: "n1", Closed: true}
		_, err := w.confirm(t)
		assert.Equal(t, api.AlreadyRebooted, finding.Of(err)[0].Reason)
	})
}

func TestEndOfARunEndsItsWaits(t *testing.T) {
	inBubble(t, func(t *testing.T, w *watch) {
		time.AfterFunc(time.Second, func() { w.End("run") })
		_, err := w.confirm(t)
		assert.ErrorIs(t, err, ErrOver)
	})
}

func TestTaskThatFailsLaterEndsTheWait(t *testing.T) {
	inBubble(t, func(t *testing.T, w *watch) {
		w.known.Task.Path = "/redfish/v1/TaskService/Tasks/1"
		w.after(10*time.Second, func() { w.resetTask = bmc.Task{Over: true, Failure: "Exception"} })
		got, err := w.confirm(t)
		require.NoError(t, err)
		assert.Equal(t, api.BMCRejected, got.Conclude(api.Report{}).Reason)
		assert.Less(t, time.Since(w.known.RequestedAt), 30*time.Second)
	})
}

func TestRecordKeepsWhatAResetTakesFromTheHistory(t *testing.T) {
	inBubble(t, func(t *testing.T, w *watch) {
		w.record = gate.Reboot{Node: "n1", BootID: "old", At: time.Now(), Against: judge.Testimony{Reboots: []string{"n2 booted unasked"}}}
		got, err := w.confirm(t)
		require.NoError(t, err)
		assert.Equal(t, api.UnexpectedReboot, got.Conclude(api.Report{}).Reason)
		synctest.Wait()
		w.set(func() { assert.Contains(t, w.record.Against.Missed, api.RebootConfirmed) })
	})
}
