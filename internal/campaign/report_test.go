package campaign_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
)

func done(v api.Verdict) api.Tray { return api.Tray{State: api.TrayDone, Verdict: v} }

func left(state api.TrayState, why api.Reason) api.Tray {
	return api.Tray{State: state, Finding: api.Finding{Reason: why}}
}

// resultOf names the trays n0, n1 and so on, unless they have names.
func resultOf(trays ...api.Tray) api.CampaignResult {
	for i := range trays {
		if trays[i].Node == "" {
			trays[i].Node = fmt.Sprint("n", i)
		}
	}
	return api.CampaignResult{RunID: "c", Racks: []api.RackResult{{Name: "r1", Trays: trays}}}
}

func TestOnlyExcusedTraysMayGoUntestedInAPass(t *testing.T) {
	for tray, want := range map[api.Tray]api.Verdict{
		done(api.Pass): api.Pass,
		left(api.TrayExcluded, api.ExcludedByName): api.Pass,
		left(api.TrayExcluded, api.NotSampled):     api.Pass,
		left(api.TrayExcluded, api.NotNVLink):      api.Pass,
		left(api.TrayExcluded, api.NodeCordoned):   api.Incomplete,
		left(api.TrayNotRun, api.Expired):          api.Incomplete,
		left(api.TrayPlanned, ""):                  api.Incomplete,
		left(api.TrayRunning, ""):                  api.Incomplete,
		done(api.Blocked):                          api.Incomplete,
		done(api.Skipped):                          api.Incomplete,
		done(api.Error):                            api.Incomplete,
		done(api.Fail):                             api.Fail,
	} {
		result := resultOf(done(api.Pass), tray)
		c := campaign.Report(result, nil, nil)
		assert.Equal(t, want, c.Verdict, "%+v", tray)
		assert.Equal(t, want, c.Racks[0].Verdict, "%+v", tray)
		assert.Equal(t, want == api.Pass, c.Success)
		s := c.Summary
		assert.Equal(t, 2, s.Pass+s.Fail+s.Blocked+s.Skipped+s.Error+s.Excluded+s.NotRun)
		assert.Equal(t, 2, len(c.Nodes)+len(c.Excluded)+len(c.NotRun))

		result.Running = true
		partial := campaign.Report(result, nil, nil)
		assert.Equal(t, "error still_running false", fmt.Sprint(partial.Verdict, " ", partial.Reason, " ", partial.Success))
	}
	assert.Equal(t, api.Incomplete, campaign.Tally(resultOf(left(api.TrayExcluded, api.NotNVLink))).Verdict, "nothing passed")
}

func TestMessageNamesTheTrayThatMatters(t *testing.T) {
	assert.Equal(t, "1 of 2 passed; n1: excluded, node_cordoned", campaign.Tally(resultOf(done(api.Pass), left(api.TrayExcluded, api.NodeCordoned))).Message)
	assert.Equal(t, "0 of 2 passed; n1: fail; and 1 more", campaign.Tally(resultOf(done(api.Blocked), done(api.Fail))).Message)
}

func TestRetryKeepsBothAttempts(t *testing.T) {
	first := campaign.Report(resultOf(
		done(api.Pass), done(api.Fail), left(api.TrayNotRun, api.RackStopped), left(api.TrayExcluded, api.NodeCordoned),
		left(api.TrayExcluded, api.ExcludedByName), left(api.TrayExcluded, api.NotSampled),
	), nil, nil)
	assert.Equal(t, api.FleetRequest{
		RetryOf: "c", Nodes: []string{"n0", "n1", "n2", "n3", "n4", "n5"}, Exclude: []string{"n4"}, Carry: []string{"n0"}, Unsampled: []string{"n5"}, Whole: []string{"r1"},
	}, campaign.Retry(first, api.FleetRequest{}))

	named := func(node string, tray api.Tray) api.Tray { tray.Node = node; return tray }
	second := campaign.Report(resultOf(named("n1", done(api.Error)), named("n2", done(api.Pass)), named("n3", done(api.Pass))), nil, &first)
	assert.Equal(t, api.Fail, second.Verdict, "only a pass ends a fail")
	third := campaign.Report(resultOf(named("n1", done(api.Pass))), nil, &second)
	assert.Equal(t, api.Pass, third.Verdict)
	assert.Equal(t, api.Summary{Pass: 4, Excluded: 2}, third.Summary)
	assert.Equal(t, first.Racks[0].Trays, third.Racks[0].Trays)
	assert.Equal(t, []api.Report{first.Nodes[1]}, third.EarlierAttempts)
}

