package bundle

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/bmc"
	"github.com/rejoin/rejoin/internal/evidence"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/render/view"
	"github.com/rejoin/rejoin/internal/seq"
)

// A tray is what the pages say of one node.
type tray struct {
	view.Run
	Folder     string
	Anonymized bool
	// Lacks says why it has no logs and objects, if so.
	Lacks    string
	kept     evidence.Case
	campaign api.Campaign
}

// Cause is its message, without the command that has made this bundle.
func (t tray) Cause() string { return phrase.Cause(t.Message) }

// Unread are the exhibits that should be there, and are not.
func (t tray) Unread() []evidence.Exhibit {
	return seq.Filter(t.kept.Exhibits, func(e evidence.Exhibit) bool { return e.Status.Lacking() })
}

func (t tray) Logs() []evidence.Exhibit {
	return seq.Filter(t.kept.Exhibits, func(e evidence.Exhibit) bool { return strings.HasPrefix(e.Path, "logs/") && e.Text != "" })
}

// NeverBack is true where the fault is the machine's to explain, and not the driver's.
func (t tray) NeverBack() bool {
	return !t.RebootRequestedAt.IsZero() && !t.Running() && !t.BootIDChanged
}

func (t tray) Node() corev1.Node {
	node, _ := seq.First(slices.Concat(t.kept.Nodes(evidence.After), t.kept.Nodes(evidence.Before)), func(n corev1.Node) bool { return n.Name == t.NodeID })
	return node
}

func (t tray) Component() string {
	return strings.Join(seq.Distinct(t.Diagnoses, func(d api.Diagnosis) string { return d.Component }), "; ")
}

func (t tray) FeatureGates() (gates string) {
	for _, pod := range slices.Concat(t.kept.Pods(evidence.After), t.kept.Pods(evidence.Before)) {
		for _, c := range pod.Spec.Containers {
			variable, _ := seq.First(c.Env, func(v corev1.EnvVar) bool { return v.Name == "FEATURE_GATES" })
			gates = cmp.Or(gates, variable.Value)
		}
	}
	return gates
}

func (t tray) Hardware() []view.Fact { return view.Hardware(t.Evidence.Hardware) }

func (t tray) Boot() string {
	if t.NeverBack() {
		return judge.BootInWords(t.Evidence.Boot, true)
	}
	return view.Boot(t.Evidence.Boot)
}

func (t tray) LastCodes() []string {
	const shown = 5
	codes := evidence.Value[[]bmc.PostCode](t.kept, evidence.PostCodesPath)
	return seq.Map(codes[max(0, len(codes)-shown):], func(c bmc.PostCode) string { return c.Code + " at " + c.Seconds + " s" })
}

var xid = regexp.MustCompile(`(?i)\bxid\b`)

// GraveEntries are the last of each log that are Xids, or anything but OK.
func (t tray) GraveEntries() (lines []string) {
	const shown = 20
	for _, log := range evidence.Logs() {
		extract := evidence.Value[bmc.Extract](t.kept, evidence.EventsPath(log))
		if extract.Cleared {
			lines = append(lines, fmt.Sprintf("%s: the log has been cleared since the reset", log))
		}
		grave := seq.Filter(extract.Entries, func(e bmc.Entry) bool { return e.Severity != "OK" || xid.MatchString(e.Message) })
		for _, e := range grave[max(0, len(grave)-shown):] {
			lines = append(lines, view.Join(" ", string(log), e.ID, e.Created, e.Severity, cmp.Or(e.Message, e.MessageID)))
		}
	}
	return lines
}

// Oddities are the warnings about its hardware, be they its own or its campaign's.
func (t tray) Oddities() (all []string) {
	ofThisTray := seq.Filter(t.campaign.Warnings, func(w api.Warning) bool { return strings.HasPrefix(w.Message, t.NodeID+" ") })
	for _, w := range slices.Concat(t.Warnings, ofThisTray) {
		if w.Code == api.WarnFirmwareDiffers || w.Code == api.WarnSerialDiffers || w.Code == api.WarnNVLinkDown {
			all = seq.AppendNew(all, w.Message)
		}
	}
	return all
}

// Others says on how many more systems the same was seen.
func (t tray) Others() string {
	others := seq.Filter(t.campaign.Nodes, func(r api.Report) bool { return r.NodeID != t.NodeID && !r.RebootRequestedAt.IsZero() })
	if len(others) == 0 {
		return "No other tray was rebooted in this run."
	}
	alike := seq.Filter(others, func(r api.Report) bool { return r.Verdict == t.Verdict && r.Reason == t.Reason })
	return fmt.Sprintf("Of %s in its campaign, %d ended the same way.", view.Plural(len(others), "other tray"), len(alike))
}

// A moment is a line of the timeline.
type moment struct {
	At     time.Time `json:"at"`
	Source string    `json:"source"`
	What   string    `json:"what"`
}

// timeline has no BMC's log in it: those clocks can be years out.
func (t tray) timeline() (lines []byte) {
	var all []moment
	for _, s := range t.Steps {
		all = append(all, moment{s.EndedAt.Time, "rejoin", view.Join(": ", s.Name+" "+string(s.State), s.Detail)})
	}
	for _, i := range t.Interventions {
		all = append(all, moment{i.At.Time, "rejoin", "intervention: " + view.Intervention(i)})
	}
	for _, s := range evidence.Value[[]evidence.Step](t.kept, evidence.ProgressPath) {
		all = append(all, moment{t.RebootRequestedAt.Add(time.Duration(s.Seconds * float64(time.Second))), "bmc", view.Join(" ", s.State, s.Code)})
	}
	for _, e := range evidence.Value[[]evidence.Event](t.kept, evidence.KubernetesEventsPath) {
		all = append(all, moment{e.Last.Time, "kubernetes", view.Join(": ", e.About, e.Reason, e.Message)})
	}
	slices.SortStableFunc(all, func(a, b moment) int { return a.At.Compare(b.At) })
	for _, m := range seq.Filter(all, func(m moment) bool { return !m.At.IsZero() }) {
		m.At = m.At.UTC()
		line, _ := json.Marshal(m) // it cannot fail
		lines = append(append(lines, line...), '\n')
	}
	return lines
}
