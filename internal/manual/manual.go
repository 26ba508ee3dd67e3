// Package manual holds the pages under docs/ to the code. Only tests import it.
//
// The end of a reference page is generated, by a test in the package that knows
// its subject. That test fails when the page is out of date, and `make docs`
// has it rewrite the page.
package manual

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("docs.update", false, "rewrite the generated ends of the manual's pages")

// root is the repository, as seen from a package under internal/.
const root = "../.."

const marker = "<!-- `make docs` generates the rest. -->\n"

// Generated demands that a page has this text after its marker.
func Generated(t *testing.T, page, text string) {
	t.Helper()
	path := filepath.Join(root, "docs", page)
	written, generated, marked := strings.Cut(read(t, path), marker)
	require.True(t, marked, "%s lacks the line %q", page, marker)
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(written+marker+text), 0o644))
		return
	}
	assert.Equal(t, text, generated, "%s is out of date: run make docs", page)
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}
