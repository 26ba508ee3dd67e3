package e2e

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rejoin/rejoin/internal/lab"
)

// A remediator is cluster-wide, and so is a worker's sweep of expired windows.
// These tests have a lab of their own, and take turns with it.
func TestRemediators(t *testing.T) {
	t.Parallel()
	binary(t)
	l, err := lab.Start(t.Context(), lab.Options{Dir: filepath.Join(scratch, "remediators"), Progress: os.Stderr})
	require.NoError(t, err)
	t.Cleanup(l.Stop)
	for _, c := range []struct {
		name  string
		trays int
		spec  lab.SentinelSpec
		test  func(*testing.T, *guarded)
	}{
		{"campaign in a window trips nothing", 3, lab.SentinelSpec{Percentage: 30}, campaignInAWindow},
		{"campaign without a window trips the breaker and stops", 3, lab.SentinelSpec{Percentage: 30}, campaignWithoutAWindow},
		{"scale-up trips the breaker only without a window", 2, lab.SentinelSpec{Percentage: 30}, scaleUp},
		{"run outlasts a kill, a new Node and start-up faults", 2, lab.SentinelSpec{}, runThatPasses},
		{"window closes though no condition has changed", 2, lab.SentinelSpec{Faultless: true}, unchangedConditions},
		{"run that fails or is cancelled restores its nodes", 2, lab.SentinelSpec{}, runsThatDoNotPass},
		{"lost window or late trip stops the reboot", 2, lab.SentinelSpec{}, lateGuards},
		{"other remediators are marked or warned of", 2, lab.SentinelSpec{IgnoresLabel: true}, otherRemediators},
		{"window of a worker service ends or expires", 2, lab.SentinelSpec{}, windowOfAWorkerService},
		{"window of a killed command expires", 2, lab.SentinelSpec{}, windowOfAKilledCommand},
	} {
		t.Run(c.name, func(t *testing.T) { c.test(t, newGuarded(t, l, c.trays, c.spec)) })
	}
}

// guarded is a rack under NVSentinel.
type guarded struct {
	*bench
	sentinel *lab.Sentinel
}

func newGuarded(t *testing.T, l *lab.Lab, trays int, spec lab.SentinelSpec) *guarded {
	t.Helper()
	b := newBenchIn(t, l, lab.RackSpec{Trays: trays, Timing: briskTrays})
	b.config.Settle = time.Second
	sentinel, err := l.InstallSentinel(b.ctx, spec)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, sentinel.Uninstall(context.Background())) })
	return &guarded{b, sentinel}
}

// nodeMarks holds the labels and annotations of each node, as "NODE label KEY".
type nodeMarks map[string]string

// marks reads them afresh, but for those that a reboot itself rewrites.
func (b *bench) marks() nodeMarks {
	b.t.Helper()
	all := nodeMarks{}
	for _, tray := range b.Nodes() {
		node, err := b.Lab().As("test").CoreV1().Nodes().Get(b.ctx, tray.Name, metav1.GetOptions{})
		require.NoError(b.t, err)
		for kind, values := range map[string]map[string]string{" label ": node.Labels, " annotation ": node.Annotations} {
			for key, value := range values {
				if key != lab.LabelTimestamp && key != lab.LabelDomain && key != "node.alpha.kubernetes.io/ttl" {
					all[tray.Name+kind+key] = value
				}
			}
		}
	}
	return all
}

func (b *bench) assertRestored(before nodeMarks) {
	b.t.Helper()
	assert.Equal(b.t, before, b.marks(), "labels and annotations")
	b.assertNothingLeft()
}

func optedOut(trays ...*lab.Tray) bool {
	for _, tray := range trays {
		if node := tray.Node(); node == nil || node.Labels[lab.LabelManaged] != "false" {
			return false
		}
	}
	return true
}

func (b *bench) awaitOptOut(trays ...*lab.Tray) {
	b.t.Helper()
	b.eventually("the nodes are opted out", func() bool { return optedOut(trays...) })
}

func campaignInAWindow(t *testing.T, g *guarded) {
	before := g.marks()
	got := g.run("qualify", "--rack", g.Name, "--yes", "-o", "json").campaign()

	assert.Equal(t, 3, got.Summary["pass"])
	assert.Equal(t, 3, g.sentinel.Faults(), "each reboot raised a fault")
	assert.Zero(t, g.sentinel.Quarantines())
	assert.False(t, g.sentinel.Tripped())
	g.assertRestored(before)
}

