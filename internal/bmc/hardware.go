package bmc

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rejoin/rejoin/api"
)

// Hardware reads all but the NVLinks. With an error it returns what it has read.
func (i *Inspector) Hardware(ctx context.Context) (api.Hardware, error) {
	defer i.visit()()
	h := api.Hardware{Serials: map[string]string{}, Firmware: map[string]string{}}
	if err := i.systems(ctx); err != nil {
		return api.Hardware{}, err
	}
	h.Model = i.fact(i.host.Model)
	i.noteSerial(h, "tray", i.host.SerialNumber)
	if strings.HasPrefix(i.host.Manufacturer, "Dell") {
		i.noteSerial(h, "service tag", i.host.SKU)
	}
	err := unlessAbsent(i.readChassis(ctx, &h))
	if !i.hopeless(err) {
		err = cmp.Or(err, unlessAbsent(i.readFirmware(ctx, h)))
	}
	if !i.hopeless(err) && h.Firmware["HGX_FW_GPU_0"] != "" {
		var driver firmware
		_ = i.fetch(ctx, serviceRoot+"UpdateService/SoftwareInventory/HGX_Driver_GPU_0", &driver) // only a GB300 has it
		h.GPUDriver = i.fact(driver.Version)
	}
	return h, err
}

func unlessAbsent(err error) error {
	if errors.Is(err, ErrNotOffered) {
		return nil
	}
	return err
}

func (i *Inspector) noteSerial(h api.Hardware, part, serial string) {
	if serial = i.fact(serial); normalSerial(serial) != "" && h.Serials[part] == "" {
		h.Serials[i.word(part)] = serial
	}
}

// readChassis takes the tray's place from its cable cartridge, which spans the rack.
func (i *Inspector) readChassis(ctx context.Context, h *api.Hardware) error {
	members, err := i.links(ctx, serviceRoot+"Chassis")
	for _, m := range members {
		isModule := strings.HasPrefix(m.id(), "HGX_ProcessorModule_")
		if !isModule && m.id() != "CBC_0" && (m.id() != "Chassis_0" || h.Serials["tray"] != "") {
			continue
		}
		var chassis struct {
			SerialNumber string
			Assembly     link
			Oem          struct {
				Nvidia struct{ ChassisPhysicalSlotNumber, ComputeTrayIndex, TopologyID json.RawMessage }
			}
		}
		unread := i.fetch(ctx, m.Path, &chassis)
		switch place := chassis.Oem.Nvidia; {
		case unread != nil:
		case isModule:
			i.noteSerial(*h, m.id(), chassis.SerialNumber)
		case m.id() == "CBC_0":
			i.noteSerial(*h, "rack", chassis.SerialNumber)
			h.Slot, h.TrayIndex, h.Topology = number(place.ChassisPhysicalSlotNumber), number(place.ComputeTrayIndex), number(place.TopologyID)
		default:
			unread = i.readAssembly(ctx, chassis.Assembly, h)
		}
		if err = cmp.Or(err, unlessAbsent(unread)); i.hopeless(unread) {
			break
		}
	}
	return err
}

// number is nil for anything else. Decoding a string into a pointer would leave a 0.
func number(value json.RawMessage) *int {
	var n *int
	if json.Unmarshal(value, &n) != nil {
		return nil
	}
	return n
}

func (i *Inspector) readAssembly(ctx context.Context, at link, h *api.Hardware) error {
	var assembly struct {
		Assemblies []struct{ Model, SerialNumber string }
	}
	err := i.fetch(ctx, at.Path, &assembly)
	for _, part := range assembly.Assemblies {
		if trayModel.MatchString(strings.TrimSpace(part.Model)) {
			h.Model = cmp.Or(h.Model, i.fact(part.Model))
			i.noteSerial(*h, "tray", part.SerialNumber)
		}
	}
	return err
}

type firmware struct {
	link
	Name, Version string
}

func (f firmware) whole() bool { return f.Version != "" }

func (i *Inspector) readFirmware(ctx context.Context, h api.Hardware) error {
	all, err := membersOf(ctx, i, serviceRoot+"UpdateService/FirmwareInventory", func(f firmware) bool { return !strings.HasPrefix(f.id(), "Previous-") })
	for _, f := range all {
		name := f.id()
		if strings.Trim(name, "0123456789") == "" { // as HPE has them
			name = cmp.Or(f.Name, name)
		}
		if version := i.fact(f.Version); version != "" && f.Path != "" {
			h.Firmware[i.word(name)] = version
		}
	}
	return err
}

type processor struct {
	link
	ProcessorType string
	Ports         link
	Oem           struct {
		Nvidia struct{ TotalNumberNVLinks int }
	}
}

func (p processor) whole() bool {
	return p.ProcessorType != "" && (p.ProcessorType != "GPU" || p.Ports.Path != "")
}

type port struct {
	link
	PortProtocol, LinkStatus string
	CurrentSpeedGbps         float64
}

func (p port) whole() bool {
	return p.PortProtocol != "" && (p.PortProtocol != "NVLink" || p.LinkStatus != "")
}

// Ports is what the GPUs' NVLink ports add up to.
type Ports struct {
	api.NVLinks
	// Gbps is the speed of the slowest that is up.
	Gbps float64 `json:"gbps,omitempty"`
}

// NVLinks counts the ports of all GPUs, or else of none: a part would read as links down.
func (i *Inspector) NVLinks(ctx context.Context) (Ports, error) {
	defer i.visit()()
	if err := i.systems(ctx); err != nil || i.baseboard.Path == "" {
		return Ports{}, cmp.Or(err, ErrNotOffered)
	}
	gpus, err := membersOf(ctx, i, i.baseboard.Path+"/Processors", func(p processor) bool { return !p.whole() || p.ProcessorType == "GPU" })
	var links Ports
	reported := false
	for _, gpu := range slices.DeleteFunc(gpus, func(p processor) bool { return p.ProcessorType != "GPU" }) {
		if err != nil {
			break
		}
		var ports []port
		ports, err = membersOf(ctx, i, gpu.Ports.Path, func(p port) bool { return p.PortProtocol == "" || p.PortProtocol == "NVLink" })
		ports = slices.DeleteFunc(ports, func(p port) bool { return p.LinkStatus == "" })
		links.Total, reported = links.Total+max(len(ports), gpu.Oem.Nvidia.TotalNumberNVLinks), reported || len(ports) > 0
		for _, p := range ports {
			if p.LinkStatus == "LinkUp" {
				if links.Up++; p.CurrentSpeedGbps > 0 {
					links.Gbps = min(cmp.Or(links.Gbps, p.CurrentSpeedGbps), p.CurrentSpeedGbps)
				}
			} else if len(links.Down) < maxMembers {
				links.Down = append(links.Down, i.word(fmt.Sprintf("%s/%s: %s", gpu.id(), p.id(), p.LinkStatus)))
			}
		}
	}
	if err != nil || !reported {
		return Ports{}, cmp.Or(err, ErrNotOffered)
	}
	return links, nil
}
