package bmc

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Limits on a Systems collection, which a faulty BMC could make endless.
const (
	maxPages   = 16
	maxSystems = 64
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

// A survey is what a BMC says of itself.
type survey struct {
	chassis    link
	systems    []computerSystem
	unreadable error // why a system is missing from systems
}

// choose returns the one system that is m and can be reset. Position and name
// prove nothing: a GPU baseboard may come first, and a switch tray has the
// same System_0 as a compute tray.
func (s *session) choose(m Machine) (computerSystem, error) {
	v, err := s.survey(m.Entry.System)
	if err != nil {
		return computerSystem{}, err
	}
	matches := v.matchUUID(m)
	if len(matches) == 0 {
		if v.unreadable != nil {
			return computerSystem{}, v.unreadable // it may be the one
		}
		if matches, err = s.matchSerial(v, m); err != nil {
			return computerSystem{}, err
		}
	}
	resettable := slices.DeleteFunc(slices.Clone(matches), func(c computerSystem) bool { return !c.resettable() })
	switch {
	case len(resettable) == 1:
		return resettable[0], nil
	case len(resettable) > 1:
		return computerSystem{}, s.errorf(Mismatch, "name the right one in the inventory's system column",
			"has several systems that match %s: %s", m.Node, describeSystems(resettable))
	case len(matches) > 0:
		return computerSystem{}, s.errorf(Mismatch, fixRow(m),
			"matches %s only in a system that has no reset action: %s", m.Node, describeSystems(matches))
	}
	return computerSystem{}, s.mismatch(v, m)
}

// survey reads the BMC's systems one at a time, so that a refused password
// costs one failure. If only is set, it reads just the system of that ID.
func (s *session) survey(only string) (survey, error) {
	var root struct{ Systems, Chassis link }
	if err := s.get(serviceRoot, &root); err != nil {
		return survey{}, err
	}
	members, err := s.members(cmp.Or(root.Systems.Path, serviceRoot+"Systems"))
	if err != nil {
		return survey{}, err
	}
	v := survey{chassis: root.Chassis}
	var others []string
	for _, member := range members {
		if only != "" && !strings.EqualFold(member.id(), only) {
			others = append(others, member.id())
			continue
		}
		system := computerSystem{link: member}
		if err := s.get(member.Path, &system); err == nil {
			v.systems = append(v.systems, system)
		} else if failure, ok := errors.AsType[*Error](err); ok && failure.Kind == Auth {
			return v, err
		} else {
			v.unreadable = err
		}
	}
	if len(others) == len(members) {
		return v, s.errorf(Mismatch, "correct the inventory's system column, or empty it", "has no system %s, only %s", only, oneLine(strings.Join(others, ", ")))
	}
	return v, nil
}

func (s *session) members(collection string) ([]link, error) {
	var members []link
	for pages := 1; collection != ""; pages++ {
		var page struct {
			Members []link
			Next    string `json:"Members@odata.nextLink"`
		}
		if err := s.get(collection, &page); err != nil {
			return nil, err
		}
		for _, member := range page.Members {
			if len(members) <= maxSystems && !slices.Contains(members, member) {
				members = append(members, member)
			}
		}
		if collection = page.Next; len(members) > maxSystems || pages > maxPages {
			return nil, s.errorf(Unreachable, fixService, "lists more than %d systems, or %d pages of them", maxSystems, maxPages)
		}
	}
	if len(members) == 0 {
		return nil, s.errorf(Unreachable, fixService, "lists no systems")
	}
	return members, nil
}

// uuidKey is empty if the Node's UUID cannot identify it.
func (m Machine) uuidKey() string {
	if m.UUIDShared {
		return ""
	}
	return NormalUUID(m.SystemUUID)
}

func (v survey) matchUUID(m Machine) []computerSystem {
	var matches []computerSystem
	for _, system := range v.systems {
		if key := m.uuidKey(); key != "" && key == NormalUUID(system.UUID) {
			system.proof = ProofUUID
			matches = append(matches, system)
		}
	}
	return matches
}

// matchSerial stands in where a UUID is unusable. It never overrules two
// usable UUIDs that differ.
func (s *session) matchSerial(v survey, m Machine) ([]computerSystem, error) {
	want := normalSerial(m.Entry.Serial)
	var matches []computerSystem
	for _, system := range v.systems {
		if want == "" || !system.resettable() || (m.uuidKey() != "" && NormalUUID(system.UUID) != "") {
			continue
		}
		serials, err := s.serials(system, v.chassis)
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

// serials lists the numbers under which an asset database may know a system.
func (s *session) serials(system computerSystem, chassis link) ([]string, error) {
	switch {
	case strings.HasPrefix(system.Manufacturer, "Dell"):
		// The service tag. Other makers put a model number there.
		return []string{system.SerialNumber, system.SKU}, nil
	case normalSerial(system.SerialNumber) == "" && chassis.Path != "":
		return s.traySerials(system, chassis)
	}
	return []string{system.SerialNumber}, nil
}

var trayModel = regexp.MustCompile(`^GB\d+ NVL$`)

// traySerials reads a GB200 tray's serial number, which is not on its system
// but among the assemblies of Chassis_0.
func (s *session) traySerials(system computerSystem, collection link) ([]string, error) {
	var chassis struct {
		Assembly link
		Links    struct{ ComputerSystems []link }
	}
	_, err := s.find(strings.TrimSuffix(collection.Path, "/")+"/Chassis_0", &chassis)
	if err != nil || chassis.Assembly.Path == "" || !slices.Contains(chassis.Links.ComputerSystems, system.link) {
		return nil, err
	}
	var assembly struct {
		Assemblies []struct{ Model, SerialNumber string }
	}
	_, err = s.find(chassis.Assembly.Path, &assembly)
	var serials []string
	for _, part := range assembly.Assemblies {
		if trayModel.MatchString(strings.TrimSpace(part.Model)) {
			serials = append(serials, part.SerialNumber)
		}
	}
	return serials, err
}

var unsetSerials = []string{
	"NA", "N/A", "NONE", "UNKNOWN", "NOT SPECIFIED", "DEFAULT STRING", "TO BE FILLED BY O.E.M.", "0123456789", "123456789",
}

func normalSerial(serial string) string {
	if serial = strings.ToUpper(strings.TrimSpace(serial)); strings.Trim(serial, "0") != "" && !slices.Contains(unsetSerials, serial) {
		return serial
	}
	return ""
}

func (s *session) mismatch(v survey, m Machine) *Error {
	node, fix := "the Node's UUID is "+oneLine(m.SystemUUID), fixRow(m)
	switch {
	case m.UUIDShared:
		node = fmt.Sprintf("the Node shares its UUID %s with another", oneLine(m.SystemUUID))
	case m.uuidKey() == "":
		node = fmt.Sprintf("the Node's UUID %q identifies nothing", oneLine(m.SystemUUID))
	}
	lacksUUID := func(c computerSystem) bool { return c.resettable() && NormalUUID(c.UUID) == "" }
	if m.Entry.Serial != "" {
		node += ", the inventory's serial is " + m.Entry.Serial
	} else if m.uuidKey() == "" || slices.ContainsFunc(v.systems, lacksUUID) {
		fix += "; if the address is right, put the machine's serial number in the serial column"
	}
	return s.errorf(Mismatch, fix, "is not proved to control %s: %s, and the BMC has %s", m.Node, node, describeSystems(v.systems))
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
