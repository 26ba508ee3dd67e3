package cli

import (
	"context"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/state"
	"github.com/rejoin/rejoin/starter"
)

func TestBackgroundProcessThatIsNotReadySaysWhyAndIsGone(t *testing.T) {
	dir, err := state.Open(t.TempDir())
	require.NoError(t, err)
	givenUp, cancel := context.WithCancel(t.Context())
	cancel()
	// They share a log, as the processes of one run do.
	for _, c := range []struct {
		ctx          context.Context
		script, want string
	}{
		{t.Context(), "echo 'rejoin: the port is taken' >&2; exit 2", "the port is taken"},
		{t.Context(), "kill -s KILL $$", "signal: killed"},
		{givenUp, "exec sleep 1000", "context canceled"},
	} {
		log, err := dir.OpenLog("fleet mixed #1")
		require.NoError(t, err)
		cmd := exec.Command("sh", "-c", c.script)
		_, err = awaitReady(c.ctx, cmd, log)
		assert.EqualError(t, err, c.want)
		assert.NotNil(t, cmd.ProcessState, c.script)
		require.NoError(t, log.Close())
	}
}

func TestWhatABackgroundProcessCouldNotRead(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	for path, want := range map[string]bool{pipe: true, "/dev/fd/63": true, "/dev/stdin": true, "background.go": false, "/dev/null": false, "": false} {
		assert.Equal(t, want, onlyOurs(path), path)
	}
}

func TestOwnerOfARun(t *testing.T) {
	for run, want := range map[*starter.Run]bool{
		{ID: "tonight", TaskQueue: ownQueue("tonight")}:                       true,
		{ID: "tonight/r1", TaskQueue: ownQueue("tonight"), Parent: "tonight"}: true,
		{ID: "tonight/r1", TaskQueue: "rejoin", Parent: "tonight"}:            false,
		{ID: "tonight", TaskQueue: "rejoin/staging"}:                          false,
	} {
		id, own := ownerOf(run)
		assert.Equal(t, want, own && id == "tonight", "%s on %s", run.ID, run.TaskQueue)
	}
}
