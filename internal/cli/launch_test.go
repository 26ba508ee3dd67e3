package cli

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/rejoin/rejoin/internal/render/live"
	"github.com/rejoin/rejoin/internal/state"
	"github.com/rejoin/rejoin/starter"
)

// An overtakenTemporal has no run, and another command starts one while it says so.
type overtakenTemporal struct {
	client.Client
	started func()
}

func (o overtakenTemporal) DescribeWorkflowExecution(context.Context, string, string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	o.started()
	return nil, serviceerror.NewNotFound("no such run")
}

func TestRunThatStartsThisInstantStaysOwed(t *testing.T) {
	dir, err := state.Open(t.TempDir())
	require.NoError(t, err)
	release, _, err := dir.TryLock(startLock("key"))
	require.NoError(t, err)
	require.NoError(t, dir.Owe(debtKey("run"), "key"))
	require.NoError(t, dir.Owe("key", "run"))

	a := app{state: dir, live: live.New(io.Discard, nil), runs: starter.New(overtakenTemporal{started: release})}
	_, err = a.attachOwed(t.Context(), errand{key: "key"})
	require.NoError(t, err)
	id, _, err := dir.Owed("key")
	require.NoError(t, err)
	assert.Equal(t, "run", id)
}
