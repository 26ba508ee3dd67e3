// Package bundle packs what is known of a run into one archive, for people who
// have no access to its cluster: a hardware vendor, or the driver's maintainers.
//
// It reads the report and the state folder, and asks nobody. Whatever is
// missing becomes a line of the manifest, and never a failed bundle.
package bundle

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/evidence"
	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/redact"
	"github.com/rejoin/rejoin/internal/render"
	"github.com/rejoin/rejoin/internal/render/view"
	"github.com/rejoin/rejoin/internal/seq"
)

// Bundle is what to pack: a run, or a campaign, or with both one of its trays.
type Bundle struct {
	Report   *api.Report
	Campaign *api.Campaign
	// Open reads what a report says has been kept.
	Open func(kept string) (evidence.Case, error)
	// Settings is the configuration, by key.
	Settings map[string]string
	// Secrets were taken out when the evidence was read, and are once more.
	Secrets   redact.Secrets
	Anonymize bool
	// Inventory tells of further names to replace.
	Inventory []inventory.Entry
}

// Trays are those whose evidence goes in: of a campaign, each that did not pass.
func (b Bundle) Trays() []api.Report {
	if b.Report != nil {
		return []api.Report{*b.Report}
	}
	return seq.Filter(b.Campaign.Nodes, func(r api.Report) bool { return view.OfReport(r).Verdict != api.Pass })
}

// Write streams the bundle as a .tar.gz. It holds one tray in memory at a time.
func (b Bundle) Write(w io.Writer) (Manifest, error) {
	p := packer{Bundle: b}
	if b.Anonymize {
		p.aliases = b.learn()
	}
	if b.Campaign != nil {
		p.campaign = p.cleanCampaign(*b.Campaign)
	}
	if b.Report != nil {
		report := p.cleanReport(*b.Report)
		p.archive = newArchive(w, report.RunID, report.NodeID)
		p.addTray(".", *b.Report)
	} else {
		p.archive = newArchive(w, p.campaign.RunID, "")
		p.addCampaign()
	}
	p.addSettings()
	p.Manifest.Anonymized = b.Anonymize
	return p.close()
}

// A packer adds nothing to its archive that has not been through clean.
type packer struct {
	Bundle
	*archive
	aliases  *aliases
	campaign api.Campaign
}

func (p packer) clean(text string) string { return p.aliases.apply(p.Secrets.Text(text)) }

func (p packer) cleanReport(r api.Report) api.Report {
	if p.Anonymize {
		r = withoutPeople(r)
	}
	return render.Rewritten(r, p.clean)
}

func (p packer) cleanCampaign(c api.Campaign) api.Campaign {
	if p.Anonymize {
		c.StartedBy, c.Note, c.Cluster.Context = "", "", ""
		c.Nodes, c.EarlierAttempts = seq.Map(c.Nodes, withoutPeople), seq.Map(c.EarlierAttempts, withoutPeople)
	}
	return render.Rewritten(c, p.clean)
}

// withoutPeople drops what may be any word at all, and so cannot be replaced in a text.
func withoutPeople(r api.Report) api.Report {
	r.StartedBy, r.Note, r.SavedOn, r.Evidence.KeptOn, r.Evidence.Cluster.Context = "", "", "", "", ""
	return r
}

func (p packer) addCampaign() {
	summary := campaignPage{Campaign: view.OfCampaign(p.campaign), Anonymized: p.Anonymize}
	for _, report := range p.Trays() {
		summary.Packed = append(summary.Packed, p.addTray(path.Join("trays", fileName(p.clean(report.NodeID))), report))
	}
	p.addReports(".", func(printer render.Printer) error { return printer.Campaign(p.campaign) })
	addPage(p, "README.md", "campaign.md", summary)
}

func (p packer) addTray(folder string, report api.Report) tray {
	t := tray{Run: view.OfReport(p.cleanReport(report)), Folder: folder, Anonymized: p.Anonymize, campaign: p.campaign}
	kept, err := p.open(report)
	if err != nil {
		t.Lacks = p.lack(report, err)
		p.note(File{Path: path.Join(folder, "cluster"), Status: evidence.Absent, Detail: t.Lacks})
		if report.Evidence.Kept != "" {
			p.Manifest.Elsewhere = append(p.Manifest.Elsewhere, report)
		}
	}
	for _, e := range kept.Exhibits {
		e = e.Rewritten(p.clean)
		t.kept.Exhibits = append(t.kept.Exhibits, e)
		p.addExhibit(folder, e)
	}
	p.addReports(folder, func(printer render.Printer) error { return printer.Report(t.Report) })
	p.add(File{Path: path.Join(folder, "timeline.jsonl"), Status: evidence.OK}, t.timeline())
	for _, name := range []string{"README.md", "issue.md", "hardware.md", "collect-by-hand.md"} {
		addPage(p, path.Join(folder, name), name, t)
	}
	t.kept = evidence.Case{}
	return t
}

func (b Bundle) open(report api.Report) (evidence.Case, error) {
	if report.Evidence.Kept == "" {
		return evidence.Case{}, fs.ErrNotExist
	}
	return b.Open(report.Evidence.Kept)
}

// lack says why a tray has no logs and objects.
func (p packer) lack(r api.Report, err error) string {
	switch {
	case r.Running():
		return "the run has not ended, and its evidence is kept when it does"
	case r.Success:
		return "no logs or objects are kept of a pass"
	case r.Evidence.Kept == "":
		return "no logs or objects were kept: the run ended before it had a workload or was cut short, or its worker could keep none"
	case errors.Is(err, fs.ErrNotExist):
		return "the logs and objects are not in this state folder: another worker has them, or newer ones have taken their place"
	}
	return "the logs and objects cannot be read from the state folder"
}

func (p packer) addExhibit(folder string, e evidence.Exhibit) {
	file := File{Path: path.Join(folder, path.Clean("/"+e.Path)), Status: e.Status, Detail: e.Detail, Source: e.Source, At: e.At}
	if e.Text == "" && e.Status != evidence.OK {
		p.note(file)
		return
	}
	p.add(file, e.Content())
}

func (p packer) addReports(folder string, printTo func(render.Printer) error) {
	for _, format := range []render.Format{render.JSON, render.HTML} {
		var text bytes.Buffer
		p.fail(printTo(render.Printer{W: &text, Format: format}))
		p.add(File{Path: path.Join(folder, "report."+string(format)), Status: evidence.OK}, text.Bytes())
	}
}

// telltales are the settings that may hold any word of the site's.
var telltales = []string{"automatic_managers", "maintenance.annotations", "maintenance.labels", "probe.image", "probe.image_pull_secrets"}

func (p packer) addSettings() {
	settings := render.Rewritten(p.Settings, p.clean)
	maps.DeleteFunc(settings, func(key, value string) bool {
		return value == "" || slices.Contains([]string{"bmc.username", "webhook.url", "webhook.url_file"}, key) || p.Anonymize && slices.Contains(telltales, key)
	})
	text, err := yaml.Marshal(settings)
	p.fail(err)
	p.add(File{Path: "config.yaml", Status: evidence.OK, Source: "the configuration of the command that made the bundle"}, text)
}

// Name is a file name for the bundle.
func (b Bundle) Name() string {
	p := packer{Bundle: b}
	if b.Anonymize {
		p.aliases = b.learn()
	}
	if b.Report != nil {
		return topFolder(p.clean(b.Report.RunID), p.clean(b.Report.NodeID)) + ".tar.gz"
	}
	return topFolder(p.clean(cmp.Or(b.Campaign.RunID, "campaign")), "") + ".tar.gz"
}
