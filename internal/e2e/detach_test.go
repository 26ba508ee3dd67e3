package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// background is what --detach prints.
type background struct {
	RunID string `json:"run_id"`
	PID   int
	Log   string
}

// detach runs a command with --detach. The process that it leaves does not outlive the test.
func (b *bench) detach(args ...string) (left background) {
	b.t.Helper()
	r := b.run(append(args, "--detach", "--yes", "-o", "json")...)
	require.Zero(b.t, r.code, r.stderr)
	r.decode(&left)
	b.t.Cleanup(func() {
		if strings.Contains(left.commandLine(), left.RunID) {
			_ = syscall.Kill(left.PID, syscall.SIGKILL)
		}
		if log, err := os.ReadFile(left.Log); err == nil && b.t.Failed() {
			b.t.Logf("%s:\n%s", left.Log, log)
		}
	})
	return left
}

func (p background) proc(file string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.PID, file))
	return string(text)
}

// commandLine is empty once the process has ended.
func (p background) commandLine() string { return p.proc("cmdline") }

func (b *bench) awaitEnd(p background) {
	b.t.Helper()
	b.eventually("the background process has ended", func() bool { return p.commandLine() == "" })
}

func TestDetachedRunGoesOnAloneAndEndsWithItsProcess(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	b.env = []string{"REJOIN_WEBHOOK_URL=http://127.0.0.1:1/hunter2"} // which a single run never calls
	target := b.Target()
	b.run("run", target.Name, "--detach").assertRefused("no terminal to ask at")
	b.run("run", target.Name, "--detach", "--yes", "-o", "isvctl").assertRefused("no verdict")
	b.run("run", target.Name, "--detach", "--yes", "--kubeconfig", "/dev/stdin").assertRefused("could not read /dev/stdin")

	down, boot := b.holdDown(target)
	left := b.detach("run", target.Name)
	assert.Contains(t, left.commandLine(), left.RunID)
	assert.NotContains(t, left.commandLine(), "hunter2")
	assert.Contains(t, left.proc("environ"), "hunter2")
	const session = 5
	assert.Equal(t, fmt.Sprint(left.PID), strings.Fields(left.proc("stat"))[session], "no terminal's hang-up reaches it")
	assert.Regexp(t, left.RunID+` .* running`, b.run("status").stdout)
	down()
	again := b.detach("run", target.Name)
	assert.Equal(t, background{RunID: left.RunID, Log: left.Log}, again, "the same run, and no second process")
	boot()

	b.awaitEnd(left)
	assert.Equal(t, filepath.Join(b.stateDir(), "logs", left.RunID+".log"), left.Log)
	assert.Contains(t, textOf(t, left.Log), "PASS")
	assert.Equal(t, "pass", b.run("report", left.RunID, "-o", "json").report().Verdict)
	b.assertResets(target)
	b.assertNothingLeft()
}

func TestCampaignWhoseTerminalClosedIsResumedInTheBackground(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	p, boot := b.qualifyUntilDown(b.Trays[0], "--until", "5m")
	id := p.announcedRun()
	p.Signal(syscall.SIGHUP)
	plan := strings.Join(strings.Fields(p.wait().stderr), " ")
	assert.Contains(t, plan, "with --detach it goes on")
	assert.Contains(t, plan, "until_too_soon")

	hint := "`rejoin resume " + id + " --detach --config "
	assert.Contains(t, b.run("status").stderr, hint)
	check := b.run("check", b.Trays[1].Name, "-o", "json")
	assert.Contains(t, check.stderr, hint)
	assert.Contains(t, check.stdout, "`rejoin resume "+id+"`", "for whoever has another state folder")
	service := b.startService()
	assert.Contains(t, service.stderr.String(), hint)
	service.Kill()

	unfit := b.run("resume", id, "--detach", "--inventory", "absent.csv")
	assert.Equal(t, 5, unfit.code)
	assert.Regexp(t, `(?s)stands still.*absent\.csv.*rejoin resume`, unfit.stderr)
	assert.Empty(t, unfit.stdout)

	left := b.detach("resume", id)
	assert.NotContains(t, b.run("check", b.Trays[1].Name).stderr, hint)
	require.Zero(t, b.run("pause", id).code)
	boot()
	b.eventually("the first tray has passed", func() bool {
		so, _ := b.statusOf(id)
		return so.Paused && so.tray(b.Trays[0]).Verdict == "pass"
	})
	b.run("cancel", id, "-o", "json").fleet().assertFates(t, b.Trays, "pass", "not_run cancelled")
	b.awaitEnd(left)
	b.assertResets(b.Trays[0])
	b.assertNothingLeft()
}
