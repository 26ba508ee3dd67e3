package campaign_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
)

func TestACancelledCampaignSaysWhatBecameOfItsTrays(t *testing.T) {
	cancelled := api.Finding{Reason: api.Cancelled, Message: "the campaign was cancelled"}
	left := api.Tray{Node: "z", State: api.TrayNotRun, Finding: cancelled}
	back := api.Tray{Node: "a", State: api.TrayDone, Verdict: api.Error, Rebooted: true}
	down := api.Tray{Node: "b", State: api.TrayDone, Verdict: api.Error, Rebooted: true, Down: true}
	for want, trays := range map[string][]api.Tray{
		"no tray was rebooted":                                                    {left},
		"1 tray was rebooted and came back":                                       {back, left},
		"2 trays were rebooted, and b is not back":                                {back, down, left},
		"no tray was rebooted, apart from c, which may have been and may be down": {{Node: "c", State: api.TrayRunning}, left},
	} {
		got := campaign.Report(api.CampaignResult{Halt: cancelled, Racks: []api.RackResult{{Name: "r1", Message: cancelled.Message, Trays: trays}}}, nil, nil)
		assert.True(t, strings.HasSuffix(got.Message, "; "+want), got.Message)
		assert.Equal(t, len(got.NodesDown) > 0, strings.HasSuffix(got.Racks[0].Message, "b is not back"), got.Racks[0].Message)
	}
}
