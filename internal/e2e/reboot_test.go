package e2e

import (
	"encoding/base64"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/controlplane"
	"github.com/rejoin/rejoin/internal/lab/redfish"
)

func (b *bench) startReboot(tray *lab.Tray) *process {
	b.t.Helper()
	return b.start("reboot", tray.Name, "--yes", "-o", "json")
}

// rebootReport is report for `rejoin reboot`.
func (r result) rebootReport() (decoded report) {
	r.t.Helper()
	r.decode(&decoded)
	require.Equal(r.t, "rejoin.reboot/v1", decoded.Schema)
	r.requireExitFor(decoded.Verdict)
	return decoded
}

// startHarnessProbe makes what NVIDIA's check has running when it calls its reboot_command.
func (b *bench) startHarnessProbe(name string) {
	b.t.Helper()
	_, err := b.CreateDomain(b.ctx, name, 0)
	require.NoError(b.t, err)
	labels := map[string]string{"app": name + "-claim"}
	_, err = b.Lab().As("kubectl-client-side-apply").AppsV1().DaemonSets(b.TenantNamespace).Create(b.ctx, &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: name + "-claim"},
		Spec: appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec: corev1.PodSpec{
				NodeSelector:   map[string]string{lab.LabelRack: b.Name},
				Tolerations:    []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
				ResourceClaims: []corev1.PodResourceClaim{{Name: "imex-channel", ResourceClaimTemplateName: new(name + "-channel")}},
				Containers: []corev1.Container{{
					Name: "claim", Image: "busybox:1.36", Resources: corev1.ResourceRequirements{Claims: []corev1.ResourceClaim{{Name: "imex-channel"}}},
				}},
			},
		}},
	}, metav1.CreateOptions{})
	require.NoError(b.t, err)
	for _, tray := range b.Trays {
		b.eventually("the harness's probe is Ready", func() bool { return lab.PodReady(tray.Pod(lab.WorkloadPod)) })
	}
}

func TestRebootForTheHarness(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	target, peer := b.Trays[0], b.Trays[1]
	b.startHarnessProbe("isv-sdn20-02-0a1b2c3d")
	assert.Equal(t, "domain_busy", b.certify().Reason, "only the reboot alone excuses it")

	began, boot := time.Now(), target.Hold(lab.Booted)
	got := b.startReboot(target).wait().rebootReport()
	assert.True(t, got.Success, got.Message)
	assert.Contains(t, got.warningCodes(), "harness_probe")
	b.assertNothingLeft()

	for _, tray := range []*lab.Tray{target, peer} {
		assert.Equal(t, "clique_locked", b.elsewhere().startReboot(tray).wait().rebootReport().Reason, "the record guards the clique")
	}
	boot()
	b.awaitReturn(began)

	require.NoError(t, peer.RunPod(b.ctx, lab.Pod{Name: "isv-sdn20-02-0a1b2c3d-claim-x", GPU: lab.ByResource}))
	got = b.startReboot(target).wait().rebootReport()
	assert.Equal(t, "domain_busy", got.Reason)
	assert.Contains(t, got.Message, "claim-x")
	b.assertResets(target)
}

func TestRebootExcusesNoOtherDomain(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	b.startHarnessProbe("isv-sdn19-02-0a1b2c3d")
	assert.Equal(t, "domain_busy", b.startReboot(b.Target()).wait().rebootReport().Reason)
	b.assertResets()
}

func TestNothingFiresAfterRebootIsKilled(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	h := lastGuards.arm(b, b.proxy(controlplane.Hidden{}))
	b.startService()
	p := b.startReboot(b.Target())
	h.reach(p)
	run := b.execution(p)
	p.Kill()
	h.release()

	// Temporal gives the dead command up and offers the step again. Nobody takes it.
	b.eventually("the step has timed out", func() bool {
		pending := run.describe().GetPendingActivities()
		require.NotEmpty(t, pending, "somebody has taken the step")
		return pending[0].GetAttempt() > 1
	})
	assert.Equal(t, "cancelled", b.run("cancel", run.id, "-o", "json").rebootReport().Reason)
	b.assertResets()
	b.assertNothingLeft()
}

