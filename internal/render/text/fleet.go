package text

import (
	"github.com/rejoin/rejoin/internal/render/term"
	"github.com/rejoin/rejoin/internal/render/view"
	"github.com/rejoin/rejoin/internal/seq"
)

// Fleet lays out what is certified, with a row for every node.
func Fleet(f view.Fleet) (s term.Screen) {
	s.Add(term.Columns(term.Headline(f.State, f.Headline), term.Bold.Of(view.Plural(f.Summary.Total(), "tray")+": "+view.Counted(f.Summary))), term.Plain.Of(f.Message()))
	rows := [][]term.Line{term.Dim.Each("NODE", "RACK", "STATE", "LAST", "RECENT", "RECOVERY", "LINKS", "KERNEL", "GPU DRIVER", "DRA DRIVER", "WHY")}
	for _, rack := range f.Racks {
		for _, n := range rack.Nodes {
			rows = append(rows, []term.Line{
				term.Plain.Of(n.Node.Node), term.Plain.Of(n.Rack), term.ToneOf(n.State).Of(string(n.State)), term.Plain.Of(n.Last()), recent(n), term.Plain.Of(n.Recovery()),
				term.Plain.Of(n.Links()), term.Dim.Of(n.Kernel), term.Dim.Of(n.GPUDriver), term.Dim.Of(view.Tag(n.DriverImage)), term.Plain.Of(n.Remarks()),
			})
		}
	}
	s.Section("", term.Table(rows, 5))
	s.Section("", facts(f.Facts))
	if next := hint(f.Next()); next != "" {
		s = append(s, "", next)
	}
	return s
}

func recent(n view.FleetNode) term.Line {
	return view.Join("", seq.Map(n.Recent(), func(s view.State) term.Line { return term.ToneOf(s).Of(s.Mark()) })...)
}

// History lays out one node's attempts.
func History(n view.FleetNode) (s term.Screen) {
	s.Add(term.Columns(term.Headline(n.State, n.State.Upper()), term.Bold.Of(n.Node.Node), recent(n)))
	s.Section("", facts(n.Facts()))
	var attempts term.Screen
	for _, e := range n.History() {
		attempts = append(append(attempts, term.Columns(term.Marked(e.State, view.Instant(e.At)), term.Bold.Of(e.Outcome()))), facts(e.Facts).Indent(2)...)
	}
	s.Section("Attempts, newest first", attempts)
	return s
}
