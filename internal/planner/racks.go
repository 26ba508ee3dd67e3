package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/fleet"
	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

// noRack holds the nodes that have neither a rack in the inventory nor a clique.
const noRack = "(no rack)"

// A floor is every node that the inventory or the cluster knows, each in its rack.
type floor struct {
	inventory *inventory.Inventory
	nodes     map[string]kube.Node
	histories map[string]fleet.History
	// names has the inventory's nodes in its order, and then the cluster's others.
	names  []string
	listed int               // how many of them are the inventory's
	rackOf map[string]string // by node; empty for a node far from any listed one
}

// floorOf gives a node whose rack nobody has named that of its clique. A
// spreadsheet's merged cell names it on the first row alone. Letter case tells
// no racks apart.
func floorOf(listed *inventory.Inventory, nodes map[string]kube.Node, histories map[string]fleet.History) floor {
	f := floor{inventory: listed, nodes: nodes, histories: histories, names: listedNames(listed, nodes), rackOf: map[string]string{}}
	f.listed = len(f.names)
	spelt, ofClique := map[string]string{}, map[string]string{}
	for _, name := range f.names {
		if entry, _ := listed.Lookup(name); entry.Rack != "" {
			key, clique := strings.ToLower(entry.Rack), f.clique(name)
			spelt[key] = cmp.Or(spelt[key], entry.Rack)
			f.rackOf[name], ofClique[clique] = spelt[key], cmp.Or(ofClique[clique], spelt[key])
		}
	}
	f.fillDown(ofClique)
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		if clique := f.clique(name); f.rackOf[name] == "" {
			if f.names = append(f.names, name); clique != "" {
				f.rackOf[name] = ofClique[clique]
			}
		}
	}
	return f
}

// clique is the one that a node was last tested in, if it has no label. A tray
// must not leave its rack by failing in that way.
func (f floor) clique(name string) string {
	return cmp.Or(f.nodes[name].Clique(), f.histories[name].Clique)
}

// fillDown places the listed nodes whose rack is blank. One with no clique to
// go by stays with the row above, if that rack has other blank rows.
func (f floor) fillDown(ofClique map[string]string) {
	merged, above, cliqueAbove := map[string]bool{}, "", ""
	for _, name := range f.names {
		if clique := f.clique(name); f.rackOf[name] == "" && clique != "" {
			merged[ofClique[clique]] = true
		}
	}
	for _, name := range f.names {
		switch clique := f.clique(name); {
		case f.rackOf[name] != "":
		case above != "" && clique != "" && clique == cliqueAbove:
			f.rackOf[name] = above
		case clique != "":
			ofClique[clique] = cmp.Or(ofClique[clique], clique)
			f.rackOf[name] = ofClique[clique]
		case above != "" && merged[above]:
			f.rackOf[name] = above
		default:
			f.rackOf[name] = noRack
		}
		above, cliqueAbove = f.rackOf[name], f.clique(name)
	}
}

// inRacks lists the nodes of some racks. It refuses a name that is no rack's.
func (f floor) inRacks(given []string) ([]string, error) {
	known, wanted := map[string]string{}, map[string]bool{}
	for _, rack := range f.rackOf {
		known[strings.ToLower(rack)] = rack
	}
	for _, text := range given {
		names := []string{text}
		if known[strings.ToLower(text)] == "" {
			names = strings.Split(text, ",")
		}
		for _, name := range names {
			rack := known[strings.ToLower(strings.TrimSpace(name))]
			if rack == "" {
				racks := seq.Filter(slices.Sorted(maps.Values(known)), func(rack string) bool { return rack != "" })
				return nil, finding.Stopf(api.InvalidRequest, "the inventory has "+phrase.List(racks), "there is no rack %q", name)
			}
			wanted[rack] = true
		}
	}
	return seq.Filter(f.names, func(name string) bool { return wanted[f.rackOf[name]] }), nil
}

// bystanders lists the nodes that were not chosen, and that some racks cannot
// be certified without: their own, and the others of their cliques.
func (f floor) bystanders(racks map[string]bool, chosen []string) []string {
	inRack := func(name string) bool { return racks[f.rackOf[name]] }
	isChosen, cliques := seq.Set(chosen), seq.Set(seq.Map(seq.Filter(f.names, inRack), f.clique))
	return seq.Filter(f.names, func(name string) bool {
		clique := f.clique(name)
		return !isChosen[name] && !f.outside(name) && (inRack(name) || clique != "" && cliques[clique])
	})
}

func (f floor) outside(name string) bool {
	entry, _ := f.inventory.Lookup(name)
	return entry.OutsideNVLink
}

// racks sorts nodes into their racks, and notes of each how much of it they are.
func (f floor) racks(names []string, traysPerRack int) (racks []api.RackResult) {
	at, chosen := map[string]int{}, map[string]bool{}
	rackOf := func(name string) string { return cmp.Or(f.rackOf[name], f.clique(name), noRack) }
	for _, name := range names {
		rack := rackOf(name)
		if _, known := at[rack]; !known {
			at[rack], racks = len(racks), append(racks, api.RackResult{Name: rack, Missing: traysPerRack})
		}
		if !chosen[name] {
			chosen[name] = true
			racks[at[rack]].Trays = append(racks[at[rack]].Trays, api.Tray{Node: name, Clique: f.clique(name), State: api.TrayPlanned})
		}
	}
	for _, name := range f.names {
		i, selected := at[rackOf(name)]
		if !selected || f.outside(name) || racks[i].Name == noRack {
			continue
		}
		if racks[i].Missing--; !chosen[name] {
			racks[i].Unselected++
		}
	}
	for i := range racks {
		rack := &racks[i]
		if noTrays := rack.Missing == traysPerRack; rack.Missing < 0 || rack.Unselected > 0 || noTrays {
			rack.Missing = 0
		}
	}
	return racks
}

// strangers warns of whole cliques that the inventory knows nothing of.
func (f floor) strangers() []api.Warning {
	far := seq.Filter(f.names[f.listed:], func(name string) bool { return f.rackOf[name] == "" && f.clique(name) != "" })
	if len(far) == 0 {
		return nil
	}
	return []api.Warning{{Code: api.WarnNotInInventory, Message: fmt.Sprintf(
		"the inventory has no node of the cliques of %d more, such as %s; they are no part of this campaign", len(far), far[0])}}
}

// inPart warns of the racks that a selection takes only some trays of.
func inPart(racks []api.RackResult) []api.Warning {
	names := seq.Map(seq.Filter(racks, func(r api.RackResult) bool { return r.Unselected > 0 }), func(r api.RackResult) string { return r.Name })
	if len(names) == 0 {
		return nil
	}
	return []api.Warning{{Code: api.WarnPartOfRack, Message: "only some trays of " + phrase.List(names) + " are selected, so the verdict is not that of a whole rack"}}
}
