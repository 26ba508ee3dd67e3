package render_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/render"
	"github.com/rejoin/rejoin/internal/render/markdown"
)

func TestTextListsTheChecks(t *testing.T) {
	for _, name := range []string{"pass", "label-missing", "never-back", "intervention"} {
		golden(t, "checks-"+name, printed(t, render.Text, checked(reports()[name])))
	}
}

func TestChecksAddNothingToTheTextOfABlockedRun(t *testing.T) {
	r := stopped("a", busy)
	require.Equal(t, printed(t, render.Text, r), printed(t, render.Text, checked(r)))
}

func TestANewCheckShowsInEveryFormat(t *testing.T) {
	for status, want := range map[api.CheckStatus]struct{ mark, word, note, junit string }{
		api.CheckPass:     {"✓", "pass", "six turn", "."},
		api.CheckFail:     {"✗", "fail", "six turn", "F"},
		api.CheckOff:      {"-", "off", "off: six turn", "s"},
		api.CheckUnproven: {"?", "not proved", "not proved: six turn", "s"},
		"PASS":            {"?", "not proved", "not proved: six turn", "s"},
		"":                {"?", "not proved", "not proved: six turn", "s"},
	} {
		t.Run(string(status), func(t *testing.T) {
			r := checked(labelMissing("gb200-r2-04"))
			r.Checks = append(r.Checks, api.CheckResult{Name: "fans", Status: status, Evidence: "six turn"})

			require.Regexp(t, `\n  [`+want.mark+`] fans +`+want.note+"\n", printed(t, render.Text, r))
			require.Regexp(t, `\| [`+want.mark+"]\u00a0\\**fans\\** \\| "+strings.ReplaceAll(want.note, ":", `\\:`), markdown.Details(r))
			require.Contains(t, decodeStep(t, printed(t, render.ISVCTL, r)).Message, "unaided pass, fans "+want.word+")")
			require.Equal(t, "..F..ss.."+want.junit+"F", outcomes(t, printed(t, render.JUnit, r))["SDN20-02 gb200-r2-04"])
			for _, page := range []string{printed(t, render.HTML, r), printed(t, render.HTML, passedCampaign(r))} {
				require.Len(t, captures(`>([`+want.mark+`])</span>Fans<`, page), 1)
				require.Len(t, captures(`</span>(Domain ready)<`, page), 1, "a stage has one row")
				require.Equal(t, 1, strings.Count(page, want.note))
			}
			for _, format := range []render.Format{render.JSON, render.ISVCTL} {
				var back api.Report
				require.NoError(t, json.Unmarshal([]byte(printed(t, format, r)), &back))
				require.Equal(t, r.Checks, back.Checks)
			}
		})
	}
}

func TestJUnitHasACaseForEachCheck(t *testing.T) {
	names := []string{
		"reboot_confirmed", "node_registered", "clique_label_republished", "daemon_rescheduled", "domain_ready",
		"host_qualified", "settled", "single_reboot", "unaided", "verdict",
	}
	out := printed(t, render.JUnit, checked(passing("a")))
	require.Equal(t, names, captures(`<testcase name="(\w+)"`, out))
	require.Equal(t, ".....s....", outcomes(t, out)["SDN20-02 a"])
	require.Equal(t, "sssssssssE", outcomes(t, printed(t, render.JUnit, checked(stopped("a", busy))))["SDN20-02 a"])

	suites := outcomes(t, printed(t, render.JUnit, oneTray(checked(passing("a")))))
	require.Equal(t, "ssssssssss", suites["SDN20-02 gb200-r4-18"], "an excluded tray has the same cases")
}

func TestAStagePassesOnlyIfItsCheckAgrees(t *testing.T) {
	r := checked(passing("a"))
	r.Checks[4] = api.CheckResult{Name: "domain_ready", Status: api.CheckFail, Evidence: "a member left"}
	require.Regexp(t, `✗ domain_ready .* a member left\n`, printed(t, render.Text, r))
}
