package campaign

import (
	"slices"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/seq"
)

func isPlanned(t api.Tray) bool { return t.State == api.TrayPlanned }

// excused reports whether a campaign can pass without this tray.
func excused(t api.Tray) bool {
	return t.State == api.TrayExcluded && slices.Contains([]api.Reason{api.ExcludedByName, api.NotSampled, api.NotNVLink}, t.Finding.Reason)
}

// setback reports whether a tray counts towards a campaign's limit on failures.
func setback(t api.Tray) bool { return (t.Verdict == api.Fail || t.Down) && !isCarried(t) }

// suspect reports whether a tray could keep a later probe from forming.
func suspect(t api.Tray) bool { return t.Rebooted && t.Verdict != api.Pass }

// Find returns the tray of a node, or nil.
func Find(trays []api.Tray, node string) *api.Tray {
	if i := slices.IndexFunc(trays, func(t api.Tray) bool { return t.Node == node }); i >= 0 {
		return &trays[i]
	}
	return nil
}

// Update replaces a tray with newer word of it.
func Update(trays []api.Tray, with api.Tray) {
	if t := Find(trays, with.Node); t != nil {
		*t = with
	}
}

// Rebooted is what the cluster says of a tray that did not pass.
type Rebooted struct {
	Rebooted bool `json:"rebooted"`
	Down     bool `json:"down"`
}

// Enter gives a tray its result. An empty report is that of a workflow that
// was cut short. Where the report may not know whether the node is down, the
// reboot record is asked.
func Enter(t *api.Tray, report api.Report, record func() Rebooted) {
	if report.Verdict == "" {
		report.Verdict, report.Reason, report.Message = api.Error, api.Cancelled, "the tray's workflow ended without a verdict"
	}
	known := Rebooted{Rebooted: !report.RebootRequestedAt.IsZero()}
	if report.Verdict != api.Pass && report.Verdict != api.Blocked {
		known.Down = known.Rebooted && !report.PostReboot.NodeRegistered
		if recorded := record(); recorded.Rebooted {
			known = recorded
		}
	}
	t.State, t.Verdict, t.Rebooted, t.Down, t.SavedOn = api.TrayDone, report.Verdict, known.Rebooted, known.Down, report.SavedOn
	if report.Verdict != api.Pass {
		t.Finding = api.Finding{Reason: report.Reason, Message: report.Message}
	}
}

// LeaveOut gives up every tray that is still planned. One that was waiting
// for something when the time ran out keeps that as its reason.
func LeaveOut(trays []api.Tray, why api.Finding) {
	for i := range trays {
		t := &trays[i]
		if t.State != api.TrayPlanned {
			continue
		}
		if t.State = api.TrayNotRun; why.Reason == api.Expired && t.Finding.Reason != "" {
			t.Finding.Message += "; " + why.Message
		} else {
			t.Finding = why
		}
	}
}

// Cliques lists the cliques that have a tray still to test.
func Cliques(trays []api.Tray) []string {
	cliques := seq.Map(seq.Filter(trays, isPlanned), func(t api.Tray) string { return t.Clique })
	slices.Sort(cliques)
	return slices.Compact(cliques)
}