// A failed request stayed in progress for ever: https://github.com/NVIDIA/NVSentinel/issues/1808
func TestRebootThatTheBMCDoesNotAccept(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	target := b.Target()
	target.BMC.SetReply(redfish.Reject)
	rejected := b.startReboot(target).wait()
	assert.Equal(t, "bmc_rejected", rejected.rebootReport().Reason)
	assert.Contains(t, rejected.stderr, "rejoin: bmc_rejected: "+rejected.rebootReport().Message, "it is all that the harness quotes")

	// A rejection has released the record, so this one is sent.
	target.BMC.SetReply(redfish.Drop)
	assert.Equal(t, "reboot_not_confirmed", b.startReboot(target).wait().rebootReport().Reason)
	b.assertResets(target, target)
	b.assertNothingLeft()
}

// useCommand configures a reboot_command that notes its argument and then runs a script.
func (b *bench) useCommand(script string) (calls func() string) {
	b.config.Extra["reboot_command"] = []string{"sh", "-c", `echo "$0" >> calls; ` + script, "{node}"}
	return func() string {
		text, _ := os.ReadFile(filepath.Join(b.dir, "calls")) // absent until the first
		return string(text)
	}
}

func TestRebootCommandRunsOnceAcrossAKill(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	calls := b.useCommand("sleep 600")
	p := b.startCertify()
	b.eventually("the command runs", func() bool { return calls() != "" })
	p.Kill()
	b.Target().PowerCycle()

	got := b.certify()
	assert.Equal(t, "pass", got.Verdict, got.Message)
	assert.Equal(t, b.Target().Name+"\n", calls())
	b.assertResets()
	b.assertNothingLeft()
}

func TestRebootCommandSucceedsThenFails(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	line := b.Target().Name + "\n"
	calls := b.useCommand("exit 0")
	p := b.startCertify()
	b.eventually("the command runs", func() bool { return calls() != "" })
	b.Target().PowerCycle()
	got := p.wait().report()
	assert.Equal(t, "pass", got.Verdict, got.Message)
	assert.Equal(t, line, calls())

	b.useCommand("echo quota exceeded >&2; exit 7")
	got = b.certify()
	assert.Equal(t, "command_failed", got.Reason)
	assert.Contains(t, got.Message, "quota exceeded")
	assert.Contains(t, got.Message, "the clique is blocked until")
	assert.Equal(t, "clique_locked", b.certify().Reason)
	assert.Equal(t, line+line, calls())
	b.assertResets()
	b.assertNothingLeft()
}

func TestFailingRebootCommandLeaksNoSecret(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	const token = "t0ken-of-the-pdu"
	header := base64.StdEncoding.EncodeToString([]byte("svc:unknown-to-rejoin"))
	b.config.Extra["reboot_command"] = []string{"sh", "reboot.sh", "{node}", token}
	require.NoError(t, os.WriteFile(filepath.Join(b.dir, "reboot.sh"), []byte(`echo "$@"; echo "Authorization: Basic `+header+`"; echo outlet stuck; exit 1`), 0o600))
	service := b.startService()

	ran := b.startCertify().wait()
	assert.Contains(t, ran.report().Message, b.Target().Name+" [redacted] Authorization: Basic [redacted] outlet stuck")
	places := map[string]string{"the command's output": ran.stdout + ran.stderr, "the worker's log": service.stderr.String()}
	run := execution{b.console(), ran.report().RunID}
	history, err := proto.Marshal(run.history(run.id, ""))
	require.NoError(t, err)
	require.Contains(t, string(history), "outlet stuck", "payloads can be searched")
	places["the history"] = string(history)
	maps.Copy(places, filesIn(t, b.stateDir()))
	for place, text := range places {
		assert.False(t, strings.Contains(text, token) || strings.Contains(text, header), "%s holds a secret", place)
	}
}

