package workflows_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/step"
)

func TestAWaitThatEndsRedHidesNoOtherStage(t *testing.T) {
	r := rehearse(t)
	seen := settled(ledgerAt(api.RebootConfirmed, api.NodeRegistered, api.DaemonRescheduled, api.DomainReady))
	seen.Stages[api.CliqueLabelRepublished] = judge.Standing{
		Finding: judge.Finding{Reason: api.CliqueLabelNotRepublished, Evidence: "no label"}, GivenUp: requestedAt.Add(16 * time.Minute),
	}
	r.on("AwaitCliqueLabel").Return(judge.Ledger{}, step.Miss(seen.Missed(api.CliqueLabelRepublished), seen))
	r.on("Settle").Return(judge.Ledger{}, step.Miss(seen.Missed(), seen))
	report := r.certify(n1)

	assert.Equal(t, api.Fail, report.Verdict)
	assert.Equal(t, "no label; n1 was rebooted and has come back", report.Message)
	assert.True(t, report.PostReboot.DomainReady)
}

func TestACancelledRunSaysWhatBecameOfItsNode(t *testing.T) {
	for during, want := range map[string]string{
		"AwaitWorkload":       "n1 was not rebooted by this run",
		"ConfirmReboot":       "n1 has been asked to reboot and is not back yet",
		"AwaitNodeRegistered": "n1 was rebooted and is not back as a Ready, schedulable node",
		"Settle":              "n1 was rebooted and has come back",
	} {
		r := rehearse(t)
		at := 10 * time.Minute
		if during == "AwaitWorkload" {
			r.on(during).After(time.Hour).Return(nil)
		} else {
			r.on(during).After(time.Hour).Return(judge.Ledger{}, nil)
		}
		if during == "AwaitNodeRegistered" {
			at = 2 * time.Minute // before a later stage's ledger tells of it
		}
		r.RegisterDelayedCallback(r.CancelWorkflow, at)
		assert.Equal(t, "the run was cancelled; "+want, r.certify(n1).Message, during)
	}
}

func TestAStartDelayUsesUpNoPermission(t *testing.T) {
	const delay = 10 * time.Hour
	for input, trays := range map[string]int{`{"until": "25m"}`: 3, `{}`: 4} {
		var request api.FleetRequest
		require.NoError(t, json.Unmarshal([]byte(input), &request))
		d := newDrill(t, fleetOf(4, 4, 4))
		d.OnActivity("PlanFleet", mock.Anything, mock.Anything).After(delay).Return(func(_ context.Context, in step.FleetIntent) (step.FleetPlan, error) {
			assert.True(t, in.Delayable)
			return step.FleetPlan{Plan: campaign.Plan(in.Request, api.Timeouts{}, d.racks), StartDelay: delay}, nil
		})
		assert.Equal(t, trays, d.run(request).Summary.Pass, input)
	}
}

func TestACampaignShowsTheTrayThatIsRebooting(t *testing.T) {
	d := newDrill(t, fleetOf(3, 3, 3))
	var states []api.TrayState
	look := func() {
		var sofar api.CampaignResult
		answer, err := d.QueryWorkflow(api.ProgressQuery)
		require.NoError(t, err)
		require.NoError(t, answer.Get(&sofar))
		states = append(states, sofar.Racks[0].Trays[0].State)
	}
	d.RegisterDelayedCallback(func() { d.SignalWorkflow(step.RebootedSignal, step.Rebooted{Rack: "r0", Node: node(0)}) }, time.Minute)
	d.RegisterDelayedCallback(look, trayTime/2)
	d.RegisterDelayedCallback(look, trayTime*3/2)

	assert.True(t, d.run(api.FleetRequest{}).Success)
	assert.Equal(t, []api.TrayState{api.TrayRunning, api.TrayDone}, states)
}

func TestAWindowKeepsItsCommandsExitCode(t *testing.T) {
	for input, want := range map[string]*int{`{"exit_code": 7}`: new(7), `null`: nil, `"done"`: nil, `{"exit_code": "7"}`: nil} {
		w := newWindowRun()
		w.RegisterDelayedCallback(func() { w.SignalWorkflow(api.EndSignal, json.RawMessage(input)) }, 10*time.Minute)
		got := w.result(t, api.WindowRequest{Rack: "r1"})
		assert.Equal(t, want, got.CommandExitCode, input)
		assert.False(t, got.Expired, input)
	}
}
