package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
)

// upsetStories are what Temporal, or an operator at its UI, can do to a campaign.
var upsetStories = map[string]story{
	"campaign-bad-input": func(t *testing.T) *bench {
		b := newBench(t, briskRack).serveRelease()
		run := b.console().startWorkflow("QualifyRack", "x")
		require.ErrorContains(t, run.GetWorkflow(b.ctx, run.id, "").Get(b.ctx, nil), `there is no rack "x"`)
		return b
	},
	"campaign-after-a-reset": func(t *testing.T) *bench {
		b := newBench(t, threeBriskTrays).serveRelease()
		down, boot := b.holdDown(b.Trays[1])
		run := b.console().startWorkflow("QualifyRack", b.Name)
		down()
		run.resetBefore("PlanFleet")
		run.awaitActivity("RecallRack")
		boot()
		assert.Equal(t, "pass", b.run("resume", run.id, "-o", "json").fleet().fates()[b.Trays[2].Name])
		b.assertResets(b.Trays...)
		return b
	},
	"campaign-cancelled-after-a-reset": func(t *testing.T) *bench {
		b := newBench(t, briskRack).serveRelease()
		p, boot := b.qualifyUntilDown(b.Trays[0])
		defer boot()
		run := b.execution(p)
		run.resetBefore("PlanFleet")
		run.awaitActivity("RecallRack")
		require.NoError(t, run.SignalWorkflow(b.ctx, run.id, "", "cancel", nil))
		assert.Equal(t, "incomplete", p.wait().fleet().Verdict)
		return b
	},
	"rack-after-a-reset": func(t *testing.T) *bench {
		b := newBench(t, threeBriskTrays).serveRelease()
		p, boot := b.qualifyUntilDown(b.Trays[1])
		rack := b.execution(p).child()
		rack.resetBefore("MusterClique")
		rack.awaitActivity("AdoptTray")
		boot()
		assert.Equal(t, "pass", p.wait().fleet().fates()[b.Trays[0].Name])
		return b
	},
	// A release may ignore these signals, and its history then has to replay as it went.
	"rack-and-trays-signalled": func(t *testing.T) *bench {
		b := newBench(t, briskRack).serveRelease()
		secondDown, bootSecond := b.holdDown(b.Trays[1])
		p, bootFirst := b.qualifyUntilDown(b.Trays[0])
		root := b.execution(p)
		rack := root.child()
		first := rack.child()
		rack.signal("pause")
		first.signal("pause")
		bootFirst()
		b.eventually("the rack has paused, or gone on", func() bool {
			so, _ := b.statusOf(root.id)
			return so.Paused || rack.child().id != first.id
		})
		rack.signal("resume")
		secondDown()
		rack.child().signal("cancel")
		_ = rack.SignalWorkflow(b.ctx, rack.id, "", "cancel", nil) // it may have ended with its tray
		bootSecond()
		p.wait()
		return b
	},
	"rack-terminated": terminated(func(campaign execution) execution { return campaign.child() }),
	"tray-terminated": terminated(func(campaign execution) execution { return campaign.child().child() }),

	// The server suggests a new life to a workflow whose history is over 4 MiB.
	"rack-continues-when-told": func(t *testing.T) *bench {
		b := newBench(t, briskRack).serveRelease()
		p, boot := b.qualifyUntilDown(b.Trays[0])
		rack := b.execution(p).child()
		for range 4 {
			require.NoError(t, rack.SignalWorkflow(b.ctx, rack.id, "", "ballast", strings.Repeat("x", 1<<20)))
		}
		boot()
		p.wait().fleet().assertFates(t, b.Trays, "pass", "pass")
		assert.True(t, rack.hasContinued())
		return b
	},
	// Each of its waits for a tenant is cut short, as `temporal activity complete` would.
	"rack-continues-after-many-turns": func(t *testing.T) *bench {
		b := newBench(t, briskRack).serveRelease()
		leave := b.occupy(b.Rack)
		p := b.startQualify("--all")
		rack := b.execution(p).child()
		for !rack.hasContinued() {
			wait := rack.awaitActivity("AwaitClique")
			require.NoError(t, rack.CompleteActivityByID(b.ctx, "default", rack.id, "", wait.GetActivityId(), nil, nil))
		}
		leave()
		p.wait().fleet().assertFates(t, b.Trays, "pass", "pass")
		return b
	},
}

func terminated(victim func(campaign execution) execution) story {
	return func(t *testing.T) *bench {
		b := newBench(t, briskRack).serveRelease()
		p, boot := b.qualifyUntilDown(b.Trays[0])
		defer boot()
		run := victim(b.execution(p))
		require.NoError(t, run.TerminateWorkflow(b.ctx, run.id, "", "test"))
		assert.Equal(t, "incomplete", p.wait().fleet().Verdict)
		b.assertResets(b.Trays[0])
		return b
	}
}

func (c *console) startWorkflow(workflow string, input any) execution {
	c.b.t.Helper()
	run, err := c.ExecuteWorkflow(c.b.ctx, client.StartWorkflowOptions{ID: "tonight", TaskQueue: "rejoin"}, workflow, input)
	require.NoError(c.b.t, err)
	return execution{c, run.GetID()}
}

func (e execution) hasContinued() bool {
	info := e.describe().GetWorkflowExecutionInfo()
	return info.GetFirstRunId() != info.GetExecution().GetRunId()
}
