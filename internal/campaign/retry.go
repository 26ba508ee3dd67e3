package campaign

import (
	"slices"

	"github.com/rejoin/rejoin/api"
)

// Retry selects what did not pass in an earlier campaign. What that one was
// told to exclude stays excluded. It reports false if nothing is left to do.
func Retry(earlier api.Campaign, request api.FleetRequest) (_ api.FleetRequest, needed bool) {
	request.RetryOf, request.ClusterUID = earlier.RunID, earlier.Cluster.UID
	for _, rack := range racksOf(earlier) {
		for _, t := range rack.Trays {
			switch {
			case t.Finding.Reason == api.ExcludedByName:
				request.Nodes, request.Exclude = append(request.Nodes, t.Node), append(request.Exclude, t.Node)
			case t.Verdict != api.Pass && !excused(t):
				request.Nodes, needed = append(request.Nodes, t.Node), true
			}
		}
	}
	return request, needed
}

// racksOf reads a result back from a finished report.
func racksOf(c api.Campaign) (racks []api.RackResult) {
	trays := map[string]api.Tray{}
	for _, r := range c.Nodes {
		trays[r.NodeID] = api.Tray{Node: r.NodeID, State: api.TrayDone, Verdict: r.Verdict}
	}
	leftOut := func(state api.TrayState, all []api.LeftOut) {
		for _, l := range all {
			trays[l.Node] = api.Tray{Node: l.Node, State: state, Finding: api.Finding{Reason: l.Reason, Message: l.Message}}
		}
	}
	leftOut(api.TrayExcluded, c.Excluded)
	leftOut(api.TrayNotRun, c.NotRun)
	for _, rack := range c.Racks {
		result := api.RackResult{Name: rack.Name}
		for _, name := range rack.Trays {
			result.Trays = append(result.Trays, trays[name])
		}
		racks = append(racks, result)
	}
	return racks
}

// overlay puts a retry's trays in their places in the earlier campaign. It
// returns the earlier reports that still stand, and those that do not.
func overlay(earlier api.Campaign, retried []api.RackResult) (racks []api.RackResult, kept map[string]api.Report, replaced []api.Report) {
	racks = racksOf(earlier)
	type place struct{ rack, tray int }
	places, rackAt := map[string]place{}, map[string]int{}
	for i, rack := range racks {
		rackAt[rack.Name] = i
		for j, t := range rack.Trays {
			places[t.Node] = place{i, j}
		}
	}
	again := map[string]bool{}
	for _, rack := range retried {
		i, known := rackAt[rack.Name]
		if !known {
			i, racks = len(racks), append(racks, api.RackResult{})
		}
		trays := rack.Trays
		rack.Trays = racks[i].Trays
		racks[i] = rack
		for _, t := range trays {
			p, was := places[t.Node]
			untested := t.State == api.TrayExcluded || t.State == api.TrayNotRun
			if was && untested && racks[p.rack].Trays[p.tray].Verdict == api.Fail {
				continue // only a new attempt replaces a failure
			}
			if again[t.Node] = true; was {
				racks[p.rack].Trays[p.tray] = t
			} else {
				racks[i].Trays = append(racks[i].Trays, t)
			}
		}
	}

	kept, replaced = map[string]api.Report{}, append([]api.Report{}, earlier.EarlierAttempts...)
	for _, r := range earlier.Nodes {
		if again[r.NodeID] {
			replaced = append(replaced, r)
		} else {
			kept[r.NodeID] = r
		}
	}
	return slices.DeleteFunc(racks, func(r api.RackResult) bool { return len(r.Trays) == 0 }), kept, replaced
}
