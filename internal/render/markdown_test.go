package render_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/internal/render"
)

func TestDetailsLeadWithTheVerdict(t *testing.T) {
	details := render.Details(labelMissing("a"))
	assert.Regexp(t, `^\*\*FAIL a\*\* clique\\_label\\_not\\_republished`, details)
	assert.Contains(t, details, "| ✗\u00a0**clique\\_label\\_republished** |")
	assert.Contains(t, details, "| ✓\u00a0node\\_registered |")
}

func TestMarkdownKeepsTextAsText(t *testing.T) {
	assert.Equal(t, `\<b\> \*a\* \| \[b\]\(c\) d@e \-\-f \\n\\x1b`, render.Markdown("<b> *a* | [b](c) d@e --f \n\x1b"))
}
