package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
)

// noRack holds the nodes that have neither a rack in the inventory nor a clique.
const noRack = "(no rack)"

// A fleet is every node that the inventory or the cluster knows.
type fleet struct {
	view
	// names has the inventory's nodes in its order, and then the cluster's others.
	names  []string
	listed int               // how many of them are the inventory's
	rackOf map[string]string // by node; empty for a node far from any listed one
}

// fleet takes a node that the inventory lacks to be in the rack of its clique.
func (v view) fleet() fleet {
	f := fleet{view: v, names: listedNames(v.inventory, v.Nodes), rackOf: map[string]string{}}
	f.listed = len(f.names)
	rackOfClique := map[string]string{}
	for _, name := range f.names {
		entry, _ := v.inventory.Lookup(name)
		clique := v.Nodes[name].Clique()
		f.rackOf[name] = cmp.Or(entry.Rack, clique, noRack)
		if clique != "" && rackOfClique[clique] == "" {
			rackOfClique[clique] = f.rackOf[name]
		}
	}
	for _, name := range slices.Sorted(maps.Keys(v.Nodes)) {
		if f.rackOf[name] == "" {
			f.names, f.rackOf[name] = append(f.names, name), rackOfClique[v.Nodes[name].Clique()]
		}
	}
	return f
}

// choose fixes a campaign's nodes, by rack.
func (f fleet) choose(request api.FleetRequest) (racks []api.RackResult, err error) {
	names, err := f.matching(request)
	at, seen := map[string]int{}, map[string]bool{}
	for _, name := range names {
		clique := f.Nodes[name].Clique()
		rack := cmp.Or(f.rackOf[name], clique, noRack)
		if _, known := at[rack]; !known {
			at[rack], racks = len(racks), append(racks, api.RackResult{Name: rack})
		}
		if !seen[name] {
			seen[name] = true
			racks[at[rack]].Trays = append(racks[at[rack]].Trays, api.Tray{Node: name, Clique: clique, State: api.TrayPlanned})
		}
	}
	return racks, err
}

func (f fleet) matching(request api.FleetRequest) ([]string, error) {
	where := func(fix, complaint string, match func(string) bool) ([]string, error) {
		names := slices.DeleteFunc(slices.Clone(f.names), func(name string) bool { return !match(name) })
		if len(names) == 0 {
			return nil, finding.Stopf(api.InvalidRequest, fix, "%s", complaint)
		}
		return names, nil
	}
	switch {
	case request.All:
		return where("add the nodes to it", "the inventory is empty", func(name string) bool { return f.rackOf[name] != "" })
	case request.Rack != "":
		return where("the inventory has "+f.rackNames(), fmt.Sprintf("there is no rack %q", request.Rack), func(name string) bool { return f.rackOf[name] == request.Rack })
	case request.Selector != "":
		selector, err := labels.Parse(request.Selector)
		if err != nil || selector.Empty() {
			return nil, finding.Stopf(api.InvalidRequest, "write it as for kubectl get nodes -l", "%q is not a label selector", request.Selector)
		}
		return where("see the labels with: kubectl get nodes --show-labels", fmt.Sprintf("no node matches the selector %q", request.Selector), func(name string) bool {
			node, found := f.Nodes[name]
			return found && selector.Matches(labels.Set(node.Labels))
		})
	}
	return request.Nodes, nil
}

func (f fleet) rackNames() string {
	const shown = 10
	names := slices.DeleteFunc(slices.Compact(slices.Sorted(maps.Values(f.rackOf))), func(name string) bool { return name == "" })
	if len(names) > shown {
		names = append(names[:shown:shown], fmt.Sprintf("and %d more", len(names)-shown))
	}
	return strings.Join(names, ", ")
}

// spared resolves the names to exclude. It refuses one that it cannot place:
// a slip of the hand must not reboot the node that was to be spared.
func (f fleet) spared(request api.FleetRequest) (map[string]bool, error) {
	byName, byEntry := map[string]string{}, map[string]string{}
	for _, name := range slices.Concat(f.names, request.Nodes) {
		byName[name] = name
	}
	for _, name := range f.names[:f.listed] {
		entry, _ := f.inventory.Lookup(name)
		byEntry[entry.Node] = name
	}
	spared := map[string]bool{}
	for _, given := range request.Exclude {
		entry, _ := f.inventory.Lookup(given)
		name := cmp.Or(byName[given], byEntry[entry.Node])
		if name == "" {
			return nil, finding.Stopf(api.InvalidRequest, "use the name that `kubectl get nodes` shows", "%s cannot be excluded: neither the cluster nor the inventory has it", given)
		}
		spared[name] = true
	}
	return spared, nil
}

// strangers warns of whole cliques that the inventory knows nothing of.
func (f fleet) strangers() []api.Warning {
	far := slices.DeleteFunc(slices.Clone(f.names[f.listed:]), func(name string) bool { return f.rackOf[name] != "" || f.Nodes[name].Clique() == "" })
	if len(far) == 0 {
		return nil
	}
	return []api.Warning{{Code: api.WarnNotInInventory, Message: fmt.Sprintf(
		"the inventory has no node of the cliques of %d more, such as %s; they are no part of this campaign", len(far), far[0])}}
}
