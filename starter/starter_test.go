package starter_test

import (
	"context"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/temporal"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/starter"
)

func TestAClientLinksNoClusterBMCOrServer(t *testing.T) {
	t.Parallel()
	output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	dependencies := strings.Fields(string(output))
	require.Contains(t, dependencies, "go.temporal.io/sdk/client")
	for _, dependency := range dependencies {
		assert.NotRegexp(t, `k8s\.io/|/gofish|^go\.temporal\.io/server`, dependency)
	}
}

// A second run under one ID would have a new token, and so a reboot of its own.
func TestStartRefusesAnIDThatHasBeenUsed(t *testing.T) {
	o := starter.Options{ID: "tonight"}
	for workflow, start := range map[string]func(*starter.Client) (*starter.Run, error){
		api.CertifyNodeWorkflow: func(c *starter.Client) (*starter.Run, error) {
			return c.CertifyNode(t.Context(), o, api.NodeRequest{Node: "tray-1", ClusterUID: "cluster-1"})
		},
		api.RebootNodeWorkflow: func(c *starter.Client) (*starter.Run, error) {
			return c.RebootNode(t.Context(), o, api.NodeRequest{Node: "tray-1", ClusterUID: "cluster-1"})
		},
		api.QualifyFleetWorkflow: func(c *starter.Client) (*starter.Run, error) {
			return c.QualifyFleet(t.Context(), o, api.FleetRequest{All: true, ClusterUID: "cluster-1"})
		},
		api.MaintenanceWindowWorkflow: func(c *starter.Client) (*starter.Run, error) {
			return c.MaintenanceWindow(t.Context(), o, api.WindowRequest{Rack: "r1", ClusterUID: "cluster-1"})
		},
	} {
		t.Run(workflow, func(t *testing.T) {
			s := newServer(t)
			_, err := start(s.runs)
			require.NoError(t, err)
			found := s.attach("tonight")
			assert.Equal(t, []string{workflow, "rejoin", "cluster-1"}, []string{found.Type, found.TaskQueue, found.ClusterUID})
			assert.True(t, s.progress("tonight").Running(), "no worker has begun it")

			_, err = start(s.runs)
			assert.True(t, temporal.IsWorkflowExecutionAlreadyStartedError(err), "while it runs: %v", err)
			s.lives[0] = s.lives[0].terminated()
			_, err = start(s.runs)
			assert.True(t, temporal.IsWorkflowExecutionAlreadyStartedError(err), "once it has ended: %v", err)
		})
	}
}

func TestFinishedRunGivesItsOwnVerdict(t *testing.T) {
	for pattern, want := range map[string]api.Verdict{
		"run-pass/02-*": api.Pass, "reboot/01-*": api.Pass, "window/02-*": api.Pass,
		// These end as failures, whose details are the report.
		"run-never-down/02-*": api.Fail, "run-blocked/01-*": api.Blocked, "run-skipped/01-*": api.Skipped, "run-cancelled-early/02-*": api.Error,
	} {
		h := recorded(t, pattern)[0]
		s := newServer(t, h)
		result := s.wait(h.id())
		assert.Equal(t, want, result.Verdict(), pattern)
		assert.Equal(t, want == api.Pass, claimsSuccess(result), pattern)
		assert.False(t, result.Running(), pattern)
		assert.Equal(t, h.id(), runID(result))
		assert.Equal(t, result, s.progress(h.id()), pattern)
		if result.Report != nil {
			assert.Empty(t, result.Report.Leftovers, pattern)
		}
	}
}

func TestRunThatIsCutShortIsAnErrorEvenWithEveryStagePassed(t *testing.T) {
	passed := recorded(t, "run-pass/02-*")[0].during(t, "SaveReport")
	timedOut := passed.then(enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TIMED_OUT).edited(len(passed), func(e *historypb.HistoryEvent) {
		e.Attributes = &historypb.HistoryEvent_WorkflowExecutionTimedOutEventAttributes{
			WorkflowExecutionTimedOutEventAttributes: new(historypb.WorkflowExecutionTimedOutEventAttributes),
		}
	})
	for how, h := range map[string]history{"terminated": passed.terminated(), "timeout": timedOut} {
		t.Run(how, func(t *testing.T) {
			result := newServer(t, h).wait(h.id())
			assert.Equal(t, api.Error, result.Verdict())
			assert.False(t, claimsSuccess(result))
			assert.Contains(t, result.Report.Message, how)
			assert.True(t, result.Report.Stages.Of(api.DomainReady).Passed, "what it saw is kept")
			assert.Contains(t, strings.Join(result.Report.Leftovers, "\n"), "rejoin clean")
		})
	}
}

