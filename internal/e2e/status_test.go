package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/lab"
)

// glance looks at a tab of a run's page, but only where pictures are wanted.
func (w *workerService) glance(b *bench) func(name, id, tab string, texts ...string) {
	if os.Getenv("REJOIN_SCREENSHOTS") == "" {
		return func(_, _, _ string, _ ...string) {}
	}
	page := b.openBrowser()
	return func(name, id, tab string, texts ...string) {
		page.visit(w.runsPage()+"/"+url.PathEscape(id)+"/"+w.temporal.GetWorkflow(w.ctx, id, "").GetRunID()+"/"+tab, texts...)
		page.photograph(name)
	}
}

// copyOfAPass is how the UI's form starts a run like an earlier one.
func copyOfAPass(id string) client.StartWorkflowOptions {
	return client.StartWorkflowOptions{ID: id, TaskQueue: "rejoin", TypedSearchAttributes: temporal.NewSearchAttributes(
		temporal.NewSearchAttributeKeyKeyword("RejoinVerdict").ValueSet("pass"), temporal.NewSearchAttributeKeyKeyword("RejoinNode").ValueSet("another"),
	)}
}

func TestTemporalTellsTheTruthOfARun(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 2, Timing: lab.Timing{Quick: true}, Fault: lab.Fault{NeverReady: true}})
	for _, stage := range lab.Timeouts[2:] {
		b.config.Timeouts[stage] = 3 * time.Second
	}
	w, node := b.startWorkerService(), b.Target().Name
	start := func(o client.StartWorkflowOptions, until string) client.WorkflowRun {
		run, err := w.temporal.ExecuteWorkflow(b.ctx, o, "CertifyNode", map[string]string{"node": node, "until": until})
		require.NoError(t, err)
		return run
	}
	tomorrow, delayed := copyOfAPass("tomorrow"), copyOfAPass("delayed")
	tomorrow.StartDelay, delayed.StartDelay = 24*time.Hour, time.Second
	start(tomorrow, "1h")
	require.ErrorContains(t, start(copyOfAPass("clock"), "06:30").Get(b.ctx, nil), `until cannot be "06:30": write a duration`)
	require.ErrorContains(t, start(delayed, "1h").Get(b.ctx, nil), node+" was rebooted and is not back")

	events, names := b.console().history("delayed", "").GetEvents(), map[int64]string{}
	var red []string
	var order struct{ Run struct{ Until time.Time } }
	for _, event := range events {
		scheduled := event.GetActivityTaskScheduledEventAttributes()
		if names[event.GetEventId()] = scheduled.GetActivityType().GetName(); names[event.GetEventId()] == "Reboot" {
			require.NoError(t, json.Unmarshal(scheduled.GetInput().GetPayloads()[0].GetData(), &order))
		}
		if failed := event.GetActivityTaskFailedEventAttributes(); failed != nil {
			red = append(red, names[failed.GetScheduledEventId()])
		}
	}
	assert.Subset(t, red, []string{"AwaitNodeRegistered", "Settle"})
	assert.NotContains(t, red, "ConfirmReboot")
	assert.Equal(t, time.Hour+delayed.StartDelay, order.Run.Until.Sub(events[0].GetEventTime().AsTime()))
	b.eventually("only the copy that no worker has begun looks like its original", func() bool {
		return slices.Equal(w.search(`RejoinVerdict="pass" OR RejoinNode="another"`), []string{"tomorrow"})
	})
	assert.Regexp(t, `tomorrow +run .* scheduled\n`, b.run("status").stdout)
	require.NoError(t, w.temporal.TerminateWorkflow(b.ctx, "tomorrow", "", "test"))
	b.eventually("it is listed as no pass", func() bool { return regexp.MustCompile(`tomorrow +run .* error\n`).MatchString(b.run("status").stdout) })
	assertQuietLog(t, w.stderr.String())
	w.glance(b)("failed-run", "delayed", "timeline", "AwaitNodeRegistered")
}

func TestTemporalAndStatusTellTheTruthOfACampaignAndAWindow(t *testing.T) {
	t.Parallel()
	const id = "fleet mixed #1"
	b := newBench(t, briskRack)
	w, first, second := b.startWorkerService(), b.Trays[0].Name, b.Trays[1].Name
	glance := w.glance(b)

	require.Equal(t, 7, b.run("maintain", "--rack", b.Name, "--", "sh", "-c", "exit 7").code)
	for _, query := range []string{fmt.Sprintf("RejoinNode=%q", first), fmt.Sprintf("RejoinNodes=%q", second), fmt.Sprintf("RejoinRack=%q", b.Name)} {
		b.eventually("the window is found by "+query, func() bool { return len(w.search(query+` AND ExecutionStatus="Completed"`)) == 1 })
	}
	assert.Regexp(t, ` window .* closed \(its command exited 7\)`, b.run("status").stdout)

	down, boot := b.holdDown(b.Trays[0])
	defer boot()
	_, err := w.temporal.ExecuteWorkflow(b.ctx, client.StartWorkflowOptions{ID: id, TaskQueue: "rejoin"}, "QualifyFleet", b.Name)
	require.NoError(t, err)
	down()
	b.eventually("the campaign knows which tray is rebooting", func() bool {
		var sofar api.CampaignResult
		answer, err := w.temporal.QueryWorkflow(b.ctx, id, "", "progress")
		return err == nil && answer.Get(&sofar) == nil && sofar.Racks[0].Trays[0].State == api.TrayRunning
	})
	glance("campaign-running", id, "user-metadata", first, "planned")

	assert.Contains(t, b.run("pause", id).stderr, "`rejoin resume 'fleet mixed #1' --config ")
	assert.Regexp(t, id+` +campaign .* paused`, b.run("status").stdout)

	cancelled := b.run("cancel", id).stdout
	assert.Contains(t, cancelled, "1 tray was rebooted, and "+first+" is not back")
	assert.Contains(t, cancelled, "rejoin qualify --retry-failed 'fleet mixed #1' --config ")
	glance("campaign-cancelled", id, "user-metadata", "not back")
}
