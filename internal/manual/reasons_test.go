package manual

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/seq"
)

// Each block of constants in package api is a section, and each constant's comment an entry.
func TestManualListsEveryReason(t *testing.T) {
	var page strings.Builder
	for _, kind := range []string{"Reason", "WarningCode"} {
		for _, block := range constantsOf(t, kind) {
			heading, _, _ := strings.Cut(oneLine(block.Doc), ".")
			fmt.Fprintf(&page, "\n## %s\n\n", heading)
			for _, spec := range block.Specs {
				constant := spec.(*ast.ValueSpec)
				opening := constant.Names[0].Name + " means that "
				meaning, found := strings.CutPrefix(oneLine(constant.Doc), opening)
				require.True(t, found, "api.%s needs a comment for the manual, which begins %q", constant.Names[0], opening)
				fmt.Fprintf(&page, "- `%s`: %s\n", strings.Trim(types.ExprString(constant.Values[0]), `"`), meaning)
			}
		}
	}
	Generated(t, "reasons.md", page.String())
}

// constantsOf finds the blocks that declare a constant of this type, those of a single run first.
func constantsOf(t *testing.T, kind string) (blocks []*ast.GenDecl) {
	paths, err := filepath.Glob(filepath.Join(root, "api", "*.go"))
	require.NoError(t, err)
	for _, path := range seq.AppendNew([]string{filepath.Join(root, "api", "verdict.go")}, paths...) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		require.NoError(t, err)
		for _, declaration := range file.Decls {
			if block, ok := declaration.(*ast.GenDecl); ok && block.Tok == token.CONST && declares(block, kind) {
				blocks = append(blocks, block)
			}
		}
	}
	return blocks
}

func declares(block *ast.GenDecl, kind string) bool {
	_, found := seq.First(block.Specs, func(spec ast.Spec) bool {
		name, typed := spec.(*ast.ValueSpec).Type.(*ast.Ident)
		return typed && name.Name == kind
	})
	return found
}

func oneLine(comment *ast.CommentGroup) string {
	return strings.Join(strings.Fields(comment.Text()), " ")
}
