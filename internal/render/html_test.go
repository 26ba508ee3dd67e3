package render_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/render"
)

func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func requireSelfContained(t *testing.T, page string) {
	t.Helper()
	// ZgotmplZ is what html/template writes in place of a value that it distrusts.
	require.Empty(t, captures(`(<script|<link|<img| src=|url\(|@import|ZgotmplZ|NaN)`, page))
	ids := map[string]bool{}
	for _, id := range captures(` id="([^"]*)"`, page) {
		require.False(t, ids[id], "two elements have the ID %s", id)
		ids["#"+id], ids[id] = true, true
	}
	for _, link := range captures(` href="([^"]*)"`, page) {
		require.True(t, ids[link], "%s leads nowhere on the page", link)
	}
}

func TestHTMLOpensWithTheVerdict(t *testing.T) {
	want := map[string]string{
		"pass": "Pass", "label-missing": "Fail", "never-back": "Fail", "intervention": "Fail", "cancelled": "Error",
		"blocked": "Blocked", "blocked-once": "Blocked", "skipped": "Skipped", "bad-usage": "Error", "running": "Running",
		"reboot": "Reboot requested",
	}
	for name, r := range reports() {
		page := printed(t, render.HTML, r)
		requireSelfContained(t, page)
		require.Equal(t, []string{want[name]}, captures(`<h1>.*class="verdict">([^<]*)`, page), name)
	}
}

func TestHTMLCarriesTheEvidence(t *testing.T) {
	r := labelMissing("gb200-r2-04")
	for _, page := range []string{printed(t, render.HTML, r), printed(t, render.HTML, oneTray(r))} {
		for _, evidence := range []string{
			r.Evidence.BootIDBefore, r.Evidence.BootIDAfter, bmc.UUID, bmc.ResetType, r.Evidence.Versions.GPUDriver,
			r.Diagnoses[0].LastState, r.Diagnoses[0].Command, r.Warnings[0].Message, "3m01.2s", "18m01.2s",
		} {
			require.True(t, strings.Contains(page, evidence), evidence)
		}
	}
}

func TestHTMLSetsTheBundleCommandApart(t *testing.T) {
	const command = "rejoin bundle latest gb200-r2-04"
	r := labelMissing("gb200-r2-04")
	r.Message += "; for the evidence, `" + command + "`"
	r.Diagnoses[0].Command = command
	c := oneTray(r)
	c.Failures[0].Nodes, c.Failures[0].Message = []string{r.NodeID}, r.Message
	for _, page := range []string{printed(t, render.HTML, r), printed(t, render.HTML, c)} {
		require.Equal(t, []string{command}, captures(`For the evidence: <code>([^<]*)`, page))
		require.NotContains(t, page, "`"+command)
	}
	require.Equal(t, 1, strings.Count(printed(t, render.Text, c), command))
}

func TestHTMLMapHasASlotForEveryTray(t *testing.T) {
	page := printed(t, render.HTML, fleet(5))
	requireSelfContained(t, page)
	slots := map[string]int{}
	for _, state := range captures(`<a class="cell ([a-z-]+)"`, page) {
		slots[state]++
	}
	require.Equal(t, map[string]int{"pass": 78, "fail": 4, "blocked": 1, "excluded": 1, "not-run": 6}, slots)
	requireSelfContained(t, printed(t, render.HTML, underway(2)))
}

func TestHTMLTimelineFollowsTimeNotStageOrder(t *testing.T) {
	r := recovered("a", [5]float64{10, 20, 45, 30, 40})
	page := printed(t, render.HTML, api.Campaign{Nodes: []api.Report{r}, Racks: []api.Rack{{Trays: []string{"a"}}}})
	require.Equal(t, []string{"0", "10s", "20s", "30s", "40s", "50s"}, captures(`<span style="left:[^"]*">([^<]*)`, page))
	require.Equal(t, []string{
		`s1" style="left:0%;width:20%`, `s2" style="left:20%;width:20%`, `s4" style="left:40%;width:20%`,
		`s5" style="left:60%;width:20%`, `s3" style="left:80%;width:10%`,
	}, captures(`<i class="(s\d" style="[^"]*)`, page))
}
