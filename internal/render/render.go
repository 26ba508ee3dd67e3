// Package render shows results to people and to tools.
//
// Package view decides what a result says, and a package for each format lays
// that out. Together they keep two promises: nothing but a finished test that
// passed reads as a pass, and text that came from a cluster, a BMC or a user
// stays text, be it in a terminal, in XML or on a page.
//
// A [Printer] reads no clock, so the same report always prints the same.
// Package live follows a run while it goes on.
package render

import (
	"fmt"
	"io"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/render/html"
	"github.com/rejoin/rejoin/internal/render/isvctl"
	"github.com/rejoin/rejoin/internal/render/junit"
	"github.com/rejoin/rejoin/internal/render/term"
	"github.com/rejoin/rejoin/internal/render/text"
	"github.com/rejoin/rejoin/internal/render/view"
)

// Format is a way to print a result.
type Format string

// The formats. The zero Format prints as Text.
const (
	Text   Format = "text"
	JSON   Format = "json"
	JUnit  Format = "junit"
	HTML   Format = "html"
	ISVCTL Format = "isvctl" // a step's output for NVIDIA's validation harness
)

// ParseFormat reads the value of the -o flag.
func ParseFormat(name string) (Format, error) {
	switch format := Format(name); format {
	case Text, JSON, JUnit, HTML, ISVCTL:
		return format, nil
	}
	return "", fmt.Errorf("%q is not an output format: use text, json, junit, html or isvctl", name)
}

// Clean makes untrusted text safe for one line of a terminal.
func Clean(untrusted string) string { return view.Clean(untrusted) }

// Printer writes results to W. Only a report and a campaign are test results;
// the others print as Text where JUnit or HTML is asked for.
type Printer struct {
	W      io.Writer
	Format Format
	// These apply to Text alone. Flags go into the commands that it suggests.
	Color bool
	Flags []string
}

// Report prints the result of a run on one node.
func (p Printer) Report(report api.Report) error {
	switch p.Format {
	case JUnit:
		return p.write(junit.Report(view.OfReport(Rewritten(report, Clean))))
	case HTML:
		return p.write(html.Report(view.OfReport(Rewritten(report, Clean))))
	}
	r := view.OfReport(report)
	r.Facts = view.WithFlags(r.Facts, p.Flags)
	return p.print(r.Report, isvctl.Report(r), text.Report(r))
}

// Campaign prints the result of qualifying racks.
func (p Printer) Campaign(campaign api.Campaign) error {
	switch p.Format {
	case JUnit:
		return p.write(junit.Campaign(view.OfCampaign(Rewritten(campaign, Clean))))
	case HTML:
		return p.write(html.Campaign(view.OfCampaign(Rewritten(campaign, Clean))))
	}
	c := view.OfCampaign(campaign)
	c.Facts = view.WithFlags(c.Facts, p.Flags)
	return p.print(c.Campaign, isvctl.Campaign(c), text.Campaign(c))
}

// Check prints the result of a preflight.
func (p Printer) Check(c api.Check) error { return p.print(c, isvctl.Check(c), text.Check(c)) }

// Plan prints what a run would do.
func (p Printer) Plan(plan api.Plan) error { return p.print(plan, isvctl.Plan(plan), text.Plan(plan)) }

// FleetPlan prints what a campaign would do.
func (p Printer) FleetPlan(plan api.FleetPlan) error {
	v := view.OfFleetPlan(plan)
	return p.print(v, isvctl.FleetPlan(v), text.FleetPlan(v))
}

// Window prints the plan or the state of a maintenance window.
func (p Printer) Window(w api.Window) error { return p.print(w, isvctl.Window(w), text.Window(w)) }

// print picks one of the three forms that every result has.
func (p Printer) print(asJSON, asStep any, asText term.Screen) error {
	switch p.Format {
	case JSON:
		return p.write(encodeJSON(asJSON))
	case ISVCTL:
		return p.write(encodeJSON(asStep))
	default:
		return p.write([]byte(asText.Render(p.Color)), nil)
	}
}

// write writes all or nothing: half a page would look like a whole one.
func (p Printer) write(data []byte, err error) error {
	if err != nil {
		return fmt.Errorf("laying out the result as %s: %w", p.Format, err)
	}
	_, err = p.W.Write(data)
	return err
}
