package bmc

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/rejoin/rejoin/internal/kube"
)

// Limits on a Systems collection, which a faulty BMC could make endless.
const (
	maxPages   = 256
	maxSystems = 256 // that are read in search of one
)

type link struct {
	Path string `json:"@odata.id"`
}

func (l link) id() string { return path.Base(l.Path) }

// computerSystem holds few fields, all as strings: vendors fill the others
// with dates and enums that do not parse.
type computerSystem struct {
	UUID, SerialNumber, SKU, Manufacturer, Model, PowerState string

	Actions struct {
		Reset resetAction `json:"#ComputerSystem.Reset"`
	}

	link  link
	proof string // empty until it is matched
}

func (c computerSystem) resettable() bool { return c.Actions.Reset.Target != "" }

// A systemList is what a BMC says of its systems.
type systemList struct {
	chassis    link
	systems    []computerSystem
	unreadable error // why a system is missing from systems
}

// choose returns the one system that is m and can be reset. Position and name
// prove nothing: a GPU baseboard may come first, and a switch tray has the
// same System_0 as a compute tray.
func (c *client) choose(m Machine) (computerSystem, error) {
	list, err := c.listSystems(m.Entry.System)
	if err != nil {
		return computerSystem{}, err
	}
	matches := list.matchUUID(m)
	if len(matches) == 0 {
		if list.unreadable != nil {
			return computerSystem{}, list.unreadable // it may be the one
		}
		if matches, err = c.matchSerial(list, m); err != nil {
			return computerSystem{}, err
		}
	}
	resettable := slices.DeleteFunc(slices.Clone(matches), func(system computerSystem) bool { return !system.resettable() })
	switch {
	case len(resettable) == 1:
		return resettable[0], nil
	case len(resettable) > 1:
		return computerSystem{}, c.errorf(Mismatch, "name the right one in the inventory's system column",
			"has several systems that match %s: %s", m.Node, describeSystems(resettable))
	case len(matches) > 0:
		return computerSystem{}, c.errorf(Mismatch, fixRow(m),
			"matches %s only in a system that has no reset action: %s", m.Node, describeSystems(matches))
	}
	return computerSystem{}, c.mismatch(list, m)
}

// listSystems reads the BMC's systems one at a time, so that a refused password
// costs one failure. If only is set, it reads just the system of that ID.
func (c *client) listSystems(only string) (systemList, error) {
	var root struct{ Systems, Chassis link }
	if err := c.get(serviceRoot, &root); err != nil {
		return systemList{}, err
	}
	members, err := c.members(cmp.Or(root.Systems.Path, serviceRoot+"Systems"), c.get)
	switch {
	case err != nil:
		return systemList{}, err
	case len(members) == 0:
		return systemList{}, c.errorf(Unreachable, fixService, "lists no systems")
	case len(members) > maxSystems && only == "":
		return systemList{}, c.errorf(Mismatch, "name the node's in the inventory's system column", "lists %d systems, and at most %d are searched", len(members), maxSystems)
	}
	list := systemList{chassis: root.Chassis}
	var others []string
	for _, member := range members {
		if only != "" && !strings.EqualFold(member.id(), only) {
			others = append(others, member.id())
			continue
		}
		system := computerSystem{link: member}
		if err := c.get(member.Path, &system); err == nil {
			list.systems = append(list.systems, system)
		} else if failure, ok := errors.AsType[*Error](err); ok && failure.Kind == Auth {
			return list, err
		} else {
			list.unreadable = err
		}
	}
	if len(others) == len(members) {
		return list, c.errorf(Mismatch, "correct the inventory's system column, or empty it", "has no system %s, only %s", only, oneLine(strings.Join(others, ", ")))
	}
	return list, nil
}

// members lists a collection of systems, through all its pages.
func (c *client) members(collection string, get func(link string, into any) error) ([]link, error) {
	var members []link
	listed, read := map[link]bool{}, map[string]bool{}
	for collection != "" {
		if read[collection] || len(read) == maxPages {
			return nil, c.errorf(Unreachable, fixService, "lists its systems on pages that do not end")
		}
		var page struct {
			Members []link
			Next    string `json:"Members@odata.nextLink"`
		}
		if err := get(collection, &page); err != nil {
			return nil, err
		}
		for _, member := range page.Members {
			if !listed[member] {
				listed[member], members = true, append(members, member)
			}
		}
		read[collection], collection = true, page.Next
	}
	return members, nil
}

// uuidKey is empty if the Node's UUID cannot identify it.
func (m Machine) uuidKey() string {
	if m.UUIDShared {
		return ""
	}
	return kube.NormalUUID(m.SystemUUID)
}

func (list systemList) matchUUID(m Machine) []computerSystem {
	var matches []computerSystem
	for _, system := range list.systems {
		if key := m.uuidKey(); key != "" && key == kube.NormalUUID(system.UUID) {
			system.proof = ProofUUID
			matches = append(matches, system)
		}
	}
	return matches
}

// matchSerial stands in where a UUID is unusable. It never overrules two
// usable UUIDs that differ.
func (c *client) matchSerial(list systemList, m Machine) ([]computerSystem, error) {
	want := normalSerial(m.Entry.Serial)
	var matches []computerSystem
	for _, system := range list.systems {
		if want == "" || !system.resettable() || (m.uuidKey() != "" && kube.NormalUUID(system.UUID) != "") {
			continue
		}
		serials, err := c.serials(system, list.chassis)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(serials, func(serial string) bool { return normalSerial(serial) == want }); i >= 0 {
			system.proof, system.SerialNumber = ProofSerial, serials[i]
			matches = append(matches, system)
		}
	}
	return matches, nil
}

func (c *client) mismatch(list systemList, m Machine) *Error {
	node, fix := "the Node's UUID is "+oneLine(m.SystemUUID), fixRow(m)
	switch {
	case m.UUIDShared:
		node = fmt.Sprintf("the Node shares its UUID %s with another", oneLine(m.SystemUUID))
	case m.uuidKey() == "":
		node = fmt.Sprintf("the Node's UUID %q identifies nothing", oneLine(m.SystemUUID))
	}
	lacksUUID := func(system computerSystem) bool { return system.resettable() && kube.NormalUUID(system.UUID) == "" }
	if m.Entry.Serial != "" {
		node += ", the inventory's serial is " + m.Entry.Serial
	} else if m.uuidKey() == "" || slices.ContainsFunc(list.systems, lacksUUID) {
		fix += "; if the address is right, put the machine's serial number in the serial column"
	}
	return c.errorf(Mismatch, fix, "is not proved to control %s: %s, and the BMC has %s", m.Node, node, describeSystems(list.systems))
}

func fixRow(m Machine) string {
	return fmt.Sprintf("check inventory line %d: it may point at another tray, a switch or a DPU", m.Entry.Line)
}

func describeSystems(systems []computerSystem) string {
	var parts []string
	for _, c := range systems {
		parts = append(parts, fmt.Sprintf("%s (UUID %s, serial %s)", c.link.id(), cmp.Or(c.UUID, "none"), cmp.Or(strings.TrimSpace(c.SerialNumber), "none")))
	}
	return oneLine(strings.Join(parts, ", "))
}
