package campaign

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

// oddHardware names each tray whose firmware is not its rack's, or whose serial is not the inventory's.
func oddHardware(reports []api.Report) (all []api.Warning) {
	for _, alike := range seq.Group(reports, func(r api.Report) [2]string { return [2]string{r.Rack, r.Evidence.Hardware.Model} }) {
		for _, r := range alike {
			if odd := oddFirmware(r, alike); len(odd) > 0 {
				all = append(all, api.Warning{Code: api.WarnFirmwareDiffers, Message: r.NodeID + " differs from its rack in firmware: " + phrase.List(odd)})
			}
			all = append(all, seq.Filter(r.Warnings, func(w api.Warning) bool { return w.Code == api.WarnSerialDiffers })...)
		}
	}
	return all
}

// oddFirmware lists where another version is at least as common as a tray's own.
// A part that a BMC did not list was not read, and is no difference.
func oddFirmware(tray api.Report, rack []api.Report) (odd []string) {
	own := tray.Evidence.Hardware.Firmware
	for _, id := range slices.Sorted(maps.Keys(own)) {
		trays := map[string]int{}
		for _, r := range rack {
			trays[r.Evidence.Hardware.Firmware[id]]++
		}
		others := seq.Filter(slices.Sorted(maps.Keys(trays)), func(v string) bool { return v != "" && v != own[id] && trays[v] >= trays[own[id]] })
		if len(others) > 0 {
			usual := slices.MaxFunc(others, func(a, b string) int { return trays[a] - trays[b] })
			odd = append(odd, fmt.Sprintf("%s is %s, and %s on %d", id, own[id], usual, trays[usual]))
		}
	}
	return odd
}
