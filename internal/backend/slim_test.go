//go:build slim

package backend

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/state"
)

func TestTheSlimBuildNeedsAnAddress(t *testing.T) {
	dir, err := state.Open(t.TempDir())
	require.NoError(t, err)
	_, err = Connect(t.Context(), Options{State: dir})
	require.ErrorAs(t, err, new(*ConfigError))
	assert.ErrorContains(t, err, "--temporal-address")
}
