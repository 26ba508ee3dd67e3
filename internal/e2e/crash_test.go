package e2e

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/controlplane"
	"github.com/rejoin/rejoin/internal/lab/scenario"
)

func TestKillInEveryStep(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	b.config.Settle = longSettle
	proxy := b.proxy(controlplane.Hidden{})
	runs, release := map[string]bool{}, func() {}
	for _, m := range []moment{locking, drainCheck, halfAProbe, formation, lastGuards, requesting, nodeDown, recovering, settling, cleaningUp, releaseLock} {
		t.Log(m.name)
		h := m.arm(b, proxy)
		release()
		p := b.startCertify()
		h.reach(p)
		runs[p.announcedRun()] = true
		p.Kill()
		release = h.release
	}
	release()

	got := b.certify()
	b.assertOutcome(got, passes)
	assert.Equal(t, map[string]bool{got.RunID: true}, runs, "one run throughout")
}

func TestKillBetweenRecordAndRequest(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	b.config.Timeouts["reboot_confirmed"] = 8 * time.Second
	p, release := b.startUntil(recording, b.proxy(controlplane.Hidden{}))
	p.Kill()
	release()
	b.eventually("the record is written", func() bool { return len(b.leases("record")) == 1 })

	got := b.certify()
	b.assertOutcome(got, scenario.Outcome{Verdict: "error", Reason: "reboot_not_confirmed", Mentions: "may not have been sent"})

	b.config = b.Config()
	b.assertOutcome(b.certify(), passes)
}

// The worker is down from a moment on, through the recovery and past the timeouts.
func TestLongOutage(t *testing.T) {
	t.Parallel()
	const timeout = 15 * time.Second
	for _, c := range []struct {
		name   string
		from   moment
		skew   time.Duration
		late   lab.Step
		reason string
	}{
		{name: "in time", from: nodeDown},
		{name: "in time, clock ahead", from: requesting, skew: time.Hour},
		{name: "in time, clock behind", from: nodeDown, skew: -time.Hour},
		{name: "late boot", from: requesting, late: lab.Booted, reason: "reboot_not_confirmed"},
		{name: "late workload, clock behind", from: nodeDown, skew: -time.Hour, late: lab.WorkloadReady, reason: "domain_not_ready"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			spec := briskRack
			spec.ClockSkew = c.skew
			b := newBench(t, spec)
			b.limitStages(timeout)
			p, release := b.startUntil(c.from, nil)
			p.Kill()
			goOn := func() {}
			if c.late != "" {
				goOn = b.Target().Hold(c.late)
			}
			release()
			b.await(lab.PowerLost)
			if c.late != lab.Booted {
				b.await(lab.Booted)
			}
			b.pauseUntil(time.Now().Add(timeout + 6*time.Second)) // past any doubt about the timestamps
			goOn()
			b.await(lab.DomainReady, lab.WorkloadReady)

			got := b.certify()
			assert.Equal(t, c.reason, got.Reason, got.Message)
			assert.Equal(t, c.late == "", got.Success)
			assert.Contains(t, got.warningCodes(), "observation_gap")
			b.assertTimes(got, b.Target(), 4*time.Second)
			b.assertResets(b.Target())
			b.assertNothingLeft()
		})
	}
}

// A stop leaves the run as a kill does, and says so.
func TestStopAndResume(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	first, boot := b.startUntil(nodeDown, nil)
	id := first.announcedRun()
	first.Signal(syscall.SIGTERM)
	stopped := first.wait()
	assert.Equal(t, "still_running", stopped.report().Reason)
	assert.Contains(t, stopped.stderr, "rejoin resume "+id)
	assertQuietLog(t, stopped.stderr)

	// Reading needs no worker, and starts none.
	assert.Regexp(t, id+` .* stalled`, b.run("status").stdout)
	var shown report
	status := b.run("status", id, "-o", "json")
	status.decode(&shown)
	assert.Zero(t, status.code)
	assert.NotNil(t, shown.RebootRequestedAt)
	assert.Contains(t, status.stderr, "no worker is polling")
	assert.Equal(t, "still_running", b.run("report", id, "-o", "json").report().Reason)
	assert.NotContains(t, b.output("clean", "--dry-run"), id, "a stalled run is alive")

	waited := b.certify(b.Target().Name, "--wait", "2s")
	assert.Equal(t, "still_running", waited.Reason)
	assert.Equal(t, id, waited.RunID)

	boot()
	resumed := b.run("resume", id, "-o", "json")
	b.assertOutcome(resumed.report(), passes)
	assertQuietLog(t, resumed.stderr)
	assert.JSONEq(t, resumed.stdout, b.run("report", id, "-o", "json").stdout)
}

