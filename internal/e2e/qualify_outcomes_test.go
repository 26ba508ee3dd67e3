package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
)

func TestMixedRack(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 5, PlainNodes: 1, Timing: briskTrays})
	first, cordoned, failing, slow, last := b.Trays[0], b.Trays[1], b.Trays[2], b.Trays[3], b.Trays[4]
	require.NoError(t, cordoned.Cordon(b.ctx, lab.Kubectl))
	failing.Arm(lab.Fault{Discovery: lab.CrashLoop})
	slow.SetTiming(lab.Timing{Quick: true, Down: 15 * time.Second, Recovery: time.Second})
	b.config.Timeouts["clique_label_republished"], b.config.SlowAfter = 20*time.Second, 14*time.Second

	plan := b.run("qualify", "--rack", b.Name, "--dry-run")
	assert.Zero(t, plan.code)
	for _, text := range []string{"reboot 4 trays", "estimate", "node_cordoned", "its rack will be incomplete", "not_nvlink"} {
		assert.Contains(t, plan.stdout, text)
	}
	b.assertResets()

	got := b.qualify("--rack", b.Name)
	assert.Equal(t, "fail", got.Verdict)
	got.assertFates(t, b.Nodes(), "pass", "excluded node_cordoned", "fail clique_label_not_republished", "pass", "pass", "excluded not_nvlink")
	assert.Equal(t, trayNames(first, failing, slow, last), evidence[[]string](t, got.tray(first), "members"))
	assert.Equal(t, trayNames(first, slow, last), evidence[[]string](t, got.tray(last), "members"), "the probe forms again without the tray that failed")
	assert.Contains(t, got.tray(slow).warningCodes(), "slow")
	assert.Contains(t, got.Outliers, struct{ Node string }{slow.Name})
	require.Len(t, got.Failures, 1)
	assert.Equal(t, trayNames(failing), got.Failures[0].Nodes)
	assert.Equal(t, []int{4, 3}, []int{got.StageTimes[1].Count, got.StageTimes[2].Count})
	assert.Empty(t, slices.Concat(got.NodesDown, got.Leftovers))
	assert.True(t, cordoned.Node().Spec.Unschedulable, "the cordon stays")
	b.assertResets(first, failing, slow, last)
	assertOneAtATime(t, first, failing, slow, last)
	b.assertNothingLeft()

	junit := b.run("report", got.RunID, "-o", "junit")
	assert.Equal(t, 1, junit.code)
	assert.Contains(t, junit.stdout, `failures="1"`)
	assert.Regexp(t, got.RunID+` +campaign .* fail`, b.run("status").stdout)
}

// A controller that rebooted its own host: https://github.com/kubevirt/machine-remediation/issues/84
func TestCampaignSparesTheWorkersOwnNode(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 2})
	b.env = []string{"REJOIN_NODE_NAME=" + b.Trays[0].Name}
	plan := b.run("qualify", "--all", "--dry-run")
	assert.Contains(t, plan.stdout, "reboot 1 tray ")
	assert.Contains(t, plan.stdout, b.Trays[0].Name+" is the node that this worker runs on")
}

func TestHaltAtMaxFailuresThenRetryFromTheSavedReport(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	other := b.addNeighbour(briskRack)
	var mu sync.Mutex
	var events []string
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var notice struct{ Event string }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&notice))
		mu.Lock()
		defer mu.Unlock()
		if events = append(events, notice.Event); notice.Event == "finished" {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		}
	}))
	defer hook.Close()
	b.env = []string{"REJOIN_WEBHOOK_URL=" + hook.URL + "/hunter2"}
	b.meddleWith(b.Trays[1])

	ended := b.startQualify("--all", "--parallel", "1", "--max-failures", "1").wait()
	first := ended.fleet()
	first.assertFates(t, b.Nodes(), "pass", "fail intervention", "not_run max_failures", "not_run max_failures")
	assert.Equal(t, "max_failures", first.Reason)
	mu.Lock()
	assert.ElementsMatch(t, []string{"first_failure", "halted", "finished"}, events)
	mu.Unlock()
	assert.Contains(t, first.Warnings, warning{"webhook_failed", "the webhook was not told of the event finished: it answered 307 Temporary Redirect"})
	assert.NotContains(t, ended.stdout+ended.stderr, "hunter2")
	for name, content := range filesIn(t, b.stateDir()) {
		assert.NotContains(t, content, "hunter2", name)
	}

	later := b.elsewhere()
	require.Contains(t, later.run("status").stderr, "no runs yet")
	require.NoError(t, os.CopyFS(filepath.Join(later.stateDir(), "reports"), os.DirFS(filepath.Join(b.stateDir(), "reports"))))
	second := later.qualify("--retry-failed", first.RunID)
	assert.Equal(t, "pass", second.Verdict)
	second.assertFates(t, b.Nodes(), "pass", "pass", "pass", "pass")
	require.Len(t, second.EarlierAttempts, 1)
	assert.Equal(t, first.tray(b.Trays[1]), second.EarlierAttempts[0])
	assert.Equal(t, second.RunID, later.qualify("--retry-failed", second.RunID).RunID, "nothing is left to retry")
	b.assertResets(b.Trays[0], b.Trays[1], b.Trays[1], other.Trays[0], other.Trays[1])
	b.assertNothingLeft()
}

func TestRacksThatShareAndSpanCliquesTakeTurns(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	other := b.addNeighbour(briskRack)
	for i, rack := range []string{"row a", "row b", "row b", "row b"} {
		b.config.Inventory[i].Rack = rack
	}
	got := b.qualify("--selector", lab.LabelRack+" in ("+b.Name+","+other.Name+")")
	assert.Equal(t, "pass", got.Verdict, got.Message)
	assert.Len(t, got.Racks, 2)
	b.assertResets(b.Nodes()...)
	assertOneAtATime(t, b.Trays...)
	assertOneAtATime(t, b.Nodes()[1:]...)
	b.assertNothingLeft()
}

// A next window that started from the top: https://github.com/kubereboot/kured/issues/620
func TestCampaignExpiresAndIsContinuedLater(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	busy := b.addNeighbour(briskRack)
	require.NoError(t, busy.Trays[1].RunPod(b.ctx, lab.Pod{Name: "llm-0", GPU: lab.ByResource}))
	const permission = 20 * time.Second
	boot := b.Trays[0].Hold(lab.Booted)
	p := b.startQualify("--all", "--until", permission.String())
	p.announcedRun()
	require.NoError(t, lab.Pause(b.ctx, permission))
	boot()

	got := p.wait().fleet()
	assert.Equal(t, "incomplete expired", got.Verdict+" "+got.Reason)
	first := "pass"
	if len(b.Resets()) == 0 {
		first = "not_run expired" // on a machine so loaded that not even one tray began in time
	}
	got.assertFates(t, b.Nodes(), first, "not_run expired", "not_run domain_busy", "not_run domain_busy")
	b.assertNothingLeft()

	again := b.qualify("--retry-failed", got.RunID, "--exclude", busy.Trays[0].Name, "--exclude", busy.Trays[1].Name)
	again.assertFates(t, b.Nodes(), "pass", "pass", "excluded excluded", "excluded excluded")
	b.assertResets(b.Trays...)
}
