package e2e

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/controlplane"
)

// Each mistake gets one clear message and its exit code, and reboots nothing.
func TestMistakes(t *testing.T) {
	t.Parallel()
	rack := newBench(t, lab.RackSpec{Trays: 2})
	target := rack.Target().Name
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	misspelt := filepath.Join(t.TempDir(), "rejoin.yaml")
	require.NoError(t, os.WriteFile(misspelt, []byte("timeouts:\n  domain_redy: 5m\n"), 0o600))

	for _, mistake := range []struct {
		name  string
		setUp func(*bench)
		args  []string
		code  int
		says  string
	}{
		{name: "missing kubeconfig", args: []string{"run", target, "--yes", "--kubeconfig", "nowhere"}, code: 2, says: "nowhere"},
		{name: "unknown context", args: []string{"run", target, "--yes", "--context", "nowhere"}, code: 2, says: `"nowhere"`},
		{name: "missing inventory", args: []string{"run", target, "--yes", "--inventory", "nowhere.csv"}, code: 2, says: "nowhere.csv"},
		{name: "unreachable API", setUp: func(b *bench) { b.proxy(controlplane.Hidden{}).Cut() }, args: []string{"run", target, "--yes"}, code: 5, says: "the Kubernetes API at"},
		{name: "unknown node", args: []string{"run", "nowhere", "--yes"}, code: 3, says: "the cluster has no node nowhere"},
		{name: "misspelt key", args: []string{"run", target, "--yes", "--config", misspelt}, code: 2, says: "timeouts.domain_ready"},
		{name: "taken port", setUp: func(b *bench) { b.env = []string{"REJOIN_UI_LISTEN=" + taken.Addr().String()} }, args: []string{"worker"}, code: 2, says: taken.Addr().String()},
		{name: "no terminal", args: []string{"run", target}, code: 2, says: "pass --yes"},
		{name: "no node", args: []string{"run"}, code: 2, says: "NODE is missing"},
		{name: "unknown run", args: []string{"report", "nowhere"}, code: 2, says: `no run "nowhere"`},
	} {
		t.Run(mistake.name, func(t *testing.T) {
			b := rack.elsewhere()
			b.t = t
			if mistake.setUp != nil {
				mistake.setUp(b)
			}
			got := b.run(mistake.args...)

			output := got.stdout + got.stderr
			assert.Equal(t, mistake.code, got.code)
			assert.Contains(t, output, mistake.says)
			assert.LessOrEqual(t, strings.Count(output, "rejoin: "), 1)
			assert.NotContains(t, output, "goroutine")
		})
	}
	rack.assertResets()
	rack.assertNothingLeft()
}

func TestDryRunAndCheckChangeNothing(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 2})

	planned := b.run("run", b.Target().Name, "--dry-run")
	assert.Zero(t, planned.code)
	assert.Contains(t, planned.stdout, "System_0")

	var check struct {
		Success bool
		Nodes   []struct {
			Node, Verdict string
			Findings      []struct{ Reason, Message, Fix string }
		}
	}
	fit := b.run("check", "-o", "json")
	fit.decode(&check)
	assert.Zero(t, fit.code)
	assert.True(t, check.Success)
	assert.Len(t, check.Nodes, 2)

	require.NoError(t, b.Target().Cordon(b.ctx, lab.Kubectl))
	unfit := b.run("check", b.Target().Name, "-o", "json")
	unfit.decode(&check)
	assert.Equal(t, 3, unfit.code)
	require.Len(t, check.Nodes[0].Findings, 1)
	assert.Equal(t, "node_cordoned", check.Nodes[0].Findings[0].Reason)
	assert.Contains(t, check.Nodes[0].Findings[0].Fix, "kubectl uncordon")

	b.assertResets()
	assert.Empty(t, b.leases("record"))
	b.assertNothingLeft()
}
