package redfish

const (
	root     = "/redfish/v1"
	systems  = root + "/Systems"
	chassis  = root + "/Chassis"
	registry = "Base.1.18.1."
)

var resetTypes = []string{"ForceOff", "PowerCycle", "Nmi", "GracefulShutdown", "On", "ForceOn", "GracefulRestart", "ForceRestart"}

// object is a JSON document.
type object = map[string]any

func link(path string) object { return object{"@odata.id": path} }

func collection(paths ...string) object {
	members := make([]object, len(paths))
	for i, path := range paths {
		members[i] = link(path)
	}
	return object{"Members": members, "Members@odata.count": len(members)}
}

func extendedInfo(message string) object {
	return object{"@Message.ExtendedInfo": []object{{"MessageId": registry + message, "Message": message}}}
}

func (m Machine) systemID() string {
	if m.Kind == DPU {
		return "Bluefield"
	}
	return "System_0"
}

func (m Machine) system() string      { return systems + "/" + m.systemID() }
func (m Machine) resetTarget() string { return m.system() + "/Actions/ComputerSystem.Reset" }

// resources is what a reset needs of the tree that the BMC serves, by path.
func (m Machine) resources(power string) map[string]object {
	actionInfo := m.system() + "/ResetActionInfo"
	tree := map[string]object{
		root: {
			"@odata.type": "#ServiceRoot.v1_15_0.ServiceRoot", "Id": "RootService", "Name": "Root Service",
			"RedfishVersion": "1.17.0", "Vendor": "NVIDIA",
			"Product": map[Kind]string{ComputeTray: "GB200 NVL", SwitchTray: "P3809", DPU: "BlueField-3 DPU"}[m.Kind],
			"UUID":    "0b3c0b3c-5e41-4d1e-9a60-7c1f00d1ab00", // The service's own, which identifies no host.
			"Systems": link(systems), "Chassis": link(chassis),
			"Links": object{"Sessions": link(root + "/SessionService/Sessions")},
		},
		systems: collection(m.system()),
		chassis: collection(),
		m.system(): {
			"@odata.type": "#ComputerSystem.v1_22_0.ComputerSystem", "Id": m.systemID(), "Name": m.systemID(),
			"SystemType": "Physical", "PowerState": power,
			"Actions": object{"#ComputerSystem.Reset": object{"target": m.resetTarget(), "@Redfish.ActionInfo": actionInfo}},
		},
		actionInfo: {
			"@odata.type": "#ActionInfo.v1_1_2.ActionInfo", "Id": "ResetActionInfo",
			"Parameters": []object{{"Name": "ResetType", "Required": true, "DataType": "String", "AllowableValues": resetTypes}},
		},
	}
	if m.Kind != SwitchTray {
		tree[m.system()]["UUID"] = m.UUID
	}
	if m.Kind == ComputeTray {
		m.addBoards(tree, power)
	}
	return tree
}

// addBoards adds what makes a GB200 tray awkward: a second system that cannot
// be reset, here listed first, and a serial number that only an assembly has.
func (m Machine) addBoards(tree map[string]object, power string) {
	const (
		board = chassis + "/BMC_0"
		tray  = chassis + "/Chassis_0"
	)
	tree[systems] = collection(baseboard, m.system())
	tree[baseboard] = object{
		"@odata.type": "#ComputerSystem.v1_22_0.ComputerSystem", "Id": "HGX_Baseboard_0", "Name": "HGX_Baseboard_0",
		"Manufacturer": "NVIDIA", "Model": "GB200 NVL", "SerialNumber": "HGX" + m.Serial, "PowerState": power,
	}
	tree[m.system()]["Links"] = object{"Chassis": []object{link(board)}}
	tree[chassis] = collection(board, tray)
	tree[board] = object{"Id": "BMC_0", "SerialNumber": "BMC" + m.Serial}
	tree[tray] = object{"Id": "Chassis_0", "SerialNumber": "PDB" + m.Serial, "Assembly": link(tray + "/Assembly")}
	tree[tray+"/Assembly"] = object{"Id": "Assembly", "Assemblies": []object{{"Model": "GB200 NVL", "SerialNumber": m.Serial}}}
}
