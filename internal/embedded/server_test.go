//go:build !slim

package embedded

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.uber.org/zap"

	"github.com/rejoin/rejoin/internal/telemetry"
)

const (
	patience = time.Minute
	tick     = 50 * time.Millisecond
	anyPort  = "127.0.0.1:0"
)

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "temporal.db") }

func start(t *testing.T, o Options) (*Server, client.Client) {
	t.Helper()
	s, err := Start(t.Context(), o)
	require.NoError(t, err)
	t.Cleanup(s.Stop)
	c, err := client.Dial(client.Options{HostPort: s.Address(), Logger: telemetry.TemporalLogger(zap.NewNop())})
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return s, c
}

func startWorkflow(t *testing.T, c client.Client, id string, attributes ...temporal.SearchAttributeUpdate) {
	t.Helper()
	_, err := c.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{
		ID: id, TaskQueue: "q", TypedSearchAttributes: temporal.NewSearchAttributes(attributes...),
	}, "Example")
	require.NoError(t, err)
}

func takenPort(t *testing.T) string {
	t.Helper()
	return listen(t, anyPort).Addr().String()
}

func TestRunsSurviveARestartAndAMove(t *testing.T) {
	root := t.TempDir()
	first, second := filepath.Join(root, "a b?mode=ro#%41 é'"), filepath.Join(root, "moved")
	require.NoError(t, os.Mkdir(first, 0o700))
	o := Options{Database: filepath.Join(first, "temporal.db"), Keywords: []string{"Node"}}
	s, c := start(t, o)
	startWorkflow(t, c, "w", temporal.NewSearchAttributeKeyKeyword("Node").ValueSet("n1"))

	_, err := Start(t.Context(), o)
	require.ErrorIs(t, err, ErrInUse)
	for _, suffix := range []string{"", "-wal"} {
		info, err := os.Stat(o.Database + suffix)
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o600), info.Mode())
	}
	s.Stop()

	// Only the one file moves: a stopped server leaves nothing in the log.
	data, err := os.ReadFile(o.Database)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(second, data, 0o600))
	_, c = start(t, Options{Database: second})
	require.Eventually(t, func() bool {
		found, err := c.CountWorkflow(t.Context(), &workflowservice.CountWorkflowExecutionsRequest{Query: "Node = 'n1'"})
		return err == nil && found.GetCount() == 1
	}, patience, tick)
	ns, err := c.WorkflowService().DescribeNamespace(t.Context(), &workflowservice.DescribeNamespaceRequest{Namespace: Namespace})
	require.NoError(t, err)
	assert.Equal(t, 90*24*time.Hour, ns.GetConfig().GetWorkflowExecutionRetentionTtl().AsDuration())
}

func TestRetentionWorksWithoutTheWorkerService(t *testing.T) {
	_, c := start(t, Options{Database: newPath(t), Retention: time.Second})
	startWorkflow(t, c, "w")
	require.NoError(t, c.TerminateWorkflow(t.Context(), "w", "", "done"))
	require.Eventually(t, func() bool {
		_, err := c.DescribeWorkflowExecution(t.Context(), "w", "")
		return errors.As(err, new(*serviceerror.NotFound))
	}, patience, tick)
}

func TestBadAddressesAreSetupErrors(t *testing.T) {
	taken := takenPort(t)
	for name, c := range map[string]struct {
		options Options
		want    string
	}{
		"taken port":       {Options{Listen: taken, UIListen: anyPort}, taken + ": the port is already in use"},
		"taken UI port":    {Options{UIListen: taken}, taken + ": the port is already in use"},
		"every interface":  {Options{UIListen: ":8233"}, "must be a loopback address"},
		"unspecified host": {Options{Listen: "0.0.0.0:0"}, "must be a loopback address"},
		"a name":           {Options{UIListen: "example.invalid:0", UIOptional: true}, "must be a loopback address"},
		"no port":          {Options{UIListen: "127.0.0.1"}, "must be a loopback address"},
	} {
		t.Run(name, func(t *testing.T) {
			c.options.Database = newPath(t)
			for range 2 { // a failed start keeps no lock
				_, err := Start(t.Context(), c.options)
				require.ErrorAs(t, err, new(*SetupError))
				assert.ErrorContains(t, err, c.want)
			}
		})
	}
}

