package campaign

import (
	"slices"
	"strings"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/fleet"
	"github.com/rejoin/rejoin/internal/seq"
)

// Assess holds a campaign's trays against their nodes as they stand now, so
// that its verdict is about the racks and not about one run on them. It returns
// the trays that change. Retried is the campaign that it retries, or nil.
func Assess(racks []api.RackResult, standing func(node string) fleet.Standing, retried *api.Campaign) (changed []api.Tray) {
	failed := map[string]fleet.Attempt{}
	for i := 0; retried != nil && i < len(retried.Nodes); i++ {
		if r := retried.Nodes[i]; r.Verdict == api.Fail {
			failed[r.NodeID], _ = fleet.AttemptOf(r)
		}
	}
	for _, rack := range racks {
		for _, t := range rack.Trays {
			if now := assess(t, standing(t.Node), failed[t.Node]); now != t && t.Finding.Reason != api.NotNVLink {
				changed = append(changed, now)
			}
		}
	}
	return changed
}

func assess(t api.Tray, s fleet.Standing, failedBefore fleet.Attempt) api.Tray {
	switch owed := failedBefore.Verdict == api.Fail && t.Verdict != api.Pass; {
	case t.Verdict == api.Fail:
	case s.State == fleet.Failed:
		t = Carried(t, s.By)
	case owed && s.State == fleet.Certified:
		t = Carried(t, s.By)
	case owed:
		t = Carried(t, failedBefore)
	}
	t.Down = s.Down && (t.Down || t.Rebooted || isCarried(t))
	switch {
	case t.Verdict != api.Pass:
	case t.Down:
		t.Lapsed = api.Finding{Reason: api.NodeNotReady, Message: "it passed, and is not Ready now"}
	case s.State != fleet.Certified:
		t.Lapsed = api.Finding{Reason: api.Stale, Message: "it passed, but " + strings.Join(s.Why, "; ")}
	}
	return t
}

// Carried gives a tray the verdict of an earlier attempt. A fail keeps, as its
// message, why the campaign has no verdict of its own.
func Carried(t api.Tray, by fleet.Attempt) api.Tray {
	why := t.Finding
	if t.Finding = (api.Finding{}); by.Verdict != api.Pass {
		t.Finding = api.Finding{Reason: by.Reason, Message: "this fail is that of the run " + by.RunID + ", and stands until a later pass"}
		if why.Reason != "" {
			t.Finding.Message += "; this time: " + string(why.Reason) + ", " + why.Message
		}
	}
	t.State, t.Verdict, t.RunID, t.CarriedFrom, t.SavedOn = api.TrayDone, by.Verdict, by.RunID, by.RebootedAt, ""
	return t
}

func isCarried(t api.Tray) bool { return !t.CarriedFrom.IsZero() }

// Unassessed is [Assess] for a cluster that cannot be read: no pass is known to hold.
func Unassessed(racks []api.RackResult, why api.Finding) (changed []api.Tray) {
	for _, rack := range racks {
		for _, t := range seq.Filter(rack.Trays, func(t api.Tray) bool { return t.Verdict == api.Pass }) {
			t.Lapsed = api.Finding{Reason: why.Reason, Message: "it passed, and whether that still holds is unknown: " + why.Message}
			changed = append(changed, t)
		}
	}
	return changed
}

// Amended returns the racks with some trays replaced.
func Amended(racks []api.RackResult, changed []api.Tray) []api.RackResult {
	byNode := map[string]api.Tray{}
	for _, t := range changed {
		byNode[t.Node] = t
	}
	racks = slices.Clone(racks)
	for i := range racks {
		racks[i].Trays = seq.Map(racks[i].Trays, func(t api.Tray) api.Tray {
			if newer, found := byNode[t.Node]; found {
				return newer
			}
			return t
		})
	}
	return racks
}
