package e2e

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/rejoin/rejoin/internal/lab"
)

func TestCampaignGoesOnAfterEachKill(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 3, Timing: briskTrays})
	down, boot := b.holdDown(b.Trays[1])
	p := b.startQualify("--rack", b.Name)
	id := p.announcedRun()
	down()
	p.Kill()

	so, said := b.statusOf(id)
	assert.True(t, so.Running && !so.Success)
	so.assertFates(t, b.Trays, "pass", "error still_running", "not_run still_running")
	assert.Contains(t, said, "no worker is polling")

	impatient := b.startQualify("--rack", b.Name, "--wait", "5s").wait()
	assert.Equal(t, "still_running", impatient.fleet().Reason)
	assert.Contains(t, impatient.stderr, "rejoin resume "+id)

	p = b.startQualify("--rack", b.Name)
	boot()
	require.NoError(t, b.Trays[2].Await(b.ctx, lab.ResetReceived))
	p.Kill()

	got := b.run("resume", id, "-o", "json").fleet()
	assert.Equal(t, id, got.RunID)
	got.assertFates(t, b.Trays, "pass", "pass", "pass")
	b.assertResets(b.Trays...)
	assertOneAtATime(t, b.Trays...)
	b.assertNothingLeft()
}

func TestPauseResumeAndCancel(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 3, Timing: briskTrays})
	firstDown, bootFirst := b.holdDown(b.Trays[0])
	secondDown, bootSecond := b.holdDown(b.Trays[1])
	defer bootSecond()
	p := b.startQualify("--rack", b.Name)
	id := p.announcedRun()
	firstDown()
	require.Zero(t, b.run("pause", id).code)
	p.awaitOutput("paused: no further tray")
	bootFirst()
	b.eventually("the rack has given back its probe and lock", func() bool { return len(b.leftovers()) == 0 })
	so, _ := b.statusOf(id)
	assert.True(t, so.Paused)
	so.assertFates(t, b.Trays, "pass", "not_run still_running", "not_run still_running")
	b.assertResets(b.Trays[0])

	resumed := b.start("resume", id, "-o", "json")
	secondDown()
	got := b.run("cancel", id, "-o", "json").fleet()
	b.assertNothingLeft()
	assert.Equal(t, "incomplete cancelled", got.Verdict+" "+got.Reason)
	got.assertFates(t, b.Trays, "pass", "error cancelled", "not_run cancelled")
	assert.Equal(t, trayNames(b.Trays[1]), got.NodesDown)
	assert.Equal(t, got, resumed.wait().fleet())
	assert.Equal(t, got, p.wait().fleet())
	b.assertResets(b.Trays[0], b.Trays[1])
}

func TestCampaignOutlivesOneOfTwoWorkers(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	other := b.addNeighbour(briskRack)
	server := b.elsewhere()
	server.env = []string{"REJOIN_TEMPORAL_TASK_QUEUE=unused"}
	server.startService()
	b.env = []string{"REJOIN_TEMPORAL_ADDRESS=" + server.console().address}
	startWorker := func() *process {
		host := b.elsewhere()
		host.env = b.env
		return host.startService()
	}
	down, boot := b.holdDown(b.Trays[0])
	otherDown, otherBoot := b.holdDown(other.Trays[0])

	doomed := startWorker()
	var detached struct {
		RunID string `json:"run_id"`
	}
	b.startQualify("--all", "--detach").wait().decode(&detached)
	down()
	otherDown() // racks run side by side
	startWorker()
	doomed.Kill()
	boot()
	otherBoot()

	got := b.run("resume", detached.RunID, "-o", "json").fleet()
	got.assertFates(t, b.Nodes(), "pass", "pass", "pass", "pass")
	b.assertResets(b.Nodes()...)
	assertOneAtATime(t, b.Trays...)
	assertOneAtATime(t, other.Trays...)
	b.assertNothingLeft()
}

