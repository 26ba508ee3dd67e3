package cli

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// globalFlagsIn names those that a command line's help shows.
func globalFlagsIn(t *testing.T, args ...string) (names []string) {
	t.Helper()
	var help strings.Builder
	root := new(app).root()
	root.SetOut(&help)
	root.SetArgs(args)
	require.NoError(t, root.Execute())
	_, global, _ := strings.Cut(help.String(), "Global Flags:")
	for _, match := range regexp.MustCompile(`(?m)^ +(?:-\w, )?--(\S+)`).FindAllStringSubmatch(global, -1) {
		names = append(names, match[1])
	}
	return names
}

func TestHelpShowsOnlyTheFlagsThatACommandUses(t *testing.T) {
	assert.Equal(t, []string{"output"}, globalFlagsIn(t, "version", "--help"))
	assert.Equal(t, []string{"config", "context", "kubeconfig", "output"}, globalFlagsIn(t, "help", "verify-host"))
	assert.Equal(t, []string{"config", "context", "inventory", "kubeconfig", "state-dir", "temporal-address"}, globalFlagsIn(t, "worker", "-h"))
	assert.Subset(t, globalFlagsIn(t, "run", "--help"), []string{"yes", "dry-run", "wait"})
	assert.NotContains(t, globalFlagsIn(t, "status", "--help"), "yes")
	assert.Empty(t, globalFlagsIn(t, "completion", "bash", "--help"))
}

func TestEveryCommandSaysWhichFlagsItUsesAndAcceptsTheRest(t *testing.T) {
	root := new(app).root()
	for _, cmd := range root.Commands() {
		used, listed := usage[cmd.Name()]
		assert.True(t, listed || cmd.Hidden, "`rejoin %s` needs a line in help.go", cmd.Name())
		for _, name := range strings.Fields(used.flags) {
			assert.NotNil(t, root.PersistentFlags().Lookup(name), "%s --%s", cmd.Name(), name)
		}
		root.PersistentFlags().VisitAll(func(f *pflag.Flag) {
			assert.NoError(t, cmd.ParseFlags([]string{"--" + f.Name + "=" + f.DefValue}), cmd.Name())
		})
	}
}
