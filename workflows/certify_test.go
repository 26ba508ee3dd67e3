package workflows_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"

	"github.com/rejoin/rejoin/activities"
	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/site"
	"github.com/rejoin/rejoin/internal/step"
	"github.com/rejoin/rejoin/workflows"
)

// A rehearsal runs CertifyNode under the SDK's test suite. Its activities
// answer as for a healthy node, unless a test says otherwise first.
type rehearsal struct {
	*testsuite.TestWorkflowEnvironment
	t    *testing.T
	test judge.Test // that the preflight fixes

	mu     sync.Mutex
	called []string
}

var (
	requestedAt    = time.Date(2026, 12, 25, 2, 0, 0, 0, time.UTC)
	rehearsalTimes = api.Timeouts{
		DomainForms: minutes(10), RebootConfirmed: minutes(30), NodeRegistered: minutes(10), CliqueLabelRepublished: minutes(15),
		DaemonRescheduled: minutes(25), DomainReady: minutes(30), Settle: minutes(1), SlowAfter: minutes(15),
	}
	waitNames = map[api.Stage]string{
		api.RebootConfirmed: "ConfirmReboot", api.NodeRegistered: "AwaitNodeRegistered", api.CliqueLabelRepublished: "AwaitCliqueLabel",
		api.DaemonRescheduled: "AwaitDaemon", api.DomainReady: "AwaitDomain",
	}
)

// declareActivities gives the suite the real names and types, for a test to mock.
func declareActivities(env *testsuite.TestWorkflowEnvironment) {
	activities.At(new(site.Site)).Register(context.Background(), env)
}

func stop(why api.Finding) error { return step.Failure(finding.Stop(why)) }

func minutes(n int) api.Duration { return api.Duration(time.Duration(n) * time.Minute) }

func rehearse(t *testing.T) *rehearsal {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	r := &rehearsal{TestWorkflowEnvironment: suite.NewTestWorkflowEnvironment(), t: t}
	r.SetTestTimeout(time.Minute)
	declareActivities(r.TestWorkflowEnvironment)
	r.SetOnActivityStartedListener(func(info *activity.Info, _ context.Context, _ converter.EncodedValues) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.called = append(r.called, info.ActivityType.Name)
	})
	return r
}

// ledgerAt is a run's ledger once the given stages hold, one a minute.
func ledgerAt(stages ...api.Stage) judge.Ledger {
	l := judge.Ledger{RequestedAt: requestedAt, SeenAt: requestedAt, CurrentBoot: "old", Stages: map[api.Stage]judge.Standing{}}
	l.Baseline.Node, l.Baseline.BootID, l.Baseline.Timeouts = "n1", "old", rehearsalTimes
	for _, stage := range stages {
		at := requestedAt.Add(time.Duration(1+slices.Index(api.AllStages(), stage)) * time.Minute)
		l.Stages[stage] = judge.Standing{Finding: judge.Finding{Holds: true, Evidence: "seen"}, Since: judge.Moment{At: at, Earliest: at, Latest: at}}
		l.CurrentBoot, l.SeenAt = "new", at
	}
	return l
}

func settled(l judge.Ledger) judge.Ledger {
	l.SeenAt = requestedAt.Add(time.Hour)
	return l
}

func (r *rehearsal) on(name string) *testsuite.MockCallWrapper {
	return r.OnActivity(name, mock.Anything, mock.Anything)
}

