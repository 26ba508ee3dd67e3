package bmc

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/config"
)

var node = Machine{Node: "n1"}

// scripted returns a driver whose command is a script, and where it runs.
func scripted(t *testing.T, script string, args ...string) (r *rig, dir string) {
	dir = t.TempDir()
	return newRig(t, func(c *config.Config) {
		c.File, c.Inventory = filepath.Join(dir, "rejoin.yaml"), filepath.Join(dir, "inventory.csv")
		c.RebootCommand = append([]string{"sh", "-c", script, "sh"}, args...)
	}), dir
}

func contents(t *testing.T, dir, name string) string {
	data, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	return string(data)
}

func TestCommandRunsOnceWithItsArgumentsAsWritten(t *testing.T) {
	r, dir := scripted(t, `printf '%s|' "$@" >>calls`, "--id={node}", "$HOME; *")
	system := r.identify(node)
	assert.Equal(t, []string{MethodCommand, ProofNone}, []string{system.Method, system.Proof})
	require.NoFileExists(t, filepath.Join(dir, "calls"))
	for range 2 {
		assert.Equal(t, Accepted, r.Reset(t.Context(), system, allClear).Outcome)
	}
	assert.Equal(t, "--id=n1|$HOME; *|", contents(t, dir, "calls"))
	r.refuse(Machine{Node: "--all"}, CommandFailed, "not a node name")
}

func TestCommandDoesNotRunOnceItsTimeHasPassed(t *testing.T) {
	r, dir := scripted(t, "touch ran")
	system := r.identify(node)
	assert.Equal(t, NotSent, r.Reset(t.Context(), system, func() error { return assert.AnError }).Outcome)
	assert.NoFileExists(t, filepath.Join(dir, "ran"))
}

func TestCommandSeesNoPassword(t *testing.T) {
	t.Setenv(config.PasswordVariable, password)
	t.Setenv("N2_PASSWORD", password)
	t.Setenv("TEMPORAL_TLS_CLIENT_KEY_DATA", password)
	t.Setenv("TEMPORAL_GRPC_META_AUTHORIZATION", password)
	t.Setenv("CLOUD_REGION", "north")
	r, dir := scripted(t, "env >environment")
	require.NoError(t, os.WriteFile(r.cfg.Inventory, []byte("node,password_env\nn1,\nn2,N2_PASSWORD\n"), 0o600))
	r.reboot(node)
	assert.Contains(t, contents(t, dir, "environment"), "CLOUD_REGION=north")
	assert.NotContains(t, contents(t, dir, "environment"), password)
}

func TestCommandThatFailsMayHaveRebooted(t *testing.T) {
	for script, want := range map[string]string{
		"echo no quota >&2; exit 3":                 "exit status 3; its output: no quota",
		"kill -s KILL $$":                           "signal: killed",
		"echo " + password + "; exit 1":             "[redacted]",
		"yes | head -c 1000000; echo cause; exit 1": "y y cause",
	} {
		r, _ := scripted(t, script)
		reply := r.reboot(node)
		require.Equal(t, Unknown, reply.Outcome, script)
		assert.Equal(t, CommandFailed, reply.Err.Kind)
		assert.Contains(t, reply.Err.Message, want)
		assert.Less(t, len(reply.Err.Message), maxOutputBytes+200)
	}

	r, _ := scripted(t, "sleep 600")
	r.cfg.RebootCommandTimeout = 2 * time.Second
	reply := r.reboot(node)
	require.Equal(t, Unknown, reply.Outcome)
	assert.Contains(t, reply.Err.Message, "was killed after 2s")
}

func TestCommandThatCannotStart(t *testing.T) {
	program := filepath.Join(t.TempDir(), "reboot")
	r := newRig(t, func(c *config.Config) { c.RebootCommand = []string{program, "{node}"} })
	r.refuse(node, CommandFailed, "no such file")
	require.NoError(t, os.WriteFile(program, []byte("exit 0\n"), 0o700))
	reply := r.reboot(node)
	require.Equal(t, NotSent, reply.Outcome)
	assert.Contains(t, reply.Err.Fix, "#! line")
}

// lingering starts a grandchild that holds the pipe $1 open for as long as it lives.
const lingering = `(echo started; exec sleep 600) >"$1" & wait`

// awaitDeath calls kill once the grandchild has started, and returns when it is gone.
func awaitDeath(t *testing.T, pipe string, kill func()) {
	file, err := os.Open(pipe)
	require.NoError(t, err)
	defer file.Close()
	output := bufio.NewReader(file)
	line, _ := output.ReadString('\n')
	require.Equal(t, "started\n", line)
	kill()
	_ = file.SetReadDeadline(time.Now().Add(30 * time.Second))
	_, err = output.ReadByte()
	assert.Equal(t, io.EOF, err)
}

func newPipe(t *testing.T) string {
	pipe := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	return pipe
}

func TestCancellingKillsTheCommandsChildren(t *testing.T) {
	pipe := newPipe(t)
	r, _ := scripted(t, lingering, pipe)
	ctx, cancel := context.WithCancel(t.Context())
	system, replies := r.identify(node), make(chan Reply, 1)
	go func() { replies <- r.Reset(ctx, system, allClear) }()
	awaitDeath(t, pipe, cancel)
	assert.Equal(t, Unknown, (<-replies).Outcome)
}

func TestCommandsChildrenDieWithTheWorker(t *testing.T) {
	if pipe := os.Getenv("WORKER_PIPE"); pipe != "" {
		r, _ := scripted(t, lingering, pipe)
		r.reboot(node)
		return
	}
	pipe := newPipe(t)
	worker := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	worker.Env = append(os.Environ(), "WORKER_PIPE="+pipe, "TMPDIR="+t.TempDir())
	require.NoError(t, worker.Start())
	awaitDeath(t, pipe, func() { _ = worker.Process.Kill() })
	_ = worker.Wait()
}
