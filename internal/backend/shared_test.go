//go:build !slim

package backend

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/rejoin/rejoin/internal/state"
)

const (
	patience = time.Minute
	tick     = 20 * time.Millisecond
	anyPort  = "127.0.0.1:0"
	// hostEnv makes the test binary a command that hosts that state folder.
	hostEnv = "BACKEND_TEST_HOST"
)

func TestMain(m *testing.M) {
	if path := os.Getenv(hostEnv); path != "" {
		hostUntilEOF(path)
		return
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "TEMPORAL_") {
			_ = os.Unsetenv(name)
		}
	}
	os.Exit(m.Run())
}

func hostUntilEOF(path string) {
	dir, err := state.Open(path)
	if err != nil {
		panic(err)
	}
	b, err := Connect(context.Background(), Options{State: dir, UIListen: anyPort})
	if err != nil {
		panic(err)
	}
	defer b.Close()
	fmt.Println("hosting")
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// spawnHost starts another process that hosts dir, and returns the two ways to end it.
func spawnHost(t *testing.T, dir *state.Dir) (exit, kill func()) {
	t.Helper()
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), hostEnv+"="+dir.Path())
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	kill = func() { _ = cmd.Process.Kill(); _ = cmd.Wait() }
	t.Cleanup(kill)
	require.True(t, bufio.NewScanner(stdout).Scan(), &stderr)
	return func() {
		_ = stdin.Close()
		assert.NoError(t, cmd.Wait())
		assert.Empty(t, stderr.String())
	}, kill
}

func newDir(t *testing.T) *state.Dir {
	t.Helper()
	dir, err := state.Open(filepath.Join(t.TempDir(), "state"))
	require.NoError(t, err)
	return dir
}

func connect(t *testing.T, o Options) *Backend {
	t.Helper()
	b, err := Connect(t.Context(), o)
	require.NoError(t, err)
	t.Cleanup(b.Close)
	return b
}

// steps runs an activity, waits for a signal, and runs the activity again.
func steps(ctx workflow.Context) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: patience})
	if err := workflow.ExecuteActivity(ctx, "step", "before").Get(ctx, nil); err != nil {
		return err
	}
	workflow.GetSignalChannel(ctx, "go on").Receive(ctx, nil)
	return workflow.ExecuteActivity(ctx, "step", "after").Get(ctx, nil)
}

func TestAGuestTakesOverAndItsWorkflowGoesOn(t *testing.T) {
	for _, how := range []string{"exits", "is killed"} {
		t.Run("the host "+how, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
			defer cancel()
			dir := newDir(t)
			end, kill := spawnHost(t, dir)
			if how == "is killed" {
				end = kill
			}
			core, warnings := observer.New(zap.WarnLevel)
			b := connect(t, Options{State: dir, Log: zap.New(core)})
			require.False(t, b.Hosting())
			ui := b.UI()

			// The first activity is still running when the host goes.
			ran, hostGone := make(chan string, 10), make(chan struct{})
			serveSteps(t, b, func(name string) { ran <- name; <-hostGone })
			run, err := b.Client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: "w", TaskQueue: "q"}, steps)
			require.NoError(t, err)
			result := make(chan error)
			go func() { result <- run.Get(ctx, nil) }()
			require.Equal(t, "before", <-ran)

			end()
			close(hostGone)
			require.NoError(t, b.Client.SignalWorkflow(ctx, "w", "", "go on", nil))
			require.NoError(t, <-result)
			assert.Equal(t, "after", <-ran)
			assert.Empty(t, ran, "an activity ran twice")
			assert.Empty(t, warnings.All())

			assert.True(t, b.Hosting())
			published, _ := dir.Server()
			assert.Equal(t, os.Getpid(), published.PID)
			assert.NotEmpty(t, b.UI())
			if b.UI() != ui { // only if some other program has just been given the port
				l, err := net.Listen("tcp", strings.TrimPrefix(ui, "http://"))
				if !assert.Error(t, err, "the UI left a port that was free") {
					_ = l.Close()
				}
			}
			resp, err := http.Get(b.Link("w"))
			require.NoError(t, err)
			defer resp.Body.Close()
			assert.Equal(t, http.StatusOK, resp.StatusCode)

			_, err = b.Client.ResetWorkflowExecution(ctx, &workflowservice.ResetWorkflowExecutionRequest{
				Namespace: b.Namespace(), WorkflowExecution: &common.WorkflowExecution{WorkflowId: "w"}, WorkflowTaskFinishEventId: 4, Reason: "test",
			})
			assert.NoError(t, err)
		})
	}
}