func (r *rehearsal) certify(request api.NodeRequest) api.Report {
	run := gate.Spec{ClusterUID: "cluster", Exemption: gate.Exemption{Probe: true}, Subject: judge.Subject{Test: r.test}}
	r.on("Preflight").Return(step.NodePlan{Plan: api.Plan{Node: "n1", Verdict: api.Pass, Timeouts: rehearsalTimes}, Spec: run}, nil)
	for _, name := range []string{"LockClique", "CheckDrained", "CreateProbe", "AwaitWorkload"} {
		r.on(name).Return(nil)
	}
	r.on("SaveReport").Return("host", nil)
	r.on("CaptureBootID").Return(ledgerAt(), nil)
	r.on("Reboot").Return(step.Receipt{At: requestedAt, Reset: api.Reset{Outcome: api.ResetAccepted}, Ledger: new(ledgerAt())}, nil)
	for i, stage := range api.AllStages() {
		r.on(waitNames[stage]).After(time.Duration(i+1)*time.Minute).Return(ledgerAt(api.AllStages()[:i+1]...), nil)
	}
	r.on("WatchForIntervention").After(24*time.Hour).Return(ledgerAt(), nil)
	r.on("Settle").Return(settled(ledgerAt(api.AllStages()...)), nil)
	r.on("ReadPowerState").Return("Off", nil)
	r.on("CleanUp").Return(step.Remains{}, nil)

	r.ExecuteWorkflow(workflows.CertifyNode, request)
	var report api.Report
	if failure, failed := errors.AsType[*temporal.ApplicationError](r.GetWorkflowError()); failed {
		require.True(r.t, failure.NonRetryable(), "%v", failure)
		require.NoError(r.t, failure.Details(&report))
		require.Equal(r.t, string(report.Verdict), failure.Type())
		require.NotEqual(r.t, api.Pass, report.Verdict)
		return report
	}
	require.NoError(r.t, r.GetWorkflowResult(&report))
	require.Equal(r.t, api.Pass, report.Verdict, "only a pass may end green")
	return report
}

func (r *rehearsal) calls() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.called), func(name string) bool { return name == "WatchForIntervention" })
}

var n1 = api.NodeRequest{Node: "n1"}

func TestCertifyNodeTakesItsStepsInOrder(t *testing.T) {
	r := rehearse(t)
	report := r.certify(n1)

	calls := r.calls()
	require.Len(t, calls, 15)
	require.Equal(t, []string{"Preflight", "LockClique", "CheckDrained", "CreateProbe", "AwaitWorkload", "CaptureBootID", "Reboot", "ConfirmReboot"}, calls[:8])
	require.ElementsMatch(t, []string{"AwaitNodeRegistered", "AwaitCliqueLabel", "AwaitDaemon", "AwaitDomain"}, calls[8:12])
	require.Equal(t, []string{"Settle", "CleanUp", "SaveReport"}, calls[12:])
	require.True(t, report.Success)
	require.InDelta(t, 180, report.Stages.CliqueLabelRepublished.ElapsedSeconds, 0)
	require.InDelta(t, 300, report.PostReboot.ElapsedSeconds, 0, "the settling does not count")
}

func TestCertifyNodeCleansUpWhicheverStepStopsIt(t *testing.T) {
	for _, name := range []string{"LockClique", "CheckDrained", "CreateProbe", "AwaitWorkload"} {
		t.Run(name, func(t *testing.T) {
			r := rehearse(t)
			r.on(name).Return(stop(api.Finding{Reason: api.DomainBusy, Message: "busy"}))
			report := r.certify(n1)

			require.Equal(t, api.Blocked, report.Verdict)
			calls := r.calls()
			require.Equal(t, []string{name, "CleanUp", "SaveReport"}, calls[len(calls)-3:])
		})
	}
}

func TestCertifyNodeCreditsNoStageWithoutAConfirmedReboot(t *testing.T) {
	r := rehearse(t)
	never := settled(ledgerAt())
	never.Stages[api.RebootConfirmed] = judge.Standing{Finding: judge.Finding{Reason: api.RebootNotConfirmed, Evidence: "down"}, GivenUp: requestedAt.Add(30 * time.Minute)}
	r.on("ConfirmReboot").Return(never, nil)
	report := r.certify(n1)

	require.Equal(t, api.Fail, report.Verdict)
	require.Equal(t, api.RebootNotConfirmed, report.Reason)
	require.Contains(t, report.Message, "power state is Off")
	require.Zero(t, report.Stages.NodeRegistered.ElapsedSeconds)
	require.NotContains(t, r.calls(), "AwaitNodeRegistered")
}

