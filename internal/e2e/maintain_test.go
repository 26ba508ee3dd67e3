package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/controlplane"
)

type windowState struct {
	Schema    string   `json:"schema"`
	RunID     string   `json:"run_id"`
	Success   bool     `json:"success"`
	State     string   `json:"state"`
	Expired   bool     `json:"expired"`
	Nodes     []string `json:"nodes"`
	Marks     []string `json:"marks"`
	Unhealthy []string `json:"unhealthy"`
}

func (r result) window() (decoded windowState) {
	r.t.Helper()
	r.decode(&decoded)
	require.Equal(r.t, "rejoin.window/v1", decoded.Schema)
	require.Zero(r.t, r.code)
	return decoded
}

// startWrapped returns once a command runs inside a window. It ends at finish, or with the test.
func (b *bench) startWrapped(flags ...string) (window *process, finish func()) {
	b.t.Helper()
	busy := filepath.Join(b.t.TempDir(), "busy")
	require.NoError(b.t, os.WriteFile(busy, nil, 0o600))
	window = b.start(slices.Concat([]string{"maintain"}, flags, []string{"--", "sh", "-c", `echo at work; while [ -e "$0" ]; do sleep 0.1; done`, busy})...)
	window.awaitOutput("at work")
	return window, func() { require.NoError(b.t, os.Remove(busy)) }
}

func TestOverlappingWindowsRestoreWhatWasThere(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 4})
	bare, managed, excused, changed := b.Trays[0], b.Trays[1], b.Trays[2], b.Trays[3]
	require.NoError(t, managed.Label(b.ctx, lab.Kubectl, lab.LabelManaged, "true"))
	require.NoError(t, excused.Label(b.ctx, lab.Kubectl, lab.LabelManaged, "false"))
	before := b.marks()

	plan := b.run("maintain", "--rack", b.Name, "--dry-run", "-o", "json").window()
	assert.Equal(t, "planned", plan.State)
	assert.Len(t, plan.Nodes, 4)
	assert.Equal(t, []string{"label " + lab.LabelManaged + "=false"}, plan.Marks)
	b.assertRestored(before)

	first, finish := b.startWrapped("--rack", b.Name)
	second, _ := b.elsewhere().startWrapped("--node", managed.Name+","+excused.Name)
	require.NoError(t, changed.Label(b.ctx, lab.Kubectl, lab.LabelManaged, "mine"))
	before[changed.Name+" label "+lab.LabelManaged] = "mine"
	finish()
	got := first.wait()
	assert.Zero(t, got.code)
	assert.Equal(t, "at work\n", got.stdout)
	between := b.marks()
	assert.NotContains(t, between, bare.Name+" label "+lab.LabelManaged)
	assert.Equal(t, "false", between[managed.Name+" label "+lab.LabelManaged], "the second window still holds it")

	second.Signal(syscall.SIGTERM)
	assert.Equal(t, 128+int(syscall.SIGTERM), second.wait().code)
	b.assertRestored(before)

	assert.Equal(t, 7, b.run("maintain", "--node", bare.Name, "--", "sh", "-c", "exit 7").code)
	b.assertRestored(before)
}

func windowOfAWorkerService(t *testing.T, b *guarded) {
	before := b.marks()
	b.start("worker").awaitOutput("serving the task queue")

	open := b.run("maintain", "--selector", lab.LabelRack+"="+b.Name, "-o", "json").window()
	assert.Equal(t, "open", open.State)
	b.awaitOptOut(b.Trays...)
	assert.Equal(t, "open", b.run("status", open.RunID, "-o", "json").window().State)
	assert.Contains(t, b.run("status").stdout, open.RunID)
	closed := b.run("maintain", "--end", open.RunID, "-o", "json").window()
	assert.Equal(t, "closed", closed.State)
	assert.False(t, closed.Expired)
	b.assertRestored(before)

	b.Target().Inject(lab.Fault{NeverReady: true})
	short := b.run("maintain", "--rack", b.Name, "--for", "15s", "-o", "json").window()
	expired := b.run("resume", short.RunID, "-o", "json").window()
	assert.True(t, expired.Expired)
	assert.Equal(t, []string{b.Target().Name}, expired.Unhealthy)
	b.assertRestored(before)
}

func windowOfAKilledCommand(t *testing.T, b *guarded) {
	before := b.marks()
	window, _ := b.startWrapped("--rack", b.Name, "--for", "12s")
	window.Kill()
	b.eventually("check warns of the window", func() bool {
		return strings.Contains(b.run("check", b.Target().Name).stdout, "window_expired")
	})
	assert.Contains(t, b.run("clean", "--dry-run").stdout, fmt.Sprintf("would remove the window marks on %s, %s", b.Trays[0].Name, b.Trays[1].Name))
	assert.True(t, optedOut(b.Trays...))

	b.elsewhere().start("worker").awaitOutput("removed the window marks")
	b.assertRestored(before)

	window, _ = b.startWrapped("--rack", b.Name, "--for", "12s")
	window.Kill()
	b.eventually("clean removes the marks", func() bool { return strings.Contains(b.run("clean").stdout, "removed the window marks") })
	b.assertRestored(before)
}

func TestCommandThatItsWindowDidNotWaitForIsNoSuccess(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 1})
	opening := atRequest("marking the node", call{"patch", "nodes", ""}).arm(b, b.proxy(controlplane.Hidden{}))
	window := b.start("maintain", "--node", b.Target().Name, "--", "echo", "done")
	opening.reach(window)
	b.execution(window).signal("end")
	opening.release()

	got := window.wait()
	assert.Empty(t, got.stdout)
	assert.NotZero(t, got.code)
	assert.Contains(t, got.stderr, "it was not run")
	b.assertNothingLeft()
}

func TestMaintainRefusesWhatItCannotDo(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 1})
	node := b.Target().Name
	for says, c := range map[string]struct {
		args string
		code int
	}{
		"no nodes were chosen":       {"-- true", 2},
		"needs a worker service":     {"--node " + node, 2},
		"put -- before the command":  {"--node " + node + " true", 2},
		"no window was opened":       {"--node " + node + " -- no-such-program", 2},
		"must be a positive":         {"--node " + node + " --for 0s -- true", 2},
		"is not a label selector":    {"--selector a=(b -- true", 2},
		`is no rack "nowhere"`:       {"--rack nowhere -- true", 2},
		"the cluster has no node n9": {"--node n9 -- true", 3},
		`there is no run "w"`:        {"--end w", 2},
	} {
		got := b.run(append([]string{"maintain"}, strings.Fields(c.args)...)...)
		assert.Equal(t, c.code, got.code, c.args)
		assert.Contains(t, got.stderr, says)
		assert.Empty(t, got.stdout, c.args)
	}
	b.assertNothingLeft()
}
