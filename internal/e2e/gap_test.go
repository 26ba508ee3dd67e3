package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
)

// tellingApart is how far apart two events must be for their timestamps to show the order.
const tellingApart = 3 * time.Second

// crashDaemon gives the target's daemon a new container, in the same boot.
func (b *bench) crashDaemon() {
	b.t.Helper()
	b.pauseUntil(time.Now().Add(tellingApart))
	now := time.Now()
	b.Target().Inject(lab.Fault{Daemon: lab.CrashesThrice})
	require.NoError(b.t, b.Target().AwaitAfter(b.ctx, lab.DaemonReady, now))
	b.pauseUntil(time.Now().Add(tellingApart))
}

func TestContainerOfTheOldBootIsOldThoughNobodyWatched(t *testing.T) {
	t.Parallel()
	s := named(t, "daemon-stale")
	s.Rack = quickPair()
	s.Rack.Fault.OnReset = lab.IgnoresReset
	b := stage(t, s)
	target := b.Target()
	first := b.startCertify()
	first.awaitOutput("reboot done")
	first.Kill()

	b.crashDaemon()
	target.Arm(lab.Fault{Daemon: lab.Stale})
	target.SetTiming(lab.Timing{})
	now := time.Now()
	target.PowerCycle()
	require.NoError(t, target.AwaitAfter(b.ctx, lab.Booted, now))

	b.assertOutcome(b.certify(), s.Want)
}

func TestStageThatLapsedInAGapSettlesAnew(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	first, _ := b.startUntil(settling, nil)
	first.Kill()
	killed := time.Now()
	b.crashDaemon()

	resumed := time.Now()
	result := b.startCertify().wait()
	got := result.report()
	var end struct {
		Steps []struct {
			Name    string
			EndedAt time.Time `json:"ended_at"`
		}
	}
	result.decode(&end)

	require.True(t, got.Success, got.Message)
	assert.Contains(t, got.warningCodes(), "regressed")
	assert.True(t, got.Stages["daemon_rescheduled"].At.After(killed), "the stage has the time of its return")
	settle := end.Steps[len(end.Steps)-2]
	require.Equal(t, "settle", settle.Name)
	assert.GreaterOrEqual(t, settle.EndedAt.Sub(resumed), b.config.Settle, "only watched time counts as settling")
}
