package render

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/rejoin/rejoin/api"
)

// rowsShown bounds each list that could be as long as the fleet.
const rowsShown = 10

func campaignText(c api.Campaign) (s screen) {
	trays := traysOf(c)
	total := trayCounts(trays)
	s.add(columns(campaignState(c).tone().strong().of(campaignHeadline(c)), bold.of(total.tally())), plain.of(c.Message))
	s.paragraph(rackTable(racksOf(c), total).indent(2))
	s.section("Stage times, from the reboot request", stageTimesText(c.StageTimes))
	s.section("Much slower than their rack", abridged(table(each(c.Outliers, outlierRow), 2)))
	s.section("Did not pass", failuresText(c.Failures, trays))
	s.section("Excluded", leftOutText(c.Excluded))
	s.section("Not run", leftOutText(c.NotRun))
	s.section("Earlier attempts", abridged(table(each(c.EarlierAttempts, func(r api.Report) []line {
		return []line{
			reportState(r).marked(r.NodeID), plain.of(join(" ", string(reportState(r)), string(r.Reason))),
			plain.of(labelled("now: ", string(trays[r.NodeID].State))), dim.of(r.RunID),
		}
	}))))
	s.section("Warnings", append(abridged(warningsText(c.Warnings)), warningsText(trayWarnings(c.Nodes))...))
	s.section("Run", factTable(campaignFacts(c)))
	s.section("Left in the cluster", aftermathText(campaignAftermath(c)))
	return s
}

// rackTable has a column for each state that some tray is in.
func rackTable(racks []rack, total counts) screen {
	if len(racks) == 0 {
		return nil
	}
	states := slices.DeleteFunc(slices.Clone(trayStates), func(s state) bool { return total[s] == 0 && s != passed })
	titles, numeric := heading("RACK", "VERDICT", "", "TRAYS"), []int{3}
	for _, s := range states {
		numeric = append(numeric, len(titles))
		titles = append(titles, dim.of(s.upper()))
	}
	rows := [][]line{titles}
	for _, k := range foldPassed(racks) {
		row := append([]line{plain.of(k.Name), k.State.tone().of(string(k.State)), trayCells(k.Trays)}, countCells(k.Counts, states)...)
		if k.State != passed || k.Trays == nil {
			row = append(row, dim.of(k.Message))
		}
		rows = append(rows, row)
	}
	if len(racks) > 1 {
		rows = append(rows, append([]line{bold.of("all"), nil, nil}, countCells(total, states)...))
	}
	return append(table(rows, numeric...), legend(total))
}

// foldPassed keeps a fleet on one screen: where more than [rowsShown] racks
// passed, they share the last row, which names them and shows no trays.
func foldPassed(racks []rack) []rack {
	var others []rack
	var names []string
	sum := counts{}
	for _, k := range racks {
		if k.State != passed {
			others = append(others, k)
			continue
		}
		names = append(names, k.Name)
		for s, n := range k.Counts {
			sum[s] += n
		}
	}
	if len(names) <= rowsShown {
		return racks
	}
	return append(others, rack{Name: plural(len(names), "rack"), Message: nodeList(names), State: passed, Counts: sum})
}

func countCells(n counts, states []state) []line {
	cells := []line{plain.of(strconv.Itoa(n.total()))}
	for _, s := range states {
		if n[s] == 0 {
			cells = append(cells, dim.of("0"))
		} else {
			cells = append(cells, plain.of(strconv.Itoa(n[s])))
		}
	}
	return cells
}

// cellsShown is twice the trays of an NVL72 rack.
const cellsShown = 36

func trayCells(trays []tray) (l line) {
	for _, t := range trays {
		l = append(l, t.State.tone().of(t.State.Mark())...)
	}
	return l.cut(cellsShown)
}

func legend(n counts) (l line) {
	for _, s := range trayStates {
		if n[s] > 0 {
			l = columns(l, words(s.tone().of(s.Mark()), dim.of(string(s))))
		}
	}
	return l
}

func stageTimesText(times []api.StageTimes) screen {
	rows := [][]line{heading("STAGE", "TRAYS", "P50", "P95", "MAX")}
	for _, t := range times {
		if t.Count > 0 {
			rows = append(rows, each([]string{string(t.Stage), strconv.Itoa(t.Count), measured(t.P50), measured(t.P95), measured(t.Max)}, plain.of))
		}
	}
	if len(rows) == 1 {
		return nil
	}
	return table(rows, 1, 2, 3, 4)
}

