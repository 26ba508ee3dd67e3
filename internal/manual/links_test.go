package manual

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/seq"
)

var (
	fenced      = regexp.MustCompile("(?ms)^```.*?^```")
	link        = regexp.MustCompile(`\]\(([^):]+)\)`) // a colon makes it another site's
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
	namedPage   = regexp.MustCompile(`\bdocs/[\w/-]+\.(?:md|json)(?:#[\w-]+)?`)
	sourceFile  = regexp.MustCompile(`\w+\.go\b`)
)

func pages(t *testing.T) []string {
	paths, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	return append(paths, filepath.Join(root, "README.md"))
}

// inProse returns what a pattern's group matches outside the blocks of code.
func inProse(t *testing.T, page string, pattern *regexp.Regexp) []string {
	matches := pattern.FindAllStringSubmatch(fenced.ReplaceAllString(read(t, page), ""), -1)
	return seq.Map(matches, func(match []string) string { return match[1] })
}

func anchorOf(heading string) string {
	return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
}

func assertExists(t *testing.T, target, namedIn string) {
	t.Helper()
	path, anchor, anchored := strings.Cut(target, "#")
	if _, err := os.Stat(path); assert.NoError(t, err, "in %s", namedIn) && anchored {
		assert.Contains(t, seq.Map(inProse(t, path, heading), anchorOf), anchor, "%s names %s", namedIn, target)
	}
}

func TestEveryLinkHasItsTarget(t *testing.T) {
	for _, page := range pages(t) {
		for _, target := range inProse(t, page, link) {
			if strings.HasPrefix(target, "#") {
				target = filepath.Base(page) + target
			}
			assertExists(t, filepath.Join(filepath.Dir(page), target), page)
		}
	}
}

func TestEveryPageThatTheCodeNamesExists(t *testing.T) {
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "bin", "dist", "testdata"}, entry.Name()):
			return fs.SkipDir
		case entry.Type().IsRegular():
			for _, target := range namedPage.FindAllString(read(t, path), -1) {
				assertExists(t, filepath.Join(root, target), path)
			}
		}
		return nil
	}))
}

func TestREADMELeadsToEveryPage(t *testing.T) {
	readme := filepath.Join(root, "README.md")
	reached := seq.Map(inProse(t, readme, link), func(target string) string { return filepath.Join(root, target) })
	assert.Subset(t, append(reached, readme), pages(t))
}

func TestNoPageSendsItsReaderToASourceFile(t *testing.T) {
	for _, page := range pages(t) {
		assert.Empty(t, sourceFile.FindAllString(read(t, page), -1), page)
	}
}
