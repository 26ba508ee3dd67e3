package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.temporal.io/sdk/client"
	"go.uber.org/zap"
	tty "golang.org/x/term"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/backend"
	"github.com/rejoin/rejoin/internal/config"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/render"
	"github.com/rejoin/rejoin/internal/render/live"
	"github.com/rejoin/rejoin/internal/site"
	"github.com/rejoin/rejoin/internal/state"
	"github.com/rejoin/rejoin/internal/telemetry"
	"github.com/rejoin/rejoin/starter"
)

// app is what the commands share. Each part is opened when first needed, so
// that `rejoin check` starts no server and `rejoin status` needs no cluster.
type app struct {
	stdin, stdout, stderr *os.File

	yes, dryRun bool
	wait        time.Duration
	note        string
	detach      bool
	flags       *pflag.FlagSet

	config  *config.Config
	printer render.Printer
	printed bool // stdout has its one result
	quoted  bool // its caller quotes stderr, and so needs a failure's cause there
	warned  []config.Choice
	// earlier tells of an owed result that was let go, and replayed of one that is printed.
	earlier  []api.Warning
	replayed bool
	live     *live.Display
	log      *zap.Logger
	signals  chan os.Signal
	began    time.Time

	state   *state.Dir
	site    *site.Site
	named   *namedCluster
	backend *backend.Backend
	runs    *starter.Client
	metrics client.MetricsHandler
	closers []func()
}

// configured wraps a command that needs the configuration.
func (a *app) configured(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		a.began, a.flags = time.Now(), cmd.Flags()
		output, _ := cmd.Flags().GetString("output")
		parse := render.ParseFormat
		if cmd.Name() == "fleet" {
			parse = render.ParseFleetFormat
		}
		if a.printer.Format, err = parse(output); err != nil {
			return err
		}
		if err := (api.FleetRequest{All: true, Note: a.note}).Validate(); err != nil {
			return err
		}
		if a.wait < 0 {
			return errors.New("--wait cannot be negative")
		}
		a.printer.W, a.printer.Color, a.printer.Flags = a.stdout, colored(a.stdout), a.whereabouts()
		file, _ := cmd.Flags().GetString("config")
		load := config.Load
		if cmd.Name() == "init" {
			load = config.LoadUnwritten
		}
		if a.config, err = load(file, cmd.Flags()); err != nil {
			return err
		}
		a.live = live.New(a.stderr, windowSize(a.stderr))
		a.onClose(a.live.Close)
		if a.log, err = telemetry.NewLogger(a.live, a.config.LogLevel); err != nil {
			return err
		}
		a.warnOfEmptyFlags()
		if err := a.canDetach(); err != nil {
			return err
		}
		return a.interruptible(cmd.Context(), func(ctx context.Context) error { return run(ctx, args) })
	}
}

// warnOfEmptyFlags catches a script's unset variable, which would point the command elsewhere.
func (a *app) warnOfEmptyFlags() {
	for _, name := range []string{"kubeconfig", "context", "inventory", "state-dir"} {
		if f := a.flags.Lookup(name); f != nil && f.Changed && f.Value.String() == "" {
			a.say("warning: --%s is empty, so the default counts, and not the configuration's", name)
		}
	}
}

func (a *app) onClose(undo func()) { a.closers = append(a.closers, undo) }

func (a *app) close() {
	for _, undo := range slices.Backward(a.closers) {
		undo()
	}
}

// say tells the user something, on stderr.
func (a *app) say(format string, args ...any) {
	fmt.Fprintln(a.live, render.Clean(fmt.Sprintf(format, args...)))
}

func (a *app) openState() (err error) {
	if a.state == nil {
		a.state, err = state.Open(a.config.StateDir)
	}
	return err
}

func (a *app) openSite() (err error) {
	if a.site == nil {
		a.site, err = site.Open(a.config)
	}
	return err
}

