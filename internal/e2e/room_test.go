package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
)

// smallDisk puts the state folder on a disk of its own, which fill leaves with no room.
func (b *bench) smallDisk() (fill func() (free func())) {
	b.t.Helper()
	const size = 32 << 20
	require.NoError(b.t, os.MkdirAll(b.stateDir(), 0o700))
	if err := syscall.Mount("tmpfs", b.stateDir(), "tmpfs", 0, fmt.Sprint("size=", size)); err != nil {
		b.t.Skipf("only root can mount a disk to fill: %v", err)
	}
	b.t.Cleanup(func() { assert.NoError(b.t, syscall.Unmount(b.stateDir(), syscall.MNT_DETACH)) })
	ballast := filepath.Join(b.stateDir(), "ballast")
	return func() func() {
		require.ErrorIs(b.t, os.WriteFile(ballast, make([]byte, size), 0o600), syscall.ENOSPC)
		return func() { require.NoError(b.t, os.Remove(ballast)) }
	}
}

func TestRunOutlastsAFullDisk(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	fill := b.smallDisk()
	b.env = []string{"REJOIN_LOG_LEVEL=debug"}
	boot := b.Target().Hold(lab.Booted)
	run := b.startCertify()
	b.await(lab.PowerLost)

	free := fill()
	boot()
	run.awaitOutput("warning: the disk of the state folder " + b.stateDir() + " is full")
	run.awaitOutput("database or disk is full") // a write of the server's has failed
	free()

	ran := run.wait()
	b.assertOutcome(ran.report(), named(t, "healthy").Want)
	assert.Contains(t, ran.stderr, "has room again")
}

func TestWorkerOnAFullDisk(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	fill := b.smallDisk()
	w := b.startWorkerService()
	free := fill()
	status, why := w.get("/readyz")
	assert.Equal(t, http.StatusServiceUnavailable, status)
	assert.Contains(t, why, "is full")
	guest := b.start("status")
	guest.awaitOutput("is full")
	guest.Kill()
	free()
	b.eventually("it is ready again", w.answers("/readyz", http.StatusOK))

	w.Kill()
	fill()
	refused := b.startCertify().wait()
	assert.Equal(t, 5, refused.code, "systemd would not start a worker again after 2")
	assert.Contains(t, refused.stderr, "is full; free some space")
	b.assertResets()
}
