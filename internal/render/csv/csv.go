// Package csv lays out what is certified for a spreadsheet.
package csv

import (
	"encoding/csv"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/rejoin/rejoin/internal/fleet"
	"github.com/rejoin/rejoin/internal/render/view"
	"github.com/rejoin/rejoin/internal/seq"
)

// Fleet writes a header, and a row for each node.
func Fleet(w io.Writer, f view.Fleet) error {
	rows := [][]string{{
		"node", "rack", "state", "why", "flags", "last_verdict", "last_reason", "last_at", "last_run", "recent",
		"recovery_seconds", "kernel", "gpu_driver", "driver_image", "system_uuid", "links",
	}}
	for _, rack := range f.Racks {
		for _, n := range rack.Nodes {
			rows = append(rows, seq.Map(row(n), inert))
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func row(n view.FleetNode) []string {
	last, at, recovery := seq.Head(n.Attempts), "", ""
	if !last.At.IsZero() {
		at = last.At.UTC().Format(time.RFC3339)
	}
	if pass := n.LastPass(); pass.Verdict != "" {
		recovery = strconv.FormatFloat(pass.ElapsedSeconds, 'f', -1, 64)
	}
	return []string{
		n.Node.Node, n.Rack, string(n.State), strings.Join(n.Why, "; "), strings.Join(seq.Map(n.Flags, func(f fleet.Flag) string { return f.Name }), " "),
		string(last.Verdict), string(last.Reason), at, last.RunID, strings.Join(seq.Map(n.Recent(), func(s view.State) string { return string(s) }), " "),
		recovery, n.Kernel, n.GPUDriver, n.DriverImage, n.SystemUUID, n.Links(),
	}
}

// formula matches where a spreadsheet would begin one: at the start of a cell,
// or after a semicolon, which in many locales starts the next.
var formula = regexp.MustCompile(`(^|;)([\s"]*[=+@-])`)

func inert(cell string) string { return formula.ReplaceAllString(view.Clean(cell), "$1'$2") }
