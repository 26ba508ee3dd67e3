package starter_test

import (
	"encoding/json"
	"io/fs"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"

	"github.com/rejoin/rejoin/api"
)

// These cover internal/results too, which gathers a campaign's report.

func verdicts(reports []api.Report) map[string]api.Verdict {
	byNode := map[string]api.Verdict{}
	for _, report := range reports {
		byNode[report.NodeID] = report.Verdict
	}
	return byNode
}

func archiveOf(t *testing.T, c api.Campaign) func(string) ([]byte, error) {
	t.Helper()
	text, err := json.Marshal(c)
	require.NoError(t, err)
	return func(id string) ([]byte, error) {
		if id != c.RunID {
			return nil, fs.ErrNotExist
		}
		return text, nil
	}
}

func TestCampaignThatPassed(t *testing.T) {
	lives := recorded(t, "campaign-pass/0[2-8]-*")
	fleet := lives[0]
	passed := *newServer(t, lives...).wait(fleet.id()).Campaign

	t.Run("has the report of each tray", func(t *testing.T) {
		assert.True(t, passed.Success)
		assert.Equal(t, api.Summary{Pass: 4}, passed.Summary)
		require.Len(t, passed.Nodes, 4)
		for _, report := range passed.Nodes {
			assert.True(t, report.Stages.Of(api.DomainReady).Passed, report.NodeID)
		}
	})
	t.Run("is whole from its saved report once Temporal has dropped its trays", func(t *testing.T) {
		s := newServer(t, fleet)
		s.runs.Archive = archiveOf(t, passed)
		got := s.wait(fleet.id()).Campaign
		require.Len(t, got.Nodes, 4)
		assert.True(t, got.Nodes[0].Stages.Of(api.DomainReady).Passed)
	})
	t.Run("is not taken from the saved report of an earlier life", func(t *testing.T) {
		earlier := passed
		earlier.Message, earlier.FinishedAt = "stale", api.At(passed.FinishedAt.Add(-time.Minute))
		s := newServer(t, lives...)
		s.runs.Archive = archiveOf(t, earlier)
		assert.Equal(t, passed.Message, s.wait(fleet.id()).Campaign.Message)
	})
	t.Run("is no pass if terminated with trays to go, whatever was saved", func(t *testing.T) {
		s := newServer(t, fleet[:slices.IndexFunc(fleet, func(e *historypb.HistoryEvent) bool {
			return e.GetEventType() == enumspb.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_STARTED
		})].terminated())
		s.runs.Archive = archiveOf(t, passed)
		result := s.wait(fleet.id())
		assert.Equal(t, api.Incomplete, result.Verdict())
		assert.Equal(t, api.Cancelled, result.Reason())
		assert.Equal(t, api.Summary{NotRun: 4}, result.Campaign.Summary)
		assert.NotEmpty(t, result.Campaign.Leftovers)
	})
	t.Run("is followed by one Run as it goes on, with a worker that has died", func(t *testing.T) {
		withServer(t, []history{fleet[:2]}, func(t *testing.T, s *server) {
			run, seen := s.attach(fleet.id()), []int{}
			for _, moment := range append(fleet.moments(), fleet) {
				s.polled, s.lives = time.Now(), slices.Concat([]history{moment}, lives[1:])
				result, err := run.Progress(t.Context())
				require.NoError(t, err)
				assert.Less(t, time.Since(s.polled), 5*time.Second, "one question goes unanswered, and no more are asked")
				assert.False(t, result.Running() && claimsSuccess(result), "after %s", moment)
				seen = append(seen, result.Campaign.Summary.Pass)
			}
			assert.Equal(t, []int{0, 4}, slices.Compact(seen))
		})
	})
}

func TestCampaignWithATerminatedPartHasAVerdictForEachTray(t *testing.T) {
	for _, name := range []string{"tray-terminated", "rack-terminated"} {
		lives := recorded(t, name+"/0[2-4]-*")
		result := newServer(t, lives...).wait(lives[0].id())
		assert.False(t, claimsSuccess(result), name)
		assert.False(t, result.Running(), name)
		assert.NotEmpty(t, result.Campaign.Racks[0].Trays, name)
		assert.Len(t, result.Campaign.Racks[0].Trays, len(result.Campaign.Nodes)+len(result.Campaign.NotRun), name)
		for _, report := range result.Campaign.Nodes {
			assert.False(t, report.Running() || report.Success, "%s: %s", name, report.NodeID)
		}
	}
}

func TestRetryTakesOverTheEarlierCampaign(t *testing.T) {
	earlier, retry := recorded(t, "campaign-halted-and-retried/0[2-5]-*"), recorded(t, "campaign-halted-and-retried/0[7-9]-*")
	retry = append(retry, recorded(t, "campaign-halted-and-retried/1*")...)
	halted := *newServer(t, earlier...).wait(earlier[0].id()).Campaign
	require.Equal(t, map[string]api.Verdict{"gb200-r28-01": api.Pass, "gb200-r28-02": api.Fail}, verdicts(halted.Nodes))
	elsewhere := halted
	elsewhere.Cluster.UID = "another cluster"

	for name, c := range map[string]struct {
		lives   []history
		archive func(string) ([]byte, error)
		carried bool
	}{
		"from Temporal":            {slices.Concat(earlier, retry), nil, true},
		"from its saved report":    {retry, archiveOf(t, halted), true},
		"not from another cluster": {retry, archiveOf(t, elsewhere), false},
		"not if it is gone":        {retry, nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t, c.lives...)
			s.runs.Archive = c.archive
			got := s.wait(retry[0].id()).Campaign
			assert.Equal(t, api.Pass, verdicts(got.Nodes)["gb200-r28-02"])
			if c.carried {
				assert.Equal(t, api.Summary{Pass: 4}, got.Summary)
				assert.Equal(t, map[string]api.Verdict{"gb200-r28-02": api.Fail}, verdicts(got.EarlierAttempts))
			} else {
				assert.NotContains(t, verdicts(got.Nodes), "gb200-r28-01")
			}
			missing := slices.ContainsFunc(got.Warnings, func(w api.Warning) bool { return w.Code == api.WarnReportMissing })
			assert.Equal(t, !c.carried && c.archive == nil, missing)
		})
	}
}
