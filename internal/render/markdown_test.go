package render_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/render/markdown"
)

func TestDetailsLeadWithTheVerdict(t *testing.T) {
	details := markdown.Details(labelMissing("a"))
	assert.Regexp(t, `^\*\*FAIL a\*\* clique\\_label\\_not\\_republished`, details)
	assert.Contains(t, details, "| ✗\u00a0**clique\\_label\\_republished** |")
	assert.Contains(t, details, "| ✓\u00a0node\\_registered |")
}

func TestACampaignsDetailsShowItsTrays(t *testing.T) {
	rack := api.RackResult{Name: "r1", Running: true, Trays: []api.Tray{
		{Node: "a", State: api.TrayDone, Verdict: api.Pass},
		{Node: "b", State: api.TrayDone, Verdict: api.Fail, Down: true, Finding: api.Finding{Message: "silent; for the evidence, `rejoin bundle x`"}},
		{Node: "c", State: api.TrayRunning}, {Node: "d", State: api.TrayPlanned}, {Node: "e", State: api.TrayPlanned},
	}}
	result := api.CampaignResult{RunID: "fleet mixed #1", Running: true, Racks: []api.RackResult{rack}}
	assert.Contains(t, markdown.Campaign(result, true), "- a: **pass** \n    - b: **fail, not back** silent\n    - c: **running** \n    - d, e: **planned** \n")
	assert.NotContains(t, markdown.Campaign(result, false), "planned", "it would not have heard otherwise")

	result.Racks = slices.Repeat(result.Racks, 1000)
	details := markdown.Campaign(result, true)
	assert.Less(t, len(details), 20_000)
	assert.Contains(t, details, `more racks. To see them all: rejoin status 'fleet mixed \#1'`)
}

func TestMarkdownBringsAClientNoDependency(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", "./markdown").Output()
	require.NoError(t, err)
	require.NotEmpty(t, out)
	for path := range strings.FieldsSeq(string(out)) {
		assert.Regexp(t, `/rejoin/(api|internal/.+)$`, path)
	}
}

func TestMarkdownKeepsTextAsText(t *testing.T) {
	assert.Equal(t, `\<b\> \*a\* \| \[b\]\(c\) d@e \-\-f \\n\\x1b`, markdown.Escape("<b> *a* | [b](c) d@e --f \n\x1b"))
}
