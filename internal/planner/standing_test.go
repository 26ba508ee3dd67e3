package planner

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/fleet"
	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/step"
)

// tested gives nodes an attempt, on the software that they have now.
func (f *fixture) tested(verdict api.Verdict, names ...string) {
	if f.histories == nil {
		f.histories = map[string]fleet.History{}
	}
	for _, name := range names {
		_, machine := f.known(name)
		attempt := fleet.Attempt{RunID: "earlier", Verdict: verdict, RebootedAt: api.At(now.Add(-time.Hour)), BootIDAfter: machine.BootID, Software: machine.Software}
		f.histories[name] = fleet.History{Clique: f.Nodes[name].Clique(), Attempts: []fleet.Attempt{attempt}}
	}
}

// qualify runs a campaign in which every planned tray passes, and returns its plan and its report.
func (f *fixture) qualify(t *testing.T, request api.FleetRequest) (string, api.Campaign) {
	got, err := f.planFleet(step.FleetIntent{Request: request})
	require.NoError(t, err)
	plan, result := strings.Join(trayStates(got.Plan.Racks...), ", "), api.CampaignResult{Racks: got.Plan.Racks, Sample: request.Sample}
	for _, name := range got.Plan.Planned() {
		f.tested(api.Pass, name)
		result.Racks = campaign.Amended(result.Racks, []api.Tray{{Node: name, State: api.TrayDone, Verdict: api.Pass}})
	}
	result.Racks = campaign.Amended(result.Racks, campaign.Assess(result.Racks, f.standing, nil))
	return plan, campaign.Report(result, nil, nil)
}

func TestTrayCannotLeaveItsCliqueByFailing(t *testing.T) {
	for name, leave := range map[string]func(*fixture){
		"its label is gone":   func(f *fixture) { f.edit("a3", func(n *kube.Node) { delete(n.Labels, kube.CliqueLabel) }) },
		"its Node is deleted": func(f *fixture) { delete(f.Nodes, "a3") },
	} {
		f := twoRacks(t)
		f.inventory = new(inventory.Inventory)
		f.tested(api.Pass, "a1", "a2")
		f.tested(api.Fail, "a3")
		leave(f)
		report, err := f.states(api.FleetRequest{Rack: "A"})
		require.NoError(t, err, name)
		assert.Equal(t, fleet.Summary{Certified: 2, Failed: 1}, report.Summary, name)
	}
}

func TestRetryJudgesARackAsItIsNow(t *testing.T) {
	f := twoRacks(t)
	_, first := f.qualify(t, api.FleetRequest{Rack: "rb"})
	f.add("b3")
	plan, retry := f.qualify(t, campaign.Retry(first, api.FleetRequest{}))
	assert.Equal(t, "b1 done, b2 done, b3 not_run not_selected", plan)
	assert.Equal(t, api.Incomplete, retry.Verdict)
	again, _ := f.qualify(t, campaign.Retry(retry, api.FleetRequest{}))
	assert.Equal(t, plan, again, "no retry reboots what nobody has selected")

	_, part := f.qualify(t, api.FleetRequest{Nodes: []string{"a1"}})
	plan, _ = f.qualify(t, campaign.Retry(part, api.FleetRequest{}))
	assert.Equal(t, "a1 done", plan)
}

func TestRetryOfASampleIsOne(t *testing.T) {
	f := twoRacks(t)
	_, first := f.qualify(t, api.FleetRequest{Rack: "ra", Sample: 1})
	f.tested(api.Fail, "a1", "a3")
	plan, retry := f.qualify(t, campaign.Retry(first, api.FleetRequest{}))
	assert.Equal(t, "a1 planned, a2 excluded not_sampled, a3 excluded not_sampled", plan)
	assert.Equal(t, api.Fail, retry.Verdict)
	assert.Equal(t, 1, retry.Sample)
}

func TestRetrySparesAnExcludedNodeWhateverItsVerdict(t *testing.T) {
	f := twoRacks(t)
	f.tested(api.Pass, "a1")
	f.tested(api.Fail, "a2")
	_, first := f.qualify(t, api.FleetRequest{All: true, Stale: true, Exclude: []string{"a1", "a2"}})
	assert.EqualValues(t, []string{"a1", "a2"}, campaign.Retry(first, api.FleetRequest{}).Exclude)
}

func TestStaleCampaignSkipsWhatWasCertifiedWhileItWaited(t *testing.T) {
	f := twoRacks(t)
	f.tested(api.Pass, "a1")
	plan, err := f.planClique(step.CliqueIntent{Holder: us, Clique: "A", Trays: []string{"a1", "a2"}, Stale: true})
	require.NoError(t, err)
	assert.Equal(t, []string{"a2"}, plan.Ready)
	require.Len(t, plan.Refused, 1)
	assert.Equal(t, "earlier", plan.Refused[0].RunID)
}
