package campaign_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
)

func leftDown(node string, why api.Reason) api.Tray {
	t := on(node, ended(api.Fail, why))
	t.Down = true
	return t
}

func TestTrayThatStaysDownIsToldOfOnceWithItsCampaign(t *testing.T) {
	down := leftDown("n7", api.RebootNotConfirmed)
	f := campaign.Fleet{Result: api.CampaignResult{RunID: "id", Running: true, Cluster: api.Cluster{UID: "c"}, Racks: []api.RackResult{
		{Name: "r1", Trays: []api.Tray{{Node: "n1", State: api.TrayPlanned}}}, {Name: "r2", Trays: []api.Tray{down}},
	}}}
	if told := f.Down(down); assert.Len(t, told, 1) {
		n := told[0]
		assert.Equal(t, "tray_down id c r2 n7 [n7]", fmt.Sprint(n.Event, " ", n.RunID, " ", n.Cluster.UID, " ", n.Rack, " ", n.Node, " ", n.NodesDown))
		assert.Equal(t, api.Summary{Fail: 1, NotRun: 1}, n.Summary)
	}
	assert.Empty(t, f.Down(down), "the rack's result says it again")
	assert.Empty(t, f.Down(leftDown("n8", api.Cancelled)))
	assert.Empty(t, f.Down(on("n9", ended(api.Fail, api.DomainNotReady))))
}

func TestOnlyARackThatStopsByItselfIsToldOf(t *testing.T) {
	for why, want := range map[api.Reason]int{
		api.RackStopped: 1, api.BMCAuth: 1, api.DomainNotFormed: 1,
		api.BreakerTripped: 0, api.TooManyFailed: 0, api.Cancelled: 0, api.Expired: 0, api.DomainBusy: 0, api.NotSelected: 0, api.NotConfirmed: 0,
	} {
		f, rack := campaign.Fleet{Orders: api.Orders{Halt: api.Finding{Reason: api.BreakerTripped}}}, api.RackResult{Trays: rackOf("a").Trays}
		campaign.LeaveOut(rack.Trays, api.Finding{Reason: why})
		assert.Len(t, f.Stopped(rack), want, why)
	}
}

func TestABadNightFloodsNoChannel(t *testing.T) {
	f, told := new(campaign.Fleet), 0
	for i := range 500 {
		name := fmt.Sprint(i)
		told += len(f.Down(leftDown(name, api.RebootNotConfirmed)))
		told += len(f.Stopped(api.RackResult{Name: name, Trays: []api.Tray{{State: api.TrayNotRun, Finding: campaign.MemberDown(name)}}}))
	}
	assert.Equal(t, 20, told)
}
