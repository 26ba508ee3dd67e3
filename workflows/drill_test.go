package workflows_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/step"
	"github.com/rejoin/rejoin/workflows"
)

const trayTime = 10 * time.Minute

// A drill runs the campaign's and the racks' real workflows under the SDK's
// test suite. Trays and activities are stand-ins, and weigh what they add to
// each history.
type drill struct {
	*testsuite.TestWorkflowEnvironment
	t     *testing.T
	racks []api.RackResult
	// trouble gives the reason for which an attempt on a node does not pass, if any.
	trouble func(node string) api.Reason
	// obstacle says what a clique has to wait for, if anything.
	obstacle func(clique string) api.Reason

	mu        sync.Mutex
	rebooted  []string
	members   map[string][]string // by tray
	held      map[string]string   // cliques, by rack
	ids       map[string]string   // of the racks' workflows
	told      []campaign.Event
	histories map[string]*history
	longest   history
	payload   int // the largest
}

type history struct{ events, bytes int }

// fleetOf makes names that are as long, and as hard to compress, as a cloud's.
func fleetOf(nodes, perRack, perClique int) (racks []api.RackResult) {
	for i := range nodes {
		if i%perRack == 0 {
			racks = append(racks, api.RackResult{Name: fmt.Sprint("r", len(racks))})
		}
		rack := &racks[len(racks)-1]
		rack.Trays = append(rack.Trays, api.Tray{Node: node(i), Clique: fmt.Sprintf("%.18x.1", sha256.Sum256(fmt.Append(nil, i/perClique))), State: api.TrayPlanned})
	}
	return racks
}

func node(i int) string {
	return fmt.Sprintf("n%d-%.8x.us-west-2.compute.internal", i, sha256.Sum256(fmt.Append(nil, "node", i)))
}

func newDrill(t *testing.T, racks []api.RackResult) *drill {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	none := func(string) api.Reason { return "" }
	d := &drill{
		TestWorkflowEnvironment: suite.NewTestWorkflowEnvironment(), t: t, racks: racks, trouble: none, obstacle: none,
		members: map[string][]string{}, held: map[string]string{}, ids: map[string]string{}, histories: map[string]*history{},
	}
	d.SetTestTimeout(time.Minute)
	d.SetWorkerOptions(worker.Options{DeadlockDetectionTimeout: time.Minute})
	d.RegisterWorkflowWithOptions(d.rack, workflow.RegisterOptions{Name: api.QualifyRackWorkflow})
	d.RegisterWorkflowWithOptions(d.tray, workflow.RegisterOptions{Name: api.CertifyNodeWorkflow})
	standIn(d, "PlanFleet", d.plan)
	standIn(d, "MusterClique", d.planClique)
	standIn(d, "LockClique", func(run gate.Spec) bool { d.held[run.Holder.Rack] = run.Subject.Clique; return true })
	standIn(d, "CreateProbe", func(gate.Spec) bool { return true })
	standIn(d, "AwaitClique", func(step.CliqueIntent) bool { return true })
	standIn(d, "CleanUp", func(leaving step.Departure) (_ step.Remains) {
		delete(d.held, leaving.Holder.Rack)
		return
	})
	standIn(d, "ReadFate", func(step.Departure) (_ campaign.Rebooted) { return })
	standIn(d, "AwaitReturn", func(step.Return) (_ campaign.Rebooted) { return })
	standIn(d, "FindSick", func(gate.Spec) []campaign.Sick { return nil })
	standIn(d, "Assess", func(api.CampaignResult) api.Packed[api.Tray] { return nil })
	standIn(d, "Notify", func(n campaign.Notice) []api.Warning { d.told = append(d.told, n.Event); return nil })
	standIn(d, "SaveCampaign", func(api.CampaignResult) bool { return true })
	d.RegisterActivityWithOptions(d.relay, activity.RegisterOptions{Name: "RelayOrders"})
	return d
}

func standIn[In, Out any](d *drill, name string, answer func(In) Out) {
	d.RegisterActivityWithOptions(func(ctx context.Context, in In) (Out, error) {
		d.mu.Lock()
		defer d.mu.Unlock()
		out := answer(in)
		d.weigh(activity.GetInfo(ctx).WorkflowExecution.ID, 6, in, out)
		return out, nil
	}, activity.RegisterOptions{Name: name})
}

// weigh adds to a history, supposing that no two things share a workflow task.
func (d *drill) weigh(id string, events int, payloads ...any) {
	if d.histories[id] == nil {
		d.histories[id] = new(history)
	}
	h := d.histories[id]
	h.events, h.bytes = h.events+events, h.bytes+200*events
	for _, payload := range payloads {
		text, _ := json.Marshal(payload)
		h.bytes, d.payload = h.bytes+len(text), max(d.payload, len(text))
	}
	d.longest = history{max(d.longest.events, h.events), max(d.longest.bytes, h.bytes)}
}

