package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/rejoin/rejoin/internal/lab"
)

func TestOnlyAFinishedTestPrintsAsAPass(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 2, Timing: lab.Timing{Quick: true}})
	w, node := b.startWorkerService(), b.Target().Name
	assertNoPass := func(code int, args ...string) {
		t.Helper()
		for _, format := range []string{"text", "json", "isvctl"} {
			command := slices.Concat(args, []string{"-o", format})
			ran := b.run(command...)
			assert.Equal(t, code, ran.code, "%s: %s", command, ran.stderr)
			assert.NotRegexp(t, `PASS|"success":\s*true|"verdict":\s*"pass"`, ran.stdout+ran.stderr, command)
			if format == "isvctl" {
				assert.Regexp(t, `"success":\s*false`, ran.stdout, "%s: a harness reads only stdout", command)
			}
		}
	}

	// Nothing blocks these plans, so each would read as a pass if taken for a report.
	for workflow, input := range map[string]any{"PlanNode": node, "PlanFleet": map[string]string{"rack": b.Name}, "PlanWindow": node} {
		run, err := w.temporal.ExecuteWorkflow(b.ctx, client.StartWorkflowOptions{TaskQueue: "rejoin"}, workflow, input)
		require.NoError(t, err)
		var plan struct{ Findings []any }
		require.NoError(t, run.Get(b.ctx, &plan))
		require.Empty(t, plan.Findings, workflow)
		for _, command := range []string{"report", "status", "resume"} {
			assertNoPass(2, command, run.GetID())
		}
		assert.Contains(t, b.run("report", run.GetID()).stderr, "of the type "+workflow+", which tests nothing")
	}
	b.assertResets()

	// Each saved report is a real pass with one thing changed.
	var passed json.RawMessage
	require.NoError(t, w.submit("real", node).Get(b.ctx, &passed))
	save := func(id string, change func(report, lastCheck map[string]any)) {
		t.Helper()
		var report map[string]any
		require.NoError(t, json.Unmarshal(passed, &report))
		checks := report["checks"].([]any)
		change(report, checks[len(checks)-1].(map[string]any))
		text, err := json.Marshal(report)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(b.dir, lab.StateDir, "reports", id+".json"), text, 0o600))
	}
	save("copy", func(_, _ map[string]any) {})
	copied := b.run("report", "copy")
	require.Zero(t, copied.code)
	require.Contains(t, copied.stdout, "PASS")

	save("no-schema", func(report, _ map[string]any) { delete(report, "schema") })
	assertNoPass(2, "report", "no-schema")
	save("no-checks", func(report, _ map[string]any) { delete(report, "checks") })
	assertNoPass(5, "report", "no-checks")
	for _, status := range []string{"unproven", "of-a-later-release"} {
		save(status, func(_, check map[string]any) { check["status"] = status })
		assertNoPass(5, "report", status)
	}
}