// stepOutput requires what NVIDIA's harness needs of a step, and returns its error_type.
func (r result) stepOutput() (errorType string) {
	r.t.Helper()
	var step struct {
		Success   *bool
		Platform  string
		Error     string
		ErrorType string `json:"error_type"`
	}
	r.decode(&step)
	require.NotNil(r.t, step.Success)
	assert.Equal(r.t, "kubernetes", step.Platform)
	assert.Equal(r.t, *step.Success, r.code == 0, "exit code %d", r.code)
	assert.Equal(r.t, *step.Success, step.Error == "")
	return step.ErrorType
}

func TestISVCTLGetsOneObjectOnEveryPath(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	node := b.Target().Name
	step := func(args ...string) *process { return b.start(append(args, "-o", "isvctl")...) }
	for _, args := range [][]string{
		{}, {"rum"}, {"run"}, {"run", node, "--bogus"}, {"run", node, "--help"}, {"run", node}, {"run", "No Node", "-y"},
		{"run", node, "-y", "--wait", "soon"}, {"run", node, "-y", "--inventory", "nowhere"}, {"status"}, {"report", "nowhere"},
	} {
		assert.Equal(t, "invalid_request", step(args...).wait().stepOutput(), "%q", args)
	}
	assert.Equal(t, "node_not_found", step("run", "nowhere", "-y").wait().stepOutput())
	assert.Empty(t, step("run", node, "--dry-run").wait().stepOutput())

	stop, planning := b.newTrap()
	b.Target().BMC.OnRead(func(string) { stop() })
	p := step("run", node, "-y")
	planning.reach(p)
	p.Signal(syscall.SIGTERM)
	assert.Equal(t, "cancelled", p.wait().stepOutput())
	planning.release()

	h := formation.arm(b, nil)
	for _, c := range []struct {
		signal os.Signal
		want   string
	}{{syscall.SIGTERM, "still_running"}, {os.Interrupt, "cancelled"}} {
		p = step("run", node, "-y")
		h.reach(p)
		p.Signal(c.signal)
		assert.Equal(t, c.want, p.wait().stepOutput())
	}
	h.release()
	b.assertResets()
	assert.Empty(t, step("run", node, "-y").wait().stepOutput())
}

func TestISVCTLTakesASkipForSuccess(t *testing.T) {
	t.Parallel()
	b := stage(t, named(t, "host-managed"))
	skipped := b.run("run", b.Target().Name, "-y", "-o", "isvctl")
	assert.Empty(t, skipped.stepOutput())
	assert.Contains(t, skipped.stdout, `"skipped": true`)
}

// Every command has its plan before any may take the lock.
func TestOfRivalRebootsOneIsSent(t *testing.T) {
	t.Parallel()
	rack := newBench(t, briskRack)
	var rivals []*process
	var holds []hold
	for _, tray := range []*lab.Tray{rack.Trays[0], rack.Trays[0], rack.Trays[1]} {
		defer tray.Hold(lab.Booted)()
		b := rack.elsewhere()
		holds = append(holds, locking.arm(b, b.proxy(controlplane.Hidden{})))
		rivals = append(rivals, b.startReboot(tray))
	}
	for i, h := range holds {
		h.reach(rivals[i])
	}
	for _, h := range holds {
		h.release()
	}

	var reasons []string
	for _, p := range rivals {
		reasons = append(reasons, p.wait().rebootReport().Reason)
	}
	assert.ElementsMatch(t, []string{"", "clique_locked", "clique_locked"}, reasons)
	assert.Equal(t, 1, rack.Trays[0].BMC.Counts().Resets+rack.Trays[1].BMC.Counts().Resets)
	rack.assertNothingLeft()
}