// A plan decodes into a report, and its verdict "pass" means only that nothing blocks.
func TestWorkflowThatTestsNothingHasNoResult(t *testing.T) {
	foreign := recorded(t, "run-pass/02-*")[0].edited(0, func(e *historypb.HistoryEvent) {
		e.GetWorkflowExecutionStartedEventAttributes().WorkflowType.Name = "ProcessOrder"
	})
	for _, whole := range []history{recorded(t, "run-pass/01-PlanNode")[0], recorded(t, "campaign-pass/01-PlanFleet")[0], recorded(t, "window/01-PlanWindow")[0], foreign} {
		workflow := whole.start().GetWorkflowType().GetName()
		for _, h := range []history{whole, whole[:2], whole[:2].terminated()} {
			run := newServer(t, h).attach(h.id())
			assert.False(t, run.HasResult(), workflow)
			result, err := run.Progress(t.Context())
			assert.ErrorContains(t, err, workflow, "after %s", h)
			assert.Zero(t, result)
			if !h.running() {
				result, err = run.Wait(t.Context())
				assert.ErrorContains(t, err, workflow, "after %s", h)
				assert.Zero(t, result)
			}
		}
	}
}

// later changes the server in a test's background, after a time on the test's clock.
func (s *server) later(d time.Duration, change func()) {
	time.AfterFunc(d, func() { s.change(change) })
}

func TestWaitFollowsAReset(t *testing.T) {
	lives := recorded(t, "run-after-a-reset/*-CertifyNode")
	first, second := lives[0], lives[1]
	withServer(t, []history{first[:len(first)-1]}, func(t *testing.T, s *server) {
		s.later(time.Minute, func() { s.lives = []history{first, second[:5]} })
		s.later(2*time.Minute, func() { s.lives = []history{first, second} })
		assert.Equal(t, api.AlreadyRebooted, s.wait(first.id()).Reason(), "the verdict of its second life")
	})
}

func TestWaitOutlastsAServerThatIsDown(t *testing.T) {
	h := recorded(t, "run-pass/02-*")[0]
	withServer(t, []history{h.during(t, "Settle")}, func(t *testing.T, s *server) {
		s.later(time.Minute, func() { s.down = true })
		s.later(time.Hour, func() { s.down, s.lives = false, []history{h} })
		assert.Equal(t, api.Pass, s.wait(h.id()).Verdict())
	})
}

func TestWaitEndsWithItsContextOrItsRun(t *testing.T) {
	h := recorded(t, "run-pass/02-*")[0].during(t, "Settle")
	withServer(t, []history{h}, func(t *testing.T, s *server) {
		run := s.attach(h.id())
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_, err := run.Wait(ctx)
		assert.ErrorIs(t, err, context.DeadlineExceeded)

		s.later(time.Minute, func() { s.lives = nil })
		_, err = run.Wait(t.Context())
		assert.ErrorIs(t, err, starter.ErrNotFound)
	})
}

// Whoever is told that there is no such run may start another.
func TestServerThatIsDownIsNotAMissingRun(t *testing.T) {
	withServer(t, nil, func(t *testing.T, s *server) {
		_, err := s.runs.Attach(t.Context(), "tonight")
		assert.ErrorIs(t, err, starter.ErrNotFound)
		s.down = true
		_, err = s.runs.Attach(t.Context(), "tonight")
		require.Error(t, err)
		assert.NotErrorIs(t, err, starter.ErrNotFound)
	})
}

func TestListCountsAResetRunOnce(t *testing.T) {
	oldest, reset := recorded(t, "window/02-*")[0], recorded(t, "run-after-a-reset/*-CertifyNode")
	s := newServer(t, oldest, reset[0], reset[1][:5])
	for limit, want := range map[int][]string{1: {reset[0].id()}, 2: {reset[0].id(), oldest.id()}, 30: {reset[0].id(), oldest.id()}} {
		runs, err := s.runs.List(t.Context(), limit)
		require.NoError(t, err)
		var ids []string
		for _, run := range runs {
			ids = append(ids, run.ID)
		}
		require.Equal(t, want, ids)
		assert.True(t, runs[0].Running, "as its last life is")
	}
}
