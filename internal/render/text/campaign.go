package text

import (
	"fmt"
	"strconv"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/render/term"
	"github.com/rejoin/rejoin/internal/render/view"
	"github.com/rejoin/rejoin/internal/seq"
)

// rowsShown bounds each list that could be as long as the fleet.
const rowsShown = 10

// Campaign lays out the result of qualifying racks.
func Campaign(c view.Campaign) (s term.Screen) {
	s.Add(term.Columns(term.Headline(c.State, c.Headline), term.Bold.Of(c.Counts.Tally())), term.Plain.Of(c.Message))
	if len(c.Racks) > 0 {
		s.Section("", racks(c))
	}
	if times := c.Times(); len(times) > 0 {
		s.Section("Stage times, from the reboot request", stageTimes(times))
	}
	s.Section("Much slower than their rack", abridged(term.Table(seq.Map(c.Outliers, func(o api.Outlier) []term.Line {
		return append(term.Plain.Each(o.Node, string(o.Stage)),
			term.Yellow.Of(view.Measured(o.ElapsedSeconds)), term.Dim.Of("the rack's median is "+view.Measured(o.RackMedianSeconds)))
	}), 2)))
	s.Section("Did not pass", groups(c.Causes()))
	s.Section("Passed, and no longer holds", groups(view.Untested(view.Stale, c.Lapsed)))
	s.Section("Excluded", groups(view.Untested(view.Excluded, c.Excluded)))
	s.Section("Not run", groups(view.Untested(view.NotRun, c.NotRun)))
	s.Section("Earlier attempts", abridged(term.Table(seq.Map(c.Earlier(), func(r view.Run) []term.Line {
		return []term.Line{
			term.Marked(r.State, r.NodeID), term.Plain.Of(view.Join(" ", string(r.State), string(r.Reason))),
			term.Plain.Of(view.Prefixed("now: ", string(c.Trays[r.NodeID].State))), term.Dim.Of(r.RunID),
		}
	}))))
	s.Section("Warnings", append(abridged(warnings(c.Warnings)), warnings(c.TrayWarnings())...))
	s.Section("Passed on", abridged(facts(c.Versions())))
	s.Section("Run", facts(c.Facts))
	s.Section("Left in the cluster", remains(c.Remains()))
	return s
}

// racks has a column for each state that some tray is in, and a legend.
func racks(c view.Campaign) term.Screen {
	states := c.Counts.States(view.Passed)
	titles, numeric := term.Dim.Each("RACK", "VERDICT", "", "TRAYS"), []int{3}
	for _, s := range states {
		titles, numeric = append(titles, term.Dim.Of(s.Upper())), append(numeric, len(titles))
	}
	rows := [][]term.Line{titles}
	for _, k := range foldPassed(c.Racks) {
		row := append([]term.Line{term.Plain.Of(k.Name), term.ToneOf(k.State).Of(string(k.State)), term.Marks(k.Trays)}, counts(k.Counts, states)...)
		if k.State != view.Passed || k.Trays == nil {
			row = append(row, term.Dim.Of(k.Message))
		}
		rows = append(rows, row)
	}
	if len(c.Racks) > 1 {
		rows = append(rows, append(term.Bold.Each("all", "", ""), counts(c.Counts, states)...))
	}
	return append(term.Table(rows, numeric...), term.Columns(seq.Map(c.Counts.States(), func(s view.State) term.Line {
		return term.Words(term.Marked(s, ""), term.Dim.Of(string(s)))
	})...))
}

// foldPassed keeps a fleet on one screen: where more than [rowsShown] racks
// passed, they share the last row, which names them and shows no trays.
func foldPassed(all []view.Rack) (others []view.Rack) {
	var names []string
	sum := view.Counts{}
	for _, k := range all {
		if k.State != view.Passed {
			others = append(others, k)
			continue
		}
		names = append(names, k.Name)
		for s, n := range k.Counts {
			sum[s] += n
		}
	}
	if len(names) <= rowsShown {
		return all
	}
	return append(others, view.Rack{Name: view.Plural(len(names), "rack"), Message: view.Nodes(names), State: view.Passed, Counts: sum})
}

func counts(n view.Counts, states []view.State) []term.Line {
	return append(term.Plain.Each(strconv.Itoa(n.Total())), seq.Map(states, func(s view.State) term.Line {
		if n[s] == 0 {
			return term.Dim.Of("0")
		}
		return term.Plain.Of(strconv.Itoa(n[s]))
	})...)
}

func stageTimes(times []api.StageTimes) term.Screen {
	rows := [][]term.Line{term.Dim.Each("STAGE", "TRAYS", "P50", "P95", "MAX")}
	for _, t := range times {
		rows = append(rows, term.Plain.Each(string(t.Stage), strconv.Itoa(t.Count), view.Measured(t.P50), view.Measured(t.P95), view.Measured(t.Max)))
	}
	return term.Table(rows, 1, 2, 3, 4)
}

func groups(all []view.Group) (s term.Screen) {
	for _, g := range all {
		line := term.Columns(term.Bold.Of(string(g.Reason)), term.Plain.Of(g.Size))
		if !g.State.Is(view.Excluded, view.NotRun) { // which the section's title says
			line = term.Columns(term.ToneOf(g.State).Of(g.State.Mark()+" "+string(g.State)), line)
		}
		s = append(append(s, line), facts(g.Facts).Indent(2)...)
	}
	return s
}

func abridged(s term.Screen) term.Screen {
	if len(s) <= rowsShown+1 {
		return s
	}
	return append(s[:rowsShown], term.Dim.Of(fmt.Sprintf("and %d more; -o json lists them all", len(s)-rowsShown)))
}
