package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/rejoin/rejoin/internal/render"
	"github.com/rejoin/rejoin/internal/version"
)

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			build := struct {
				Version  string `json:"version"`
				Go       string `json:"go"`
				Platform string `json:"platform"`
			}{version.String(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			output, _ := cmd.Flags().GetString("output")
			format, err := render.ParseFormat(output)
			if err != nil {
				return err
			}
			if format != render.Text {
				return a.printJSON(build)
			}
			_, err = fmt.Fprintf(a.stdout, "rejoin %s (%s, %s)\n", build.Version, build.Go, build.Platform)
			return err
		},
	}
}
