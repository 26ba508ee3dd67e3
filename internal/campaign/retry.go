package campaign

import (
	"cmp"
	"slices"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/seq"
)

// Retry selects all of an earlier campaign again. What passed is carried over
// if it still holds, and what was left out stays so. A rack that was taken whole
// is judged as it is now. If the request names nodes already, it stays as it is
// for those, and reboots no other.
func Retry(earlier api.Campaign, request api.FleetRequest) api.FleetRequest {
	request.RetryOf, request.ClusterUID = earlier.RunID, cmp.Or(request.ClusterUID, earlier.Cluster.UID)
	if len(request.Confirmed) == 0 {
		request.Confirmed = request.Nodes
	}
	named := seq.Set(request.Nodes)
	request.Sample, request.Unsampled = cmp.Or(request.Sample, earlier.Sample), slices.Clip(request.Unsampled)
	request.Whole = seq.Map(seq.Filter(earlier.Racks, func(r api.Rack) bool { return r.Whole }), func(r api.Rack) string { return r.Name })
	request.Nodes, request.Exclude, request.Carry = slices.Clip(request.Nodes), slices.Clip(request.Exclude), slices.Clip(request.Carry)
	for _, rack := range racksOf(earlier) {
		for _, t := range rack.Trays {
			switch {
			case named[t.Node]:
				continue
			case t.Spared, t.Finding.Reason == api.ExcludedByName:
				request.Exclude = append(request.Exclude, t.Node)
			case t.Finding.Reason == api.NotSampled:
				request.Unsampled = append(request.Unsampled, t.Node)
			case excused(t), t.Finding.Reason == api.NotSelected: // a bystander is one again
				continue
			}
			if t.Verdict == api.Pass {
				request.Carry = append(request.Carry, t.Node)
			}
			request.Nodes = append(request.Nodes, t.Node)
		}
	}
	return request
}

// racksOf reads a result back from a finished report.
func racksOf(c api.Campaign) (racks []api.RackResult) {
	trays := map[string]api.Tray{}
	for _, r := range c.Nodes {
		trays[r.NodeID] = api.Tray{Node: r.NodeID, State: api.TrayDone, Verdict: r.Verdict, RunID: r.RunID, CarriedFrom: r.RebootRequestedAt}
	}
	leftOut := func(state api.TrayState, all []api.LeftOut) {
		for _, l := range all {
			trays[l.Node] = api.Tray{Node: l.Node, State: state, Finding: api.Finding{Reason: l.Reason, Message: l.Message}}
		}
	}
	leftOut(api.TrayExcluded, c.Excluded)
	leftOut(api.TrayNotRun, c.NotRun)
	for _, l := range c.Lapsed {
		t := trays[l.Node]
		t.Lapsed = api.Finding{Reason: l.Reason, Message: l.Message}
		trays[l.Node] = t
	}
	for _, rack := range c.Racks {
		result := api.RackResult{Name: rack.Name}
		for _, name := range rack.Trays {
			t := trays[name]
			t.Spared = slices.Contains(rack.Spared, name)
			result.Trays = append(result.Trays, t)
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
			if !was {
				racks[i].Trays = append(racks[i].Trays, t)
				continue
			}
			before := &racks[p.rack].Trays[p.tray]
			undecided := t.State != api.TrayPlanned && t.State != api.TrayRunning && t.Verdict != api.Pass && t.Verdict != api.Fail
			if undecided && before.Verdict == api.Fail {
				before.Down, before.Spared = t.Down, t.Spared
				continue // only a new verdict replaces a fail
			}
			again[t.Node], *before = t.RunID != before.RunID || !isCarried(t), t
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
