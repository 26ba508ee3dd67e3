package workflows_test

import (
	"compress/gzip"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/workflows"
)

// A run outlives the worker that began it, so today's code has to replay
// yesterday's histories. `make histories` records them in the lab.
func TestRecordedHistoriesReplay(t *testing.T) {
	files, err := filepath.Glob("testdata/histories/*.json.gz")
	require.NoError(t, err)
	unrecorded := workflowTypes{}
	workflows.Register(unrecorded)

	for _, file := range files {
		history := readHistory(t, file)
		started := history.GetEvents()[0].GetWorkflowExecutionStartedEventAttributes()
		delete(unrecorded, started.GetWorkflowType().GetName())
		t.Run(filepath.Base(file), func(t *testing.T) {
			replayer, err := worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{DisableDeadlockDetection: true})
			require.NoError(t, err)
			workflows.Register(replayer)
			original := workflow.Execution{ID: started.GetWorkflowId(), RunID: started.GetOriginalExecutionRunId()}
			assert.NoError(t, replayer.ReplayWorkflowHistoryWithOptions(
				log.NewStructuredLogger(slog.New(slog.DiscardHandler)), history, worker.ReplayWorkflowHistoryOptions{OriginalExecution: original},
			), "guard the change with workflow.GetVersion")
		})
	}
	assert.Empty(t, unrecorded, "workflows without a history; add them to `make histories`")
}

// workflowTypes is a registry that keeps only names.
type workflowTypes map[string]bool

func (w workflowTypes) RegisterWorkflowWithOptions(_ any, options workflow.RegisterOptions) {
	w[options.Name] = true
}

func readHistory(t *testing.T, path string) *historypb.History {
	t.Helper()
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	require.NoError(t, err)
	history, err := client.HistoryFromJSON(text, client.HistoryJSONOptions{})
	require.NoError(t, err)
	return history
}
