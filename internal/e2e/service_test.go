package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/controlplane"
)

// certifyActivities are those that a passing run shows by name.
var certifyActivities = []string{
	"Preflight", "LockClique", "CheckDrained", "CreateProbe", "AwaitWorkload", "CaptureBootID", "Reboot", "ConfirmReboot",
	"AwaitNodeRegistered", "AwaitCliqueLabel", "AwaitDaemon", "AwaitDomain", "WatchForIntervention", "Settle", "CleanUp",
}

// workerService is a running `rejoin worker`, at the addresses that it printed.
type workerService struct {
	*process
	temporal            client.Client
	address, ui, health string
}

func (b *bench) startWorkerService() *workerService {
	b.t.Helper()
	b.config.Extra["metrics"] = map[string]string{"listen": "127.0.0.1:0"}
	w := &workerService{process: b.start("worker")}
	w.awaitOutput("serving the task queue")
	printed := func(pattern string) string {
		if found := regexp.MustCompile(pattern).FindStringSubmatch(w.stderr.String()); found != nil {
			return found[1]
		}
		return ""
	}
	w.address, w.ui, w.health = printed(`serving .* at (\S+)`), printed(`Temporal UI: (\S+)`), printed(`metrics: (\S+)/metrics`)
	w.temporal = w.dial(printed(`of the namespace "(.*)"`))
	return w
}

func (w *workerService) dial(namespace string) client.Client {
	w.t.Helper()
	require.NotEmpty(w.t, w.address)
	c, err := client.DialContext(w.ctx, client.Options{HostPort: w.address, Namespace: namespace, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	require.NoError(w.t, err)
	w.t.Cleanup(c.Close)
	return c
}

// submit starts CertifyNode as any Temporal client would, with no help from rejoin.
func (w *workerService) submit(id string, input ...any) client.WorkflowRun {
	w.t.Helper()
	run, err := w.temporal.ExecuteWorkflow(w.ctx, client.StartWorkflowOptions{ID: id, TaskQueue: "rejoin"}, "CertifyNode", input...)
	require.NoError(w.t, err)
	return run
}

func (w *workerService) scheduled(id string) (activities []string) {
	w.t.Helper()
	for events := w.temporal.GetWorkflowHistory(w.ctx, id, "", false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		require.NoError(w.t, err)
		if activity := event.GetActivityTaskScheduledEventAttributes(); activity != nil {
			activities = append(activities, activity.GetActivityType().GetName())
			assert.NotNil(w.t, event.GetUserMetadata().GetSummary(), "the summary of %s", activity.GetActivityType())
		}
	}
	return activities
}

func (w *workerService) search(query string) (ids []string) {
	w.t.Helper()
	found, err := w.temporal.ListWorkflow(w.ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: query})
	require.NoError(w.t, err)
	for _, run := range found.GetExecutions() {
		ids = append(ids, run.GetExecution().GetWorkflowId())
	}
	return ids
}

func (w *workerService) get(path string) (status int, body string) {
	w.t.Helper()
	request, err := http.NewRequestWithContext(w.ctx, http.MethodGet, w.health+path, nil)
	require.NoError(w.t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(w.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(w.t, err)
	return response.StatusCode, string(text)
}

func (w *workerService) answers(path string, want int) func() bool {
	return func() bool {
		status, _ := w.get(path)
		return status == want
	}
}

func TestRunStartedThroughTemporal(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 2, Timing: lab.Timing{Quick: true}})
	proxy := b.proxy(controlplane.Hidden{})
	w, node := b.startWorkerService(), b.Target().Name

	var got report
	require.NoError(t, w.submit("by-hand", node).Get(b.ctx, &got))
	b.assertOutcome(got, named(t, "healthy").Want)
	assert.Subset(t, w.scheduled("by-hand"), certifyActivities)
	described, err := w.temporal.DescribeWorkflowExecution(b.ctx, "by-hand", "")
	require.NoError(t, err)
	assert.Empty(t, described.GetPendingActivities(), "the UI would show a finished run as waiting")

	saved, err := os.ReadFile(filepath.Join(b.dir, lab.StateDir, "reports", "by-hand.json"))
	require.NoError(t, err)
	assertMeetsSchema(t, "report", string(saved))
	assert.JSONEq(t, string(saved), b.run("report", "by-hand", "-o", "json").stdout)

	require.ErrorContains(t, w.submit("no-such-node", "nobody").Get(b.ctx, nil), "node_not_found")
	b.eventually("both runs are indexed", func() bool { return len(w.search(`RejoinVerdict IN ("pass", "blocked")`)) == 2 })
	for _, query := range []string{fmt.Sprintf("RejoinNode=%q", node), fmt.Sprintf("RejoinRack=%q", b.Name), `RejoinVerdict="pass"`} {
		assert.Equal(t, []string{"by-hand"}, w.search(query), query)
	}

	_, metrics := w.get("/metrics")
	assert.Regexp(t, `(?m)^rejoin_verdicts_total\{.*verdict="pass".*\} 1$`, metrics)
	assert.Regexp(t, `(?m)^rejoin_verdicts_total\{.*reason="node_not_found".*\} 1$`, metrics)
	assert.Regexp(t, `(?m)^rejoin_resets_total\{.*outcome="accepted".*\} 1$`, metrics)
	for stage := range got.Stages {
		assert.Regexp(t, `(?m)^rejoin_stage_seconds_count\{.*stage="`+stage+`".*\} 1$`, metrics)
	}

	b.eventually("the worker is ready", w.answers("/readyz", http.StatusOK))
	proxy.Cut()
	b.eventually("it is not ready without its cluster", w.answers("/readyz", http.StatusServiceUnavailable))
	assert.True(t, w.answers("/healthz", http.StatusOK)(), "a restart would not help")
	proxy.Restore()
	b.eventually("it is ready again", w.answers("/readyz", http.StatusOK))

	w.Signal(syscall.SIGTERM)
	assert.Zero(t, w.wait().code)
}

func TestWrongWorkflowInputFailsWithItsFix(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 2})
	w, node := b.startWorkerService(), b.Target().Name
	for input, complaint := range map[string]string{
		``:                      `no node was named; give the node's name, as "node-01"`,
		`42`:                    "the input cannot be a JSON number",
		`["` + node + `"]`:      "the input cannot be a JSON array",
		`{"nod": "a"}`:          `unknown field "nod"`,
		`"Tray 1"`:              `"Tray 1" is not a node name`,
		`{"node": {"name": 1}}`: "the input node cannot be a JSON object",
		`{"node": "` + node + `", "bmc": "127.0.0.1"}`:          `unknown field "bmc"`,
		`{"node": "` + node + `", "timeouts": {"settle": "5"}}`: "unit",
	} {
		var arguments []any
		if input != "" {
			arguments = append(arguments, json.RawMessage(input))
		}
		run := w.submit("", arguments...)
		var failure *temporal.ApplicationError
		require.ErrorAs(t, run.Get(b.ctx, nil), &failure, input)
		assert.Contains(t, failure.Message(), "invalid_request: ", input)
		assert.Contains(t, failure.Message(), complaint, input)
		assert.NotContains(t, w.scheduled(run.GetID()), "Preflight", input)
	}
	b.assertResets()
}

