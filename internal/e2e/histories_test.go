package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"google.golang.org/protobuf/proto"

	"github.com/rejoin/rejoin/internal/frozen"
	"github.com/rejoin/rejoin/internal/lab"
)

var recordedCommit = flag.String("record", "", "record this commit's histories, reports and state folder")

// anonymousDir is the bench's folder to a command, by a name that is the same on every machine.
const anonymousDir = "/proc/self/cwd/"

// A story is something that happens to a release, whose worker service is up
// from the story's first command on. It returns once its runs have ended.
type story func(t *testing.T) *bench

// TestRecordHistories freezes every workflow and saved report of each story
// that has not been recorded with that commit yet.
func TestRecordHistories(t *testing.T) {
	recordedBinary(t)
	for _, stories := range []map[string]story{runStories, campaignStories, upsetStories, guardedStories} {
		for name, tell := range stories {
			t.Run(name, func(t *testing.T) {
				histories := filepath.Join("../../workflows/testdata", *recordedCommit, name)
				skipIfRecorded(t, histories)
				t.Parallel()
				b := tell(t)
				require.False(t, t.Failed(), "the story went otherwise")
				b.freeze(histories, filepath.Join("testdata", *recordedCommit, "reports", name))
			})
		}
	}
}

func recordedBinary(t *testing.T) string {
	t.Helper()
	if *recordedCommit == "" {
		t.Skip("run `make histories`")
	}
	host, err := os.Hostname()
	require.NoError(t, err)
	require.Equal(t, "lab", host, "Temporal stores the host's name, so record with `make histories`, which hides it")
	return releasedBinary(t, *recordedCommit)
}

func skipIfRecorded(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Stat(path); err == nil {
		t.Skipf("%s exists, and is never overwritten", path)
	}
}

// serveRelease starts the worker of the commit that is being recorded.
func (b *bench) serveRelease() *bench {
	b.program = recordedBinary(b.t)
	b.startService()
	return b
}

func (b *bench) freeze(historiesDir, reportsDir string) {
	t, files := b.t, map[string][]byte{}
	for i, history := range b.console().closedHistories() {
		raw, err := proto.Marshal(history)
		require.NoError(t, err)
		b.requireAnonymous(string(raw))
		name := fmt.Sprintf("%02d-%s.json.gz", i+1, startOf(history).GetWorkflowType().GetName())
		files[filepath.Join(historiesDir, name)], err = temporalproto.CustomJSONMarshalOptions{}.Marshal(history)
		require.NoError(t, err)
	}
	for path, text := range filesIn(t, filepath.Join(b.stateDir(), "reports")) {
		b.requireAnonymous(text)
		files[filepath.Join(reportsDir, filepath.Base(path)+".gz")] = []byte(text)
	}
	for path, data := range files {
		require.NoError(t, frozen.Write(path, data))
	}
}

func (b *bench) requireAnonymous(text string) {
	b.t.Helper()
	for _, private := range slices.Concat(spellings(b.config.Password), []string{b.access.Token, os.TempDir() + "/", os.Getenv("HOME") + "/"}) {
		trace := regexp.MustCompile(regexp.QuoteMeta(private) + `.{0,40}`).FindString(text)
		require.Empty(b.t, trace, "a trace of this machine")
	}
}

// closedHistories waits until every workflow has ended and is listed.
func (c *console) closedHistories() (all []*historypb.History) {
	for {
		all = c.histories(1)
		listed, whole := map[string]bool{}, true
		for _, history := range all {
			listed[startOf(history).GetOriginalExecutionRunId()] = true
		}
		for _, history := range all {
			whole = whole && hasEnded(history) && !slices.ContainsFunc(offspring(history), func(run string) bool { return !listed[run] })
		}
		if whole {
			return all
		}
		require.NoError(c.b.t, lab.Pause(c.b.ctx, 10*pollInterval), "waiting until every workflow has ended")
	}
}

func startOf(history *historypb.History) *historypb.WorkflowExecutionStartedEventAttributes {
	return history.GetEvents()[0].GetWorkflowExecutionStartedEventAttributes()
}

func hasEnded(history *historypb.History) bool {
	return slices.Contains([]enumspb.EventType{
		enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_FAILED,
		enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CONTINUED_AS_NEW, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED,
	}, history.GetEvents()[len(history.GetEvents())-1].GetEventType())
}

// offspring are the run IDs of a workflow's children and of its next life.
func offspring(history *historypb.History) (runs []string) {
	for _, event := range history.GetEvents() {
		if child := event.GetChildWorkflowExecutionStartedEventAttributes(); child != nil {
			runs = append(runs, child.GetWorkflowExecution().GetRunId())
		}
		if next := event.GetWorkflowExecutionContinuedAsNewEventAttributes(); next != nil {
			runs = append(runs, next.GetNewExecutionRunId())
		}
	}
	return runs
}

// child waits for the last child workflow that a run has started.
func (e execution) child() execution {
	e.b.t.Helper()
	found := execution{console: e.console}
	e.b.eventually("the run has a child", func() bool {
		for _, event := range e.history(e.id, "").GetEvents() {
			if started := event.GetChildWorkflowExecutionStartedEventAttributes(); started != nil {
				found.id = started.GetWorkflowExecution().GetWorkflowId()
			}
		}
		return found.id != ""
	})
	return found
}
