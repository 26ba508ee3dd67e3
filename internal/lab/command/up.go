package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/child"
	"github.com/rejoin/rejoin/internal/lab/controlplane"
	"github.com/rejoin/rejoin/internal/lab/scenario"
)

const fullRack = 18

var stopSignals = []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}

// up holds the flags of `rejoin-lab up`.
type up struct {
	lab         lab.Options
	racks       int
	trays       int
	scenario    string
	timing      lab.Timing
	driver      string
	operator    bool
	keepsCDI    bool
	resourceAPI string
	inert       lab.InertNodes

	command        []string
	stdout, stderr io.Writer
}

func upCommand() *cobra.Command {
	var u up
	cmd := &cobra.Command{
		Use:   "up --dir DIR [flags] [-- COMMAND...]",
		Short: "Run a lab until it is stopped, or for as long as a command runs",
		Example: `  rejoin-lab up --dir /tmp/lab --scenario label-stale
  rejoin-lab up --dir /tmp/lab -- rejoin run gb200-r1-01 --config /tmp/lab/rejoin.yaml --yes`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return fmt.Errorf("unexpected argument %q: a command to run goes after --", args[0])
			}
			u.command, u.stdout, u.stderr = args, cmd.OutOrStdout(), cmd.ErrOrStderr()
			s, err := u.plan()
			if err != nil {
				return err
			}
			if code, err := u.run(cmd.Context(), s); err != nil || code != 0 {
				return exit{cmp.Or(code, exitFailure), err}
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&u.lab.Dir, "dir", "", "folder for kubeconfig, inventory.csv, bmc-password and rejoin.yaml")
	flags.IntVar(&u.racks, "racks", 1, "number of racks")
	flags.IntVar(&u.trays, "trays", 0, "trays in each rack (default 18, or as the scenario needs)")
	flags.StringVar(&u.scenario, "scenario", "healthy", "what happens to "+firstTray+"; see rejoin-lab scenarios")
	flags.DurationVar(&u.timing.Down, "down", 0, "least time that a tray is down (default 1s)")
	flags.DurationVar(&u.timing.Recovery, "recovery", 0, "time from the kubelet's return to the workload's (default 3s)")
	flags.BoolVar(&u.timing.Quick, "quick", false, "trays come back without waiting for the control plane to miss them")
	flags.StringVar(&u.driver, "driver", "", "driver generation: 25.3, 25.8, 25.12, 0.4 or 0.5 (default 0.5)")
	flags.BoolVar(&u.keepsCDI, "keeps-cdi", false, "CDI files outlive a reboot, without which a driver before 0.4 does not recover")
	flags.BoolVar(&u.operator, "operator", false, "lay the driver out as GPU Operator does, not as Helm does")
	flags.StringVar(&u.resourceAPI, "resource-api", "", "serve only this version of resource.k8s.io: v1, v1beta2 or v1beta1")
	flags.DurationVar(&u.lab.Grace, "grace", 0, "silence after which a node is Unknown (default 10s; longer in large labs)")
	flags.DurationVar(&u.lab.LeaseInterval, "lease-interval", 0, "time between a kubelet's heartbeats (default a fifth of --grace)")
	flags.IntVar(&u.inert.Count, "inert", 0, "instead of racks, this many Nodes that never change, for dry runs")
	flags.BoolVar(&u.inert.NoBMCs, "no-bmcs", false, "with --inert: configure a reboot_command instead of BMCs")
	flags.BoolVar(&u.inert.NoPods, "no-pods", false, "with --inert: leave out the driver's pods")
	return cmd
}

// plan checks the flags and lays them over the scenario.
func (u *up) plan() (scenario.Scenario, error) {
	s, found := scenario.Named(u.scenario)
	switch {
	case u.lab.Dir == "":
		return s, errors.New("--dir is needed: the folder for the lab's files")
	case !found:
		return s, fmt.Errorf("there is no scenario %q: `rejoin-lab scenarios` lists them", u.scenario)
	case u.racks < 1:
		return s, errors.New("--racks must be at least 1")
	case min(u.trays, u.inert.Count) < 0 || min(u.timing.Down, u.timing.Recovery, u.lab.Grace, u.lab.LeaseInterval) < 0:
		return s, errors.New("counts and durations cannot be negative")
	case u.driver != "" && !slices.Contains(lab.Generations, lab.Generation(u.driver)):
		return s, fmt.Errorf("there is no driver generation %q: choose one of %v", u.driver, lab.Generations)
	case !slices.Contains([]string{"", "v1", "v1beta2", "v1beta1"}, u.resourceAPI):
		return s, fmt.Errorf("resource.k8s.io has no version %q: choose v1, v1beta2 or v1beta1", u.resourceAPI)
	}
	if len(u.command) > 0 {
		if _, err := exec.LookPath(u.command[0]); err != nil {
			return s, err
		}
	}
	rack := &s.Rack
	rack.Namespace, rack.Trays = "rejoin", cmp.Or(u.trays, rack.Trays, fullRack)
	rack.Driver.Generation = cmp.Or(lab.Generation(u.driver), rack.Driver.Generation)
	rack.Driver.Operator = rack.Driver.Operator || u.operator
	rack.Driver.KeepsCDI = rack.Driver.KeepsCDI || u.keepsCDI
	rack.Timing = lab.Timing{
		Down: cmp.Or(u.timing.Down, rack.Timing.Down), Recovery: cmp.Or(u.timing.Recovery, rack.Timing.Recovery),
		Quick: u.timing.Quick || rack.Timing.Quick,
	}
	// With this grace period the whole lab sends about 25 heartbeats a second at most.
	u.lab.Grace = cmp.Or(u.lab.Grace, max(lab.DefaultGrace, time.Duration(u.racks*rack.Trays)*time.Second/5))
	if u.lab.LeaseInterval >= u.lab.Grace {
		return s, fmt.Errorf("--lease-interval must be shorter than the grace period of %s, or every node is taken for dead", u.lab.Grace)
	}
	u.lab.Inert, u.lab.Progress, u.inert.TraysPerRack = u.inert.Count > 0, u.stderr, rack.Trays
	return s, nil
}

