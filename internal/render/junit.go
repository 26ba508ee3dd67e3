package render

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
)

// A JUnit reader calls a case passed unless it says otherwise, and a file green
// unless a case failed or erred. So beside its stages every run has the case
// "verdict", which is red for all that is neither a pass nor a skip.
const verdictCase = "verdict"

type testSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	totals
	Suites []testSuite `xml:"testsuite"`
}

type testSuite struct {
	Name string `xml:"name,attr"`
	totals
	Timestamp  string      `xml:"timestamp,attr,omitempty"`
	Properties *properties `xml:"properties"`
	Cases      []testCase  `xml:"testcase"`
}

// totals counts elements. Time is that on the wall: stages overlap, and racks
// run side by side, so it is no sum.
type totals struct {
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Skipped  int    `xml:"skipped,attr"`
	Time     string `xml:"time,attr"`
}

type properties struct {
	List []property `xml:"property"`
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

func writeJUnit(w io.Writer, suites testSuites) error {
	for i := range suites.Suites {
		suite := &suites.Suites[i]
		for _, c := range suite.Cases {
			suite.count(c)
			suites.count(c)
		}
	}
	data, err := xml.MarshalIndent(suites, "", "  ")
	if err != nil {
		return fmt.Errorf("encoding the result as JUnit: %w", err)
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, data)
	return err
}

func (t *totals) count(c testCase) {
	t.Tests++
	switch {
	case c.Failure != nil:
		t.Failures++
	case c.Error != nil:
		t.Errors++
	case c.Skipped != nil:
		t.Skipped++
	}
}

func newCase(class, name string, seconds float64, s state, p problem) testCase {
	c := testCase{Name: name, Class: class, Time: junitTime(seconds)}
	switch s {
	case passed:
		c.Output = cmp.Or(p.Detail, p.Message)
	case failed:
		c.Failure = &p
	case skipped, excluded, notRun, notReached:
		c.Skipped = &problem{Message: p.Message}
	default:
		c.Error = &p
	}
	return c
}

func newSuite(name string, started, finished api.Time, facts ...fact) testSuite {
	suite := testSuite{Name: name, totals: totals{Time: junitTime(took(started, finished).Seconds())}}
	if !started.IsZero() {
		suite.Timestamp = started.UTC().Format(time.RFC3339)
	}
	if facts = known(facts...); len(facts) > 0 {
		suite.Properties = &properties{each(facts, func(f fact) property { return property{f.Label, f.Value} })}
	}
	return suite
}

func junitTime(seconds float64) string { return fmt.Sprintf("%.3f", seconds) }

func reportSuites(r api.Report) testSuites {
	suite := nodeSuite(r)
	return testSuites{Name: cmp.Or(r.RunID, "rejoin"), totals: totals{Time: suite.Time}, Suites: []testSuite{suite}}
}

func nodeSuite(r api.Report) testSuite {
	name := join(" ", "SDN20-02", r.NodeID)
	if rebootOnly(r) {
		name = join(" ", "reboot", r.NodeID)
	}
	suite := newSuite(name, r.StartedAt, r.FinishedAt,
		fact{"run_id", r.RunID}, fact{"rack", r.Rack}, fact{"verdict", string(r.Verdict)}, fact{"reason", string(r.Reason)},
		fact{"ownership_mode", string(r.OwnershipMode)}, fact{"clique_publisher", string(r.CliquePublisher)},
		fact{"boot_id_before", r.Evidence.BootIDBefore}, fact{"boot_id_after", r.Evidence.BootIDAfter})
	overall := problem{join(": ", string(reportState(r)), r.Message), string(r.Reason), reportText(r).render(false)}
	if rebootOnly(r) {
		suite.Cases = []testCase{newCase(name, "reboot_requested", 0, reportState(r), overall)}
		return suite
	}
	for _, s := range stagesOf(r) {
		suite.Cases = append(suite.Cases, newCase(name, string(s.Name), s.ElapsedSeconds, s.State, stageProblem(r, s)))
	}
	suite.Cases = append(suite.Cases, newCase(name, verdictCase, 0, reportState(r), overall))
	return suite
}

func stageProblem(r api.Report, s stage) problem {
	p := problem{Message: s.Evidence}
	switch s.State {
	case passed:
		return p
	case failed:
		p.Message = cmp.Or(s.Evidence, r.Message)
	default:
		p.Message = join(": ", string(s.State), cmp.Or(s.Evidence, r.Message))
	}
	if s.Name == r.FailedStage {
		p.Type = string(r.Reason)
	}
	for _, d := range r.Diagnoses {
		if d.Stage == s.Name {
			p.Detail += diagnosisText(d).render(false)
		}
	}
	return p
}

func campaignSuites(c api.Campaign) testSuites {
	const name = "SDN20-02 campaign"
	trays := traysOf(c)
	head := newSuite(name, c.StartedAt, c.FinishedAt,
		fact{"run_id", c.RunID}, fact{"verdict", string(c.Verdict)}, fact{"retry_of", c.RetryOf})
	head.Cases = []testCase{newCase(name, verdictCase, 0, campaignState(c), problem{
		join("; ", c.Message, trayCounts(trays).tally()), string(campaignState(c)), campaignText(c).render(false),
	})}
	suites := testSuites{Name: cmp.Or(c.RunID, "rejoin"), totals: totals{Time: head.Time}, Suites: []testSuite{head}}
	for _, node := range slices.Sorted(maps.Keys(trays)) {
		suites.Suites = append(suites.Suites, traySuite(trays[node]))
	}
	return suites
}

// traySuite gives an untested tray the cases of a tested one, all skipped, so
// that the number of tests is the same from one campaign to the next.
func traySuite(t tray) testSuite {
	if t.Report != nil {
		return nodeSuite(*t.Report)
	}
	name := "SDN20-02 " + t.Name
	suite := newSuite(name, api.Time{}, api.Time{}, fact{"rack", t.LeftOut.Rack}, fact{"reason", string(t.LeftOut.Reason)})
	why := problem{Message: join(": ", string(t.State), cmp.Or(t.LeftOut.Message, string(t.LeftOut.Reason)))}
	for _, stage := range api.AllStages() {
		suite.Cases = append(suite.Cases, newCase(name, string(stage), 0, t.State, why))
	}
	suite.Cases = append(suite.Cases, newCase(name, verdictCase, 0, t.State, why))
	return suite
}