func TestSecondCommandTakesOver(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	first, boot := b.startUntil(nodeDown, nil)
	host := b.console().address
	second := b.startCertify()
	require.Equal(t, first.announcedRun(), second.announcedRun())
	assert.Equal(t, host, b.console().address, "it uses the first one's server")

	first.Signal(syscall.SIGHUP)
	assertQuietLog(t, first.wait().stderr)
	boot()
	ended := second.wait()
	b.assertOutcome(ended.report(), passes)
	assertQuietLog(t, ended.stderr)
}

func TestSwitchBetweenWorkersOnAnExternalTemporal(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	server := b.elsewhere()
	server.env = []string{"REJOIN_TEMPORAL_TASK_QUEUE=unused"}
	server.startService()
	ui := server.console()
	b.env = []string{"REJOIN_TEMPORAL_ADDRESS=" + ui.address}
	startWorker := func() *process {
		host := b.elsewhere()
		host.env = b.env
		return host.startService()
	}

	boot, daemon := b.Target().Hold(lab.Booted), recovering.arm(b, nil).release
	first := startWorker()
	command := b.startCertify()
	run := execution{ui, command.announcedRun()}
	run.awaitActivity("ConfirmReboot")

	second := startWorker()
	first.Signal(syscall.SIGTERM)
	stopped := first.wait()
	assert.Zero(t, stopped.code)
	assertQuietLog(t, stopped.stderr)
	handed := run.awaitAttempt("ConfirmReboot", 2).GetLastFailure()
	assert.Equal(t, "HandedOver", handed.GetApplicationFailureInfo().GetType(), "it did not wait for a timeout: %v", handed)

	boot()
	run.awaitActivity("AwaitDomain")
	second.Kill()
	daemon()
	startWorker()
	b.assertOutcome(command.wait().report(), passes)
}

func TestUndeliveredResultIsPrintedOnce(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	service := b.startService()
	p, boot := b.startUntil(nodeDown, nil)
	run := b.execution(p)
	p.Kill()
	boot()
	require.NoError(t, run.GetWorkflow(b.ctx, run.id, "").Get(b.ctx, nil))

	got := b.certify()
	assert.Equal(t, run.id, got.RunID)
	assert.Contains(t, got.Message, run.id+", of ", "it says that it is old")
	b.assertOutcome(got, passes)

	assert.NotEqual(t, run.id, b.certify().RunID)
	b.assertResets(b.Target(), b.Target())
	assertQuietLog(t, service.stderr.String())
}

func TestPermissionExpiresWhileTheWorkerIsDown(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	h := formation.arm(b, nil)
	p := b.startCertify(b.Target().Name, "--until", "2s")
	h.reach(p)
	p.Kill()
	b.pauseUntil(time.Now().Add(2 * time.Second))
	h.release()

	b.assertOutcome(b.certify(), scenario.Outcome{Verdict: "blocked", Reason: "expired"})
}

func TestCommandWithOtherTermsDoesNotAttach(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	p, boot := b.startUntil(nodeDown, nil)
	p.Kill()
	boot()

	other := b.run("run", b.Target().Name, "--domain", "train/llm", "--yes")
	assert.Equal(t, 2, other.code)
	assert.Contains(t, other.stderr, "was started with another --domain")
	b.assertOutcome(b.certify(), passes)
}
