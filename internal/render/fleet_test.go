package render_test

import (
	"encoding/csv"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	certified "github.com/rejoin/rejoin/internal/fleet"
	"github.com/rejoin/rejoin/internal/render"
)

// rackInUse has a tray in each state. Tray 2 is flaky, and tray 3 has been updated.
func rackInUse() certified.Report {
	const day = 24 * 60 * 60
	software := certified.Software{Kernel: "6.8.0", GPUDriver: "580.95.05", DriverImage: "example.com/dra:v0.5.0"}
	results := map[string]string{"r1-01": "pp", "r1-02": "fpp", "r1-03": "p", "r1-04": "pf", "r1-05": ""}
	rack := api.RackResult{Name: "r1"}
	for i := range len(results) {
		rack.Trays = append(rack.Trays, api.Tray{Node: fmt.Sprintf("r1-%02d", i+1)})
	}
	report := certified.NewReport([]api.RackResult{rack}, func(node string) (h certified.History, m certified.Machine) {
		for i, result := range results[node] {
			a := certified.Attempt{RunID: fmt.Sprint("run-", i), At: after(float64(i * day)), Verdict: api.Pass, ElapsedSeconds: 400, Software: software, StartedBy: "ops"}
			if a.RebootedAt = a.At; result == 'f' {
				a.Verdict, a.Reason, a.Message = api.Fail, api.DomainNotReady, "its entry is NotReady"
			}
			h = h.With(a)
		}
		if m = (certified.Machine{Exists: true, Ready: true, Software: software}); node == "r1-03" {
			m.GPUDriver = "590.44.01"
		}
		return h, m
	}, after(4*day).Time, certified.Demands{})
	report.Cluster = api.Cluster{UID: "6f1c"}
	return report
}

func printedFleet(t *testing.T, format render.Format, report certified.Report) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, render.Printer{W: &out, Format: format}.Fleet(report))
	return out.String()
}

func TestFleetInEachFormat(t *testing.T) {
	for _, format := range []render.Format{render.Text, render.CSV, render.Prometheus} {
		golden(t, "certified-"+string(format), printedFleet(t, format, rackInUse()))
	}
	requireSelfContained(t, printedFleet(t, render.HTML, rackInUse()))

	published := schema(t, "fleet")
	requireDescribes(t, published, reflect.TypeFor[certified.Report](), "fleet")
	require.NoError(t, validate(t, published, printedFleet(t, render.JSON, rackInUse())))
	require.NoError(t, validate(t, published, printedFleet(t, render.JSON, certified.Report{Schema: certified.Schema, At: after(0), Cluster: api.Cluster{UID: "6f1c"}})))
}

func TestNodesHistory(t *testing.T) {
	var out strings.Builder
	report := rackInUse()
	report.Nodes = report.Nodes[1:2]
	report.Nodes[0].Attempts[0].Kernel, report.Nodes[0].Attempts[1].Note = "6.14.0", "reseated"
	require.NoError(t, render.Printer{W: &out, Format: render.Text}.History(report))
	golden(t, "certified-node", out.String())
}

func TestEveryStringOfAFleetStaysText(t *testing.T) {
	report, fields := rackInUse(), map[string]reflect.Value{}
	stringFields(reflect.ValueOf(&report).Elem(), "fleet", fields)
	for path, field := range fields {
		before := field.String()
		field.SetString(hostile)
		for _, format := range []render.Format{render.Text, render.JSON, render.CSV, render.Prometheus, render.HTML} {
			out := printedFleet(t, format, report)
			requireInert(t, out, fmt.Sprintf("%s as %s", path, format))
			assert.False(t, format == render.HTML && strings.Contains(out, "<script"), path)
		}
		field.SetString(before)
	}
}

func TestCSVHoldsNoFormula(t *testing.T) {
	for text, want := range map[string]string{"=1+1": "'=1+1", "@SUM(A1)": "'@SUM(A1)", "-2": "'-2", "6.8;=cmd": "6.8;'=cmd", "6.8.0-1": "6.8.0-1"} {
		report := rackInUse()
		report.Nodes[0].Kernel = text
		rows, err := csv.NewReader(strings.NewReader(printedFleet(t, render.CSV, report))).ReadAll()
		require.NoError(t, err)
		assert.Contains(t, rows[1], want)
	}
}
