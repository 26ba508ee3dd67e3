package phrase_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/render/view"
)

// pasted returns the arguments that rejoin gets from a line as a terminal shows it.
func pasted(t *testing.T, line string) []string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "bash", "-c", `rejoin() { printf '%s\0' "$@"; }; `+view.Clean(line)).Output()
	require.NoError(t, err, line)
	return strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
}

func TestACommandCanBePasted(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("needs bash on PATH")
	}
	for _, id := range []string{"qualify-r1-20261225T020000Z", "fleet mixed #1", "it's", `$HOME "*" \n`, "a  -- b", "", "Süd", "tab\t1 'x' \\", "\u202eb", "\xff"} {
		assert.Equal(t, []string{"resume", id, "--config", "my site.yaml"}, pasted(t, phrase.WithFlags(phrase.Command("resume", id), "--config", "my site.yaml")))
	}
	assert.Equal(t, []string{"report", "--config", "c", "--", "-y", "n1"}, pasted(t, phrase.WithFlags(phrase.Command("report", "-y", "n1"), "--config", "c")))
	assert.Equal(t, []string{"maintain", "--end", "-y", "--config", "c"}, pasted(t, phrase.WithFlags(phrase.Command("maintain --end", "-y"), "--config", "c")))
	assert.Equal(t, "rejoin resume qualify-r1-20261225T020000Z/0a1b2c/n1", phrase.Command("resume", "qualify-r1-20261225T020000Z/0a1b2c/n1"))
}

// unquoted matches the text of a literal that puts a value into a command of ours.
var unquoted = regexp.MustCompile(`rejoin (status|report|resume|cancel|pause|bundle|qualify|maintain|fleet|run|check|trust)( [-\w]+)* (%|.$)`)

func TestNoCommandIsPutTogetherByHand(t *testing.T) {
	files := token.NewFileSet()
	require.NoError(t, filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains([]string{".git", "lab", "bench"}, entry.Name()) {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		ast.Inspect(file, func(node ast.Node) bool {
			if literal, ok := node.(*ast.BasicLit); ok && unquoted.MatchString(literal.Value) {
				t.Errorf("%s: a shell may take this command apart; make it with phrase.Command", files.Position(literal.Pos()))
			}
			return true
		})
		return nil
	}))
}
