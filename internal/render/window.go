package render

import (
	"slices"
	"strings"

	"github.com/rejoin/rejoin/api"
)

// Window prints the plan or the state of a maintenance window. It is no test
// result, so JUnit and HTML print as Text.
func (p Printer) Window(w api.Window) error {
	if p.Format == JSON || p.Format == ISVCTL {
		return writeJSON(p.W, w)
	}
	return p.text(windowText(w))
}

func windowText(w api.Window) (s screen) {
	word, color := strings.ToUpper(string(w.State)), green
	if st := verdictState(w.Verdict); !w.Success && !w.Running() {
		word, color = st.upper(), st.tone()
	} else if !w.Success || len(w.Unhealthy) > 0 {
		color = yellow
	}
	s.add(columns(color.strong().of(word), bold.of(w.Message)))
	facts := []fact{
		{"window", w.RunID},
		{"cluster", clusterName(w.Cluster)},
		{"selector", w.Selector},
		{"nodes", memberList(w.Nodes)},
		{"unhealthy", memberList(w.Unhealthy)},
		{"remediators", join(", ", w.Remediators...)},
	}
	if w.Running() {
		facts = append(facts, fact{"expires", instant(w.ExpiresAt)})
	}
	s.paragraph(factTable(known(slices.Concat(facts, listed("marks", w.Marks), listed("left behind", w.Leftovers))...)).indent(2))
	s.section("Warnings", warningsText(w.Warnings))
	s.section("Findings", findingsText(w.Findings))
	return s
}
