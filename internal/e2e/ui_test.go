package e2e

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
)

func (w *workerService) runsPage() string { return w.ui + "/namespaces/default/workflows" }

// runPage is a tab of a run's page.
func (w *workerService) runPage(id, tab string) string {
	return w.runsPage() + "/" + id + "/" + w.temporal.GetWorkflow(w.ctx, id, "").GetRunID() + "/" + tab
}

func TestCertifyFromTheTemporalUI(t *testing.T) {
	t.Parallel()
	chromium(t)
	b := newBench(t, lab.RackSpec{Trays: 2, Timing: lab.Timing{Quick: true}})
	b.config.Timeouts["daemon_rescheduled"], b.config.Timeouts["domain_ready"], b.config.SlowAfter = patience, patience, patience
	boot := b.Target().Hold(lab.Booted)
	w, page := b.startWorkerService(), b.openBrowser()

	const id = "from-the-form"
	page.do(
		chromedp.Navigate(w.runsPage()+"/start-workflow"),
		chromedp.SendKeys(chromedp.CSS("input#workflowId"), id),
		chromedp.SendKeys(chromedp.CSS("input#taskQueue"), "rejoin"),
		chromedp.SendKeys(chromedp.CSS("input#workflowType"), "CertifyNode"),
	)
	page.awaitText("Task Queue is Active") // It moves the fields below it.
	input := strconv.Quote(b.Target().Name)
	page.do(chromedp.Click(chromedp.CSS(".cm-content")), chromedp.KeyEvent(input))
	page.awaitText(input)
	page.photograph("form")
	page.do(chromedp.Click(chromedp.CSS("[data-testid=start-workflow-button]:enabled")))

	b.await(lab.PowerLost)
	startDaemon := b.Target().Hold(lab.DaemonReady)
	boot()
	b.eventually("the run has seen the node return", func() bool {
		var sofar report
		answer, err := w.temporal.QueryWorkflow(b.ctx, id, "", "progress")
		return err == nil && answer.Get(&sofar) == nil && sofar.PostReboot.NodeRegistered
	})
	page.visit(w.runPage(id, "user-metadata"), "RUNNING "+b.Target().Name, "✓\u00a0node_registered", "▸\u00a0daemon_rescheduled")
	page.photograph("running-details")

	startDaemon()
	var got report
	require.NoError(t, w.temporal.GetWorkflow(b.ctx, id, "").Get(b.ctx, &got))
	b.assertOutcome(got, named(t, "healthy").Want)
	page.visit(w.runPage(id, "timeline"), append([]string{"COMPLETED", `"success": true`}, certifyActivities...)...)
	page.photograph("passed-timeline")

	require.Error(t, w.submit("mistyped", json.RawMessage(`{"nod": "a"}`)).Get(b.ctx, nil))
	page.visit(w.runPage("mistyped", "timeline"), "FAILED", "unknown field")
	page.photograph("wrong-input")
	b.eventually("both runs are listed as closed", func() bool { return len(w.search(`ExecutionStatus != "Running"`)) == 2 })
	page.visit(w.runsPage(), id, "mistyped", "COMPLETED", "FAILED")
	page.photograph("list")
}

func TestNodeMessageStaysText(t *testing.T) {
	t.Parallel()
	const (
		markup  = `<script>document.title=1</script> **bold** [link](#x) a|b @c`
		message = markup + "\x1b[2J\x1b]0;title\a\u009b\u202e"
		shown   = markup + `\x1b[2J\x1b]0;title\a\u009b\u202e`
		id      = "odd-message"
	)
	b := newBench(t, lab.RackSpec{Trays: 2, Timing: lab.Timing{Quick: true}, Fault: lab.Fault{NeverReady: true, WhyNotReady: message}})
	for _, stage := range lab.Timeouts[2:] {
		b.config.Timeouts[stage] = 3 * time.Second
	}
	w := b.startWorkerService()
	require.ErrorContains(t, w.submit(id, b.Target().Name).Get(b.ctx, nil), "node_not_registered")

	printed := map[string]string{}
	for _, format := range []string{"text", "json", "isvctl", "junit", "html"} {
		printed[format] = b.run("report", id, "-o", format).stdout
		assert.False(t, strings.ContainsAny(printed[format], "\x1b\a\u009b\u202e"), "-o %s has a control character", format)
	}
	assert.Contains(t, printed["text"], shown)
	assert.NotContains(t, printed["html"], "<script>document")
	for _, format := range []string{"json", "isvctl"} {
		var got struct {
			Diagnoses []struct {
				LastState string `json:"last_state"`
			}
		}
		require.NoError(t, json.Unmarshal([]byte(printed[format]), &got))
		require.NotEmpty(t, got.Diagnoses, format)
		assert.Contains(t, got.Diagnoses[0].LastState, message, format)
	}
	var junit struct {
		Failures []string `xml:"testsuite>testcase>failure"`
	}
	require.NoError(t, xml.Unmarshal([]byte(printed["junit"]), &junit))
	assert.Contains(t, strings.Join(junit.Failures, "\n"), shown)

	page, file := b.openBrowser(), filepath.Join(t.TempDir(), "report.html")
	require.NoError(t, os.WriteFile(file, []byte(printed["html"]), 0o600))
	page.visit("file://"+file, shown)
	page.visit(w.runPage(id, "user-metadata"), shown)
	page.photograph("failed-details")
	page.visit(w.runPage(id, "timeline"), "FAILED", "node_not_registered: ", "AwaitNodeRegistered")
	page.photograph("failed-timeline")
}
