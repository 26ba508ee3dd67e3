package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/controlplane"
	"github.com/rejoin/rejoin/internal/lab/scenario"
)

// bench is one operator's view of a rack: a configuration and a state folder.
type bench struct {
	*lab.Rack
	t   *testing.T
	ctx context.Context // ends with the test, or with its patience
	dir string

	// These may be changed until the next command starts.
	program string
	config  lab.Config
	access  controlplane.Access
	env     []string
}

// newBench adds a rack to the shared lab for as long as the test runs.
func newBench(t *testing.T, spec lab.RackSpec) *bench {
	t.Helper()
	return newBenchIn(t, sharedLab(t), spec)
}

// newBenchIn is newBench for a test that starts a lab of its own.
func newBenchIn(t *testing.T, l *lab.Lab, spec lab.RackSpec) *bench {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	rack, err := l.AddRack(ctx, spec)
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			logTruth(t, rack)
		}
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		require.NoError(t, rack.Retire(ctx))
		require.NoError(t, rack.Err(), "a script of the lab failed")
	})
	allowRack(t, rack)
	return &bench{Rack: rack, t: t, ctx: ctx, dir: t.TempDir(), program: binary(t), config: rack.Config(), access: productAccess(t, l, l.Admin())}
}

func named(t *testing.T, name string) scenario.Scenario {
	t.Helper()
	s, found := scenario.Named(name)
	require.True(t, found, "no scenario %q", name)
	return s
}

// stage builds a scenario's rack, sets the scenario up and takes its configuration.
func stage(t *testing.T, s scenario.Scenario) *bench {
	t.Helper()
	b := newBench(t, s.Rack)
	require.NoError(t, s.Stage(b.ctx, b.Rack))
	b.config = s.Config(b.Rack)
	return b
}

// addNeighbour adds a clique to the bench's driver installation and inventory.
func (b *bench) addNeighbour(spec lab.RackSpec) *lab.Rack {
	b.t.Helper()
	rack, err := b.AddNeighbour(b.ctx, spec)
	require.NoError(b.t, err)
	b.config.Inventory = b.Config().Inventory
	return rack
}

// proxy routes later commands through a proxy that the test can cut and question.
func (b *bench) proxy(hidden controlplane.Hidden) *controlplane.Proxy {
	b.t.Helper()
	proxy, err := b.Lab().NewProxy(hidden)
	require.NoError(b.t, err)
	b.t.Cleanup(proxy.Close)
	b.access = productAccess(b.t, b.Lab(), proxy.Admin())
	return proxy
}

// elsewhere is the same rack as seen from another state folder.
func (b *bench) elsewhere() *bench {
	other := *b
	other.dir, other.config, other.env = b.t.TempDir(), b.Config(), nil
	return &other
}

// await waits for steps of the target; see [lab.Tray.Await].
func (b *bench) await(steps ...lab.Step) {
	b.t.Helper()
	require.NoError(b.t, b.Target().Await(b.ctx, steps...))
}

// eventually waits for a condition, for as long as the test's patience lasts.
func (b *bench) eventually(what string, holds func() bool) {
	b.t.Helper()
	for !holds() {
		require.NoError(b.t, lab.Pause(b.ctx, pollInterval), "waiting until %s", what)
	}
}

// start writes the bench's files and starts `rejoin --config FILE args...`.
func (b *bench) start(args ...string) *process {
	b.t.Helper()
	b.writeFiles()
	return startProgram(b.ctx, b.t, b.program, b.dir, b.env, append([]string{"--config", filepath.Join(b.dir, lab.ConfigFile)}, args...)...)
}

// writeFiles replaces the files by renaming, since an earlier command may be reading them.
func (b *bench) writeFiles() {
	b.t.Helper()
	draft := b.t.TempDir()
	require.NoError(b.t, b.config.Write(draft))
	require.NoError(b.t, b.access.WriteKubeconfig(filepath.Join(draft, lab.KubeconfigFile)))
	for _, name := range []string{lab.KubeconfigFile, lab.InventoryFile, lab.PasswordFile, lab.ConfigFile} {
		require.NoError(b.t, os.Rename(filepath.Join(draft, name), filepath.Join(b.dir, name)))
	}
}

// run is start, then wait.
func (b *bench) run(args ...string) result {
	b.t.Helper()
	return b.start(args...).wait()
}

// output is that of a command that must succeed.
func (b *bench) output(args ...string) string {
	b.t.Helper()
	got := b.run(args...)
	require.Zero(b.t, got.code, got.stderr)
	return got.stdout
}

// startCertify starts `rejoin run args... --yes -o json`, on the target if there are no args.
func (b *bench) startCertify(args ...string) *process {
	b.t.Helper()
	if len(args) == 0 {
		args = []string{b.Target().Name}
	}
	return b.start(slices.Concat([]string{"run"}, args, []string{"--yes", "-o", "json"})...)
}

// certify is startCertify, then wait, then report.
func (b *bench) certify(args ...string) report {
	b.t.Helper()
	return b.startCertify(args...).wait().report()
}

func logTruth(t *testing.T, rack *lab.Rack) {
	for _, tray := range rack.Nodes() {
		var lines strings.Builder
		for _, fact := range tray.Truth() {
			fmt.Fprintf(&lines, "\n%s  %s %s %s", fact.At.UTC().Format("15:04:05.000"), fact.Step, fact.What, fact.By)
		}
		t.Logf("what happened to %s:%s", tray.Name, &lines)
	}
}
