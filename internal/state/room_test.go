package state

import (
	"context"
	"io/fs"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAskingForRoomLeavesNothing(t *testing.T) {
	d := &Dir{path: t.TempDir()}
	require.NoError(t, d.Full())
	left, err := os.ReadDir(d.path)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestOnlyAWriteThatLacksRoomIsRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, failures := new(Dir), []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EACCES}
		assert.ErrorIs(t, d.WhenRoom(t.Context(), func() (err error) {
			err, failures = failures[0], failures[1:]
			return &fs.PathError{Op: "write", Err: err}
		}), syscall.EACCES)

		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		assert.ErrorIs(t, d.WhenRoom(ctx, func() error { return syscall.ENOSPC }), syscall.ENOSPC)
	})
}