func (u *up) run(ctx context.Context, s scenario.Scenario) (code int, err error) {
	ctx, stop := signal.NotifyContext(ctx, stopSignals...)
	defer stop()
	began := time.Now()
	fmt.Fprintln(u.stderr, "Starting the lab")
	l, err := lab.Start(ctx, u.lab)
	if err != nil {
		return 0, interrupted(ctx, err)
	}
	defer l.Stop()
	config, args, err := u.populate(ctx, l, s)
	if err == nil {
		err = u.writeFiles(l, config)
	}
	if err != nil {
		return 0, interrupted(ctx, err)
	}
	stopRepairs, err := serveRepairs(l, u.lab.Dir)
	if err != nil {
		return 0, err
	}
	defer stopRepairs()
	ready := fmt.Sprintf("Lab ready in %.0fs: %d nodes, scenario %s\n", time.Since(began).Seconds(), len(config.Inventory), s.Name)
	if len(u.command) > 0 {
		fmt.Fprint(u.stderr, ready) // Standard output is the command's.
		return u.runCommand()
	}
	fmt.Fprintf(u.stdout, "%s  rejoin run %s --config %s\n", ready, strings.Join(args, " "), filepath.Join(u.lab.Dir, lab.ConfigFile))
	if s.Needs != "" {
		fmt.Fprintf(u.stdout, "For this scenario, %s.\n", s.Needs)
	}
	fmt.Fprintln(u.stdout, "Ctrl-C stops it.")
	for l.Err() == nil && lab.Pause(ctx, time.Second) == nil {
		continue
	}
	return 0, l.Err()
}

func interrupted(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return errors.New("stopped before it was ready")
	}
	return err
}

// populate builds the racks, and returns the configuration and the arguments of a first run.
func (u *up) populate(ctx context.Context, l *lab.Lab, s scenario.Scenario) (lab.Config, []string, error) {
	if u.lab.Inert {
		config, err := l.AddInertNodes(ctx, u.inert)
		return config, []string{firstTray, "--dry-run"}, err
	}
	first, err := l.AddRack(ctx, s.Rack)
	if err != nil {
		return lab.Config{}, nil, err
	}
	if err := first.AddNeighbours(ctx, u.racks-1, lab.RackSpec{Trays: s.Rack.Trays, Timing: s.Rack.Timing}); err != nil {
		return lab.Config{}, nil, err
	}
	err = s.Stage(ctx, first)
	return s.Config(first), s.Args(first), err
}

func (u *up) writeFiles(l *lab.Lab, config lab.Config) error {
	access := l.Admin()
	if u.resourceAPI != "" {
		proxy, err := l.NewProxy(controlplane.Hidden{ResourceAPI: u.resourceAPI})
		if err != nil {
			return err
		}
		access = proxy.Admin()
	}
	return errors.Join(access.WriteKubeconfig(filepath.Join(u.lab.Dir, lab.KubeconfigFile)), config.Write(u.lab.Dir))
}

// runCommand passes signals on and waits, since the command may need the lab to clean up.
func (u *up) runCommand() (int, error) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, stopSignals...)
	defer signal.Stop(signals)
	cmd := exec.Command(u.command[0], u.command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, u.stdout, u.stderr
	process, err := child.Start(cmd)
	if err != nil {
		return 0, err
	}
	for {
		select {
		case <-process.Done():
			return process.ExitCode(), nil
		case sig := <-signals:
			// A terminal has sent its Ctrl-C to the command already.
			if sig != os.Interrupt || !term.IsTerminal(int(os.Stdin.Fd())) {
				process.Signal(sig)
			}
		}
	}
}
