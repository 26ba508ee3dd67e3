package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/rejoin/rejoin/internal/lab"
)

func TestRetryNeverTurnsAFailIntoAPass(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	other := b.addNeighbour(briskRack)
	dead := b.Trays[1]
	dead.Arm(lab.Fault{OnReset: lab.StaysDown})
	b.config.Timeouts["reboot_confirmed"] = 20 * time.Second
	first := b.qualify("--all", "--parallel", "1", "--max-failures", "1")
	first.assertFates(t, b.Nodes(), "pass", "fail reboot_not_confirmed", "not_run max_failures", "not_run max_failures")

	told := make(chan string, 10)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var notice struct{ Verdict string }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&notice))
		told <- notice.Verdict
	}))
	defer hook.Close()
	b.env = []string{"REJOIN_WEBHOOK_URL=" + hook.URL}

	without := b.qualify("--retry-failed", first.RunID, "--exclude", dead.Name)
	require.Len(t, told, 1)
	assert.Equal(t, "fail", <-told)
	assert.Regexp(t, without.RunID+` +campaign .* fail`, b.run("status").stdout)
	for _, retry := range []fleetReport{without, b.qualify("--retry-failed", first.RunID), b.qualify("--retry-failed", "latest", "--exclude", dead.Name)} {
		retry.assertFates(t, b.Nodes(), "pass", "fail reboot_not_confirmed", "pass", "pass")
		assert.Equal(t, trayNames(dead), retry.NodesDown)
	}
	assert.Equal(t, 1, dead.BMC.Counts().Resets)
	assert.Equal(t, "certified certified", b.states("--rack", other.Name))
}

func TestRetryAfterAnUpdateTestsWhatHasGoneStale(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	b.meddleWith(b.Trays[1])
	first := b.qualify("--all")
	b.updateGPUDriver()

	second := b.qualify("--retry-failed", first.RunID)
	second.assertFates(t, b.Trays, "pass", "pass")
	assert.Empty(t, second.CarriedOver)
	assert.Len(t, second.EarlierAttempts, 2)
	b.assertResets(b.Trays[0], b.Trays[1], b.Trays[0], b.Trays[1])
}

func TestKilledRetryOfTheLatestIsAttachedTo(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	b.meddleWith(b.Target())
	b.qualify("--node", b.Target().Name)

	boot := b.Target().Hold(lab.Booted)
	p := b.startQualify("--retry-failed", "latest")
	id := p.announcedRun()
	p.Kill()
	boot()
	got := b.qualify("--retry-failed", "latest")
	assert.Equal(t, id, got.RunID)
	assert.Equal(t, "pass", got.Verdict, got.Message)
	assert.Equal(t, 2, b.Target().BMC.Counts().Resets)
}

func TestRetryOfAnotherRackTakesOverNoStalePass(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	other := b.addNeighbour(briskRack)
	b.startService()
	first := b.qualify("--node", b.Target().Name)
	require.Equal(t, "pass", first.Verdict, first.Message)
	b.updateGPUDriver()

	_, err := b.console().ExecuteWorkflow(b.ctx, client.StartWorkflowOptions{ID: "again", TaskQueue: "rejoin"}, "QualifyFleet",
		map[string]string{"rack": other.Name, "retry_of": first.RunID})
	require.NoError(t, err)
	got := b.run("resume", "again", "-o", "json").fleet()
	assert.Equal(t, "incomplete", got.Verdict, got.Message)
	assert.Equal(t, "pass", got.fates()[other.Trays[1].Name])
	assert.Equal(t, 1, b.Target().BMC.Counts().Resets, "it was not selected")
}

func TestEarlierResultIsNeverTakenForANewOne(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	b.startService()
	ui, command := b.console(), []string{"--node", b.Target().Name}
	finish := func(id string) string {
		require.NoError(t, ui.GetWorkflow(b.ctx, id, "").Get(b.ctx, nil))
		return id
	}
	abandon := func() string {
		boot := b.Target().Hold(lab.Booted)
		p := b.startQualify(command...)
		id := p.announcedRun()
		p.Kill()
		boot()
		return finish(id)
	}
	assertNew := func(got fleetReport, earlier, why string) {
		assert.NotEqual(t, earlier, got.RunID)
		assert.False(t, got.Replayed)
		require.NotEmpty(t, got.Warnings)
		assert.Equal(t, "earlier_result", got.Warnings[0].Code)
		assert.Contains(t, got.Warnings[0].Message, why)
	}

	var detached fleetReport
	b.startQualify(append(command, "--detach")...).wait().decode(&detached)
	finish(detached.RunID)
	assertNew(b.qualify(command...), detached.RunID, "detached")

	owed := abandon()
	got := b.qualify(command...)
	assert.Equal(t, owed, got.RunID)
	assert.True(t, got.Replayed)

	owed = abandon()
	b.updateGPUDriver()
	assertNew(b.qualify(command...), owed, "no longer holds")
	assert.Equal(t, 5, b.Target().BMC.Counts().Resets)
}

func TestTraysReportOutlivesItsWorkflow(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	p, boot := b.qualifyUntilDown(b.Trays[1])
	root := b.execution(p)
	so, _ := b.statusOf(root.id)
	first := so.tray(b.Trays[0])

	// As a retention of a day would, during a longer pause.
	_, err := root.WorkflowService().DeleteWorkflowExecution(b.ctx, &workflowservice.DeleteWorkflowExecutionRequest{
		Namespace: "default", WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: first.RunID},
	})
	require.NoError(t, err)
	b.eventually("Temporal has forgotten the tray", func() bool {
		_, err := root.DescribeWorkflowExecution(b.ctx, first.RunID, "")
		return err != nil
	})
	p.Kill()
	boot()

	got := b.qualify("--all")
	assert.Equal(t, "pass", got.Verdict, got.Message)
	assert.NotEmpty(t, first.Checks)
	assert.Equal(t, first, got.tray(b.Trays[0]))
}