func TestRetryOfAnotherTrayRevivesNoLapsedPass(t *testing.T) {
	lapsed := done(api.Pass)
	lapsed.Lapsed = api.Finding{Reason: api.NodeNotReady, Message: "it has gone down since"}
	first := campaign.Report(resultOf(done(api.Fail), lapsed), nil, nil)

	second := campaign.Report(resultOf(done(api.Pass)), nil, &first)
	assert.Equal(t, api.Incomplete, second.Verdict)
	assert.Equal(t, first.Lapsed, second.Lapsed)
}

func TestRetryCannotExcludeAFailureAway(t *testing.T) {
	first := campaign.Report(resultOf(done(api.Pass), done(api.Fail)), nil, nil)
	for _, untested := range []api.Tray{left(api.TrayExcluded, api.ExcludedByName), left(api.TrayNotRun, api.Expired), done(api.Blocked)} {
		retry := resultOf(untested)
		retry.Racks[0].Trays[0].Node = first.Nodes[1].NodeID
		second := campaign.Report(retry, nil, &first)

		assert.Equal(t, api.Fail, second.Verdict)
		assert.Equal(t, api.Summary{Pass: 1, Fail: 1}, second.Summary)
	}
}

// timed makes a rack whose trays pass domain_ready after the given seconds.
func timed(rack string, seconds ...float64) (reports []api.Report) {
	for i, s := range seconds {
		r := api.Report{NodeID: fmt.Sprint(rack, "-", i), Rack: rack}
		r.Stages.DomainReady = api.StageResult{Passed: true, ElapsedSeconds: s}
		reports = append(reports, r)
	}
	return reports
}

func TestStageTimes(t *testing.T) {
	reports := timed("r", 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 999)
	reports[20].Stages.DomainReady.Passed = false
	times := campaign.StageTimes(reports)
	assert.Equal(t, api.StageTimes{Stage: api.DomainReady, Count: 20, P50: 10, P95: 19, Max: 20}, times[4])
	assert.Equal(t, api.StageTimes{Stage: api.RebootConfirmed}, times[0])
	assert.Equal(t, api.StageTimes{Stage: api.DomainReady, Count: 1, P50: 7, P95: 7, Max: 7}, campaign.StageTimes(timed("r", 7))[4])
}

func TestOutliersAreJudgedAgainstTheirOwnRack(t *testing.T) {
	var reports []api.Report
	for rack, seconds := range map[string][]float64{
		"uneven": {600, 610, 620, 1000}, "slow": {2000, 2100, 2900}, "noise": {1, 1, 4}, "pair": {60, 600},
	} {
		reports = append(reports, timed(rack, seconds...)...)
	}
	assert.Equal(t, []api.Outlier{{Node: "uneven-3", Rack: "uneven", Stage: api.DomainReady, ElapsedSeconds: 1000, RackMedianSeconds: 610}}, campaign.Outliers(reports))
}

func TestFailuresAreGroupedByCause(t *testing.T) {
	failed := func(node, component string) api.Report {
		return api.Report{
			NodeID: node, Verdict: api.Fail, Reason: api.DaemonNotRescheduled, Message: node, FailedStage: api.DaemonRescheduled,
			Diagnoses: []api.Diagnosis{{Stage: api.DomainReady, Component: "other"}, {Stage: api.DaemonRescheduled, Component: component}},
		}
	}
	assert.Equal(t, []api.FailureGroup{
		{Verdict: api.Fail, Reason: api.DaemonNotRescheduled, Component: "daemon", Message: "c", Nodes: []string{"c", "d"}},
		{Verdict: api.Fail, Reason: api.DaemonNotRescheduled, Component: "plugin", Message: "b", Nodes: []string{"b"}},
		{Verdict: api.Error, Reason: api.BMCAuth, Nodes: []string{"a"}},
	}, campaign.Failures([]api.Report{
		{NodeID: "a", Verdict: api.Error, Reason: api.BMCAuth}, failed("b", "plugin"), failed("c", "daemon"), failed("d", "daemon"),
		{NodeID: "e", Verdict: api.Pass}, api.NewReport("running", "f"),
	}))
}
