package site

import (
	"context"
	"fmt"

	"github.com/rejoin/rejoin/internal/config"
	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/step"
)

// Describe tells a client what the site has. What it cannot reach it leaves
// out, since a plan says why.
func (s *Site) Describe(ctx context.Context) step.Worker {
	w := step.Worker{Settings: s.Config.Values()}
	w.Cluster, _ = s.Cluster.Identity(ctx)
	if nodes, err := s.Inventory(); err == nil {
		w.Inventory = Rows(nodes)
	}
	return w
}

// Rows are an inventory's entries, as two hosts can compare them.
func Rows(nodes *inventory.Inventory) (rows []step.Row) {
	for _, e := range nodes.Entries() {
		row := step.Row{Node: e.Node, Rack: e.Rack, Rest: config.Checksum(fmt.Sprintf("%q %t", []string{e.System, e.Serial, e.Username, e.Fingerprint}, e.OutsideNVLink))}
		if e.BMC != nil {
			row.BMC = e.BMC.String()
		}
		rows = append(rows, row)
	}
	return rows
}
