package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/controlplane"
)

func (r result) assertRefused(says ...string) {
	r.t.Helper()
	assert.Equal(r.t, 2, r.code, r.stderr)
	for _, text := range append(says, "hint: ") {
		assert.Contains(r.t, r.stderr, text)
	}
}

// filesOf writes another operator's files for the same rack, and returns their folder.
func (b *bench) filesOf(change func(other *bench)) string {
	b.t.Helper()
	other := b.elsewhere()
	change(other)
	other.writeFiles()
	return other.dir
}

func TestClientThatNamesWhatItsWorkerLacksIsRefused(t *testing.T) {
	t.Parallel()
	staging := filepath.Join(t.TempDir(), "staging")
	require.NoError(t, privateLab(t).Admin().WriteKubeconfig(staging))
	b := newBench(t, briskRack)
	b.startService()
	node := b.Trays[0].Name
	miswired := filepath.Join(b.filesOf(func(other *bench) {
		rows := other.config.Inventory
		rows[0].BMC, rows[1].BMC = rows[1].BMC, rows[0].BMC
	}), lab.InventoryFile)

	for _, command := range [][]string{{"run", node}, {"run", node, "--dry-run"}, {"qualify", "--all"}, {"maintain", "--rack", b.Name}} {
		with := func(flags ...string) result { return b.run(slices.Concat(command, flags, []string{"--yes"})...) }
		with("--kubeconfig", staging).assertRefused("--kubeconfig names the cluster", "the worker is in the cluster")
		with("--inventory", miswired).assertRefused(miswired, "the worker has another inventory")
	}
	b.run("run", node, "--yes", "--context", "nowhere").assertRefused("--context", `"nowhere"`)
	b.run("run", node, "--yes", "--inventory", "nowhere.csv").assertRefused("nowhere.csv")
	for variable, says := range map[string]string{
		"REJOIN_KUBECONFIG=" + staging:          "REJOIN_KUBECONFIG names the cluster",
		"REJOIN_INVENTORY=nowhere.csv":          "REJOIN_INVENTORY cannot be compared",
		"REJOIN_BMC_RESET_TYPE=GracefulRestart": "gives GracefulRestart, and the worker has ForceRestart",
	} {
		b.env = []string{variable}
		b.run("run", node, "--yes").assertRefused(says)
	}
	b.env = nil
	b.config.Extra["context"] = "nowhere"
	b.run("run", node, "--yes").assertRefused("context cannot be compared")
	delete(b.config.Extra, "context")

	// A cluster that does not answer may be any.
	cut := b.filesOf(func(other *bench) { other.proxy(controlplane.Hidden{}).Cut() })
	b.config.Extra["kubeconfig"] = filepath.Join(cut, lab.KubeconfigFile)
	b.run("run", node, "--yes").assertRefused("kubeconfig cannot be compared")
	delete(b.config.Extra, "kubeconfig")
	b.assertResets()

	// Other files that say the same will do.
	same := b.filesOf(func(other *bench) { slices.Reverse(other.config.Inventory) })
	down, boot := b.holdDown(b.Trays[0])
	args := []string{node, "--kubeconfig", filepath.Join(same, lab.KubeconfigFile), "--inventory", filepath.Join(same, lab.InventoryFile)}
	p := b.startCertify(args...)
	id := p.announcedRun()
	down()
	p.Kill()

	for _, command := range [][]string{{"run", node, "--yes"}, {"resume", id}, {"cancel", id}, {"report", id}} {
		b.run(append(command, "--kubeconfig", staging)...).assertRefused("the run " + id + " is in the cluster")
	}
	b.run("run", node, "--yes", "--inventory", miswired).assertRefused("the worker has another inventory")
	assert.NotContains(t, b.output("status", "--kubeconfig", staging), id)
	boot()
	got := b.certify(args...)
	assert.Equal(t, id+" pass", got.RunID+" "+got.Verdict, got.Message)
	b.assertResets(b.Trays[0])
}

func TestRepeatWithOtherLimitsIsRefused(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	down, boot := b.holdDown(b.Trays[0])
	first := []string{"--all", "--until", "8h", "--max-failures", "2"}
	p := b.startQualify(first...)
	id := p.announcedRun()
	down()
	p.Kill()
	boot()

	for _, flag := range []string{"--until 5s", "--until 12h", "--max-failures 1", "--parallel 1"} {
		b.startQualify(append([]string{"--all"}, strings.Fields(flag)...)...).wait().assertRefused("another "+strings.Fields(flag)[0], "rejoin cancel "+id)
	}
	for variable, says := range map[string]string{"REJOIN_SETTLE=1h": "another settle", "REJOIN_NAMESPACE=other": "another namespace"} {
		b.env = []string{variable}
		b.startQualify(first...).wait().assertRefused(says)
	}
	b.env = nil
	b.startQualify("--all", "--detach", "--parallel", "1").wait().assertRefused("another --parallel")
	b.assertResets(b.Trays[0])

	got := b.qualify(first...)
	assert.Equal(t, id+" pass", got.RunID+" "+got.Verdict, got.Message)
	b.assertResets(b.Trays...)
}
