// Package command is the command line of rejoin-lab.
package command

import (
	"errors"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/rejoin/rejoin/internal/lab/scenario"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// exit ends the program with a code, and with a message if it has one.
type exit struct {
	code int
	err  error
}

func (e exit) Error() string { return fmt.Sprint(e.err) }

// Main runs rejoin-lab and returns its exit code.
func Main(args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "rejoin-lab",
		Short:         "A simulated GB200 cluster on a real Kubernetes control plane",
		SilenceErrors: true, SilenceUsage: true,
	}
	root.AddCommand(upCommand(), repairCommand(), scenariosCommand())
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.Execute()
	if err == nil {
		return 0
	}
	end := exit{exitUsage, err}
	errors.As(err, &end)
	if end.err != nil {
		fmt.Fprintln(stderr, "rejoin-lab:", end.err)
	}
	return end.code
}

func scenariosCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "scenarios",
		Short: "List the scenarios, each with its right result",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "NAME\tRIGHT RESULT\tWHAT HAPPENS")
			for _, s := range scenario.All() {
				fmt.Fprintf(table, "%s\t%s\t%s\n", s.Name, s.Want, s.Summary)
			}
			return table.Flush()
		},
	}
}