// It is also https://github.com/NVIDIA/NVSentinel/issues/1423: where nothing
// protects the node, NVSentinel's cordon is named as the cause.
func campaignWithoutAWindow(t *testing.T, g *guarded) {
	g.config.Extra["maintenance"] = map[string]any{"labels": []string{}}
	for _, stage := range lab.Timeouts[2:] {
		g.config.Timeouts[stage] = 10 * time.Second
	}
	boot := g.Target().Hold(lab.Booted)
	campaign := g.start("qualify", "--rack", g.Name, "--yes", "-o", "json")
	g.await(lab.PowerLost)
	workload := g.Target().Hold(lab.WorkloadReady) // no verdict before the fault
	boot()
	g.eventually("the breaker trips", g.sentinel.Tripped)
	workload()
	got := campaign.wait().campaign()

	require.NotEmpty(t, got.Nodes)
	first := got.Nodes[0]
	assert.Equal(t, "intervention", first.Reason)
	assert.Contains(t, first.Message, "cordoned, by fault-quarantine")
	assert.Contains(t, first.warningCodes(), "unprotected")
	assert.Contains(t, got.NotRun, leftOut{g.Trays[2].Name, "breaker_tripped"})
	g.assertResets(g.Target())
	assert.True(t, g.Target().Node().Spec.Unschedulable, "rejoin never uncordons")
}

func scaleUp(t *testing.T, g *guarded) {
	// The order of a watch and an image pull is not the test's to race.
	monitors, faults := g.sentinel.Hold(lab.MonitorsStart), g.sentinel.Hold(lab.FaultsClear)
	window, finish := g.startWrapped("--selector", "nvidia.com/gpu.present=true")
	added := g.addNeighbour(lab.RackSpec{Trays: 3})
	g.awaitOptOut(added.Trays...)
	finish()
	window.awaitOutput("the command has ended")
	monitors()
	g.eventually("the new nodes raise their faults", func() bool { return g.sentinel.Faults() == 3 })
	assert.True(t, optedOut(g.Nodes()...), "the window outlasts the faults")
	faults()

	got := window.wait()
	assert.Zero(t, got.code)
	assert.NotContains(t, got.stderr, "unhealthy")
	assert.Zero(t, g.sentinel.Quarantines())
	assert.False(t, g.sentinel.Tripped())
	for key := range g.marks() {
		assert.NotContains(t, key, lab.LabelManaged)
	}
	g.assertNothingLeft()

	g.addNeighbour(lab.RackSpec{Trays: 3})
	g.eventually("the breaker trips", g.sentinel.Tripped)
}

func runThatPasses(t *testing.T, g *guarded) {
	require.NoError(t, g.Trays[1].Label(g.ctx, lab.Kubectl, lab.LabelManaged, "true"))
	before := g.marks()
	g.Target().Arm(lab.Fault{RecreatesNode: true})
	old := g.Target().Node().UID
	boot, monitors, faults := g.Target().Hold(lab.Booted), g.sentinel.Hold(lab.MonitorsStart), g.sentinel.Hold(lab.FaultsClear)

	first := g.startCertify()
	g.await(lab.PowerLost)
	assert.True(t, optedOut(g.Trays...), "every member is covered")
	first.Kill()
	second := g.startCertify()
	second.awaitOutput("attaching")
	boot()
	g.eventually("the new Node is marked", func() bool { n := g.Target().Node(); return n != nil && n.UID != old && optedOut(g.Target()) })
	monitors()
	second.awaitOutput("clean_up started")
	g.eventually("the fault is raised", func() bool { return g.sentinel.Faults() == 1 })
	assert.True(t, optedOut(g.Trays...), "the window outlasts the fault")
	faults()

	got := second.wait().report()
	g.assertOutcome(got, named(t, "healthy").Want)
	assert.NotContains(t, got.warningCodes(), "unhealthy")
	assert.Zero(t, g.sentinel.Quarantines())
	g.assertRestored(before)
}

// https://github.com/NVIDIA/NVSentinel/pull/1845
func unchangedConditions(t *testing.T, g *guarded) {
	unhealthy := func(timeout string) []warning {
		g.config.Extra["maintenance"] = map[string]any{"healthy_timeout": timeout, "quiet": "1s"}
		got := g.certify()
		assert.Equal(t, "pass", got.Verdict, got.Message)
		return slices.DeleteFunc(got.Warnings, func(w warning) bool { return w.Code != "unhealthy" })
	}
	assert.Empty(t, unhealthy("1m"))

	defer g.sentinel.Hold(lab.MonitorsStart)()
	assert.Equal(t, []warning{{"unhealthy", g.Target().Name + " is handed back unhealthy: it has not started its health monitors since its reboot"}}, unhealthy("2s"))
}