func serveSteps(t *testing.T, b *Backend, step func(name string)) {
	t.Helper()
	w := worker.New(b.Client, "q", worker.Options{})
	w.RegisterWorkflow(steps)
	w.RegisterActivityWithOptions(func(name string) error { step(name); return nil }, activity.RegisterOptions{Name: "step"})
	require.NoError(t, w.Start())
	t.Cleanup(w.Stop)
}

func TestOneOfManyCommandsHosts(t *testing.T) {
	dir := newDir(t)
	all := make([]*Backend, 3)
	var wg sync.WaitGroup
	for i := range all {
		wg.Go(func() {
			var err error
			all[i], err = Connect(t.Context(), Options{State: dir})
			if assert.NoError(t, err) {
				t.Cleanup(all[i].Close)
			}
		})
	}
	wg.Wait()
	require.False(t, t.Failed())

	for len(all) > 0 {
		require.Eventually(t, func() bool { return slices.ContainsFunc(all, (*Backend).Hosting) }, patience, tick)
		i := slices.IndexFunc(all, (*Backend).Hosting)
		host := all[i]
		all = slices.Delete(all, i, i+1)
		for _, guest := range all {
			assert.False(t, guest.Hosting())
			assert.Equal(t, host.Address(), guest.Address())
			assert.True(t, guest.EnsureSearchAttributes(t.Context()))
		}
		host.Close()
	}
	assert.NoFileExists(t, filepath.Join(dir.Path(), "server.json"))
}

func TestAStaleAddressNeverLeadsToAnotherFolder(t *testing.T) {
	other := connect(t, Options{State: newDir(t)})
	dir := newDir(t)
	stale := fmt.Sprintf(`{"address":%q,"pid":%d,"instance":"server-dead"}`, other.Address(), os.Getpid())
	require.NoError(t, os.WriteFile(filepath.Join(dir.Path(), "server.json"), []byte(stale), 0o600))

	_, err := (&shared{dir: dir}).dial(t.Context(), "")
	require.ErrorIs(t, err, errNoHost)
	b := connect(t, Options{State: dir})
	assert.True(t, b.Hosting())
	assert.NotEqual(t, other.Address(), b.Address())
}

func TestWhatTheUserMustFixIsAConfigError(t *testing.T) {
	taken, err := net.Listen("tcp", anyPort)
	require.NoError(t, err)
	defer taken.Close()
	spoilt := newDir(t)
	require.NoError(t, os.WriteFile(spoilt.Database(), []byte("x"), 0o600))

	for want, o := range map[string]Options{
		"already in use":       {State: newDir(t), UIListen: taken.Addr().String()},
		"is damaged":           {State: spoilt},
		"needs a state folder": {},
		"no scheme":            {Address: "https://127.0.0.1:7233"},
		"host and port":        {Address: "localhost"},
	} {
		_, err := Connect(t.Context(), o)
		assert.ErrorAs(t, err, new(*ConfigError), want)
		assert.ErrorContains(t, err, want)
	}
}

func TestTheWorkersUsersCountWhoeverHosts(t *testing.T) {
	dir := newDir(t)
	connect(t, Options{State: dir, AllowUsers: []int{1001}})
	connect(t, Options{State: dir, AllowUsers: []int{1002}})
	assert.Equal(t, []int{1001}, dir.AllowedUsers(), "a guest has no say")

	connect(t, Options{State: dir, Service: true})
	assert.Empty(t, dir.AllowedUsers())
}
