package view

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/seq"
)

// Hardware is a tray as its BMC reports it.
func Hardware(h api.Hardware) []Fact {
	if len(h.Serials)+len(h.Firmware) == 0 && h.Slot == nil && h.NVLinks.Total == 0 {
		return nil
	}
	number := func(label string, n *int) string {
		if n == nil {
			return ""
		}
		return fmt.Sprint(label, " ", *n)
	}
	nvlinks := "not reported"
	if links := h.NVLinks; links.Total > 0 {
		nvlinks = Join("; ", fmt.Sprintf("%d of %d up", links.Up, links.Total)+when(h.NVLinkGbps > 0, fmt.Sprintf(", the slowest at %g Gb/s", h.NVLinkGbps)), strings.Join(links.Down, ", "))
	}
	return slices.Concat(known(Fact{"model", h.Model}, Fact{"place", Join(", ", number("slot", h.Slot), number("tray index", h.TrayIndex), number("topology", h.Topology))}),
		listed("serials", byValue(h.Serials)), known(Fact{"NVLink ports", nvlinks}, Fact{"GPU driver, by the BMC", h.GPUDriver}), listed("firmware", byValue(h.Firmware)))
}

// byValue names each value once, with the parts that have it.
func byValue(parts map[string]string) []string {
	return seq.Map(seq.Group(slices.Sorted(maps.Keys(parts)), func(part string) string { return parts[part] }), func(alike []string) string {
		return strings.Join(alike, ", ") + ": " + parts[alike[0]]
	})
}

// Boot says how far the BMC saw the boot come.
func Boot(b api.Boot) string {
	if b.FirmwareSeconds > 0 {
		return "firmware handed over to the kernel after " + Measured(b.FirmwareSeconds)
	}
	return Prefixed("last seen in firmware, at ", Join(" ", b.LastState, b.LastCode))
}

// tray is a machine in a line.
func tray(h api.Hardware) string {
	var slot, links string
	if h.Slot != nil {
		slot = fmt.Sprint("slot ", *h.Slot)
	}
	if h.NVLinks.Total > 0 {
		links = fmt.Sprintf("%d of %d NVLink ports up", h.NVLinks.Up, h.NVLinks.Total)
	}
	return Join(", ", h.Model, Prefixed("serial ", h.Serials["tray"]), slot, links)
}