func TestCertifyNodeKeepsAnInterventionThatOnlyTheWatcherSaw(t *testing.T) {
	r := rehearse(t)
	seen := ledgerAt(api.RebootConfirmed)
	seen.Writes = []api.Intervention{{What: "cordoned", Object: "node n1", Manager: "kubectl"}}
	r.on("WatchForIntervention").After(90*time.Second).Return(seen, nil).Once()
	report := r.certify(n1)

	require.Equal(t, api.InterventionSeen, report.Reason)
	require.True(t, report.PostReboot.DomainReady, "the stages are followed to their end")
}

// In a rolling upgrade the preflight may be a newer worker's than the waits and the workflow.
func TestCertifyNodeDoesNotPassACheckThatNobodyFollowed(t *testing.T) {
	r := rehearse(t)
	r.test.Checks = []api.Stage{"from_the_future"}
	report := r.certify(n1)

	require.Equal(t, api.Error, report.Verdict)
	require.Contains(t, report.Message, "too old to judge from_the_future")
	require.True(t, report.PostReboot.DomainReady)
	require.Contains(t, r.calls(), "CleanUp")
}

func TestCertifyNodeDoesNotPassWithoutItsWatcher(t *testing.T) {
	r := rehearse(t)
	r.on("WatchForIntervention").After(90*time.Second).Return(judge.Ledger{}, stop(api.Finding{Reason: api.ClusterUnreachable})).Once()

	require.Equal(t, api.ClusterUnreachable, r.certify(n1).Reason)
}

func TestCertifyNodeCancelledWhileTheNodeIsDown(t *testing.T) {
	r := rehearse(t)
	var progress api.Report
	r.RegisterDelayedCallback(func() {
		answer, err := r.QueryWorkflow(api.ProgressQuery)
		require.NoError(t, err)
		require.NoError(t, answer.Get(&progress))
		r.CancelWorkflow()
	}, 30*time.Second)
	report := r.certify(n1)

	require.True(t, progress.Running())
	require.False(t, progress.Success)
	require.Equal(t, api.Cancelled, report.Reason)
	require.Contains(t, report.Message, "n1 has been asked to reboot")
	require.Contains(t, r.calls(), "CleanUp")
}

func TestCertifyNodeIsNotBlockedOnceTheRecordHasItsReboot(t *testing.T) {
	r := rehearse(t)
	r.on("CheckDrained").Return(stop(api.Finding{Reason: api.DomainBusy}))
	r.on("CleanUp").Return(step.Remains{Recorded: &step.Receipt{At: requestedAt}}, nil)

	require.Equal(t, api.AlreadyRebooted, r.certify(n1).Reason)
}

func TestCertifyNodeReportsWhatItCouldNotRemove(t *testing.T) {
	r := rehearse(t)
	r.on("CleanUp").Return(step.Remains{Leftovers: []string{"the probe"}}, nil)
	report := r.certify(n1)

	require.Equal(t, []string{"the probe"}, report.Leftovers)
	require.Equal(t, api.WarnCleanUpFailed, report.Warnings[0].Code)
}

func TestCertifyNodeRefusesWrongInputAtOnce(t *testing.T) {
	for complaint, request := range map[string]api.NodeRequest{
		"no node was named":    {},
		"only a rack can give": {Node: "n1", Loan: &api.Loan{}},
	} {
		r := rehearse(t)
		report := r.certify(request)

		require.Equal(t, api.InvalidRequest, report.Reason)
		require.Contains(t, report.Message, complaint)
		require.NotContains(t, r.calls(), "Preflight")
	}
}

func TestEvidenceIsKeptOnceThereIsAProbe(t *testing.T) {
	for stops, keeps := range map[string]bool{"CheckDrained": false, "AwaitWorkload": true, "CreateProbe": true} {
		r, kept := rehearse(t), false
		r.on(stops).Return(stop(api.Finding{Reason: api.DomainBusy}))
		r.on("CleanUp").Return(func(_ context.Context, d step.Departure) (step.Remains, error) {
			kept = d.Ending != nil && d.Ending.Keep
			return step.Remains{}, nil
		})
		r.certify(n1)
		require.Equal(t, keeps, kept, stops)
	}
}
