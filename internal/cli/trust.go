package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/bmc"
	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/render"
	"github.com/rejoin/rejoin/internal/render/view"
	"github.com/rejoin/rejoin/internal/seq"
)

func (a *app) trustCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "trust [NODE...]",
		Short: "List the BMCs' certificates that are not trusted yet, and store them",
		Long: `List the certificates that are not trusted yet, of the whole inventory's BMCs or of
some nodes'. Ask once, and store them in bmc.known_file. It sends no password and
needs no cluster.

A BMC has to show its stored certificate from then on. One that has changed is
replaced only if its node is named. A fingerprint in the inventory is never replaced.

-o takes text or json. Exits 3 if a changed certificate is left, and 5 if a BMC
does not answer or is not the inventory's; the others are stored all the same.`,
		Example: `  rejoin trust
  rejoin trust 'gb200-r1-[01-04]' --yes`,
		Args: cobra.ArbitraryArgs,
		RunE: a.configured(func(ctx context.Context, args []string) error {
			var named nodeList
			for _, arg := range args {
				if err := named.Set(arg); err != nil {
					return err
				}
			}
			if len(named) == 0 && len(args) > 0 {
				return errors.New("NODE is empty\nhint: name a node, or leave it out for all")
			}
			return a.trust(ctx, named)
		}),
	}
}

// A greeting is what one BMC showed, and what became of that.
type greeting struct {
	Nodes       []string  `json:"nodes"`
	Address     string    `json:"address"`
	Found       bmc.Trust `json:"found,omitempty"`
	Fingerprint string    `json:"fingerprint,omitempty"`
	Was         string    `json:"was,omitempty"`
	Subject     string    `json:"subject,omitempty"`
	Stored      bool      `json:"stored"`
	Error       string    `json:"error,omitempty"`
	Fix         string    `json:"fix,omitempty"`

	host string
}

func (g greeting) storable() bool { return g.Found != bmc.Trusted && g.Error == "" }

func (a *app) trust(ctx context.Context, named []string) error {
	if err := a.textOrJSON(); err != nil {
		return err
	}
	a.printed = true // a run's report would be no answer
	entries, err := a.entriesToTrust(named)
	if err != nil {
		return err
	}
	all, err := a.greet(ctx, entries, len(named) > 0)
	if err != nil {
		return err
	}
	offered := seq.Filter(all, greeting.storable)
	// Whoever is asked has to see the list, wherever the result goes.
	if asks := len(offered) > 0 && !a.yes && !a.dryRun; asks {
		listCertificates(a.live, all)
	} else if a.printer.Format == render.Text {
		listCertificates(a.stdout, all)
	}
	if len(offered) > 0 && !a.dryRun {
		if err := a.store(ctx, offered); err != nil {
			return err
		}
		for i, g := range all {
			all[i].Stored = g.storable()
		}
	}
	return a.printTrusted(all)
}

// entriesToTrust are those of the named nodes, or else of all, whose BMC has a certificate.
func (a *app) entriesToTrust(named []string) ([]inventory.Entry, error) {
	nodes, err := inventory.Load(a.config.Inventory)
	if err != nil {
		return nil, err
	}
	for _, warning := range nodes.Warnings() {
		a.say("warning: %s", warning)
	}
	var entries []inventory.Entry
	for _, name := range named {
		entry, listed := nodes.Lookup(name)
		if !listed {
			return nil, fmt.Errorf("the inventory has no node %s, so nothing was changed\nhint: check the name against %s", name, fromHere(a.config.Inventory))
		}
		entries = append(entries, entry)
	}
	if len(named) == 0 {
		entries = nodes.Entries()
	}
	if len(a.config.RebootCommand) > 0 {
		a.say("reboot_command is set, so no BMC is ever asked")
		return nil, nil
	}
	addressed := seq.Filter(entries, func(e inventory.Entry) bool { return e.BMC != nil })
	if len(addressed) == 0 {
		return nil, fmt.Errorf("the inventory has no BMC address for %s\nhint: paste the addresses into the bmc column of %s", view.Nodes(seq.Map(entries, nodeOf)), fromHere(a.config.Inventory))
	}
	plain := func(e inventory.Entry) bool { return e.BMC.Scheme == "http" }
	a.warnOfNodes(seq.Map(seq.Filter(entries, func(e inventory.Entry) bool { return e.BMC == nil && !e.OutsideNVLink }), nodeOf), "no BMC address")
	a.warnOfNodes(seq.Map(seq.Filter(addressed, plain), nodeOf), "plain http, which has no certificate")
	return slices.DeleteFunc(addressed, plain), nil
}