// openRebootableSite also reads the inventory, so that a fault in it is bad usage.
func (a *app) openRebootableSite() error {
	if a.site != nil {
		return nil
	}
	if err := a.openSite(); err != nil {
		return err
	}
	nodes, err := a.site.Inventory()
	if err != nil {
		return err
	}
	for _, warning := range nodes.Warnings() {
		a.say("warning: %s", warning)
	}
	return nil
}

// ui says whether a command that hosts the embedded server shows its UI too.
type ui int

const (
	noUI       ui = iota // it ends too soon for anyone to look
	anyPort              // on another port if the default is taken
	wantedPort           // on the configured port or not at all
)

func (a *app) openTemporal(ctx context.Context, show ui) error {
	if a.backend != nil {
		return nil
	}
	if err := a.openState(); err != nil {
		return err
	}
	t := a.config.Temporal
	var allowed []int
	if t.Address == "" {
		var unknown error
		if allowed, unknown = t.AllowedIDs(); unknown != nil && show == wantedPort {
			return unknown
		} else if unknown != nil {
			a.say("warning: %v", unknown)
		}
	}
	options := backend.Options{
		Address: t.Address, Namespace: t.Namespace, UIURL: t.UIURL, Listen: t.Listen, AllowUsers: allowed, Service: show == wantedPort,
		UIOptional: show == anyPort && !a.config.UI.Chosen, State: a.state, Log: a.log, Metrics: a.metrics,
	}
	if show != noUI {
		options.UIListen = a.config.UI.Listen
	}
	connected, err := backend.Connect(ctx, options)
	if _, usage := errors.AsType[*backend.ConfigError](err); usage {
		return err
	} else if err != nil {
		return temporalTrouble(err)
	}
	a.backend, a.runs = connected, starter.New(connected.Client)
	a.runs.Archive = a.state.LoadReport
	a.onClose(connected.Close)
	a.watchRoom()
	return nil
}

// joinSite readies the site to serve runs. A dry run has no Temporal to join.
func (a *app) joinSite(ctx context.Context) {
	if a.backend != nil && a.site.Temporal == nil {
		a.backend.EnsureSearchAttributes(ctx)
		a.site.Temporal, a.site.State, a.site.HasAttributes = a.backend.Client, a.state, a.backend.Searchable
		a.site.ListsNodes = a.backend.EnsureNodeList
	}
}

// otherCluster says so if the site is in another cluster than a run. One that
// cannot be reached may yet be the right one.
func (a *app) otherCluster(ctx context.Context, run *starter.Run) []api.Finding {
	_, err := a.site.RequireCluster(ctx, run.ClusterUID)
	return finding.Of(err)
}

// workerPresence is announced in the state folder while `rejoin worker` is up.
const workerPresence = "worker"

// delegates reports whether a worker service does the work, and this command
// is only its client.
func (a *app) delegates() (bool, error) {
	if a.config.Temporal.Address != "" {
		return true, nil
	}
	if _, err := os.Stat(a.config.StateDir); err != nil && a.dryRun {
		return false, nil // a dry run makes no state folder
	}
	if err := a.openState(); err != nil {
		return false, err
	}
	return a.state.Present(workerPresence), nil
}

// exit turns a verdict into the command's end.
func (a *app) exit(verdict api.Verdict, reason api.Reason) error {
	switch {
	case verdict == api.Pass, verdict == api.Skipped && a.printer.Format == render.ISVCTL:
		return nil
	case reason == api.InvalidRequest:
		return exitCode(badUsage)
	default:
		return exitCode(verdict.ExitCode())
	}
}

func isTerminal(f *os.File) bool { return tty.IsTerminal(int(f.Fd())) }

func colored(f *os.File) bool { return windowSize(f) != nil && os.Getenv("NO_COLOR") == "" }

// windowSize is nil for anything that cannot be drawn on.
func windowSize(f *os.File) func() (cols, rows int) {
	if !isTerminal(f) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return func() (cols, rows int) {
		cols, rows, err := tty.GetSize(int(f.Fd()))
		if err != nil || cols == 0 {
			return 80, 24
		}
		return cols, rows
	}
}
