package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/redfish"
	"github.com/rejoin/rejoin/internal/lab/scenario"
)

// ownTests names the scenarios that a test of their own plays.
var ownTests = []string{"healthy", "no-timestamp", "daemon-crashloop"}

// further holds what some scenarios promise beyond their outcome.
var further = map[string]func(*bench, report){
	"skewed-clock":           trueTimes,
	"skewed-clock-behind":    trueTimes,
	"flap":                   trueTimes,
	"driver-manager-cordon":  trueTimes,
	"rebuilt-domain":         domainReplaced,
	"rebuilt-domain-renamed": domainReplaced,
	"feature-file-deleted": func(b *bench, got report) {
		assert.Greater(b.t, got.Stages["clique_label_republished"].ElapsedSeconds, got.Stages["daemon_rescheduled"].ElapsedSeconds)
	},
	"host-imex-running": func(b *bench, got report) {
		assert.Equal(b.t, "driverManaged", got.OwnershipMode)
		assert.Contains(b.t, got.diagnosis("daemon_rescheduled").LastState, "running, not ready")
	},
	"label-missing":              indicts("clique_label_republished", "GPU feature discovery"),
	"fabric-unattached":          indicts("clique_label_republished", "GPU feature discovery"),
	"plugin-crashloop":           indicts("daemon_rescheduled", "DRA driver's kubelet plugin"),
	"plugin-crashloop-publisher": indicts("clique_label_republished", "DRA driver's kubelet plugin"),
	"duplicate-entry": func(b *bench, got report) {
		assert.Contains(b.t, got.diagnosis("domain_ready").Message, "stale")
	},
	"leftover-domain-label": func(b *bench, _ report) {
		assert.NotEmpty(b.t, b.Target().Node().Labels[lab.LabelDomain], "the other domain's label")
	},
	"dies-recovered":      neverAlive,
	"dies-recovered-peer": neverAlive,
	"gpu-driver-changed":  namesPeersDriver,
	"gpu-driver-differs": func(b *bench, got report) {
		namesPeersDriver(b, got)
		for _, tray := range b.Trays {
			checked := b.run("check", tray.Name)
			checked.requireExitFor("blocked")
			assert.Contains(b.t, checked.stdout, "driver_mismatch", "rejoin check %s", tray.Name)
		}
	},
	"links-late": func(b *bench, got report) {
		linksProved(b, got)
		assert.Greater(b.t, got.check("peers_connected").ElapsedSeconds, got.Stages["reboot_confirmed"].ElapsedSeconds+8)
	},
	"links-one-way": func(b *bench, got report) {
		target, peer := b.Target().Name, b.Trays[1].Name
		assert.Subset(b.t, evidence[[]link](b.t, got, "links"), []link{{target, peer, "INVALID"}, {peer, target, lab.Connected}})
	},
	"never-back":           neverBack("", ""),
	"stuck-in-firmware":    neverBack("OEM", redfish.PCIEnumeration),
	"kernel-hang":          neverBack("OSRunning", ""),
	"links-mixed-versions": linksProved,
	"links-flood":          linksUnproven,
	"links-unreadable":     linksUnproven,
	"task-fails":           endsPromptly,
	"task-fails-later":     endsPromptly,
	"wrong-password": func(b *bench, _ report) {
		assert.Equal(b.t, 1, b.Target().BMC.Counts().FailedLogins)
	},
}

func TestScenarios(t *testing.T) {
	t.Parallel()
	for name := range further {
		named(t, name)
	}
	for _, s := range scenario.All() {
		if s.Needs != "" || slices.Contains(ownTests, s.Name) {
			continue
		}
		t.Run(s.Name, func(t *testing.T) {
			t.Parallel()
			b, got := play(t, s)
			for _, i := range got.Interventions {
				assert.WithinRange(t, i.At, b.Target().Recovery().Reset, time.Now(), i.What)
			}
			if check := further[s.Name]; check != nil {
				check(b, got)
			}
		})
	}
}

func trueTimes(b *bench, got report) { b.assertTimes(got, b.Target(), timeTolerance) }

func neverAlive(b *bench, got report) {
	assert.Contains(b.t, []string{"fail", "unproven"}, got.statuses()["node_alive"])
}

func namesPeersDriver(b *bench, got report) { assert.Contains(b.t, got.Message, lab.GPUDriver) }

func endsPromptly(b *bench, got report) {
	assert.False(b.t, got.RebootConfirmed)
	assert.Less(b.t, time.Since(b.Target().Truth()[0].At), b.config.Timeouts["reboot_confirmed"], "the time since the rack was built")
}

func domainReplaced(b *bench, got report) {
	type domain struct{ UID string }
	before, after := evidence[domain](b.t, got, "domain_before"), evidence[domain](b.t, got, "domain_after")
	assert.NotEqual(b.t, before.UID, after.UID)
	assert.NotEmpty(b.t, after.UID)
}

func indicts(stage, component string) func(*bench, report) {
	return func(b *bench, got report) { assert.Equal(b.t, component, got.diagnosis(stage).Component) }
}

// quickPair is the smallest rack, and the shortest reboot.
func quickPair() lab.RackSpec { return lab.RackSpec{Trays: 2, Timing: lab.Timing{Quick: true}} }

var passes = scenario.Outcome{Verdict: "pass", Resets: 1}

