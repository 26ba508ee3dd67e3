package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/rejoin/rejoin/internal/manual"
)

func TestManualListsEveryCommand(t *testing.T) {
	const width = 110
	var page strings.Builder
	section := func(heading, summary, usage string, flags *pflag.FlagSet) {
		fmt.Fprintf(&page, "\n## %s\n\n%s.\n", heading, summary)
		if usage += flags.FlagUsagesWrapped(width); usage != "" {
			fmt.Fprintf(&page, "\n```text\n%s```\n", usage)
		}
	}
	root := new(app).root()
	section("Common flags", "A command's `--help` says which of these it uses", "", root.PersistentFlags())
	for _, cmd := range root.Commands() {
		var usage string
		if cmd.Use != cmd.Name() {
			usage = "rejoin " + cmd.Use + "\n"
		}
		if !cmd.Hidden {
			section(cmd.CommandPath(), cmd.Short, usage, cmd.NonInheritedFlags())
		}
	}
	manual.Generated(t, "commands.md", page.String())
}
