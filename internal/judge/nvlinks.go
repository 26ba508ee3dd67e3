package judge

import (
	"fmt"
	"slices"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/seq"
)

// nvlinksLost lists the GPUs and links that were up before, and are not now.
// What either reading lacks is no loss.
func nvlinksLost(before, after api.GPUs) (lost []string) {
	if len(after.GPUs) == 0 {
		return nil
	}
	attached := func(g api.GPU) bool { return g.FabricState == "Completed" && g.FabricStatus == "Success" }
	for _, was := range before.GPUs {
		is, present := seq.First(after.GPUs, func(g api.GPU) bool { return g.UUID == was.UUID })
		switch {
		case !present:
			lost = append(lost, was.UUID+" is gone")
		case attached(was) && !attached(is):
			lost = append(lost, fmt.Sprintf("%s has left the fabric: its state is %q, with the status %q", was.UUID, is.FabricState, is.FabricStatus))
		case attached(was) && is.Clique != was.Clique:
			lost = append(lost, fmt.Sprintf("%s has left the clique %s for %s", was.UUID, was.Clique, is.Clique))
		}
		if was.LinksUp == nil || is.LinksUp == nil || *was.LinksUp == 0 {
			continue
		}
		fallen := seq.Filter(is.LinksDown, func(link int) bool { return !slices.Contains(was.LinksDown, link) })
		if len(fallen) > 0 {
			lost = append(lost, fmt.Sprintf("%s had %d NVLinks up and has %d, without %v", was.UUID, *was.LinksUp, *is.LinksUp, fallen))
		} else if *is.LinksUp < *was.LinksUp {
			lost = append(lost, fmt.Sprintf("%s had %d NVLinks up and has %d", was.UUID, *was.LinksUp, *is.LinksUp))
		}
	}
	return lost
}
