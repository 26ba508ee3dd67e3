package starter_test

import (
	"flag"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/starter"
)

var reportless = regexp.MustCompile(`Plan|DescribeWorker`)

var allHistories = flag.Bool("all-histories", false, "cut short every recorded history, which takes minutes, and not one of each kind")

// A history that does not replay is an error, so no honest one may be taken for such.
func TestProgressAtEveryMomentOfAHistory(t *testing.T) {
	patterns := []string{
		"057a5c4/run-pass/*", "057a5c4/run-after-a-reset/03-*", "057a5c4/reboot/*", "057a5c4/window/*",
		"057a5c4/campaign-pass/0[23]-*", "057a5c4/campaign-cancelled-in-a-pause/02-*",
	}
	if *allHistories {
		patterns = []string{"*/*/*"}
	}
	for _, pattern := range patterns {
		files, err := filepath.Glob(filepath.Join(recordings, pattern+".json.gz"))
		require.NoError(t, err)
		require.NotEmpty(t, files, pattern)
		for _, file := range slices.DeleteFunc(files, func(file string) bool { return reportless.MatchString(filepath.Base(file)) }) {
			t.Run(strings.TrimPrefix(file, recordings+"/"), func(t *testing.T) {
				t.Parallel()
				s := newServer(t)
				for _, moment := range readHistory(t, file).moments() {
					for _, h := range sequels(moment) {
						s.lives = []history{h}
						assertHonestProgress(t, s, h)
					}
				}
			})
		}
	}
}

// sequels are a moment, and what the server alone can make of it.
func sequels(moment history) []history {
	all := []history{moment, moment.terminated()}
	if moment.last() == enumspb.EVENT_TYPE_WORKFLOW_TASK_STARTED {
		reset := moment.then(enumspb.EVENT_TYPE_WORKFLOW_TASK_FAILED)
		all = append(all, reset, reset.then(enumspb.EVENT_TYPE_WORKFLOW_TASK_SCHEDULED), moment.then(enumspb.EVENT_TYPE_WORKFLOW_TASK_TIMED_OUT))
	}
	return all
}

func assertHonestProgress(t *testing.T, s *server, h history) {
	t.Helper()
	result, err := s.attach(h.id()).Progress(t.Context())
	if !assert.NoError(t, err, "after %s", h) {
		return
	}
	assert.NotEmpty(t, runID(result), "after %s", h)
	if h.running() {
		return
	}
	assert.False(t, result.Running(), "after %s", h)
	if c := result.Campaign; c != nil && c.Success { // an end after the last tray comes too late to matter
		assert.Positive(t, c.Summary.Pass, "after %s", h)
		assert.Zero(t, c.Summary.Fail+c.Summary.Error+c.Summary.Blocked+c.Summary.NotRun, "after %s", h)
	} else {
		assert.False(t, claimsSuccess(result), "after %s", h)
	}
}

func runID(r starter.Result) string {
	switch {
	case r.Campaign != nil:
		return r.Campaign.RunID
	case r.Window != nil:
		return r.Window.RunID
	}
	return r.Report.RunID
}

func claimsSuccess(r starter.Result) bool {
	return r.Verdict() == api.Pass || r.Report != nil && r.Report.Success || r.Campaign != nil && r.Campaign.Success || r.Window != nil && r.Window.Success
}

func TestProgressComesFromAWorkerOrElseFromTheHistory(t *testing.T) {
	settling := recorded(t, "run-pass/02-*")[0].during(t, "Settle")
	for name, c := range map[string]struct {
		polledAgo time.Duration
		answer    func() (any, error)
		served    bool
	}{
		"a worker answers":         {0, func() (any, error) { return api.NewReport(settling.id(), "as the worker has it"), nil }, true},
		"the worker is long gone":  {2 * time.Minute, nil, false},
		"the worker has just died": {time.Second, nil, false},
		"the worker cannot answer": {0, func() (any, error) { return nil, status.Error(codes.InvalidArgument, "unknown query") }, false},
	} {
		t.Run(name, func(t *testing.T) {
			withServer(t, []history{settling}, func(t *testing.T, s *server) {
				began := time.Now()
				s.polled, s.answer = began.Add(-c.polledAgo), c.answer
				result := s.progress(settling.id())
				assert.Less(t, time.Since(began), 10*time.Second)
				assert.Equal(t, !c.served, result.Unserved)
				assert.True(t, result.Running())
				assert.False(t, claimsSuccess(result))
				if c.served {
					assert.Equal(t, "as the worker has it", result.Report.NodeID)
				} else {
					assert.Equal(t, "gb200-r16-01", result.Report.NodeID)
					assert.True(t, result.Report.Stages.Of(api.DomainReady).Passed)
				}
			})
		})
	}
}

// What a replay has when it breaks off may be from before the reboot.
func TestHistoryThatDoesNotReplayIsAnErrorAndNotAStaleReport(t *testing.T) {
	for _, pattern := range []string{"run-pass/02-*", "window/02-*", "campaign-pass/02-*", "campaign-pass/03-*"} {
		moments := recorded(t, pattern)[0].moments()
		h, last := moments[len(moments)-1], 0
		for i, event := range h {
			if event.GetEventType() == enumspb.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED {
				last = i
			}
		}
		h = h.edited(last, func(e *historypb.HistoryEvent) {
			e.GetActivityTaskScheduledEventAttributes().ActivityType.Name = "StepOfALaterRelease"
		})

		_, err := newServer(t, h).attach(h.id()).Progress(t.Context())
		assert.ErrorIs(t, err, starter.ErrUnreadable, pattern)
		assert.ErrorContains(t, err, h.id())
		_, err = newServer(t, h.terminated()).attach(h.id()).Wait(t.Context())
		assert.ErrorIs(t, err, starter.ErrUnreadable, "%s, terminated", pattern)
	}
}
