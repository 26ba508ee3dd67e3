// Package render shows reports to people and to tools.
//
// A [Printer] writes a finished or partial result in one [Format], and a
// [Live] follows a run while it goes on. Both keep two promises: nothing but a
// pass reads as a pass, and text that came from a cluster, a BMC or a user
// stays text, be it in a terminal, in XML or on a page.
//
// A Printer reads no clock, so the same report always prints the same.
package render

import (
	"fmt"
	"io"

	"github.com/rejoin/rejoin/api"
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

// Printer writes results to W.
type Printer struct {
	W      io.Writer
	Format Format
	Color  bool // applies to Text alone
}

// Report prints the result of a run on one node.
func (p Printer) Report(r api.Report) error {
	switch p.Format {
	case JSON:
		return writeJSON(p.W, r)
	case ISVCTL:
		return writeJSON(p.W, reportStep(r))
	case JUnit:
		return writeJUnit(p.W, reportSuites(cleaned(r)))
	case HTML:
		return writeHTML(p.W, "report", reportPageOf(cleaned(r)))
	default:
		return p.text(reportText(r))
	}
}

// Campaign prints the result of qualifying racks.
func (p Printer) Campaign(c api.Campaign) error {
	switch p.Format {
	case JSON:
		return writeJSON(p.W, c)
	case ISVCTL:
		return writeJSON(p.W, campaignStep(c))
	case JUnit:
		return writeJUnit(p.W, campaignSuites(cleaned(c)))
	case HTML:
		return writeHTML(p.W, "campaign", campaignPageOf(cleaned(c)))
	default:
		return p.text(campaignText(c))
	}
}

// Check prints the result of a preflight. It is no test result, so JUnit and
// HTML print as Text.
func (p Printer) Check(c api.Check) error {
	switch p.Format {
	case JSON:
		return writeJSON(p.W, c)
	case ISVCTL:
		return writeJSON(p.W, checkStep(c))
	default:
		return p.text(checkText(c))
	}
}

// Plan prints what a run would do. It is no test result, so JUnit and HTML
// print as Text.
func (p Printer) Plan(plan api.Plan) error {
	switch p.Format {
	case JSON:
		return writeJSON(p.W, plan)
	case ISVCTL:
		return writeJSON(p.W, planStep(plan))
	default:
		return p.text(planText(plan))
	}
}

func (p Printer) text(s screen) error {
	_, err := io.WriteString(p.W, s.render(p.Color))
	return err
}
