package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
)

// patience bounds one test. It is never reached unless the test fails.
const patience = 6 * time.Minute

var (
	scratch string // holds the binary and the shared lab's files
	stopLab = func() {}
)

func TestMain(m *testing.M) {
	// A test mostly waits for a tray, so several can share a core. -parallel still wins.
	_ = flag.Set("test.parallel", strconv.Itoa(min(4*runtime.GOMAXPROCS(0), 24)))
	var err error
	if scratch, err = os.MkdirTemp("", "rejoin-e2e-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	stopLab()
	if code == 0 {
		_ = os.RemoveAll(scratch)
	} else {
		_ = os.Remove(filepath.Join(scratch, "rejoin"))
		_ = os.RemoveAll(filepath.Join(scratch, "lab", "etcd"))
		fmt.Println("the lab's logs are in", scratch)
	}
	os.Exit(code)
}

var buildOnce = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("REJOIN_BIN"); path != "" {
		return filepath.Abs(path)
	}
	path := filepath.Join(scratch, "rejoin")
	if output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, "../../cmd/rejoin").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build rejoin: %w\n%s", err, output)
	}
	return path, nil
})

var startOnce = sync.OnceValues(func() (*lab.Lab, error) {
	l, err := lab.Start(context.Background(), lab.Options{Dir: scratch, Progress: os.Stderr})
	if err == nil {
		stopLab = l.Stop
	}
	return l, err
})

// binary returns the path of rejoin, which the first caller builds.
func binary(t *testing.T) string {
	t.Helper()
	if testing.Short() {
		t.Skip("needs the built binary")
	}
	path, err := buildOnce()
	require.NoError(t, err)
	return path
}

// sharedLab returns the lab that tests share, which the first caller starts.
func sharedLab(t *testing.T) *lab.Lab {
	t.Helper()
	binary(t) // First, so that the linker does not starve the control plane.
	l, err := startOnce()
	require.NoError(t, err)
	return l
}