func runsThatDoNotPass(t *testing.T, g *guarded) {
	before := g.marks()
	workload := g.Target().Hold(lab.WorkloadReady)
	cancelled := g.startCertify()
	g.awaitOptOut(g.Trays...)
	cancelled.Signal(syscall.SIGINT)
	assert.Equal(t, "cancelled", cancelled.wait().report().Reason)
	g.assertRestored(before)
	workload()

	// https://github.com/NVIDIA/NVSentinel/issues/1743: a condition stays true for good.
	g.sentinel.Hold(lab.FaultsClear)
	g.config.Extra["maintenance"] = map[string]any{"healthy_timeout": "2s", "quiet": "1s"}
	g.config.Timeouts["domain_ready"] = 6 * time.Second
	g.Target().Arm(lab.Fault{Workload: lab.Unready})
	got := g.certify()
	assert.Equal(t, "fail", got.Verdict)
	assert.Equal(t, "domain_not_ready", got.Reason)
	assert.Contains(t, got.Warnings, warning{"unhealthy", g.Target().Name + " is handed back unhealthy: it has a new fault: GpuNvlinkWatch DCGM_FR_NVLINK_DOWN"})
	g.assertRestored(before)
}

func lateGuards(t *testing.T, g *guarded) {
	before := g.marks()
	meanwhile := func(change func() error) report {
		workload := g.Target().Hold(lab.WorkloadReady)
		run := g.startCertify()
		g.awaitOptOut(g.Trays...)
		require.NoError(t, change())
		workload()
		return run.wait().report()
	}
	got := meanwhile(func() error { return g.Trays[1].Unlabel(g.ctx, lab.Kubectl, lab.LabelManaged) })
	assert.Equal(t, "expired", got.Reason)
	assert.Contains(t, got.Message, "no longer covers "+g.Trays[1].Name)

	got = meanwhile(func() error { return g.sentinel.Trip(g.ctx) })
	assert.Equal(t, "blocked", got.Verdict)
	assert.Equal(t, "breaker_tripped", got.Reason)

	for _, command := range []string{"check", "run", "reboot"} {
		refused := g.run(command, g.Target().Name, "--yes")
		assert.Equal(t, 3, refused.code, command)
		assert.Contains(t, refused.stdout, "circuit breaker is TRIPPED", command)
	}
	g.assertResets()
	g.assertRestored(before)
}

func otherRemediators(t *testing.T, g *guarded) {
	uninstall, err := g.Lab().InstallRemediators(g.ctx)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, uninstall(context.Background())) })

	var check struct {
		Nodes    []struct{ Marks []string }
		Warnings []warning
	}
	g.run("check", g.Target().Name, "-o", "json").decode(&check)
	require.Len(t, check.Warnings, 2)
	assert.Contains(t, check.Warnings[0].Message, `"GPU fatal error ruleset" acts in spite of a window`)
	assert.Contains(t, check.Warnings[1].Message, "no mark stops kured")
	assert.Len(t, check.Nodes[0].Marks, 4)

	before, name := g.marks(), g.Target().Name
	window, finish := g.startWrapped("--node", name)
	during := g.marks()
	maps.DeleteFunc(during, func(key, value string) bool { return before[key] == value || key == name+" annotation rejoin/window" })
	assert.Equal(t, nodeMarks{
		name + " label rejoin/window":                                             "open",
		name + " label " + lab.LabelManaged:                                       "false",
		name + " label remediation.medik8s.io/exclude-from-remediation":           "true",
		name + " annotation cluster-autoscaler.kubernetes.io/scale-down-disabled": "true",
		name + " annotation karpenter.sh/do-not-disrupt":                          "true",
	}, during)
	finish()
	assert.Zero(t, window.wait().code)
	g.assertRestored(before)

	g.sentinel.Raise(name, "DCGM_FR_NVLINK_DOWN")
	g.eventually("the node is quarantined", func() bool { return g.sentinel.Quarantines() == 1 })
	refused := g.run("maintain", "--node", name, "--", "echo", "ran")
	assert.Equal(t, 3, refused.code)
	assert.Contains(t, refused.stderr, "is quarantined by NVSentinel")
	assert.Empty(t, refused.stdout)
}
