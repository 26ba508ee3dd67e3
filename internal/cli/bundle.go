package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/bmc"
	"github.com/rejoin/rejoin/internal/bundle"
	"github.com/rejoin/rejoin/internal/evidence"
	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/render"
	"github.com/rejoin/rejoin/internal/render/view"
	"github.com/rejoin/rejoin/internal/seq"
)

func (a *app) bundleCommand() *cobra.Command {
	var file string
	var anonymize bool
	cmd := &cobra.Command{
		Use:   "bundle ID [NODE]",
		Short: "Pack the evidence of a failure for a vendor or a bug report",
		Long: `Pack a run's report, logs, objects and BMC readings into one archive, with a page
for the hardware's vendor and the DRA driver's bug report filled in. Of a campaign,
pack every tray that did not pass, or NODE alone. ID may be "latest". The evidence
is in the state folder of the worker that ended the run. Nothing is uploaded.`,
		Example: `  rejoin bundle latest --file failed.tar.gz
  rejoin bundle latest gb200-r1-07 --anonymize --file public.tar.gz`,
		Args: takes("ID", "[NODE]"),
		RunE: a.configured(func(ctx context.Context, args []string) error {
			b, err := a.toBundle(ctx, args)
			if err != nil {
				return err
			}
			b.Anonymize = anonymize
			if file == "" {
				file = b.Name()
			}
			return a.pack(b, file)
		}),
	}
	cmd.Flags().StringVar(&file, "file", "", "the .tar.gz to write, or - for stdout (default: named for the run)")
	cmd.Flags().BoolVar(&anonymize, "anonymize", false, "replace names, addresses and serials with aliases, for a public issue")
	return cmd
}

func (a *app) toBundle(ctx context.Context, args []string) (bundle.Bundle, error) {
	id, result, err := a.lookUpHere(ctx, args[0])
	b := bundle.Bundle{Campaign: result.Campaign, Settings: a.config.Values()}
	if err == nil && result.Window != nil {
		err = fmt.Errorf("%s is a maintenance window, which tests nothing and keeps no evidence\nhint: `rejoin status` lists the runs", id)
	} else if err == nil && len(args) > 1 {
		result, err = a.trayOf(id, result, args[1])
	}
	if err != nil {
		return b, err
	}
	b.Report = result.Report
	b.Open = func(kept string) (evidence.Case, error) { return evidence.Open(a.state.Evidence(kept)) }

	// A bundle can be made where there is no inventory, and then no password to look for.
	var own []inventory.Entry
	if nodes, err := inventory.Load(a.config.Inventory); err == nil {
		b.Inventory = nodes.Entries()
		own = seq.Map(b.Trays(), func(r api.Report) inventory.Entry {
			entry, _ := nodes.Lookup(r.NodeID)
			return entry
		})
	} else if _, absent := os.Stat(a.config.Inventory); absent == nil {
		a.say("warning: the inventory cannot be read, so its names and passwords are not looked for: %s", firstLine(err))
	}
	driver, err := bmc.New(a.config)
	if err == nil {
		b.Secrets = driver.Secrets(own...)
	}
	return b, err
}

func (a *app) pack(b bundle.Bundle, file string) (err error) {
	var manifest bundle.Manifest
	write := func(w io.Writer) (err error) {
		manifest, err = b.Write(w)
		return err
	}
	switch {
	case a.dryRun:
		err = write(io.Discard)
	case file != "-":
		err = replaceBundle(file, write)
	case isTerminal(a.stdout):
		err = errors.New("a bundle is no text for a terminal\nhint: name a file with --file, or redirect the output")
	default:
		err = write(a.stdout)
	}
	if err != nil {
		return err
	}
	a.tellOf(manifest, file)
	switch {
	case file == "-" && !a.dryRun:
	case a.printer.Format == render.JSON:
		err = a.printJSON(manifest)
	default:
		_, err = fmt.Fprintln(a.stdout, render.Clean(file))
	}
	return err
}

func (a *app) tellOf(m bundle.Manifest, file string) {
	packed := seq.Filter(m.Files, func(f bundle.File) bool { return f.SHA256 != "" })
	if a.dryRun {
		a.say("%s would hold %s; nothing was written", file, view.Plural(len(packed)+1, "file"))
	} else {
		a.say("packed %s; begin with README.md", view.Plural(len(packed)+1, "file"))
	}
	unread := seq.Filter(m.Files, func(f bundle.File) bool { return f.Status.Lacking() })
	for _, alike := range seq.Group(unread, func(f bundle.File) evidence.Status { return f.Status }) {
		a.say("warning: %s %s, such as %s: %s", view.Plural(len(alike), "reading"), alike[0].Status, alike[0].Path, alike[0].Detail)
	}
	for _, alike := range seq.Group(m.Elsewhere, func(r api.Report) string { return r.Evidence.KeptOn }) {
		a.say("warning: %s lacks the logs and objects of %s; unless newer ones have taken their place, run this command with the state folder of the worker on %s",
			a.config.StateDir, phrase.List(seq.Map(alike, func(r api.Report) string { return r.NodeID })), alike[0].Evidence.KeptOn)
	}
}

// replaceBundle writes all or nothing, and over no file but a bundle or an empty one.
func replaceBundle(file string, write func(io.Writer) error) error {
	if info, err := os.Stat(file); err == nil && (!info.Mode().IsRegular() || info.Size() > 0 && !isBundle(file)) {
		return fmt.Errorf("%s exists and is no bundle, so it was left alone\nhint: name another file with --file", file)
	}
	draft, err := os.CreateTemp(filepath.Dir(file), ".rejoin-bundle-")
	if err != nil {
		return fmt.Errorf("%s cannot be written: %w\nhint: give --file a name in a folder that exists, and is yours", file, errors.Unwrap(err))
	}
	defer os.Remove(draft.Name())
	if err = errors.Join(write(draft), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), file)
	}
	if err != nil {
		return trouble{api.Finding{Reason: api.EvidenceUnavailable, Message: file + " was not written: " + err.Error(), Fix: "make room, or name another file with --file"}}
	}
	return nil
}

func isBundle(file string) bool {
	f, err := os.Open(file)
	if err != nil {
		return false
	}
	defer f.Close()
	return bundle.Is(f)
}
