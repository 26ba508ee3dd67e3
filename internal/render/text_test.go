package render_test

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/render"
)

var update = flag.Bool("update", false, "rewrite the golden files")

var formats = []render.Format{render.Text, render.JSON, render.JUnit, render.HTML, render.ISVCTL}

type result interface {
	api.Report | api.Campaign | api.Check | api.Plan
}

func printTo[T result](p render.Printer, v T) error {
	switch v := any(v).(type) {
	case api.Report:
		return p.Report(v)
	case api.Campaign:
		return p.Campaign(v)
	case api.Check:
		return p.Check(v)
	default:
		return p.Plan(v.(api.Plan))
	}
}

func printed[T result](t *testing.T, format render.Format, v T) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, printTo(render.Printer{W: &out, Format: format}, v))
	return out.String()
}

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name+".txt")
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(got), 0o644))
	}
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, string(want), got, "if %s should change, run go test with -update", path)
}

func TestText(t *testing.T) {
	for name, r := range reports() {
		golden(t, "report-"+name, printed(t, render.Text, r))
	}
	golden(t, "campaign", printed(t, render.Text, fleet(5)))
	golden(t, "campaign-running", printed(t, render.Text, underway(2)))
	golden(t, "plan", printed(t, render.Text, plan("gb200-r1-07")))
	golden(t, "plan-blocked", printed(t, render.Text, plan("gb200-r1-07", busy)))
	golden(t, "check-node", printed(t, render.Text, api.Check{Success: true, Nodes: []api.Plan{plan("gb200-r1-07")}}))
	golden(t, "check-fleet", printed(t, render.Text, fleetCheck()))
}

func TestTextOfAFleetPlanAndAWindow(t *testing.T) {
	var out strings.Builder
	require.NoError(t, render.Printer{W: &out}.FleetPlan(api.FleetPlan{
		Reboots: 2, Parallel: 1, MaxFailures: 3, EstimatedSeconds: 1200, TraySeconds: 600, Cluster: cluster, Example: plan("a"), Timeouts: timeouts,
		Racks: []api.RackResult{{Name: "r1", Trays: []api.Tray{
			{Node: "n1", State: api.TrayPlanned}, {Node: "n2", State: api.TrayPlanned, Finding: busy},
			{Node: "n3", State: api.TrayExcluded, Finding: cordoned("n3")}, {Node: "n4", State: api.TrayDone, Finding: hostRun},
		}}},
	}))
	golden(t, "plan-fleet", out.String())

	out.Reset()
	require.NoError(t, render.Printer{W: &out}.Window(api.Window{
		Success: true, Verdict: api.Pass, State: api.WindowOpen, Message: "18 nodes are in maintenance", Cluster: cluster,
		Nodes: trayNames("r1"), Marks: plan("a").Marks, Remediators: []string{"NVSentinel"}, ExpiresAt: after(3600),
	}))
	golden(t, "window", out.String())
}

func TestTheCommandsOfAReportCanBePasted(t *testing.T) {
	c, r := fleet(5), midway("a")
	c.RunID, r.RunID = "fleet mixed #1", "-x"
	var out strings.Builder
	p := render.Printer{W: &out, Format: render.Text, Flags: []string{"--config", "my site.yaml"}}
	require.NoError(t, errors.Join(p.Campaign(c), p.Report(r)))
	require.Contains(t, out.String(), " rejoin qualify --retry-failed 'fleet mixed #1' --config 'my site.yaml'\n")
	require.Contains(t, out.String(), " rejoin cancel --config 'my site.yaml' -- -x\n")
	require.Contains(t, printed(t, render.HTML, c), "<code>rejoin qualify --retry-failed &#39;fleet mixed #1&#39;</code>")
}

func TestFortyRacksFitOnAScreen(t *testing.T) {
	racks, _, _ := strings.Cut(printed(t, render.Text, fleet(40)), "\nStage times")
	golden(t, "campaign-forty-racks", racks)
}

var colour = regexp.MustCompile("\x1b\\[[0-9;]*m")

func TestColourAddsNothingElse(t *testing.T) {
	var out strings.Builder
	require.NoError(t, render.Printer{W: &out, Color: true}.Campaign(fleet(5)))
	require.Contains(t, out.String(), "\x1b[1;31mFAIL\x1b[0m")
	require.Equal(t, printed(t, render.Text, fleet(5)), colour.ReplaceAllString(out.String(), ""))
}

func TestARebootIsNeverWordedAsACertification(t *testing.T) {
	for _, format := range []render.Format{render.Text, render.JUnit, render.HTML} {
		out := printed(t, format, rebooted("gb200-r1-07"))
		require.NotRegexp(t, `SDN20-02|PASS|>Pass|domain_ready|Domain ready`, out, format)
		require.Contains(t, out, "reboot alone", format)
	}
}

func TestNothingLeftIsSaidOnlyAfterACleanUp(t *testing.T) {
	const calm = "No probe, lock or mark"
	r := passing("gb200-r1-07")
	require.Contains(t, printed(t, render.Text, r), calm)

	r.Warnings = []api.Warning{{Code: api.WarnCleanUpFailed, Message: "the API server is unreachable"}}
	require.NotContains(t, printed(t, render.Text, r), calm)

	r = passing("gb200-r1-07")
	step(&r, "clean_up").State = api.StepPending
	require.NotContains(t, printed(t, render.Text, r), calm)
}

func TestCheckKeepsSimilarNamesApart(t *testing.T) {
	peerBusy := api.Finding{Reason: api.DomainBusy, Message: "a pod holds GPUs on gpu-10"}
	out := printed(t, render.Text, api.Check{Nodes: []api.Plan{plan("gpu-1", peerBusy), plan("gpu-2", peerBusy)}})
	require.Contains(t, out, "a pod holds GPUs on gpu-10\n      on gpu-1, gpu-2\n")
}

func TestParseFormat(t *testing.T) {
	for _, format := range formats {
		got, err := render.ParseFormat(string(format))
		require.NoError(t, err)
		require.Equal(t, format, got)
	}
	_, err := render.ParseFormat("yaml")
	require.EqualError(t, err, `"yaml" is not an output format: use text, json, junit, html or isvctl`)
}

type fullDisk struct{}

var errFull = errors.New("no space left on device")

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func TestAFailedWriteIsReported(t *testing.T) {
	for _, format := range formats {
		p := render.Printer{W: fullDisk{}, Format: format}
		require.ErrorIs(t, p.Report(api.Report{}), errFull, format)
		require.ErrorIs(t, p.Campaign(api.Campaign{}), errFull, format)
		require.ErrorIs(t, p.Check(api.Check{}), errFull, format)
		require.ErrorIs(t, p.Plan(api.Plan{}), errFull, format)
	}
}
