package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rejoin/rejoin/internal/manual"
)

func TestManualListsEveryKey(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_STATE_HOME", "")
	var page strings.Builder
	page.WriteString("\n| Key | Default | Meaning |\n|---|---|---|\n")
	for _, s := range new(Config).settings() {
		if s.fallback != "" {
			s.fallback = "`" + s.fallback + "`"
		}
		fmt.Fprintf(&page, "| `%s` | %s | %s |\n", s.key, s.fallback, s.meaning)
	}
	manual.Generated(t, "configuration.md", page.String())
}
