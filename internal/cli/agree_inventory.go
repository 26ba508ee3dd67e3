package cli

import (
	"fmt"
	"slices"

	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/site"
	"github.com/rejoin/rejoin/internal/step"
)

// sameInventory compares rows, since two hosts keep one inventory under different paths.
func (a *app) sameInventory(theirs []step.Row) error {
	choice, chosen := a.config.Choice("inventory")
	if !chosen || len(theirs) == 0 {
		return nil // a worker without one reboots nothing
	}
	ours, err := inventory.Load(a.config.Inventory)
	if err != nil {
		return a.uncompared(choice, "the worker's inventory", err)
	}
	if difference := firstDifference(site.Rows(ours), theirs); difference != "" {
		return fmt.Errorf("%s names %s, and the worker has another inventory, so nothing was changed: %s\nhint: leave that out, or correct the worker's file, which it reads afresh",
			choice.Origin, a.config.Inventory, difference)
	}
	return nil
}

// firstDifference is empty if two inventories have the same rows, in any order.
func firstDifference(ours, theirs []step.Row) string {
	here, there := byNode(ours), byNode(theirs)
	for _, row := range slices.Concat(ours, theirs) {
		switch x, y := here[row.Node], there[row.Node]; {
		case place(x) != place(y):
			return fmt.Sprintf("%s has %s here, and %s there", row.Node, place(x), place(y))
		case x != y:
			return row.Node + " has another system, serial, username, fingerprint or nvlink there"
		}
	}
	return ""
}

func byNode(rows []step.Row) map[string]step.Row {
	index := map[string]step.Row{}
	for _, row := range rows {
		index[row.Node] = row
	}
	return index
}

func place(row step.Row) string {
	if row.Node == "" {
		return "no row"
	}
	return fmt.Sprintf("the BMC %s and the rack %s", orNone(row.BMC), orNone(row.Rack))
}
