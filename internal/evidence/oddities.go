package evidence

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

// twin matches the firmware of a part that a tray has several of. Others that
// are numbered, such as its CPLDs, are different parts.
var twin = regexp.MustCompile(`^(HGX_FW_(?:ERoT_)?(?:GPU|CPU))_\d+$`)

// oddities are what a tray's hardware shows by itself. They change no verdict.
func oddities(node string, h api.Hardware, listedSerial string) (all []api.Warning) {
	isListed := func(part string) bool { return part != "rack" && strings.EqualFold(h.Serials[part], listedSerial) }
	if own := h.Serials["tray"]; listedSerial != "" && own != "" && !slices.ContainsFunc(slices.Collect(maps.Keys(h.Serials)), isListed) {
		all = append(all, api.Warning{Code: api.WarnSerialDiffers, Message: fmt.Sprintf("%s has the serial %s by its BMC, and the serial %s in the inventory", node, own, listedSerial)})
	}
	ids := seq.Filter(slices.Sorted(maps.Keys(h.Firmware)), twin.MatchString)
	for _, alike := range seq.Group(ids, func(id string) string { return twin.FindStringSubmatch(id)[1] }) {
		if len(seq.Distinct(alike, func(id string) string { return h.Firmware[id] })) > 1 {
			versions := seq.Map(alike, func(id string) string { return id + " " + h.Firmware[id] })
			all = append(all, api.Warning{Code: api.WarnFirmwareDiffers, Message: phrase.Clip(node + " has like parts on different firmware: " + strings.Join(versions, ", "))})
		}
	}
	if links := h.NVLinks; links.Up < links.Total {
		all = append(all, api.Warning{Code: api.WarnNVLinkDown, Message: strings.TrimSuffix(fmt.Sprintf("the BMC of %s has %d of %d NVLink ports up: %s", node, links.Up, links.Total, phrase.List(links.Down)), ": ")})
	}
	return all
}
