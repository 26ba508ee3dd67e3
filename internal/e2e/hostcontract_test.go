package e2e

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/hostqual/hosttest"
	"github.com/rejoin/rejoin/internal/lab"
)

// contractBench is a rack whose runs demand the contract of a simulated host.
func contractBench(t *testing.T) (*bench, *hosttest.Host) {
	t.Helper()
	host := hosttest.New(t, hosttest.Ubuntu)
	b := newBench(t, lab.RackSpec{Trays: 2, Timing: lab.Timing{Quick: true, Recovery: time.Second}})
	b.config.Settle = time.Second
	b.config.Extra["host_contract"] = map[string]string{
		"profile": host.Name, "profile_version": host.Version, "contract_version": host.Contract, "artifact": host.Artifact, "digest": host.Digest,
	}
	return b, host
}

func (b *bench) targetBootID() string { return b.Target().Node().Status.NodeInfo.BootID }

// publishHost is what the target's systemd unit does in a boot. The chart's
// account may not write a Node's status, so it has other credentials.
func (b *bench) publishHost(host *hosttest.Host, bootID string) {
	b.t.Helper()
	host.Boot(bootID)
	dir := b.t.TempDir()
	kubeconfig := filepath.Join(dir, "kubelet.conf")
	require.NoError(b.t, b.Lab().Admin().WriteKubeconfig(kubeconfig))
	args := append([]string{"verify-host", "--publish", "--node", b.Target().Name, "--kubeconfig", kubeconfig}, host.Flags()...)
	got := startProcess(b.ctx, b.t, dir, nil, args...).wait()
	require.Zero(b.t, got.code, got.stdout+got.stderr)
}

func TestHostContractGatesBothEndsOfARun(t *testing.T) {
	t.Parallel()
	b, host := contractBench(t)
	assertBlocked := func(why string) {
		got := b.certify()
		assert.Equal(t, "blocked", got.Verdict, why)
		assert.Equal(t, "host_not_qualified", got.Reason, why)
		b.assertResets()
	}
	assertBlocked("with no condition")
	b.publishHost(host, "6f1c2a9e-3b57-4d08-9c41-7e5a0d2b8f13")
	assertBlocked("with the condition of another boot")

	old := b.targetBootID()
	b.publishHost(host, old)
	run := b.startCertify()
	b.eventually("the target has booted", func() bool { return b.targetBootID() != old })
	b.publishHost(host, b.targetBootID())
	got := run.wait().report()
	b.assertOutcome(got, named(t, "healthy").Want)
	assert.JSONEq(t, `"`+host.Digest+`"`, string(got.Evidence["host_contract"]))
}

func TestHostThatDoesNotQualifyAgainFailsTheRun(t *testing.T) {
	t.Parallel()
	b, host := contractBench(t)
	for _, stage := range lab.Timeouts[2:] {
		b.config.Timeouts[stage] = 25 * time.Second
	}
	b.publishHost(host, b.targetBootID())

	got := b.certify()
	assert.Equal(t, "fail", got.Verdict)
	assert.Equal(t, "host_not_qualified", got.Reason, got.Message)
	assert.True(t, got.PostReboot.DomainReady)
	assert.Empty(t, got.FailedStage)
	b.assertResets(b.Target())
	b.assertNothingLeft()
}
