package imex

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"

	"github.com/rejoin/rejoin/internal/kube"
)

// The daemon's configuration file, from driver 25.8 on and before it.
const config, oldConfig = "/imexd/imexd.cfg", "/etc/nvidia-imex/config.cfg"

// Links asks a daemon for the table of its domain.
func (exec Exec) Links(ctx context.Context) (kube.LinkTable, error) {
	ask := func(config string) ([]byte, error) {
		return exec.bounded(ctx, "nvidia-imex-ctl", "-c", config, "-N", "-j", "-H")
	}
	output, err := ask(config)
	if first, ran := errors.AsType[Exit](err); ran {
		if output, err = ask(oldConfig); err != nil {
			err = fmt.Errorf("%w; with %s, %w", err, config, first)
		}
	}
	if err != nil {
		return nil, err
	}
	return parseLinks(output)
}

type slot struct {
	Host   string `json:"host"`
	Status string `json:"status"`
}

func (s slot) at(index int64) kube.Slot {
	found := kube.Slot{Index: index, Status: s.Status}
	if address, err := netip.ParseAddr(s.Host); err == nil {
		found.IP = address.String()
	}
	return found
}

// parseLinks leaves out the domain's own status, which a free slot makes
// DEGRADED and a split between versions leaves UP.
func parseLinks(output []byte) (table kube.LinkTable, _ error) {
	var printed struct {
		Nodes map[int64]struct {
			slot
			Version     string         `json:"version"`
			Connections map[int64]slot `json:"connections"`
		} `json:"nodes"`
	}
	if json.Unmarshal(output, &printed) != nil || len(printed.Nodes) == 0 {
		return nil, fmt.Errorf("nvidia-imex-ctl printed no table of nodes in JSON: %s", quote(output))
	}
	for index, node := range printed.Nodes {
		row := kube.LinkRow{Slot: node.at(index), Version: node.Version}
		for peer, link := range node.Connections {
			row.Links = append(row.Links, link.at(peer))
		}
		table = append(table, row)
	}
	return table, nil
}
