package workflows

import (
	"slices"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/step"
)

// announceMemo is true of a tray whose campaign has room to hear of its reboot.
// An older worker would refuse a request with such a field.
const announceMemo = "announce"

func announces(ctx workflow.Context) (wanted bool) {
	_ = converter.GetDefaultDataConverter().FromPayload(workflow.GetInfo(ctx).Memo.GetFields()[announceMemo], &wanted) // it may be absent
	return wanted
}

func (f *fleet) hearReboots(ctx workflow.Context) {
	f.rebooted = map[string]step.Rebooted{}
	for signals := signal(ctx, step.RebootedSignal, "Sent by the campaign's trays"); ; {
		var tray step.Rebooted
		signals.Receive(ctx, &tray)
		f.rebooted[tray.Rack] = tray
		f.show(ctx)
	}
}

// withTraysUnderWay marks the trays that have been rebooted and have no verdict
// yet. That is for show: a rack that is started again has to get them as planned.
func (f *fleet) withTraysUnderWay(result api.CampaignResult) api.CampaignResult {
	result.Racks = slices.Clone(result.Racks)
	for i, rack := range result.Racks {
		last, heard := f.rebooted[rack.Name]
		if !heard || !rack.Running {
			continue
		}
		if j := slices.IndexFunc(rack.Trays, func(t api.Tray) bool { return t.Node == last.Node && t.State == api.TrayPlanned }); j >= 0 {
			result.Racks[i].Trays = slices.Clone(rack.Trays)
			t := &result.Racks[i].Trays[j]
			t.State, t.Finding, t.RunID, t.Rebooted = api.TrayRunning, api.Finding{}, last.RunID, true
		}
	}
	return result
}
