package e2e

import (
	"net/http"
	"os/user"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
)

const newGPUDriver = "590.44.01"

// states has a word for each node of `rejoin fleet`, and requires the exit code that they call for.
func (b *bench) states(args ...string) string {
	b.t.Helper()
	var decoded struct{ Nodes []struct{ State string } }
	r := b.run(append([]string{"fleet", "-o", "json"}, args...)...)
	r.decode(&decoded)
	assertMeetsSchema(b.t, "fleet", r.stdout)
	var words []string
	verdict := "pass"
	for _, node := range decoded.Nodes {
		if words = append(words, node.State); node.State == "failed" {
			verdict = "fail"
		} else if node.State != "certified" && verdict == "pass" {
			verdict = "incomplete"
		}
	}
	r.requireExitFor(verdict)
	return strings.Join(words, " ")
}

func (b *bench) updateGPUDriver() {
	b.t.Helper()
	for _, tray := range b.Trays {
		require.NoError(b.t, tray.LoadGPUDriver(b.ctx, newGPUDriver))
	}
}

func TestAWeekInARack(t *testing.T) {
	t.Parallel()
	b := newBench(t, threeBriskTrays)
	good, bad, last := b.Trays[0], b.Trays[1], b.Trays[2]
	assert.Equal(t, "untested untested untested", b.states())

	b.meddleWith(bad)
	monday := b.qualify("--all")
	assert.Equal(t, "certified failed certified", b.states())
	assert.Equal(t, monday.tray(bad).Checks, b.run("report", "latest", bad.Name, "-o", "json").report().Checks)

	tuesday := b.qualify("--stale", "--note", "reseated")
	assert.Equal(t, "pass", tuesday.Verdict, tuesday.Message)
	assert.Equal(t, trayNames(good, last), tuesday.CarriedOver)
	assert.Equal(t, monday.tray(good), tuesday.tray(good), "what is carried over comes with its evidence")
	b.assertResets(good, bad, last, bad)

	b.updateGPUDriver()
	assert.Equal(t, "stale stale stale", b.states())
	assert.Equal(t, "pass", b.qualify("--node", strings.TrimSuffix(good.Name, "01")+"[01-02]").Verdict)
	assert.Equal(t, "certified certified stale", b.states())
	assert.Equal(t, trayNames(good, bad), b.qualify("--stale").CarriedOver)

	friday := b.qualify("--stale")
	assert.Equal(t, "pass", friday.Verdict, friday.Message)
	assert.Len(t, friday.CarriedOver, 3)
	assert.Contains(t, b.run("status", "--limit", "1").stdout, friday.RunID, "though it needed no workflow")
	b.assertResets(good, bad, last, bad, good, bad, last)
	assert.Equal(t, "certified certified certified", b.elsewhere().states(), "the cluster remembers, and not the state folder")

	me, err := user.Current()
	require.NoError(t, err)
	history := b.run("fleet", bad.Name).stdout
	for _, text := range []string{"✗✓✓", "reseated", me.Username, "the GPU driver was " + lab.GPUDriver + " and is now " + newGPUDriver} {
		assert.Contains(t, history, text)
	}
	status, gauges := b.startWorkerService().get("/metrics")
	assert.Equal(t, http.StatusOK, status)
	printed := b.run("fleet", "-o", "prometheus").stdout
	require.Contains(t, printed, "rejoin_node_state")
	assert.Contains(t, gauges, printed, "a worker serves the same gauges")

	b.config.Extra["trays_per_rack"] = 4
	b.run("fleet").requireExitFor("incomplete")
	b.config.Extra["certified_for"] = "1s"
	assert.Equal(t, "stale stale stale", b.states())
	b.assertNothingLeft()
}

func TestSampleMovesOnAndSaysWhatItIs(t *testing.T) {
	t.Parallel()
	b := newBench(t, quickPair())
	b.qualify("--all", "--sample", "1").assertFates(t, b.Trays, "pass", "excluded not_sampled")
	b.qualify("--all", "--sample", "1").assertFates(t, b.Trays, "excluded not_sampled", "pass")
	assert.Contains(t, b.run("status").stdout, "pass (a sample of 1 a rack)")
}

func TestEveryRackThatIsNamedIsTakenWhole(t *testing.T) {
	t.Parallel()
	b := newBench(t, quickPair())
	b.addNeighbour(quickPair())
	for i, rack := range []string{"R1", "", "R2", ""} { // as a merged cell is saved
		b.config.Inventory[i].Rack = rack
	}
	assert.Contains(t, b.run("qualify", "--rack", "r2", "--dry-run").stdout, "reboot 2 trays")
	assert.Contains(t, b.run("qualify", "--rack", "R1", "--rack", "R2", "--dry-run").stdout, "reboot 4 trays")
	assert.Equal(t, "untested untested", b.states("--rack", "r2"))

	var window struct{ Nodes []string }
	b.run("maintain", "--rack", "R1", "--rack", "r2", "--dry-run", "-o", "json", "--", "true").decode(&window)
	assert.ElementsMatch(t, trayNames(b.Nodes()...), window.Nodes)
}
