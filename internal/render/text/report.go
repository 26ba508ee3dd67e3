// Package text lays out results for a person at a terminal.
package text

import (
	"cmp"
	"strings"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/render/term"
	"github.com/rejoin/rejoin/internal/render/view"
	"github.com/rejoin/rejoin/internal/seq"
)

// Report lays out a run on one node.
func Report(r view.Run) (s term.Screen) {
	s.Add(term.Columns(title(r.Head), term.Plain.Of(string(r.Reason))), term.Plain.Of(r.Message))
	if r.RebootOnly() && r.State == view.Passed {
		s.Add(term.Dim.Of(r.Meaning))
	}
	if r.Reached() {
		s.Section("", checks(r))
	}
	for _, d := range r.Diagnoses {
		s = append(append(s, ""), Diagnosis(d)...)
	}
	s.Section("Interventions", term.Table(seq.Map(r.Interventions, func(i api.Intervention) []term.Line {
		return []term.Line{term.Dim.Of(view.Instant(i.At)), term.Plain.Of(view.Intervention(i))}
	})))
	if len(r.Findings) == 1 && strings.Contains(r.Message, r.Findings[0].Message) {
		s.Add(hint(r.Findings[0].Fix)) // the message has said the rest
	} else {
		s.Section("Findings", findings(r.Findings))
	}
	s.Section("Warnings", warnings(r.Warnings))
	s.Section("Run", facts(r.Facts))
	s.Section("Left in the cluster", remains(r.Remains()))
	return s
}

func checks(r view.Run) term.Screen {
	rows := [][]term.Line{term.Dim.Each("  STAGE", "TIME", "TIMEOUT", "EVIDENCE")}
	if len(r.Further()) > 0 {
		rows[0][0] = term.Dim.Of("  CHECK")
	}
	for _, c := range r.Checks {
		elapsed := c.Time()
		if c.Timed() {
			elapsed = cmp.Or(elapsed, "-")
		}
		rows = append(rows, []term.Line{
			term.Marked(c.State, c.Name), term.Plain.Of(elapsed), term.Dim.Of(view.Limit(c.TimeoutSeconds)), term.Plain.Of(c.Note()),
		})
	}
	return append(term.Table(rows, 1, 2), term.Dim.Of(view.HowTimesCount).Indent(2))
}

// Diagnosis lays out why a check does not hold.
func Diagnosis(d api.Diagnosis) term.Screen {
	return append(term.Screen{labelled(term.Bold, string(d.Stage), d.Message)}, facts(view.Diagnosis(d)).Indent(2)...)
}

func title(h view.Head) term.Line {
	return term.Columns(term.Headline(h.State, h.Headline), term.Bold.Of(h.Subject))
}

func labelled(tone term.Tone, label, text string) term.Line {
	return term.Words(tone.Of(label+":"), term.Plain.Of(text))
}

func hint(fix string) term.Line {
	if fix == "" {
		return ""
	}
	return labelled(term.Cyan, "hint", fix)
}

func facts(all []view.Fact) term.Screen {
	return term.Table(seq.Map(all, func(f view.Fact) []term.Line { return []term.Line{term.Dim.Of(f.Label), term.Plain.Of(f.Value)} }))
}

func findings(all []api.Finding) (s term.Screen) {
	for _, f := range all {
		s.Add(labelled(term.Yellow, string(f.Reason), f.Message), hint(f.Fix))
	}
	return s
}

func warnings(all []api.Warning) term.Screen {
	return seq.Map(all, func(w api.Warning) term.Line { return labelled(term.Yellow, string(w.Code), w.Message) })
}

func remains(left view.Remains) (s term.Screen) {
	s.Add(append(term.Yellow.Each(left.Trouble...), hint(left.Fix), term.Plain.Of(left.Calm))...)
	return s
}
