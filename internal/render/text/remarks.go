package text

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/render/term"
	"github.com/rejoin/rejoin/internal/render/view"
	"github.com/rejoin/rejoin/internal/seq"
)

// remark is a finding or a warning about one node.
type remark struct {
	api.Finding
	node, address string
}

// remarks says each thing once: 720 nodes with one wrong password are one
// problem, with one fix.
func remarks(all []remark) (s term.Screen) {
	const wordingsShown = 5 // for one reason
	for _, kind := range seq.Group(all, func(r remark) api.Reason { return r.Reason }) {
		s.Add(term.Columns(term.Yellow.Of(string(kind[0].Reason)), term.Plain.Of(view.Plural(len(nodesOf(kind)), "node"))))
		wordings := seq.Group(kind, remark.general)
		for _, alike := range wordings[:min(len(wordings), wordingsShown)] {
			s.Add(wording(alike).Indent(2)...)
		}
		if len(wordings) > wordingsShown {
			rest := nodesOf(slices.Concat(wordings[wordingsShown:]...))
			s.Add(term.Dim.Of("likewise " + view.Nodes(rest) + "; -o json lists them all").Indent(2))
		}
	}
	return s
}

func wording(alike []remark) (s term.Screen) {
	said := alike[0].Finding
	if slices.ContainsFunc(alike, func(r remark) bool { return r.Finding != said }) {
		said = alike[0].general()
	}
	if len(alike) > 1 || withoutNode(said.Message, alike[0].node) == said.Message {
		s.Add(term.Dim.Of("on " + view.Nodes(nodesOf(alike))))
	}
	s.Add(hint(said.Fix))
	return append(term.Screen{term.Plain.Of(said.Message)}, s.Indent(2)...)
}

func nodesOf(all []remark) []string {
	return seq.Distinct(all, func(r remark) string { return r.node })
}

// general has NODE and ADDRESS in place of r's own, so that the same complaint
// about two nodes reads the same.
func (r remark) general() api.Finding {
	if r.address != "" {
		r.Message, r.Fix = strings.ReplaceAll(r.Message, r.address, "ADDRESS"), strings.ReplaceAll(r.Fix, r.address, "ADDRESS")
	}
	return api.Finding{Reason: r.Reason, Message: withoutNode(r.Message, r.node), Fix: withoutNode(r.Fix, r.node)}
}

var namePattern = regexp.MustCompile(`[a-z0-9]([-a-z0-9.]*[a-z0-9])?`)

// withoutNode leaves gpu-10 alone when asked for gpu-1.
func withoutNode(text, node string) string {
	return namePattern.ReplaceAllStringFunc(text, func(name string) string {
		if name == node {
			return "NODE"
		}
		return name
	})
}
