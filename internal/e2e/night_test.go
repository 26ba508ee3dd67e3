package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/controlplane"
)

// awaitRackMessage waits until some rack of a campaign says this.
func (b *bench) awaitRackMessage(id, text string) {
	b.t.Helper()
	b.eventually("a rack says: "+text, func() bool {
		so, _ := b.statusOf(id)
		require.True(b.t, so.Running, so.Message)
		return slices.ContainsFunc(so.Racks, func(rack struct{ Name, Verdict, Message string }) bool { return strings.Contains(rack.Message, text) })
	})
}

func TestOnlyTheCanariesGoDownIfNoTrayComesBack(t *testing.T) {
	t.Parallel()
	doomed := briskRack
	b := newBench(t, doomed)
	b.addNeighbour(doomed)
	b.addNeighbour(doomed)
	for _, tray := range b.Nodes() {
		tray.Arm(lab.Fault{OnReset: lab.StaysDown})
	}
	b.config.Timeouts["reboot_confirmed"] = 15 * time.Second

	got := b.qualify("--all", "--max-failures", "2")
	assert.Equal(t, "fail max_failures", got.Verdict+" "+got.Reason)
	assert.Len(t, got.NodesDown, 2)
	assert.Len(t, b.Resets(), 2)
}

func TestCanaryThatRecoversFreesTheOtherRacks(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	other := b.addNeighbour(briskRack)
	boot, otherBoot := b.Target().Hold(lab.Booted), other.Target().Hold(lab.Booted)
	p := b.startQualify("--all", "--canary", "1")
	b.eventually("the canary is down", func() bool { return len(b.Resets()) > 0 })
	b.awaitRackMessage(p.announcedRun(), "no tray has recovered yet")
	assert.Len(t, b.Resets(), 1)
	boot()
	otherBoot()

	p.wait().fleet().assertFates(t, b.Nodes(), "pass", "pass", "pass", "pass")
	b.assertResets(b.Nodes()...)
	b.assertNothingLeft()
}

func TestSickTrayIsSetAsideAndTheRestGoOn(t *testing.T) {
	t.Parallel()
	b := newBench(t, threeBriskTrays)
	sick := b.Trays[1]
	sick.Inject(lab.Fault{Daemon: lab.Unready})
	b.config.Timeouts["domain_forms"] = 25 * time.Second

	got := b.qualify("--all")
	got.assertFates(t, b.Trays, "pass", "blocked domain_not_formed", "pass")
	assert.Contains(t, got.tray(sick).Message, sick.Name+" kept the probe from forming")
	b.assertResets(b.Trays[0], b.Trays[2])
	b.assertNothingLeft()
}

func TestRackOutlastsAnOutageOfTheAPI(t *testing.T) {
	t.Parallel()
	b := newBenchIn(t, privateLab(t), threeBriskTrays)
	b.limitStages(20 * time.Second)
	proxy := b.proxy(controlplane.Hidden{})
	p, boot := b.qualifyUntilDown(b.Trays[0])
	rack := b.execution(p).child()
	rack.child().awaitActivity("ConfirmReboot")
	proxy.Cut()
	boot()
	rack.awaitActivity("AwaitReturn")
	proxy.Restore()

	got := p.wait().fleet()
	got.assertFates(t, b.Trays, "error cluster_unreachable", "pass", "pass")
	assert.Empty(t, got.NodesDown)
	b.assertResets(b.Trays...)
	b.assertNothingLeft()
}

func TestRackOutlastsATypoInTheInventory(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	p, boot := b.qualifyUntilDown(b.Trays[0])
	rack := b.execution(p).child()
	require.NoError(t, os.WriteFile(filepath.Join(b.dir, lab.InventoryFile), []byte("nod,bmc\nx,y\n"), 0o600))
	boot()
	rack.awaitActivity("AwaitClique")
	b.writeFiles()

	p.wait().fleet().assertFates(t, b.Trays, "pass", "pass")
	b.assertResets(b.Trays...)
	b.assertNothingLeft()
}

func TestBusyBMCIsReadAgain(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	b.Trays[0].BMC.PutOffReads(1)
	b.Trays[1].BMC.PutOffReads(1000)

	got := b.qualify("--all")
	got.assertFates(t, b.Trays, "pass", "error bmc_unreachable")
	assert.Contains(t, got.tray(b.Trays[1]).Message, "503")
}
