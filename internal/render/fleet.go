package render

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"

	"github.com/rejoin/rejoin/internal/fleet"
	"github.com/rejoin/rejoin/internal/render/csv"
	"github.com/rejoin/rejoin/internal/render/gauges"
	"github.com/rejoin/rejoin/internal/render/html"
	"github.com/rejoin/rejoin/internal/render/text"
	"github.com/rejoin/rejoin/internal/render/view"
)

// The formats that only a fleet has.
const (
	CSV        Format = "csv"
	Prometheus Format = "prometheus"
)

// ParseFleetFormat is [ParseFormat] for `rejoin fleet`.
func ParseFleetFormat(name string) (Format, error) {
	switch format := Format(name); format {
	case Text, JSON, CSV, HTML, Prometheus:
		return format, nil
	}
	return "", fmt.Errorf("%q is not an output format of fleet: use text, json, csv, html or prometheus", name)
}

// Fleet prints what is certified. A fleet can be too large to lay out twice in
// memory, so its JSON is written a node at a time.
func (p Printer) Fleet(report fleet.Report) (err error) {
	out := bufio.NewWriter(p.W)
	switch p.W = out; p.Format {
	case JSON:
		err = streamJSON(out, report)
	case CSV:
		err = csv.Fleet(out, view.OfFleet(report))
	case Prometheus:
		err = gauges.Fleet(out, report)
	case HTML:
		err = p.write(html.Fleet(view.OfFleet(Rewritten(report, Clean))))
	default:
		err = p.write([]byte(text.Fleet(view.OfFleet(report)).Render(p.Color)), nil)
	}
	return cmp.Or(err, out.Flush())
}

// History is [Printer.Fleet] for a report of one node, whose attempts Text shows in full.
func (p Printer) History(report fleet.Report) error {
	if p.Format != Text {
		return p.Fleet(report)
	}
	return p.write([]byte(text.History(view.OfFleet(report).Racks[0].Nodes[0]).Render(p.Color)), nil)
}

// streamJSON relies on the nodes being the report's last key.
func streamJSON(w io.Writer, report fleet.Report) error {
	nodes, separator := report.Nodes, "\n    "
	report.Nodes = nil
	head, err := encodeJSON(report)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "%s", bytes.TrimSuffix(head, []byte("]\n}\n")))
	for _, node := range nodes {
		text, err := encodeJSON(node)
		if err != nil {
			return err
		}
		fmt.Fprintf(w, "%s%s", separator, bytes.ReplaceAll(bytes.TrimSpace(text), []byte("\n"), []byte("\n    ")))
		separator = ",\n    "
	}
	_, err = io.WriteString(w, "\n  ]\n}\n")
	return err
}