func TestSecondRunInACliqueIsRefused(t *testing.T) {
	t.Parallel()
	b := newBench(t, quickPair())
	peer := b.Trays[1]
	boot := peer.Hold(lab.Booted)
	first := b.elsewhere().startCertify(peer.Name)
	require.NoError(t, peer.Await(b.ctx, lab.PowerLost))

	got, want := b.certify(), named(t, "two-runs").Want
	assert.Equal(t, want.Verdict+" "+want.Reason, got.Verdict+" "+got.Reason, got.Message)

	boot()
	assert.Equal(t, "pass", first.wait().report().Verdict, "the first run")
	b.assertResets(peer)
	b.assertNothingLeft()
}

func TestIndirectEvidenceIsAnnouncedInThePlan(t *testing.T) {
	t.Parallel()
	s := named(t, "no-timestamp")
	b := stage(t, s)
	plan := b.run("run", b.Target().Name, "--dry-run")
	assert.Contains(t, plan.stdout, "indirect_evidence")
	assert.Contains(t, plan.stdout, "GFD_NO_TIMESTAMP", "the fix")
	b.assertResets()

	got := b.certify()
	b.assertOutcome(got, s.Want)
	assert.Greater(t, got.Stages["clique_label_republished"].ElapsedSeconds, time.Minute.Seconds(), "discovery must outlast its period")
}

func TestFailureExplainsItselfAlsoWhileWaiting(t *testing.T) {
	t.Parallel()
	s := named(t, "daemon-crashloop")
	b := stage(t, s)
	b.config.Timeouts["daemon_rescheduled"], b.config.Timeouts["domain_ready"] = 25*time.Second, 25*time.Second
	result := b.startCertify().wait()
	got := result.report()
	b.assertOutcome(got, s.Want)

	d := got.diagnosis("daemon_rescheduled")
	assert.Equal(t, "compute-domain daemon", d.Component)
	assert.Contains(t, d.LastState, "last exit code 1")
	assert.Contains(t, strings.Join(d.Events, "\n"), "BackOff: Back-off restarting failed container")
	assert.Contains(t, d.Log, lab.CrashCause)
	assert.Regexp(t, `^rejoin bundle `, d.Command, "the pod has gone")
	assert.Regexp(t, `daemon_rescheduled waiting: .*compute-domain daemon: waiting, CrashLoopBackOff.*last exit code 1`, result.stderr)
	assert.NotRegexp(t, `CrashLoopBackOff.*CrashLoopBackOff|domain_ready waiting: .*CrashLoopBackOff`, result.stderr, "said twice")
}

func TestInterventionOutlivesTheWorker(t *testing.T) {
	t.Parallel()
	b := newBench(t, quickPair())
	target := b.Target()
	boot := target.Hold(lab.Booted)
	first := b.startCertify()
	b.await(lab.PowerLost)
	require.NoError(t, target.Cordon(b.ctx, lab.Kubectl))
	require.NoError(t, target.Uncordon(b.ctx, lab.Kubectl))
	first.awaitOutput("intervention:")
	first.Kill()
	boot()

	got := b.certify()
	b.assertOutcome(got, named(t, "uncordon").Want)
	require.Len(t, got.Interventions, 1)
	assert.Equal(t, intervention{What: "cordoned", Object: "node " + target.Name, Manager: "kubectl", At: got.Interventions[0].At}, got.Interventions[0])
}

// A reset can take effect late, and the old boot works on until it does.
func TestContainerOfTheOldBootIsOldEvenIfItCameAfterTheBaseline(t *testing.T) {
	t.Parallel()
	s := named(t, "daemon-stale")
	s.Rack = quickPair()
	s.Rack.Fault.OnReset = lab.IgnoresReset
	b := stage(t, s)
	target := b.Target()
	run := b.startCertify()
	run.awaitOutput("reboot done")

	now := time.Now()
	target.Inject(lab.Fault{Daemon: lab.CrashesThrice})
	require.NoError(t, target.AwaitAfter(b.ctx, lab.DaemonReady, now))
	target.Arm(lab.Fault{Daemon: lab.Stale})
	target.SetTiming(lab.Timing{})
	target.PowerCycle()
	b.assertOutcome(run.wait().report(), s.Want)
}

func TestSecondBootIsFoundThoughNobodyWatched(t *testing.T) {
	t.Parallel()
	b := newBench(t, quickPair())
	target := b.Target()
	boot := target.Hold(lab.Booted)
	first := b.startCertify()
	first.awaitOutput("reboot done")
	first.Kill()
	boot()
	b.await(lab.PowerLost, lab.WorkloadReady)

	now := time.Now()
	target.PowerCycle()
	require.NoError(t, target.AwaitAfter(b.ctx, lab.Booted, now))
	b.assertOutcome(b.certify(), named(t, "second-reboot").Want)
}

func TestWhatElseTheRebootChangedIsAWarning(t *testing.T) {
	t.Parallel()
	spec := quickPair()
	spec.Driver.GPUs, spec.Fault = true, lab.Fault{Kernel: "6.14.0-1002-nvidia-64k", LostGPUs: 1}
	b := newBench(t, spec)
	got := b.certify()
	b.assertOutcome(got, passes)
	assert.Subset(t, got.Warnings, []warning{
		{"node_changed", "the kernel was 6.8.0-1028-nvidia-64k and is now 6.14.0-1002-nvidia-64k"},
		{"node_changed", "the number of GPUs was 4 and is now 3"},
		{"node_changed", "the number of devices of gpu.nvidia.com was 4 and is now 3"},
	})
}

func TestSiteCanNameItsAutomaticManagers(t *testing.T) {
	t.Parallel()
	s := named(t, "uncordon-remediator")
	s.Rack = quickPair()
	b := stage(t, s)
	b.config.Extra["automatic_managers"] = []string{"fault-quarantine"}
	want := passes
	want.Warning = "unexplained_change"
	b.assertOutcome(b.certify(), want)
}
