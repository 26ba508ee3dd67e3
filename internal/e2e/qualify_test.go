package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rejoin/rejoin/internal/lab"
)

// A cordoned node dropped out of the count: https://github.com/NVIDIA/cluster-readiness-engine/issues/84
func TestSelectionAccountsForEveryNode(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 5, Timing: briskTrays})
	excluded, sampled, unsampled, unlisted, cordoned := b.Trays[0], b.Trays[1], b.Trays[2], b.Trays[3], b.Trays[4]
	require.NoError(t, cordoned.Cordon(b.ctx, lab.Kubectl))
	require.NoError(t, excluded.RunPod(b.ctx, lab.Pod{Name: "llm-0", GPU: lab.ByResource}))
	ghost := &lab.Tray{Name: "gone-" + b.Name}
	b.config.Inventory[3].Node = ghost.Name

	for complaint, args := range map[string][]string{
		"no node matches":         {"--selector", "pool=none"},
		"is not a label selector": {"--selector", "a b"},
		"the inventory has":       {"--rack", "r0"},
		"cannot be excluded":      {"--all", "--exclude", "gb200-typo"},
		"exactly one of":          {"--all", "--rack", b.Name},
		"at least 1":              {"--all", "--parallel", "0"},
	} {
		r := b.run(slices.Concat([]string{"qualify", "--dry-run"}, args)...)
		assert.Equal(t, 2, r.code, complaint)
		assert.Contains(t, r.stderr, complaint)
	}

	got := b.qualify("--all", "--exclude", excluded.Name, "--sample", "1")
	assert.Equal(t, "incomplete", got.Verdict)
	got.assertFates(t, append(b.Nodes(), ghost),
		"excluded excluded", "pass", "excluded not_sampled", "blocked not_in_inventory", "excluded node_cordoned", "blocked node_not_found")
	assert.Equal(t, trayNames(sampled, unsampled, unlisted), evidence[[]string](t, got.tray(sampled), "members"))
	for _, tray := range []*lab.Tray{excluded, unsampled, unlisted, cordoned} {
		assert.Zero(t, tray.BMC.Counts(), "the BMC of %s", tray.Name)
	}
	b.assertResets(sampled)
	b.assertNothingLeft()
}

// Nothing checked, and all passed: https://github.com/NVIDIA/ai-cloud-validation/issues/652
func TestCampaignThatCanTestNothingIsNoPass(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 2, Driver: lab.Driver{Mode: "hostManaged"}})
	got := b.qualify("--all")
	assert.Equal(t, "incomplete", got.Verdict)
	got.assertFates(t, b.Trays, "skipped host_managed", "skipped host_managed")
	b.assertResets()
}

func TestWrongPasswordIsTriedOnOneBMCOfACampaign(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 3})
	b.config.Password = "wrong"
	b.qualify("--all").assertFates(t, b.Trays, slices.Repeat([]string{"error bmc_auth"}, 3)...)
	failed := 0
	for _, tray := range b.Trays {
		failed += tray.BMC.Counts().FailedLogins
	}
	assert.Equal(t, 1, failed)
}

// Each failed reboot freed the next: https://github.com/kubereboot/kured/issues/847
func TestBadTrayOrBMCStopsAtMostItsOwnRack(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	other := b.addNeighbour(lab.RackSpec{Trays: 3, Timing: briskTrays})
	dead := b.Trays[0]
	dead.Arm(lab.Fault{OnReset: lab.StaysDown})
	other.Trays[0].BMC.Close()
	b.config.Timeouts["reboot_confirmed"] = 20 * time.Second

	got := b.qualify("--all")
	got.assertFates(t, b.Nodes(), "fail reboot_not_confirmed", "not_run rack_stopped", "error bmc_unreachable", "pass", "pass")
	assert.Equal(t, trayNames(dead), got.NodesDown)
	assert.Contains(t, got.tray(dead).Message, "power state")
	b.assertResets(dead, other.Trays[1], other.Trays[2])
	b.assertNothingLeft()
}

func TestTenantThatLandsMidCampaignIsWaitedFor(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	down, boot := b.holdDown(b.Trays[0])
	p := b.startQualify("--rack", b.Name)
	down()
	require.NoError(t, b.Trays[1].RunPod(b.ctx, lab.Pod{Name: "llm-0", GPU: lab.ByResource}))
	boot()
	b.eventually("the rack has given back its probe and lock", func() bool { return len(b.leftovers()) == 0 })
	b.assertResets(b.Trays[0])
	b.eventually("the rack says what it waits for", func() bool {
		so, _ := b.statusOf(p.announcedRun())
		return so.fates()[b.Trays[1].Name] == "not_run domain_busy"
	})

	require.NoError(t, b.Lab().As("test").CoreV1().Pods(b.TenantNamespace).Delete(b.ctx, "llm-0", metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
	p.wait().fleet().assertFates(t, b.Trays, "pass", "pass")
	b.assertResets(b.Trays...)
	b.assertNothingLeft()
}
