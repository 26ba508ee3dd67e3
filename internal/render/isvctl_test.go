package render_test

import (
	"encoding/json"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/render"
)

type harnessStep struct {
	Success         bool           `json:"success"`
	Platform        string         `json:"platform"`
	RebootConfirmed bool           `json:"reboot_confirmed"`
	PostReboot      api.PostReboot `json:"post_reboot"`
	Message         string         `json:"message"`
	Skipped         bool           `json:"skipped"`
	SkipReason      string         `json:"skip_reason"`
	Error           string         `json:"error"`
	ErrorType       string         `json:"error_type"`
}

// decodeStep fails unless out is one object and nothing else.
func decodeStep(t *testing.T, out string) (step harnessStep) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(out), &step))
	require.Equal(t, "kubernetes", step.Platform)
	require.Equal(t, step.Success, step.Error == "", "a step has an error exactly when it has no success")
	return step
}

func requireContractFirst(t *testing.T, out string) {
	t.Helper()
	var keys []string
	for _, match := range regexp.MustCompile(`(?m)^  "(\w+)":`).FindAllStringSubmatch(out, 6) {
		keys = append(keys, match[1])
	}
	require.Equal(t, []string{"success", "platform", "node_id", "reboot_confirmed", "boot_id_changed", "post_reboot"}, keys)
}

func TestISVCTLReport(t *testing.T) {
	errorTypes := map[string]string{
		"label-missing": "clique_label_not_republished", "never-back": "reboot_not_confirmed", "intervention": "intervention",
		"cancelled": "cancelled", "blocked": "domain_busy", "blocked-once": "domain_busy", "bad-usage": "invalid_request",
		"running": "still_running",
	}
	for name, r := range reports() {
		out := printed(t, render.ISVCTL, r)
		requireContractFirst(t, out)
		requireContractFirst(t, printed(t, render.JSON, r))
		step := decodeStep(t, out)
		require.Equal(t, errorTypes[name], step.ErrorType, name)
		require.Equal(t, errorTypes[name] == "", step.Success, name)
		require.Equal(t, name == "skipped", step.Skipped, name)
		require.Equal(t, name == "skipped", step.SkipReason != "", name)
	}
	require.False(t, decodeStep(t, printed(t, render.ISVCTL, api.Report{})).Success)
}

func TestISVCTLGetsStageCauseRunAndTimings(t *testing.T) {
	r := labelMissing("gb200-r1-07")
	step := decodeStep(t, printed(t, render.ISVCTL, r))
	require.Equal(t, "clique_label_republished: "+r.Message+" (run "+r.RunID+")", step.Error)
	require.Equal(t, r.Message+" (reboot_confirmed 181.2s, node_registered 196.4s, "+
		"clique_label_republished failed after 1081.2s, daemon_rescheduled 288.1s, domain_ready 301.7s)", step.Message)
}

func TestISVCTLCampaign(t *testing.T) {
	good := passedCampaign(passing("a"), stopped("b", hostRun), passing("c"))
	out := printed(t, render.ISVCTL, good)
	requireContractFirst(t, out)
	step := decodeStep(t, out)
	require.True(t, step.Success && step.RebootConfirmed)
	require.Equal(t, passing("a").PostReboot, step.PostReboot)

	step = decodeStep(t, printed(t, render.ISVCTL, fleet(4)))
	require.Equal(t, "clique_label_not_republished", step.ErrorType)
	require.Equal(t, api.PostReboot{ElapsedSeconds: 1800, InterventionRequired: true}, step.PostReboot)
	require.Contains(t, step.Message, "72 trays: 60 pass, 4 fail, 1 blocked, 1 excluded, 6 not run; reboot_confirmed p50")

	step = decodeStep(t, printed(t, render.ISVCTL, api.Campaign{Verdict: api.Incomplete}))
	require.Equal(t, "incomplete", step.ErrorType)
	require.False(t, step.RebootConfirmed, "no tray confirms nothing")

	good.Running = true
	require.Equal(t, "still_running", decodeStep(t, printed(t, render.ISVCTL, good)).ErrorType)
}

func TestISVCTLPreflight(t *testing.T) {
	require.True(t, decodeStep(t, printed(t, render.ISVCTL, plan("a"))).Skipped, "a dry run passes no test")
	require.Equal(t, "domain_busy", decodeStep(t, printed(t, render.ISVCTL, plan("a", busy))).ErrorType)

	require.True(t, decodeStep(t, printed(t, render.ISVCTL, api.Check{Success: true, Nodes: []api.Plan{plan("a")}})).Success)
	require.True(t, decodeStep(t, printed(t, render.ISVCTL, api.Check{Nodes: []api.Plan{plan("a", hostRun)}})).Skipped)
	mixed := api.Check{Nodes: []api.Plan{plan("a", hostRun), plan("b", busy), plan("c", hostRun)}}
	require.Equal(t, "domain_busy", decodeStep(t, printed(t, render.ISVCTL, mixed)).ErrorType)
	require.False(t, decodeStep(t, printed(t, render.ISVCTL, api.Check{})).Success)
}