func TestRackFromTheTemporalUISurvivesAReset(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 3, Timing: briskTrays})
	service := b.startService()
	ui := b.console()
	start := func(id, workflow string, input any) client.WorkflowRun {
		run, err := ui.ExecuteWorkflow(b.ctx, client.StartWorkflowOptions{ID: id, TaskQueue: "rejoin"}, workflow, input)
		require.NoError(t, err)
		return run
	}
	for complaint, run := range map[string]client.WorkflowRun{
		`unknown field "rak"`:  start("typo", "QualifyRack", map[string]string{"rak": b.Name}),
		`there is no rack "x"`: start("absent", "QualifyRack", "x"),
		"nothing was selected": start("empty", "QualifyFleet", map[string]string{}),
	} {
		failure, ok := errors.AsType[*temporal.ApplicationError](run.Get(b.ctx, nil))
		require.True(t, ok, complaint)
		assert.Contains(t, failure.Message(), complaint)
	}

	down, boot := b.holdDown(b.Trays[1])
	start("tonight", "QualifyRack", b.Name)
	down()
	execution{ui, "tonight"}.resetBefore("PlanFleet")
	boot()
	got := b.run("resume", "tonight", "-o", "json").fleet()
	assert.Equal(t, "pass", got.fates()[b.Trays[0].Name], "a finished tray keeps its verdict")
	assert.Equal(t, "pass", got.fates()[b.Trays[2].Name])
	assert.Contains(t, []string{"pass", "error cancelled"}, got.fates()[b.Trays[1].Name])
	b.assertResets(b.Trays...)
	b.assertNothingLeft()

	// The ID is free again, and the signals need no input.
	require.NoError(t, b.Trays[1].RunPod(b.ctx, lab.Pod{Name: "llm-0", GPU: lab.ByResource}))
	again := start("tonight", "QualifyFleet", map[string]bool{"all": true})
	b.eventually("the rack waits", func() bool {
		so, _ := b.statusOf("tonight")
		return len(so.Racks) == 1 && strings.HasPrefix(so.Racks[0].Message, "waiting")
	})
	require.NoError(t, ui.SignalWorkflow(b.ctx, "tonight", "", "cancel", nil))
	require.ErrorContains(t, again.Get(b.ctx, nil), "the campaign was cancelled")
	reports := filepath.Join(b.stateDir(), "reports")
	assert.Contains(t, filesIn(t, reports)[filepath.Join(reports, "tonight.json")], `"not_run": 3`, "the worker saves the report")
	assertQuietLog(t, service.stderr.String())
}

func TestCancelSignalReachesARackFromBeforeAReset(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	b.startService()
	ui := b.console()
	down, boot := b.holdDown(b.Trays[0])
	_, err := ui.ExecuteWorkflow(b.ctx, client.StartWorkflowOptions{ID: "tonight", TaskQueue: "rejoin"}, "QualifyRack", b.Name)
	require.NoError(t, err)
	down()
	execution{ui, "tonight"}.resetBefore("PlanFleet")
	execution{ui, "tonight"}.awaitActivity("RecallRack")

	// With its tray held down, only a cancellation can end the rack.
	require.NoError(t, ui.SignalWorkflow(b.ctx, "tonight", "", "cancel", nil))
	assert.Equal(t, "incomplete", b.run("resume", "tonight", "-o", "json").fleet().Verdict)
	boot()
	b.assertResets(b.Trays[0])
	b.assertNothingLeft()
}

func TestCancellationReachesATrayFromBeforeAReset(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	b.startService()
	p, boot := b.qualifyUntilDown(b.Trays[0])
	defer boot()
	rack := b.execution(p).child()
	tray := rack.child()
	rack.resetBefore("MusterClique")
	rack.awaitActivity("AdoptTray")

	rack.cancel()
	assert.Equal(t, "error cancelled", p.wait().fleet().fates()[b.Trays[0].Name])
	assert.NotNil(t, tray.describe().GetWorkflowExecutionInfo().GetCloseTime(), "it has ended before its probe went")
}

func TestSignalsToARackOrATraySteerThatRack(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 3, Timing: briskTrays})
	firstDown, bootFirst := b.holdDown(b.Trays[0])
	secondDown, bootSecond := b.holdDown(b.Trays[1])
	p := b.startQualify("--rack", b.Name)
	root := b.execution(p)
	pauseThenBoot := func(to execution, boot func(), rebooted ...*lab.Tray) {
		to.signal("pause")
		b.eventually("the campaign shows the pause", func() bool { so, _ := b.statusOf(root.id); return so.Paused })
		boot()
		b.eventually("the rack has given back its probe and lock", func() bool { return len(b.leftovers()) == 0 })
		b.assertResets(rebooted...)
	}
	firstDown()
	rack := root.child()
	pauseThenBoot(rack, bootFirst, b.Trays[0])
	rack.signal("resume")
	secondDown()
	pauseThenBoot(rack.child(), bootSecond, b.Trays[:2]...)
	root.signal("resume")
	p.wait().fleet().assertFates(t, b.Trays, "pass", "pass", "pass")
}

func TestCancelSignalEndsARunOnOneNode(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	p, form := b.startUntil(formation, nil)
	defer form()
	b.execution(p).signal("cancel")
	assert.Equal(t, "cancelled", p.wait().report().Reason)
	b.assertResets()
	b.assertNothingLeft()
}
