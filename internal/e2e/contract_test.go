package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/scenario"
)

var contractDigest = "sha256:" + strings.Repeat("ab", 32)

func benchWithContract(t *testing.T) *bench {
	b := newBench(t, quickPair())
	b.config.Extra["host_contract"] = map[string]string{
		"profile": "hillsboro-gb200-gpu-operator-ready", "profile_version": "v2026.10.14-1",
		"contract_version": "hillsboro.nvidia-host-capabilities/v1", "digest": contractDigest,
		"artifact": "/etc/unbounded/host-capabilities/nvidia-gpu-operator.json",
	}
	return b
}

// qualifyHost sets the condition that `rejoin verify-host --publish` would in this boot.
func (b *bench) qualifyHost() {
	b.t.Helper()
	nodes := b.Lab().As("verify-host").CoreV1().Nodes()
	node, err := nodes.Get(b.ctx, b.Target().Name, metav1.GetOptions{})
	require.NoError(b.t, err)
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"NVIDIAIMEXPrepared","status":"True","message":"%s in boot %s"}]}}`,
		contractDigest, node.Status.NodeInfo.BootID)
	_, err = nodes.Patch(b.ctx, node.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	require.NoError(b.t, err)
}

func TestHostMustBeQualifiedBeforeAndAfterTheReboot(t *testing.T) {
	t.Parallel()
	b := benchWithContract(t)
	b.assertOutcome(b.certify(), scenario.Outcome{Verdict: "blocked", Reason: "host_not_qualified"})

	b.qualifyHost()
	run := b.startCertify()
	b.await(lab.PowerLost, lab.Booted)
	b.qualifyHost()
	b.assertOutcome(run.wait().report(), passes)
}

func TestHostQualifiedInTheOldBootFails(t *testing.T) {
	t.Parallel()
	b := benchWithContract(t)
	for _, stage := range []string{"node_registered", "clique_label_republished", "daemon_rescheduled", "domain_ready"} {
		b.config.Timeouts[stage] = 30 * time.Second
	}
	b.qualifyHost()
	b.assertOutcome(b.certify(), scenario.Outcome{Verdict: "fail", Reason: "host_not_qualified", Resets: 1})
}