func (d *drill) locked(f func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	f()
}

func (d *drill) plan(intent step.FleetIntent) step.FleetPlan {
	return step.FleetPlan{Plan: campaign.Plan(intent.Request, api.Timeouts{}, d.racks)}
}

func (d *drill) planClique(intent step.CliqueIntent) (m step.CliquePlan) {
	if reason := d.obstacle(intent.Clique); reason != "" {
		return step.CliquePlan{Obstacles: []api.Finding{{Reason: reason, Message: strings.Repeat("train/llm-0 ", 20)}}}
	}
	m.Ready, m.Spec.Holder, m.Spec.Subject.Clique = intent.Trays, intent.Holder, intent.Clique
	m.Spec.Subject.Members = slices.Concat(intent.Trays, []string{"without"}, intent.Shunned)
	return m
}

func (d *drill) relay(_ context.Context, racks []string, orders api.Orders) error {
	d.RegisterDelayedCallback(func() {
		for _, id := range racks {
			_ = d.SignalWorkflowByID(id, step.OrdersSignal, orders) // it may have finished
		}
	}, time.Millisecond)
	return nil
}

// rack continues as new in place, which the test suite does not do for a child.
func (d *drill) rack(ctx workflow.Context, request api.RackRequest) (api.CampaignResult, error) {
	info := workflow.GetInfo(ctx)
	d.locked(func() {
		d.weigh(info.ParentWorkflowExecution.ID, 9, request)
		d.ids[request.Rack] = info.WorkflowExecution.ID
	})
	for {
		result, err := workflows.QualifyRack(ctx, request)
		anew, continues := errors.AsType[*workflow.ContinueAsNewError](err)
		if !continues {
			d.locked(func() { d.weigh(info.ParentWorkflowExecution.ID, 0, resultIn(result, err)) })
			return result, err
		}
		if err := converter.GetDefaultDataConverter().FromPayloads(anew.Input, &request); err != nil {
			return result, err
		}
		d.locked(func() {
			delete(d.histories, info.WorkflowExecution.ID)
			d.weigh(info.WorkflowExecution.ID, 4, request)
		})
	}
}

func (d *drill) tray(ctx workflow.Context, request api.NodeRequest) (api.Report, error) {
	report := api.NewReport("tray", request.Node)
	report.Verdict, report.Reason, report.Message = api.Pass, d.trouble(request.Node), request.Node+" has an outcome of the usual length, which is some hundred bytes"
	switch report.Reason {
	case "":
	case api.DomainNotReady, api.RebootNotConfirmed:
		report.Verdict = api.Fail
	default:
		report.Verdict = report.Reason.Verdict()
	}
	d.locked(func() {
		const reportBytes, newsEvents = 8 << 10, 5
		d.weigh(workflow.GetInfo(ctx).ParentWorkflowExecution.ID, 9+newsEvents, request, strings.Repeat("r", reportBytes))
		if report.Verdict == api.Pass || report.Verdict == api.Fail {
			report.RebootRequestedAt, report.PostReboot.NodeRegistered = api.At(workflow.Now(ctx)), report.Reason != api.RebootNotConfirmed
			d.rebooted, d.members[request.Node] = append(d.rebooted, request.Node), request.Members
		}
	})
	if report.RebootRequestedAt.IsZero() {
		_ = workflow.Sleep(ctx, time.Second)
	} else if workflow.Sleep(ctx, trayTime) != nil {
		report.Verdict, report.Reason = api.Error, api.Cancelled
	}
	if report.Verdict == api.Pass {
		return report, nil
	}
	return api.Report{}, temporal.NewNonRetryableApplicationError("no pass", string(report.Verdict), nil, report)
}

func resultIn(result api.CampaignResult, err error) api.CampaignResult {
	if failure, failed := errors.AsType[*temporal.ApplicationError](err); failed {
		_ = failure.Details(&result)
	}
	return result
}

func (d *drill) run(request api.FleetRequest) (result api.CampaignResult) {
	request.All = true
	d.ExecuteWorkflow(workflows.QualifyFleet, request)
	result = resultIn(result, d.GetWorkflowError())
	if d.GetWorkflowError() == nil {
		require.NoError(d.t, d.GetWorkflowResult(&result))
	}
	require.NotEmpty(d.t, result.Verdict, "%v", d.GetWorkflowError())
	require.Equal(d.t, result.Success, d.GetWorkflowError() == nil)
	require.Empty(d.t, d.held, "every rack cleans up before the campaign ends")
	return result
}

// outcomes has a word for each tray, in order.
func outcomes(result api.CampaignResult) (words []string) {
	for _, rack := range result.Racks {
		for _, t := range rack.Trays {
			if t.Verdict == api.Pass {
				words = append(words, "pass")
			} else {
				words = append(words, string(t.Finding.Reason))
			}
		}
	}
	return words
}
