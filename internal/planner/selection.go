package planner

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/seq"
)

// choose lists the nodes that a request selects, and the bystanders of the racks that it takes whole.
func (f floor) choose(request api.FleetRequest) (names, bystanders []string, err error) {
	switch racks := racksOf(request.Rack, request.Racks); {
	case request.All:
		if names = seq.Filter(f.names, func(name string) bool { return f.rackOf[name] != "" }); len(names) == 0 {
			err = finding.Stopf(api.InvalidRequest, "add the nodes to it", "the inventory is empty")
		}
	case len(racks) > 0:
		names, err = f.inRacks(racks)
		bystanders = f.bystanders(seq.Set(seq.Map(names, func(name string) string { return f.rackOf[name] })), names)
	case request.Selector != "":
		names, err = f.labelled(request.Selector)
	default:
		names, _ = f.resolve(request.Nodes) // the guards say which are unknown
		bystanders = f.bystanders(seq.Set(seq.Filter(request.Whole, func(rack string) bool { return rack != noRack && rack != "" })), names)
	}
	return names, bystanders, err
}

func racksOf(one string, more []string) []string {
	if one == "" {
		return more
	}
	return append([]string{one}, more...)
}

func (f floor) labelled(text string) ([]string, error) {
	selector, err := labels.Parse(text)
	if err != nil || selector.Empty() {
		return nil, finding.Stopf(api.InvalidRequest, "write it as for kubectl get nodes -l", "%q is not a label selector", text)
	}
	names := seq.Filter(f.names, func(name string) bool {
		node, found := f.nodes[name]
		return found && selector.Matches(labels.Set(node.Labels))
	})
	if len(names) == 0 {
		return nil, finding.Stopf(api.InvalidRequest, "see the labels with: kubectl get nodes --show-labels", "no node matches the selector %q", text)
	}
	return names, nil
}

// resolve gives nodes the cluster's names for them, and lists those that
// neither it nor the inventory has.
func (f floor) resolve(given []string) (names, unknown []string) {
	known, byEntry := seq.Set(f.names), map[string]string{}
	for _, name := range f.names[:f.listed] {
		entry, _ := f.inventory.Lookup(name)
		byEntry[entry.Node] = name
	}
	for _, name := range given {
		if entry, listed := f.inventory.Lookup(name); !known[name] && listed {
			name = cmp.Or(byEntry[entry.Node], name)
		} else if !known[name] {
			unknown = append(unknown, name)
		}
		names = append(names, name)
	}
	return names, unknown
}

// spared resolves the names to exclude. It refuses one that it cannot place:
// a slip of the hand must not reboot the node that was to be spared.
func (f floor) spared(request api.FleetRequest) (map[string]bool, error) {
	names, unknown := f.resolve(request.Exclude)
	for _, name := range unknown {
		if !slices.Contains(request.Nodes, name) {
			return nil, finding.Stopf(api.InvalidRequest, "use the name that `kubectl get nodes` shows", "%s cannot be excluded: neither the cluster nor the inventory has it", name)
		}
	}
	return seq.Set(names), nil
}
