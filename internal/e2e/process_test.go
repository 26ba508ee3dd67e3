package e2e

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab/child"
)

const pollInterval = 50 * time.Millisecond

// process is a running rejoin. It has Signal, Kill and Done.
type process struct {
	*child.Process
	t              *testing.T
	ctx            context.Context
	stdout, stderr transcript
}

// result is a finished rejoin. A signal shows in code as 128 plus its number.
type result struct {
	t              *testing.T
	stdout, stderr string
	code           int
}

// transcript is output that can be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (tr *transcript) Write(p []byte) (int, error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.text.Write(p)
}

func (tr *transcript) String() string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.text.String()
}

// startProcess starts rejoin in dir, which is also its home. Of the user's
// environment it gets only PATH, so it cannot find a real cluster.
func startProcess(ctx context.Context, t *testing.T, dir string, env []string, args ...string) *process {
	t.Helper()
	return startProgram(ctx, t, binary(t), dir, env, args...)
}

// startProgram is startProcess for any build of rejoin.
func startProgram(ctx context.Context, t *testing.T, program, dir string, env []string, args ...string) *process {
	t.Helper()
	p := &process{t: t, ctx: ctx}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, &p.stdout, &p.stderr, time.Second
	cmd.Env = slices.Concat([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}, env)
	var err error
	p.Process, err = child.Start(cmd)
	require.NoError(t, err)
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("rejoin %s\nexit %d\nstdout:\n%s\nstderr:\n%s", strings.Join(args, " "), p.ExitCode(), &p.stdout, &p.stderr)
		}
	})
	return p
}

func (p *process) wait() result {
	p.t.Helper()
	select {
	case <-p.Done():
	case <-p.ctx.Done():
		require.FailNow(p.t, "rejoin did not exit")
	}
	return result{p.t, p.stdout.String(), p.stderr.String(), p.ExitCode()}
}

// awaitOutput waits until either stream has shown text.
func (p *process) awaitOutput(text string) {
	p.t.Helper()
	shown := func() bool { return strings.Contains(p.stdout.String()+p.stderr.String(), text) }
	for !shown() {
		select {
		case <-p.Done():
			require.True(p.t, shown(), "rejoin exited without printing %q", text)
		case <-p.ctx.Done():
			require.FailNow(p.t, "rejoin never printed "+text)
		case <-time.After(pollInterval):
		}
	}
}