func TestRunIsAClientOfTheWorker(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 2, Timing: lab.Timing{Quick: true}})
	w := b.startWorkerService()

	b.env = []string{"REJOIN_BMC_PASSWORD=only the worker's counts"}
	ran := b.startCertify().wait()
	got := ran.report()
	b.assertOutcome(got, named(t, "healthy").Want)
	assert.Contains(t, ran.stderr, w.ui+"/namespaces/default/workflows/"+got.RunID)

	b.env = []string{"REJOIN_TEMPORAL_TASK_QUEUE=unserved"}
	assert.Contains(t, b.certify().Message, `no worker is polling the task queue "unserved"`)
	b.assertResets(b.Target())
}

// One worker's embedded server stands in for a site's Temporal cluster.
func TestWorkerOnANamespaceWithoutOurSearchAttributes(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 2, Timing: lab.Timing{Quick: true}})
	host := b.startWorkerService()
	_, err := host.temporal.WorkflowService().RegisterNamespace(b.ctx, &workflowservice.RegisterNamespaceRequest{
		Namespace: "shared", WorkflowExecutionRetentionPeriod: durationpb.New(24 * time.Hour),
	})
	require.NoError(t, err)
	shared := host.dial("shared")
	b.eventually("somebody else has taken an attribute's name", func() bool {
		_, _ = shared.OperatorService().AddSearchAttributes(b.ctx, &operatorservice.AddSearchAttributesRequest{
			Namespace: "shared", SearchAttributes: map[string]enumspb.IndexedValueType{"RejoinRack": enumspb.INDEXED_VALUE_TYPE_INT},
		})
		_, err := shared.CountWorkflow(b.ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: "RejoinRack > 0"})
		return err == nil
	})

	site := map[string]string{"address": host.address, "namespace": "shared", "ui_url": "https://temporal.example.com"}
	pod, laptop := b.elsewhere(), b.elsewhere()
	pod.config.Extra["temporal"], laptop.config.Extra["temporal"] = site, site
	laptop.config.Inventory, laptop.config.Extra["kubeconfig"] = nil, "absent"
	pod.startWorkerService()

	ran := laptop.startCertify().wait()
	got := ran.report()
	b.assertOutcome(got, named(t, "healthy").Want)
	assert.Contains(t, ran.stderr, "https://temporal.example.com/namespaces/shared/workflows/"+got.RunID)
	described, err := shared.DescribeWorkflowExecution(b.ctx, got.RunID, "")
	require.NoError(t, err)
	assert.NotContains(t, described.GetWorkflowExecutionInfo().GetSearchAttributes().GetIndexedFields(), "RejoinNode")
	assert.Contains(t, laptop.run("status").stdout, got.RunID)
}
