package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
)

func TestOwedCampaignAnswersOnlyTheSameQuestion(t *testing.T) {
	here := api.Cluster{UID: "here"}
	owed := api.Campaign{
		Success: true, Cluster: here, Racks: []api.Rack{{Trays: []string{"a"}}}, Nodes: []api.Report{{NodeID: "a", RunID: "run", Verdict: api.Pass}},
	}
	for want, change := range map[string]func(*api.FleetPlan){
		"":                              func(*api.FleetPlan) {},
		"it is of another cluster":      func(p *api.FleetPlan) { p.Cluster.UID = "there" },
		"it did not cover b":            func(p *api.FleetPlan) { p.Racks = append(p.Racks, api.RackResult{Trays: []api.Tray{{Node: "b"}}}) },
		"a is no longer selected":       func(p *api.FleetPlan) { p.Racks = nil },
		"its pass of a no longer holds": func(p *api.FleetPlan) { p.CertifiedBy = nil },
		"the rack r1 lacks trays":       func(p *api.FleetPlan) { p.Racks[0].Missing = 1 },
		"a is not Ready": func(p *api.FleetPlan) {
			p.Racks[0].Trays[0] = api.Tray{Node: "a", State: api.TrayDone, Verdict: api.Blocked, Finding: api.Finding{Message: "a is not Ready"}}
		},
	} {
		now := api.FleetPlan{Cluster: here, CertifiedBy: []string{"run"}, Racks: []api.RackResult{{Name: "r1", Trays: []api.Tray{{Node: "a", State: api.TrayPlanned}}}}}
		change(&now)
		why, err := outdatedCampaign(owed, now)
		require.NoError(t, err)
		assert.Equal(t, want, why)
	}
	_, err := outdatedCampaign(owed, api.FleetPlan{Findings: []api.Finding{{Reason: api.ClusterUnreachable, Message: "no answer"}}})
	assert.ErrorContains(t, err, "no answer", "what cannot be compared is neither printed nor let go")
}

func TestOwedPassAnswersOnlyForANodeThatItStillCertifies(t *testing.T) {
	here := api.Cluster{UID: "here"}
	for want, now := range map[string]api.Plan{
		"":                         {Cluster: here, Verdict: api.Pass, CertifiedBy: "run"},
		"it is of another cluster": {Cluster: api.Cluster{UID: "there"}, Verdict: api.Pass, CertifiedBy: "run"},
		"its pass no longer holds": {Cluster: here, Verdict: api.Pass},
		"it is down":               {Cluster: here, Verdict: api.Blocked, CertifiedBy: "run", Findings: []api.Finding{{Message: "it is down"}}},
	} {
		why, err := outdatedReport(api.Report{RunID: "run", Verdict: api.Pass}, here.UID, now)
		require.NoError(t, err)
		assert.Equal(t, want, why)
	}
}