func outlierRow(o api.Outlier) []line {
	return []line{
		plain.of(o.Node), plain.of(string(o.Stage)), yellow.of(measured(o.ElapsedSeconds)),
		dim.of("the rack's median is " + measured(o.RackMedianSeconds)),
	}
}

func failuresText(groups []api.FailureGroup, trays map[string]tray) (s screen) {
	for _, g := range groups {
		st := verdictState(g.Verdict)
		s.add(columns(st.tone().of(st.Mark()+" "+string(st)), bold.of(string(g.Reason)), plain.of(plural(len(g.Nodes), "tray"))))
		s.add(factTable(failureFacts(g, trays)).indent(2)...)
	}
	return s
}

// failureFacts adds to a group the next step that its first tray suggests.
func failureFacts(g api.FailureGroup, trays map[string]tray) []fact {
	facts := []fact{{"trays", nodeList(g.Nodes)}, {"component", g.Component}, {"seen", g.Message}}
	if len(g.Nodes) == 0 || trays[g.Nodes[0]].Report == nil {
		return known(facts...)
	}
	first := trays[g.Nodes[0]].Report
	if len(first.Diagnoses) > 0 {
		facts = append(facts, fact{"look with", first.Diagnoses[0].Command})
	}
	if len(first.Findings) > 0 {
		facts = append(facts, fact{"hint", first.Findings[0].Fix})
	}
	return known(facts...)
}

// absence is the nodes that a campaign left out for one reason.
type absence struct {
	Reason  api.Reason
	Message string // the first node's
	Nodes   []string
}

func absences(left []api.LeftOut) []absence {
	byReason := groupBy(left, func(l api.LeftOut) api.Reason { return l.Reason })
	return each(byReason, func(g group[api.Reason, api.LeftOut]) absence {
		return absence{g.key, g.items[0].Message, each(g.items, func(l api.LeftOut) string { return l.Node })}
	})
}

func leftOutText(left []api.LeftOut) (s screen) {
	for _, a := range absences(left) {
		s.add(columns(bold.of(string(a.Reason)), plain.of(plural(len(a.Nodes), "tray"))))
		s.add(factTable(known(fact{"trays", nodeList(a.Nodes)}, fact{"seen", a.Message})).indent(2)...)
	}
	return s
}

// trayWarnings names, for each kind of warning, the trays that carry it.
func trayWarnings(reports []api.Report) []api.Warning {
	var all []api.Warning
	for _, r := range reports {
		for _, g := range groupBy(r.Warnings, func(w api.Warning) api.WarningCode { return w.Code }) {
			all = append(all, api.Warning{Code: g.key, Message: r.NodeID})
		}
	}
	byCode := groupBy(all, func(w api.Warning) api.WarningCode { return w.Code })
	return each(byCode, func(g group[api.WarningCode, api.Warning]) api.Warning {
		nodes := each(g.items, func(w api.Warning) string { return w.Message })
		return api.Warning{Code: g.key, Message: fmt.Sprintf("on %s: %s", plural(len(nodes), "tray"), nodeList(nodes))}
	})
}

func campaignFacts(c api.Campaign) []fact {
	when := instant(c.StartedAt)
	if d := took(c.StartedAt, c.FinishedAt); d > 0 {
		when += ", took " + rough(d)
	}
	facts := []fact{{"ID", c.RunID}, {"retry of", c.RetryOf}, {"cluster", clusterName(c.Cluster)}, {"started", when}}
	switch {
	case c.Running:
		facts = append(facts, steering(c.RunID)...)
	case c.Verdict != api.Pass && len(c.Racks) > 0:
		facts = append(facts, fact{"retry", labelled("rejoin qualify --retry-failed ", c.RunID)})
	}
	return known(facts...)
}

func abridged(s screen) screen {
	if len(s) <= rowsShown+1 {
		return s
	}
	return append(s[:rowsShown:rowsShown], dim.of(fmt.Sprintf("and %d more; -o json lists them all", len(s)-rowsShown)))
}
