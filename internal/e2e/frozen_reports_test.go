package e2e

import (
	"encoding/json"
	"encoding/xml"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/frozen"
)

// savedReport is what every kind of saved report has.
type savedReport struct {
	RunID                   string `json:"run_id"`
	Schema, Verdict, Reason string
	Success                 bool
	text                    []byte
}

func (r savedReport) exitCode() int {
	if r.Reason == "invalid_request" {
		return 2
	}
	return exitCodes[r.Verdict]
}

func TestFrozenReportsPrint(t *testing.T) {
	t.Parallel()
	for _, commit := range releases(t) {
		t.Run(commit, func(t *testing.T) {
			b := newBench(t, briskRack)
			b.startService() // so that each command need not start a server
			saved := map[string]savedReport{}
			for _, r := range frozenReports(t, commit, "*") {
				b.putInState("reports/"+r.RunID+".json", r.text)
				shown := b.run("report", r.RunID, "-o", "json")
				assert.Empty(t, frozen.Changes(r.text, []byte(shown.stdout)), r.RunID)
				assert.Equal(t, r.exitCode(), shown.code, r.RunID)
				saved[r.RunID] = r
			}
			listed := b.run("status", "--limit", "1000").stdout
			for id, r := range saved {
				assert.Regexp(t, `(?m)^`+id+` +saved report (\(window\) .* (closed|expired)|.* `+r.Verdict+`)`, listed)
			}

			for _, story := range []string{"run-pass", "run-stage-failed", "run-blocked", "reboot", "campaign-halted-and-retried", "window"} {
				for _, r := range frozenReports(t, commit, story) {
					b.putInState("reports/"+r.RunID+".json", r.text)
					b.assertPrintsInEveryFormat(r)
				}
			}
		})
	}
}

func frozenReports(t *testing.T, commit, stories string) (all []savedReport) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join("testdata", commit, "reports", stories, "*.json.gz"))
	require.NoError(t, err)
	require.NotEmpty(t, files, stories)
	for _, file := range files {
		var r savedReport
		r.text, err = frozen.Read(file)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(r.text, &r))
		all = append(all, r)
	}
	return all
}

func (b *bench) assertPrintsInEveryFormat(r savedReport) {
	t := b.t
	printed := map[string]result{}
	for _, format := range []string{"text", "json", "junit", "html", "isvctl"} {
		report := b.run("report", r.RunID, "-o", format)
		printed[format] = report
		assert.Equal(t, r.exitCode(), report.code, "%s as %s", r.RunID, format)
		assert.Contains(t, report.stdout, r.RunID, format)
		if format != "isvctl" { // which `status` refuses, since it always exits 0
			status := b.run("status", r.RunID, "-o", format)
			assert.Zero(t, status.code, "%s as %s", r.RunID, format)
			assert.Equal(t, report.stdout, status.stdout, "%s as %s", r.RunID, format)
		}
	}
	if r.Schema != "rejoin.report/v1" && r.Schema != "rejoin.campaign/v1" {
		return // It is no test's result.
	}
	assert.Regexp(t, "^"+strings.ToUpper(r.Verdict), printed["text"].stdout)
	assert.Contains(t, strings.ToLower(printed["html"].stdout), `<span class="verdict">`+r.Verdict, "%s as html", r.RunID)
	var step struct{ Success bool }
	printed["isvctl"].decode(&step)
	assert.Equal(t, r.Success, step.Success, "%s as isvctl", r.RunID)
	var suites struct {
		Failures int `xml:"failures,attr"`
		Errors   int `xml:"errors,attr"`
	}
	require.NoError(t, xml.Unmarshal([]byte(printed["junit"].stdout), &suites))
	assert.Equal(t, r.Success, suites.Failures+suites.Errors == 0, "%s as junit", r.RunID)
}
