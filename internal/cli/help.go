package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Every command accepts all the global flags, so that a script can give each
// the same ones. Its help shows those that it uses.

const (
	ofCluster  = "config kubeconfig context"
	ofSite     = ofCluster + " inventory"
	ofTemporal = " state-dir temporal-address"

	plainFormats  = "text or json"
	stepFormats   = "text, json or isvctl"
	reportFormats = "text, json, junit, html or isvctl"
)

// usage has the global flags that each command uses, and what its --output takes, if it has one.
var usage = map[string]struct{ flags, formats string }{
	"check":       {ofSite + " dry-run", stepFormats},
	"run":         {ofSite + ofTemporal + " yes dry-run wait", reportFormats},
	"qualify":     {ofSite + ofTemporal + " yes dry-run wait", reportFormats},
	"fleet":       {ofSite, "text, json, csv, html or prometheus"},
	"reboot":      {ofSite + ofTemporal + " yes dry-run wait", reportFormats},
	"worker":      {ofSite + ofTemporal, ""},
	"status":      {ofCluster + ofTemporal, "text or json; with ID, junit or html too"},
	"report":      {ofCluster + ofTemporal, reportFormats},
	"bundle":      {ofCluster + ofTemporal + " dry-run", plainFormats},
	"init":        {ofSite + ofTemporal + " dry-run", plainFormats},
	"trust":       {"config inventory yes dry-run", plainFormats},
	"pause":       {ofCluster + ofTemporal + " dry-run", ""},
	"resume":      {ofSite + ofTemporal + " dry-run wait", reportFormats},
	"cancel":      {ofSite + ofTemporal + " dry-run wait", reportFormats},
	"clean":       {ofCluster + ofTemporal + " dry-run", stepFormats},
	"maintain":    {ofSite + ofTemporal + " dry-run wait", plainFormats},
	"verify-host": {ofCluster, plainFormats},
	"version":     {"", plainFormats},
}

// narrowHelp has each command's help leave out the global flags that it does not use.
func narrowHelp(root *cobra.Command) {
	help := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		if cmd != root {
			defer showOnlyUsed(cmd)()
		}
		help(cmd, args)
	})
}

// showOnlyUsed changes flags that all commands share, so it has to be undone.
func showOnlyUsed(cmd *cobra.Command) (undo func()) {
	used, global := usage[cmd.Name()], cmd.Root().PersistentFlags()
	output := global.Lookup("output")
	general := output.Usage
	global.VisitAll(func(f *pflag.Flag) { f.Hidden = !slices.Contains(strings.Fields(used.flags), f.Name) })
	output.Hidden, output.Usage = used.formats == "", "format of the result: "+used.formats
	return func() {
		global.VisitAll(func(f *pflag.Flag) { f.Hidden = false })
		output.Usage = general
	}
}
