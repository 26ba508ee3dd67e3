package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/render"
	"github.com/rejoin/rejoin/internal/render/view"
	"github.com/rejoin/rejoin/internal/seq"
	"github.com/rejoin/rejoin/internal/textfile"
)

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Draft the configuration, the inventory and the passwords file from the cluster",
		Long: `Read the cluster, and draft three files here, or beside --config:

  rejoin.yaml        names this cluster's context, and the other two
  inventory.csv      a row for each node of an NVLink clique; each clique is a rack
  bmc-passwords.csv  the same rows, for you alone to read

Paste the BMCs' addresses into the second and their passwords into the third.
A file that is there already is kept as it is. -o takes text or json.`,
		Example: `  rejoin init
  rejoin init --context hall-2 --config hall-2/rejoin.yaml`,
		Args: takes(),
		RunE: a.configured(func(ctx context.Context, _ []string) error { return a.draftFiles(ctx) }),
	}
}

// A draft is one file, and what became of it.
type draft struct {
	Path    string `json:"path"`
	Existed bool   `json:"existed"`
	Written bool   `json:"written"`

	text string
	mode fs.FileMode
	next string // what is left to do in it
}

func (a *app) draftFiles(ctx context.Context) error {
	if err := cmp.Or(a.textOrJSON(), a.openSite()); err != nil {
		return err
	}
	a.printed = true // a run's report would be no answer
	cluster, entries, err := a.findTrays(ctx)
	if err != nil {
		return err
	}
	if path := a.config.Inventory; !exists(path) && inventory.NamedAsYAML(path) {
		return fmt.Errorf("an inventory is drafted as CSV, which %s would not be read as, so nothing was written\nhint: name a .csv file with --inventory", path)
	}
	drafts := a.drafts(cluster, entries)
	for i := range drafts {
		if err := drafts[i].write(a.dryRun); err != nil {
			return fmt.Errorf("%s cannot be written: %w\nhint: work in a folder of your own, or name one with --config", drafts[i].Path, err)
		}
	}
	if a.printer.Format == render.JSON {
		return a.printJSON(struct {
			Success bool    `json:"success"`
			Nodes   int     `json:"nodes"`
			Files   []draft `json:"files"`
		}{true, len(entries), drafts})
	}
	for _, d := range drafts {
		fmt.Fprintln(a.stdout, render.Clean(d.String()))
	}
	if !a.dryRun {
		a.say("then: %s, and %s", a.nextCommand("trust"), a.nextCommand("check"))
	}
	return nil
}

// findTrays goes by the inventory if there is one, so that the passwords file has its rows.
func (a *app) findTrays(ctx context.Context) (api.Cluster, []inventory.Entry, error) {
	cluster, err := a.site.Cluster.Identity(ctx)
	var survey kube.Survey
	if err == nil {
		survey, err = a.site.Cluster.SurveyNodes(ctx)
	}
	if err != nil {
		return cluster, nil, troubleOf(a.site.Explain(err)[0])
	}
	entries := inventory.Draft(survey.Cliques)
	if listed, err := inventory.Load(a.config.Inventory); err == nil {
		a.warnOfNodes(seq.Filter(seq.Map(entries, nodeOf), func(node string) bool { _, ok := listed.Lookup(node); return !ok }), "in a clique, but not in the inventory")
		return cluster, listed.Entries(), nil
	} else if !errors.Is(err, fs.ErrNotExist) {
		return cluster, nil, err
	}
	if len(entries) == 0 {
		return cluster, nil, trouble{api.Finding{
			Reason: api.NotNVLink, Message: fmt.Sprintf("no node of %s has the label %s, so nothing was written", view.Cluster(cluster), kube.CliqueLabel),
			Fix: "check --context, and that GPU feature discovery runs on the trays",
		}}
	}
	var unlabelled []string
	for name, n := range survey.Nodes {
		if n.GPUs > 0 && n.Clique() == "" {
			unlabelled = append(unlabelled, name)
		}
	}
	a.warnOfNodes(unlabelled, "left out, with GPUs but without the label "+kube.CliqueLabel)
	return cluster, entries, nil
}

func nodeOf(e inventory.Entry) string { return e.Node }

