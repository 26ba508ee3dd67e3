package render_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/render"
	"github.com/rejoin/rejoin/internal/render/live"
	"github.com/rejoin/rejoin/internal/render/markdown"
)

func decoded[T any](t *testing.T, document string) (v T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(document), &v))
	return v
}

// dropped is all that a campaign knows of a tray once Temporal has dropped its report.
func dropped(node string) api.Report {
	r := api.NewReport("certify-"+node, node)
	r.Success, r.Verdict, r.Reason, r.Message = true, api.Pass, "", ""
	r.Warnings = []api.Warning{{Code: api.WarnReportMissing, Message: "only its verdict is known"}}
	return r
}

// falsePasses claim a pass, and each has one flaw.
func falsePasses(t *testing.T) map[string]api.Report {
	all := map[string]api.Report{
		"a plan":   decoded[api.Report](t, printed(t, render.JSON, plan("b"))),
		"a window": {Schema: api.WindowSchema, Success: true, Verdict: api.Pass},
	}
	for name, spoil := range map[string]func(*api.Report){
		"no schema":                    func(r *api.Report) { r.Schema = "" },
		"no success":                   func(r *api.Report) { r.Success = false },
		"success with a fail":          func(r *api.Report) { r.Verdict = api.Fail },
		"still running":                func(r *api.Report) { r.Reason = api.StillRunning },
		"a stage that did not pass":    func(r *api.Report) { r.Stages.DomainReady.Passed = false },
		"no stages and no checks":      func(r *api.Report) { r.Stages, r.Checks = api.Stages{}, nil },
		"a failed check":               func(r *api.Report) { r.Checks[8].Status = api.CheckFail },
		"an unproven check":            func(r *api.Report) { r.Checks[6].Status = api.CheckUnproven },
		"an unknown status":            func(r *api.Report) { r.Checks[6].Status = "waived" },
		"an empty check":               func(r *api.Report) { r.Checks = append(r.Checks, api.CheckResult{}) },
		"dropped, with a failed stage": func(r *api.Report) { r.Warnings, r.Stages.DomainReady.Passed = dropped("b").Warnings, false },
		"a reboot with no success":     func(r *api.Report) { *r = rebooted("b"); r.Success = false },
	} {
		r := checked(passing("b"))
		spoil(&r)
		all[name] = r
	}
	return all
}

func requireErrorInEveryFormat[T api.Report | api.Campaign](t *testing.T, v T) {
	t.Helper()
	require.Regexp(t, `^ERROR .*\nthis result claims a pass and is none: \w`, printed(t, render.Text, v))
	page := printed(t, render.HTML, v)
	require.Equal(t, []string{"Error"}, captures(`class="verdict">([^<]*)`, page))
	require.NotContains(t, page, "Rebooted out of band")
	require.Regexp(t, `name="(verdict|reboot_requested)" [^>]*>\s*<error`, strings.SplitAfter(printed(t, render.JUnit, v), "</testsuite>")[0])
	for _, format := range []render.Format{render.JSON, render.ISVCTL} {
		keys := decoded[map[string]any](t, printed(t, format, v))
		require.Equal(t, []any{false, "error", "evidence_unavailable", nil}, []any{keys["success"], keys["verdict"], keys["reason"], keys["skipped"]})
	}
}

func TestAFalsePassIsAnError(t *testing.T) {
	all, reportSchema := falsePasses(t), schema(t, "report")
	all["a dropped tray outside a campaign"] = dropped("b")
	for name, r := range all {
		t.Run(name, func(t *testing.T) {
			requireErrorInEveryFormat(t, r)
			require.Regexp(t, `^\*\*ERROR`, markdown.Details(r))
			require.NoError(t, validate(t, reportSchema, printed(t, render.JSON, r)))
		})
	}
}

func TestAFalsePassTakesItsRackAndCampaignWithIt(t *testing.T) {
	all := falsePasses(t)
	all["a reboot alone"] = rebooted("b")
	for name, r := range all {
		t.Run(name, func(t *testing.T) {
			c := passedCampaign(passing("a"), r)
			requireErrorInEveryFormat(t, c)
			got := decoded[api.Campaign](t, printed(t, render.JSON, c))
			require.Equal(t, []api.Verdict{api.Pass, api.Error}, []api.Verdict{got.Nodes[0].Verdict, got.Nodes[1].Verdict})
			require.Equal(t, api.Error, got.Racks[0].Verdict)
			require.Equal(t, api.Summary{Pass: 1, Error: 1}, got.Summary)
			require.Equal(t, passedCampaign(passing("a"), r), c, "printing leaves the campaign alone")

			var out strings.Builder
			live.New(&out, nil).Campaign(c, start)
			require.Contains(t, out.String(), "rack r1 error: 1 pass, 1 error")
		})
	}
}

func TestACampaignPassesOnlyWithItsTrays(t *testing.T) {
	for name, spoil := range map[string]func(*api.Campaign){
		"no schema":      func(c *api.Campaign) { c.Schema = "" },
		"no success":     func(c *api.Campaign) { c.Success = false },
		"no tray":        func(c *api.Campaign) { c.Nodes = nil },
		"a failed tray":  func(c *api.Campaign) { c.Nodes[1] = labelMissing("b") },
		"a tray not run": func(c *api.Campaign) { c.NotRun = []api.LeftOut{{Node: "c"}} },
	} {
		c := passedCampaign(passing("a"), passing("b"))
		spoil(&c)
		t.Run(name, func(t *testing.T) { requireErrorInEveryFormat(t, c) })
	}
	c := passedCampaign(passing("a"))
	c.Running = true
	require.False(t, decoded[api.Campaign](t, printed(t, render.JSON, c)).Success)
}

func TestATrayWhoseReportIsGoneKeepsItsPass(t *testing.T) {
	c := passedCampaign(checked(passing("a")), dropped("b"))
	require.Regexp(t, `^PASS  2 trays: 2 pass\n`, printed(t, render.Text, c))
	require.True(t, decodeStep(t, printed(t, render.ISVCTL, c)).Success)
	require.Equal(t, "sssss.", outcomes(t, printed(t, render.JUnit, c))["SDN20-02 b"])
	require.Equal(t, []string{"pass", "pass"}, captures(`<a class="cell (\w+)"`, printed(t, render.HTML, c)))
	require.Equal(t, dropped("b"), decoded[api.Campaign](t, printed(t, render.JSON, c)).Nodes[1])
}

func TestWhatTestsNothingIsAtBestASkipToTheHarness(t *testing.T) {
	step := func(show func(render.Printer) error) harnessStep {
		var out strings.Builder
		require.NoError(t, show(render.Printer{W: &out, Format: render.ISVCTL}))
		return decodeStep(t, out.String())
	}
	require.True(t, step(func(p render.Printer) error { return p.FleetPlan(api.FleetPlan{Reboots: 2}) }).Skipped)
	require.Equal(t, "blocked", step(func(p render.Printer) error { return p.FleetPlan(api.FleetPlan{}) }).ErrorType)
	w := api.Window{Platform: "kubernetes", Success: true, Verdict: api.Pass}
	require.True(t, step(func(p render.Printer) error { return p.Window(w) }).Skipped)
	w.Success, w.Verdict, w.Reason = false, api.Blocked, api.CliqueLocked
	require.Equal(t, "clique_locked", step(func(p render.Printer) error { return p.Window(w) }).ErrorType)
}
