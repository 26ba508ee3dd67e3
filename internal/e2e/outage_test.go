package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/controlplane"
)

// privateLab is a cluster of the test's own.
func privateLab(t *testing.T) *lab.Lab {
	t.Helper()
	binary(t)
	// A restart of the API server must not make the trays look dead.
	l, err := lab.Start(t.Context(), lab.Options{Dir: t.TempDir(), Grace: 5 * time.Minute, LeaseInterval: 2 * time.Second})
	require.NoError(t, err)
	t.Cleanup(l.Stop)
	return l
}

func TestWrongClusterAndAPIServerRestart(t *testing.T) {
	t.Parallel()
	other := productAccess(t, sharedLab(t), sharedLab(t).Admin())
	b := newBenchIn(t, privateLab(t), briskRack)
	own := b.access
	p, boot := b.startUntil(nodeDown, nil)
	id := p.announcedRun()
	p.Kill()

	b.access = other
	assert.Equal(t, "wrong_cluster", b.certify().Reason)
	assert.Equal(t, "wrong_cluster", b.run("resume", id, "-o", "json").report().Reason)

	b.access = own
	daemon := b.Target().Hold(lab.DaemonReady)
	boot()
	p = b.startCertify()
	b.execution(p).awaitActivity("AwaitDomain")
	b.Lab().StopAPIServer()
	require.NoError(t, b.Lab().StartAPIServer(b.ctx))
	daemon()

	got := p.wait().report()
	assert.Equal(t, id, got.RunID)
	b.assertOutcome(got, passes)
}

func TestWatchesExpireAndTheAPIMissesTheRecovery(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	proxy := b.proxy(controlplane.Hidden{})
	p, boot := b.startUntil(nodeDown, proxy)
	daemon := b.Target().Hold(lab.DaemonReady)
	require.Positive(t, proxy.ExpireWatches())
	boot()
	b.execution(p).awaitActivity("AwaitDomain")

	proxy.Cut()
	daemon()
	b.await(lab.DomainReady, lab.WorkloadReady)
	b.pauseUntil(time.Now().Add(8 * time.Second)) // so that the time of the API's return would be plainly wrong
	proxy.Restore()

	got := p.wait().report()
	b.assertOutcome(got, passes)
	assert.Contains(t, got.warningCodes(), "observation_gap")
	b.assertTimes(got, b.Target(), 4*time.Second)
}

func TestAPIThatStaysAwayIsAnErrorAndNoFailure(t *testing.T) {
	t.Parallel()
	b := newBenchIn(t, privateLab(t), briskRack)
	b.limitStages(20 * time.Second)
	proxy := b.proxy(controlplane.Hidden{})
	p, boot := b.startUntil(nodeDown, proxy)
	proxy.Cut()
	boot()

	got := p.wait().report()
	assert.Equal(t, "error", got.Verdict)
	assert.Equal(t, "cluster_unreachable", got.Reason)
	assert.Contains(t, got.warningCodes(), "cleanup_failed")

	proxy.Restore()
	assert.Zero(t, b.run("clean").code)
	b.assertResets(b.Target())
	b.assertNothingLeft()
}
