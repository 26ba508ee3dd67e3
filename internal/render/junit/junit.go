// Package junit lays out results for CI.
//
// A JUnit reader calls a case passed unless it says otherwise, and a file green
// unless a case failed or erred. So beside its checks every run has the case
// "verdict", which is red for all that is neither a pass nor a skip.
package junit

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/render/text"
	"github.com/rejoin/rejoin/internal/render/view"
)

// Report is a file with one suite.
func Report(r view.Run) ([]byte, error) { return file(r.RunID, suiteOf(r)) }

// Campaign is a file with a suite for the whole, and one for each tray.
func Campaign(c view.Campaign) ([]byte, error) {
	whole := newSuite("SDN20-02 campaign", c.StartedAt, c.FinishedAt,
		property{"run_id", c.RunID}, property{"verdict", string(c.Verdict)}, property{"retry_of", c.RetryOf})
	whole.add("verdict", 0, c.State, problem{view.Join("; ", c.Message, c.Counts.Tally()), string(c.State), text.Campaign(c).Render(false)})
	suites := []suite{whole}
	for _, node := range slices.Sorted(maps.Keys(c.Trays)) {
		suites = append(suites, suiteOf(c.Trays[node]))
	}
	return file(c.RunID, suites...)
}

func suiteOf(r view.Run) suite {
	test, lastCase := "SDN20-02", "verdict"
	if r.RebootOnly() {
		test, lastCase = "reboot", "reboot_requested"
	}
	s := newSuite(view.Join(" ", test, r.NodeID), r.StartedAt, r.FinishedAt,
		property{"run_id", r.RunID}, property{"rack", r.Rack}, property{"verdict", string(r.Verdict)}, property{"reason", string(r.Reason)},
		property{"ownership_mode", string(r.OwnershipMode)}, property{"clique_publisher", string(r.CliquePublisher)},
		property{"boot_id_before", r.Evidence.BootIDBefore}, property{"boot_id_after", r.Evidence.BootIDAfter})
	for _, c := range r.Checks {
		s.add(c.Name, c.ElapsedSeconds, c.State, problemOf(r, c))
	}
	s.add(lastCase, 0, r.State, problem{view.Join(": ", string(r.State), r.Message), string(r.Reason), text.Report(r).Render(false)})
	return s
}

func problemOf(r view.Run, c view.Check) problem {
	if c.State == view.Passed {
		return problem{Message: c.Evidence}
	}
	c.Evidence = cmp.Or(c.Evidence, r.Message)
	p := problem{Message: c.Note()}
	if c.Name == string(r.FailedStage) {
		p.Type = string(r.Reason)
	}
	for _, d := range r.Diagnoses {
		if string(d.Stage) == c.Name {
			p.Detail += text.Diagnosis(d).Render(false)
		}
	}
	return p
}

// totals counts elements. Time is that on the wall: stages overlap, and racks
// run side by side, so it is no sum.
type totals struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Skipped  int    `xml:"skipped,attr"`
	Time     string `xml:"time,attr"`
}

type suite struct {
	totals
	Timestamp  string     `xml:"timestamp,attr,omitempty"`
	Properties []property `xml:"properties>property"`
	Cases      []testCase `xml:"testcase"`
}

type property struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type testCase struct {
	Name    string   `xml:"name,attr"`
	Class   string   `xml:"classname,attr"`
	Time    string   `xml:"time,attr"`
	Failure *problem `xml:"failure"`
	Error   *problem `xml:"error"`
	Skipped *problem `xml:"skipped"`
	Output  string   `xml:"system-out,omitempty"`
}

type problem struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Detail  string `xml:",chardata"`
}

func newSuite(name string, started, finished api.Time, properties ...property) suite {
	s := suite{totals: totals{Name: name, Time: fmt.Sprintf("%.3f", view.Took(started, finished).Seconds())}}
	s.Properties = slices.DeleteFunc(properties, func(p property) bool { return p.Value == "" })
	if !started.IsZero() {
		s.Timestamp = started.UTC().Format(time.RFC3339)
	}
	return s
}

func (s *suite) add(name string, seconds float64, state view.State, p problem) {
	c := testCase{Name: name, Class: s.Name, Time: fmt.Sprintf("%.3f", seconds)}
	switch state {
	case view.Passed:
		c.Output = cmp.Or(p.Detail, p.Message)
	case view.Failed:
		c.Failure, s.Failures = &p, s.Failures+1
	case view.Skipped, view.Excluded, view.NotRun, view.NotReached, view.NotProved, view.Waived, view.Off:
		c.Skipped, s.Skipped = &problem{Message: p.Message}, s.Skipped+1
	default:
		c.Error, s.Errors = &p, s.Errors+1
	}
	s.Cases, s.Tests = append(s.Cases, c), s.Tests+1
}

// file takes its time from the first suite, which spans the others.
func file(runID string, suites ...suite) ([]byte, error) {
	sum := totals{Name: cmp.Or(runID, "rejoin"), Time: suites[0].Time}
	for _, s := range suites {
		sum.Tests, sum.Failures, sum.Errors, sum.Skipped = sum.Tests+s.Tests, sum.Failures+s.Failures, sum.Errors+s.Errors, sum.Skipped+s.Skipped
	}
	data, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		totals
		Suites []suite `xml:"testsuite"`
	}{totals: sum, Suites: suites}, "", "  ")
	return fmt.Appendf(nil, "%s%s\n", xml.Header, data), err
}
