// Package cli is the rejoin command. Each subcommand has its file.
//
// A command's result goes to stdout, and nothing else does: plans, progress
// and logs go to stderr. Whatever has to be cleaned up is the workflow's job,
// since a command can be killed. Only `check --probe` cleans up by itself, and
// `rejoin clean` finishes that.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/render"
	"github.com/rejoin/rejoin/starter"
)

const badUsage = 2

// Main runs a command line and returns its exit code.
func Main(args []string) int {
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	root := a.root()
	root.SetArgs(args)
	harness := formatIn(args) == render.ISVCTL
	if harness {
		root.SetOut(a.stderr)
		root.PersistentPreRunE = requireVerdict
	}
	cmd, err := root.ExecuteContextC(context.Background())
	a.close()
	if err == nil && harness && !a.printed {
		err = errNoVerdict
	}
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	return a.explain(cmd, args, err)
}

// To NVIDIA's harness, a step that exits 0 without a result is no failure.
var errNoVerdict = errors.New("this command line gives no verdict, so it has nothing to print as isvctl\nhint: use -o text or -o json")

func requireVerdict(cmd *cobra.Command, _ []string) error {
	if slices.Contains([]string{"check", "run", "reboot", "qualify", "report", "resume", "cancel", "clean"}, cmd.Name()) {
		return nil
	}
	return errNoVerdict
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "rejoin",
		Short: "Certify that a rebooted node rejoins its NVIDIA compute domain unaided",
		Long: `rejoin reboots one member of an idle NVIDIA ComputeDomain out of band, and
certifies that it rejoins a ready domain for the same workload with no human
help: test SDN20-02.

Exit codes: 0 pass, 1 fail, 2 bad usage, 3 blocked or incomplete, 4 skipped, 5 error.`,
		Example: `  rejoin check gb200-r1-01
  rejoin run gb200-r1-01`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nhint: see `%s --help`", err, cmd.CommandPath())
	})
	f := root.PersistentFlags()
	f.String("config", "", "configuration file (default $REJOIN_CONFIG, or ./rejoin.yaml if there is one)")
	f.String("kubeconfig", "", "kubeconfig file (default as for kubectl)")
	f.String("context", "", "kubeconfig context")
	f.String("inventory", "", "CSV or YAML file that maps nodes to BMCs (default inventory.csv)")
	f.String("state-dir", "", "folder for runs and reports (default ~/.local/state/rejoin)")
	f.String("temporal-address", "", "HOST:PORT of a Temporal cluster (default: the embedded server)")
	f.StringP("output", "o", string(render.Text), "format of the result: text, json, junit, html or isvctl; for fleet, csv or prometheus too")
	f.BoolVarP(&a.yes, "yes", "y", false, "go ahead without asking")
	f.BoolVar(&a.dryRun, "dry-run", false, "print the plan and change nothing")
	f.DurationVar(&a.wait, "wait", 0, "stop following after this long: print the result so far and exit 5")

	narrowHelp(root)
	defer a.watchForRepeats(root)
	root.AddCommand(
		a.initCommand(), a.trustCommand(),
		a.checkCommand(), a.runCommand(), a.qualifyCommand(), a.fleetCommand(), a.rebootCommand(),
		a.workerCommand(), a.statusCommand(), a.reportCommand(), a.bundleCommand(),
		a.pauseCommand(), a.resumeCommand(), a.cancelCommand(), a.cleanCommand(), a.maintainCommand(),
		a.backgroundCommand(),
		newVerifyHostCommand(), a.versionCommand(),
	)
	return root
}

// takes demands the named arguments. One in brackets may be left out.
func takes(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		required := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return strings.HasPrefix(name, "[") })
		switch {
		case len(args) < len(required):
			return fmt.Errorf("%s is missing\nhint: %s", required[len(args)], cmd.UseLine())
		case len(args) > len(names):
			return fmt.Errorf("%q is one argument too many\nhint: %s", args[len(names)], cmd.UseLine())
		}
		return nil
	}
}

// A trouble is an error that is not the user's doing. Any other is bad usage.
type trouble struct{ api.Finding }

func (t trouble) Error() string {
	return strings.TrimSuffix(t.Message+"\nhint: "+t.Fix, "\nhint: ")
}

// troubleOf takes an invalid request for bad usage.
func troubleOf(f api.Finding) error {
	if f.Reason == api.InvalidRequest {
		return errors.New(trouble{f}.Error())
	}
	return trouble{f}
}

func temporalTrouble(err error) error {
	if errors.Is(err, starter.ErrUnreadable) {
		return trouble{api.Finding{Reason: api.EvidenceUnavailable, Message: err.Error(), Fix: "use a rejoin at least as new as the run's worker"}}
	}
	return trouble{api.Finding{Reason: api.TemporalUnreachable, Message: err.Error()}}
}

// explain reports an error that left a command without a result.
func (a *app) explain(cmd *cobra.Command, args []string, err error) int {
	for i, line := range strings.Split(strings.TrimSpace(err.Error()), "\n") {
		if i == 0 {
			line = "rejoin: " + line
		}
		fmt.Fprintln(a.stderr, render.Clean(strings.ReplaceAll(line, "\t", "  ")))
	}
	cause, code := api.Finding{Reason: api.InvalidRequest, Message: err.Error()}, badUsage
	if t, ok := errors.AsType[trouble](err); ok {
		cause, code = t.Finding, t.Reason.Verdict().ExitCode()
	}
	// A harness reads stdout whatever happened, and a script does for every verdict.
	if format := formatIn(args); !a.printed && (format == render.ISVCTL || format == render.JSON && code != badUsage) {
		report := finding.Stopped(api.NewReport("", nodeIn(cmd)), []api.Finding{cause})
		if err := (render.Printer{W: a.stdout, Format: format}).Report(report); err != nil && !errors.Is(err, io.ErrClosedPipe) {
			fmt.Fprintln(a.stderr, "rejoin:", err)
		}
	}
	return code
}

// formatIn finds -o on a command line that cobra may have given up on.
func formatIn(args []string) (format render.Format) {
	for i, arg := range args {
		if arg == "--" {
			break
		}
		for _, flag := range []string{"--output=", "-o=", "--output", "-o", "-yo"} {
			if value, ok := strings.CutPrefix(arg, flag); ok {
				if value == "" && i+1 < len(args) {
					value = args[i+1]
				}
				format, _ = render.ParseFormat(value)
				break
			}
		}
	}
	return format
}

func nodeIn(cmd *cobra.Command) string {
	if cmd != nil && strings.Contains(cmd.Use, "NODE") {
		return cmd.Flags().Arg(0)
	}
	return ""
}