func TestALostPortDoesNotEndTheProcess(t *testing.T) {
	h := &host{Options: Options{Database: newPath(t), Listen: anyPort, Retention: time.Hour}, log: newServerLog(zap.NewNop()), gate: newGate()}
	require.NoError(t, prepareDatabase(h.Database))
	require.NoError(t, h.ports.open(h.Options, newAccess(nil)))
	defer h.ports.close()
	require.NoError(t, h.startServices())
	defer func() { _ = h.services.Stop() }()

	require.NoError(t, h.ports.frontend.Close())
	assert.ErrorContains(t, <-h.log.fatal, "closed network connection")
}

func TestUI(t *testing.T) {
	taken := takenPort(t)
	s, c := start(t, Options{Database: newPath(t), Listen: taken, UIListen: taken, ListenOptional: true, UIOptional: true})
	startWorkflow(t, c, "certify-me")
	const workflows = "/api/v1/namespaces/default/workflows/"

	type header = map[string]string
	request := func(method, path string, h header) (int, string) {
		r, err := http.NewRequest(method, s.UI()+path, strings.NewReader(`{"workflowType":{"name":"Example"},"taskQueue":{"name":"q"}}`))
		require.NoError(t, err)
		r.AddCookie(&http.Cookie{Name: "_csrf", Value: "token"})
		for name, value := range h {
			r.Header.Set(name, value)
		}
		r.Host = h["Host"]
		resp, err := http.DefaultClient.Do(r)
		require.NoError(t, err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		return resp.StatusCode, string(body)
	}
	for name, c := range map[string]struct {
		method, path string
		header       header
		status       int
		body         string
	}{
		"page":                {"GET", "/namespaces/default/workflows", nil, 200, "<html"},
		"API":                 {"GET", workflows + "certify-me", nil, 200, "Example"},
		"no news":             {"GET", "/api/v1/settings", nil, 200, `"DisableNewsFetch":true`},
		"through a tunnel":    {"GET", "/", header{"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200, "<html"},
		"IPv6":                {"GET", "/", header{"Host": "[::1]:9000"}, 200, "<html"},
		"link from a report":  {"GET", "/", header{"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200, "<html"},
		"start from the form": {"POST", workflows + "new", header{"Origin": s.UI(), "Sec-Fetch-Site": "same-origin", "X-CSRF-Token": "token"}, 200, "runId"},

		"another name":       {"GET", workflows + "certify-me", header{"Host": "example.invalid"}, 403, "only as localhost"},
		"a name like ours":   {"GET", "/", header{"Host": "127.0.0.1.example.invalid"}, 403, "only as localhost"},
		"another origin":     {"POST", workflows + "no", header{"Origin": "http://example.invalid", "X-CSRF-Token": "token"}, 403, "other web origins"},
		"another local port": {"POST", workflows + "no", header{"Origin": "http://" + taken, "X-CSRF-Token": "token"}, 403, "other web origins"},
		"a local file":       {"POST", workflows + "no", header{"Origin": "null"}, 403, "other web origins"},
		"in a frame":         {"GET", "/", header{"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"}, 403, "other web origins"},
		"link to the API":    {"GET", workflows + "certify-me", header{"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 403, "other web origins"},
		"wrong token":        {"POST", workflows + "no", header{"X-CSRF-Token": "other"}, 403, "csrf"},
	} {
		status, body := request(c.method, c.path, c.header)
		assert.Equal(t, c.status, status, name)
		assert.Contains(t, body, c.body, name)
	}
	_, err := c.DescribeWorkflowExecution(t.Context(), "no", "")
	assert.ErrorAs(t, err, new(*serviceerror.NotFound))
}
