package render_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/render/markdown"
)

func TestDetailsLeadWithTheVerdict(t *testing.T) {
	details := markdown.Details(labelMissing("a"))
	assert.Regexp(t, `^\*\*FAIL a\*\* clique\\_label\\_not\\_republished`, details)
	assert.Contains(t, details, "| ✗\u00a0**clique\\_label\\_republished** |")
	assert.Contains(t, details, "| ✓\u00a0node\\_registered |")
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
