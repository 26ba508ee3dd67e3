package lab_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
)

// patience bounds every wait. It is never reached unless the test fails.
const patience = 2 * time.Minute

var shared struct {
	once sync.Once
	dir  string
	lab  *lab.Lab
	err  error
}

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them can run at once than there are cores.
	_ = flag.Set("test.parallel", "24")
	code := m.Run()
	if shared.lab != nil {
		shared.lab.Stop()
	}
	if code != 0 && shared.dir != "" {
		fmt.Println("the lab's logs are in", shared.dir)
	} else {
		_ = os.RemoveAll(shared.dir)
	}
	os.Exit(code)
}

func sharedLab(t *testing.T) *lab.Lab {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a control plane")
	}
	shared.once.Do(func() {
		if shared.dir, shared.err = os.MkdirTemp("", "rejoin-lab-"); shared.err == nil {
			shared.lab, shared.err = lab.Start(context.Background(), lab.Options{Dir: shared.dir, Progress: os.Stderr})
		}
	})
	require.NoError(t, shared.err)
	return shared.lab
}

func newRack(t *testing.T, spec lab.RackSpec) (context.Context, *lab.Rack) {
	t.Helper()
	return newRackIn(t, sharedLab(t), spec)
}

func newRackIn(t *testing.T, l *lab.Lab, spec lab.RackSpec) (context.Context, *lab.Rack) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	rack, err := l.AddRack(ctx, spec)
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, rack.Err())
		require.NoError(t, rack.Retire(context.Background()))
	})
	return ctx, rack
}

func eventually(ctx context.Context, t *testing.T, what string, holds func() bool) {
	t.Helper()
	for !holds() {
		require.NoError(t, lab.Pause(ctx, 50*time.Millisecond), "waiting until %s", what)
	}
}
