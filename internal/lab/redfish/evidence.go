package redfish

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	baseboard  = systems + "/HGX_Baseboard_0"
	processors = baseboard + "/Processors"
	updates    = root + "/UpdateService"

	gpus, portsPerGPU = 4, 18
)

// NVLinks is how many NVLink ports a tray's GPUs have.
const NVLinks = gpus * portsPerGPU

// Firmware returns the usual versions, by ID. Parts with like names may differ, as the CPLDs do.
func Firmware() map[string]string {
	all := map[string]string{
		"FW_BMC_0": "GB200Nvl-24.12-8", "HGX_FW_BMC_0": "GB200Nvl-24.12-8", "UEFI": "buildbrain-gcid-38635631", "CX7_0": "28.42.1234",
		"FW_CPLD_0": "0x00 0x0b 0x03 0x04", "FW_CPLD_1": "0x00 0x0b 0x03 0x04", "FW_CPLD_2": "0x00 0x10 0x01 0x0f", "FW_CPLD_3": "0x00 0x10 0x01 0x0f",
		"HGX_FW_CPLD_0": "0.1C", "HGX_PCIeSwitchConfig_0": "01300524",
	}
	const erot = "01.03.0262.0000_n04"
	for _, part := range []struct {
		name, version string
		count         int
	}{
		{"HGX_FW_GPU", "97.00.6C.00.03", gpus}, {"HGX_InfoROM_GPU", "G548.0201.00.03", gpus},
		{"HGX_FW_CPU", "02.03.13", 2}, {"HGX_FW_FPGA", "1.1C", 2}, {"NIC", "32.41.1300", 2},
		{"FW_ERoT_BMC", erot, 1}, {"HGX_FW_ERoT_BMC", erot, 1}, {"HGX_FW_ERoT_CPU", erot, 2}, {"HGX_FW_ERoT_FPGA", erot, 2},
	} {
		for i := range part.count {
			all[fmt.Sprintf("%s_%d", part.name, i)] = part.version
		}
	}
	return all
}

// Slot is the tray's place in its rack, where nine switch trays follow the eighth.
func (m Machine) Slot() int {
	if m.Index < 8 {
		return m.Index + 1
	}
	return m.Index + 10
}

// Serials are those of a tray's parts, by their chassis. The cable cartridge spans the rack.
func (m Machine) Serials() map[string]string {
	digits := func(of string) string { return fmt.Sprintf("164%010d", crc32.ChecksumIEEE([]byte(of))) }
	return map[string]string{"CBC_0": digits(m.Rack), "HGX_ProcessorModule_0": digits(m.Serial + "0"), "HGX_ProcessorModule_1": digits(m.Serial + "1")}
}

// Machine returns what is behind the BMC.
func (b *BMC) Machine() (machine Machine) {
	b.locked(func() { machine = b.machine })
	return machine
}

// testimony is all that a BMC would say at one moment.
type testimony struct {
	Machine
	Quirks
	now    time.Time
	power  string
	cycles []cycle
	logs   [2]eventLog
}

func (b *BMC) testimony() (t testimony) {
	b.locked(func() { t = testimony{b.machine, b.quirks, time.Now(), b.power, b.cycles, b.logs} })
	return t
}

// tree has the resource at a path, if there is one, and its members. The large branches grow only when asked for.
func (t testimony) tree(path string) map[string]object {
	tree := t.resources(t.power)
	if t.Kind == ComputeTray {
		t.addEvidence(tree, path)
	}
	for path, resource := range tree {
		resource["@odata.id"] = path
	}
	return tree
}

func (t testimony) addEvidence(tree map[string]object, path string) {
	host := tree[t.system()]
	tree[root]["UpdateService"], tree[baseboard]["Processors"] = link(updates), link(processors)
	host["LogServices"], tree[baseboard]["LogServices"] = link(t.system()+"/LogServices"), link(baseboard+"/LogServices")
	if !t.NoBootProgress {
		host["BootProgress"] = t.bootProgress()
	}
	switch {
	case strings.Contains(path, "/LogServices"):
		t.addLogs(tree, path)
	case strings.HasPrefix(path, chassis):
		t.addChassis(tree)
	case strings.HasPrefix(path, updates):
		t.addFirmware(tree)
	case strings.HasPrefix(path, processors):
		t.addProcessors(tree)
	}
}

func nvidia(fields object) object { return object{"Nvidia": fields} }

// addMember adds a resource to a collection, which it begins if need be.
func addMember(tree map[string]object, to, id string, resource object) {
	members, _ := tree[to]["Members"].([]object)
	resource["Id"] = id
	tree[to], tree[to+"/"+id] = object{"Members": append(members, link(to+"/"+id))}, resource
}

func (t testimony) addChassis(tree map[string]object) {
	serials := t.Serials()
	for _, id := range slices.Sorted(maps.Keys(serials)) {
		addMember(tree, chassis, id, object{"SerialNumber": serials[id]})
	}
	tree[chassis+"/CBC_0"]["Oem"] = nvidia(object{"ChassisPhysicalSlotNumber": t.Slot(), "ComputeTrayIndex": t.Index, "TopologyId": 128})
}

func (t testimony) addFirmware(tree map[string]object) {
	const inventory = updates + "/FirmwareInventory"
	tree[updates] = object{"Id": "UpdateService", "FirmwareInventory": link(inventory)}
	usual := Firmware()
	for _, id := range slices.Sorted(maps.Keys(usual)) {
		addMember(tree, inventory, id, object{"Name": "Software Inventory", "Version": cmp.Or(t.Firmware[id], usual[id])})
	}
}

// addProcessors has the traps of a count: a GPU's PCIe port, and a CPU's NVLink without a status.
func (t testimony) addProcessors(tree map[string]object) {
	add := func(kind string, n int, fields object) (ports string) {
		id := fmt.Sprint(kind, "_", n)
		ports = processors + "/" + id + "/Ports"
		fields["ProcessorType"], fields["Ports"], tree[ports] = kind, link(ports), collection()
		addMember(tree, processors, id, fields)
		return ports
	}
	for cpu := range 2 {
		addMember(tree, add("CPU", cpu, object{}), "NVLink_0", object{"PortProtocol": "NVLink"})
	}
	for gpu := range gpus {
		ports := add("GPU", gpu, object{"Oem": nvidia(object{"TotalNumberNVLinks": portsPerGPU})})
		if t.NoPorts {
			continue
		}
		addMember(tree, ports, "PCIe_0", object{"PortProtocol": "PCIe", "LinkStatus": "LinkUp"})
		for n := range portsPerGPU {
			status := "LinkUp"
			if gpu == 0 && n < t.LinksDown {
				status = "LinkDown"
			}
			addMember(tree, ports, fmt.Sprint("NVLink_", n), object{"PortProtocol": "NVLink", "LinkStatus": status, "CurrentSpeedGbps": 400})
		}
	}
}
