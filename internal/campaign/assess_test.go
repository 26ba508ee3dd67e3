package campaign_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/fleet"
)

func TestVerdictIsAboutTheRackAsItIsAtTheEnd(t *testing.T) {
	passed, excluded := ended(api.Pass, ""), on("n0", left(api.TrayExcluded, api.ExcludedByName))
	oldFail := fleet.Attempt{RunID: "old", Verdict: api.Fail, Reason: api.RebootNotConfirmed, RebootedAt: api.At(midnight)}
	for name, c := range map[string]struct {
		tray     api.Tray
		standing fleet.Standing
		want     string
	}{
		"a pass that holds":        {passed, fleet.Standing{State: fleet.Certified}, "pass, down [], carried []"},
		"updated since":            {passed, fleet.Standing{State: fleet.Stale}, "incomplete, down [], carried []"},
		"swapped since":            {passed, fleet.Standing{State: fleet.Untested}, "incomplete, down [], carried []"},
		"dead since":               {passed, fleet.Standing{State: fleet.Certified, Down: true}, "incomplete, down [n0], carried []"},
		"failed in another run":    {passed, fleet.Standing{State: fleet.Failed, By: oldFail}, "fail, down [], carried [n0]"},
		"excluded":                 {excluded, fleet.Standing{State: fleet.Untested}, "pass, down [], carried []"},
		"excluded, and still down": {excluded, fleet.Standing{State: fleet.Failed, By: oldFail, Down: true}, "fail, down [n0], carried [n0]"},
		"back after its verdict":   {ended(api.Fail, api.RebootNotConfirmed), fleet.Standing{State: fleet.Failed}, "fail, down [], carried []"},
	} {
		result := resultOf(c.tray, done(api.Pass))
		standings := map[string]fleet.Standing{"n0": c.standing, "n1": {State: fleet.Certified}}
		result.Racks = campaign.Amended(result.Racks, campaign.Assess(result.Racks, func(node string) fleet.Standing { return standings[node] }, nil))
		report := campaign.Report(result, nil, nil)
		assert.Equal(t, c.want, fmt.Sprintf("%s, down %v, carried %v", report.Verdict, report.NodesDown, report.CarriedOver), name)
		assert.Equal(t, report.Verdict, campaign.Tally(result).Verdict, name)
	}
}

func TestCampaignThatCannotSeeItsEndIsNoPass(t *testing.T) {
	result := resultOf(done(api.Pass))
	result.Racks = campaign.Amended(result.Racks, campaign.Unassessed(result.Racks, api.Finding{Reason: api.ClusterUnreachable}))
	assert.Equal(t, api.Incomplete, campaign.Tally(result).Verdict)
}

func TestRackDoesNotPassWithoutTheSharersOfItsClique(t *testing.T) {
	sharer := on("n1", left(api.TrayNotRun, api.NotSelected))
	sharer.Clique = "a"
	result := resultOf(ended(api.Pass, ""))
	result.Racks = append(result.Racks, api.RackResult{Name: "r2", Trays: []api.Tray{sharer}})
	assert.Equal(t, api.Incomplete, campaign.Report(result, nil, nil).Racks[0].Verdict)
}