func (a *app) warnOfNodes(nodes []string, what string) {
	if len(nodes) > 0 {
		a.say("warning: %s: %s", what, view.Nodes(slices.Sorted(slices.Values(nodes))))
	}
}

func (a *app) drafts(cluster api.Cluster, entries []inventory.Entry) []draft {
	passwordsFile := a.config.BMC.PasswordsFile
	if !exists(a.config.File) {
		passwordsFile = cmp.Or(passwordsFile, filepath.Join(filepath.Dir(a.config.File), "bmc-passwords.csv"))
	}
	// Names of nodes and cliques hold nothing that CSV would quote.
	rows := func(row func(inventory.Entry) string) string { return strings.Join(seq.Map(entries, row), "") }
	racks := seq.Set(seq.Map(entries, func(e inventory.Entry) string { return e.Rack }))
	drafts := []draft{{
		Path: a.config.Inventory, mode: 0o644,
		text: "node,bmc,rack\n" + rows(func(e inventory.Entry) string { return e.Node + ",," + e.Rack + "\n" }),
		next: fmt.Sprintf("%s in %s; paste each BMC's address", view.Plural(len(entries), "node"), view.Plural(len(racks), "rack")),
	}}
	if passwordsFile != "" { // or else a configuration is there that has no use for it
		drafts = append(drafts, draft{
			Path: passwordsFile, mode: 0o600,
			text: "node,password\n" + rows(func(e inventory.Entry) string { return e.Node + ",\n" }),
			next: "paste each BMC's password",
		})
	}
	return append(drafts, draft{
		Path: a.config.File, mode: 0o644, text: a.draftConfig(cluster, passwordsFile),
		next: fmt.Sprintf("for %s, and the BMC account %s", view.Cluster(cluster), a.config.BMC.Username),
	})
}

// draftConfig keeps what the command line has said, so that no later one need repeat it.
func (a *app) draftConfig(cluster api.Cluster, passwordsFile string) string {
	var text strings.Builder
	set := func(key, value string) {
		if value != "" {
			fmt.Fprintf(&text, "%s: %q\n", key, value)
		}
	}
	dir := filepath.Dir(a.config.File)
	set("kubeconfig", shortPath(dir, a.config.Kubeconfig))
	set("context", cluster.Context)
	set("inventory", shortPath(dir, a.config.Inventory))
	if _, chosen := a.config.Choice("state_dir"); chosen {
		set("state_dir", shortPath(dir, a.config.StateDir))
	}
	if address := a.config.Temporal.Address; address != "" {
		set("temporal:\n  address", address)
	}
	text.WriteString("bmc:\n  # The account of each node whose row names no username.\n")
	set("  username", a.config.BMC.Username)
	set("  passwords_file", shortPath(dir, passwordsFile))
	return text.String()
}

// shortPath is relative if the file is under dir.
func shortPath(dir, file string) string {
	if relative, err := filepath.Rel(dir, file); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return file
}

func fromHere(file string) string {
	dir, _ := os.Getwd()
	return shortPath(dir, file)
}

func exists(file string) bool {
	_, err := os.Lstat(file)
	return err == nil
}

func (d *draft) write(dryRun bool) error {
	if d.Existed = exists(d.Path); d.Existed || dryRun {
		return nil
	}
	err := cmp.Or(os.MkdirAll(filepath.Dir(d.Path), 0o755), textfile.Create(d.Path, d.text, d.mode))
	d.Written = err == nil
	return err
}

func (d draft) String() string {
	switch {
	case d.Existed:
		return fmt.Sprintf("kept %s, which exists already", fromHere(d.Path))
	case d.Written:
		return fmt.Sprintf("wrote %s: %s", fromHere(d.Path), d.next)
	}
	return fmt.Sprintf("would write %s: %s", fromHere(d.Path), d.next)
}

// nextCommand is one that finds the same files as this one.
func (a *app) nextCommand(words ...string) string {
	for _, name := range []string{"config", "inventory"} {
		if f := a.flags.Lookup(name); f.Changed {
			words = append(words, "--"+name, f.Value.String())
		}
	}
	return "`rejoin " + strings.Join(seq.Map(words, phrase.Word), " ") + "`"
}