// greet asks each BMC once, and many at a time.
func (a *app) greet(ctx context.Context, entries []inventory.Entry, mayReplace bool) ([]greeting, error) {
	driver, err := bmc.New(a.config)
	if err != nil {
		return nil, err
	}
	bmcs := seq.Group(entries, func(e inventory.Entry) [2]string { return [2]string{e.BMC.Host, e.Fingerprint} })
	all := make([]greeting, len(bmcs))
	var group errgroup.Group
	group.SetLimit(64)
	for i, rows := range bmcs {
		group.Go(func() error {
			cert, err := driver.Certificate(ctx, rows[0])
			g := greeting{
				Nodes: seq.Distinct(rows, nodeOf), Address: rows[0].BMC.String(), host: rows[0].BMC.Host,
				Found: cert.Trust, Fingerprint: cert.Fingerprint, Was: cert.Was, Subject: cert.Subject,
			}
			if failure, ok := errors.AsType[*bmc.Error](err); ok {
				g.Error, g.Fix, err = failure.Message, failure.Fix, nil
			} else if cert.Trust == bmc.Changed && !mayReplace {
				g.Error = fmt.Sprintf("BMC %s has changed its certificate, and the stored one stays", g.Address)
				g.Fix = "if it was renewed or the BMC replaced, run " + a.nextCommand("trust", rows[0].Node)
			}
			all[i] = g
			return err
		})
	}
	if err := group.Wait(); err != nil || ctx.Err() == nil {
		return all, err
	}
	return nil, trouble{api.Finding{Reason: api.Cancelled, Message: "interrupted, so nothing was changed"}}
}

func listCertificates(w io.Writer, all []greeting) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for i, g := range seq.Filter(all, func(g greeting) bool { return g.Found == bmc.Untrusted || g.Found == bmc.Changed }) {
		if i == 0 {
			fmt.Fprintln(table, "NODE\tBMC\tSHA-256\tSUBJECT")
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", view.Nodes(g.Nodes), render.Clean(g.host), g.Fingerprint, render.Clean(g.Subject))
		if g.Was != "" {
			fmt.Fprintf(table, "\tCHANGED from\t%s\n", g.Was)
		}
	}
	_ = table.Flush() // The result is written after it, and fails the same way.
}

// store keeps the fingerprints that were shown, whatever the BMCs have by the time of the answer.
func (a *app) store(ctx context.Context, offered []greeting) error {
	if err := a.confirm(ctx, fmt.Sprintf("Trust %s? Each BMC that shows its own will be sent its password.", view.Plural(len(offered), "certificate"))); err != nil {
		return err
	}
	known := inventory.Known{}
	for _, g := range offered {
		known[g.host] = g.Fingerprint
	}
	if err := known.Store(a.config.BMC.KnownFile); err != nil {
		return fmt.Errorf("%w\nhint: name a file that you can write in bmc.known_file", err)
	}
	return nil
}

func (a *app) printTrusted(all []greeting) error {
	failed := seq.Filter(all, func(g greeting) bool { return g.Error != "" })
	offered := len(seq.Filter(all, greeting.storable))
	var err error
	if a.printer.Format == render.JSON {
		err = a.printJSON(struct {
			Success   bool       `json:"success"`
			KnownFile string     `json:"known_file"`
			BMCs      []greeting `json:"bmcs"`
		}{len(failed) == 0, a.config.BMC.KnownFile, all})
	} else {
		for _, g := range failed {
			fmt.Fprintf(a.stdout, "%s: %s\n  hint: %s\n", view.Nodes(g.Nodes), render.Clean(g.Error), render.Clean(g.Fix))
		}
		verb := "stored"
		if a.dryRun {
			verb = "would store"
		}
		_, err = fmt.Fprintf(a.stdout, "%s %s in %s; %d trusted already, %d left untrusted\n",
			verb, view.Plural(offered, "certificate"), render.Clean(fromHere(a.config.BMC.KnownFile)), len(all)-offered-len(failed), len(failed))
	}
	switch {
	case err != nil || len(failed) == 0:
		return err
	case slices.ContainsFunc(failed, func(g greeting) bool { return g.Found == "" }):
		return a.exit(api.Error, "")
	}
	return a.exit(api.Blocked, "")
}
