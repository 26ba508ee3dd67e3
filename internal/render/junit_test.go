package render_test

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/render"
)

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

type junitFile struct {
	junitCounts
	Suites []struct {
		Name string `xml:"name,attr"`
		junitCounts
		Cases []struct {
			Failure *struct{} `xml:"failure"`
			Error   *struct{} `xml:"error"`
			Skipped *struct{} `xml:"skipped"`
		} `xml:"testcase"`
	} `xml:"testsuite"`
}

// outcomes spells each suite's cases as pytest would, and checks that every
// count is that of the elements.
func outcomes(t *testing.T, out string) map[string]string {
	t.Helper()
	var file junitFile
	require.NoError(t, xml.Unmarshal([]byte(out), &file))
	count := func(s string) junitCounts {
		return junitCounts{len(s), strings.Count(s, "F"), strings.Count(s, "E"), strings.Count(s, "s")}
	}
	spelt, all := map[string]string{}, ""
	for _, suite := range file.Suites {
		for _, c := range suite.Cases {
			switch {
			case c.Failure != nil:
				spelt[suite.Name] += "F"
			case c.Error != nil:
				spelt[suite.Name] += "E"
			case c.Skipped != nil:
				spelt[suite.Name] += "s"
			default:
				spelt[suite.Name] += "."
			}
		}
		require.Equal(t, count(spelt[suite.Name]), suite.junitCounts)
		all += spelt[suite.Name]
	}
	require.Equal(t, count(all), file.junitCounts)
	return spelt
}

func TestJUnitReport(t *testing.T) {
	want := map[string]string{
		"pass": "......", "label-missing": "..F..F", "never-back": "FssssF", "intervention": ".....F",
		"cancelled": "....EE", "blocked": "sssssE", "blocked-once": "sssssE", "skipped": "ssssss",
		"bad-usage": "sssssE", "running": "..E.EE", "reboot": ".",
	}
	for name, r := range reports() {
		suites := outcomes(t, printed(t, render.JUnit, r))
		require.Len(t, suites, 1)
		for _, got := range suites {
			require.Equal(t, want[name], got, name)
		}
	}
	golden(t, "junit-label-missing", printed(t, render.JUnit, labelMissing("gb200-r1-07")))
}

func TestJUnitCampaign(t *testing.T) {
	c := fleet(4)
	suites := outcomes(t, printed(t, render.JUnit, c))
	require.Len(t, suites, 1+4*18)
	require.Equal(t, "F", suites["SDN20-02 campaign"])
	require.Equal(t, "......", suites["SDN20-02 gb200-r1-02"], "the newer attempt counts")
	require.Equal(t, "ssssss", suites["SDN20-02 gb200-r3-13"], "not run")
	require.Equal(t, "ssssss", suites["SDN20-02 gb200-r4-18"], "excluded")

	// Seventeen passes and a cordoned tray must not make a green file.
	c = api.Campaign{Verdict: api.Incomplete, Nodes: []api.Report{passing("a")}, Excluded: c.Excluded}
	require.Equal(t, "E", outcomes(t, printed(t, render.JUnit, c))["SDN20-02 campaign"])
	require.Equal(t, "E", outcomes(t, printed(t, render.JUnit, underway(1)))["SDN20-02 campaign"])
}
