package text

import (
	"strconv"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/render/term"
	"github.com/rejoin/rejoin/internal/render/view"
)

// Plan lays out what a run would do.
func Plan(p api.Plan) term.Screen { return closing(opening(view.OfPlan(p)), p.Warnings, p.Findings) }

// Window lays out the plan or the state of a maintenance window.
func Window(w api.Window) term.Screen {
	return closing(opening(view.OfWindow(w)), w.Warnings, w.Findings)
}

// FleetPlan lays out what a campaign would do. It lists every rack: a person
// is about to agree to them all.
func FleetPlan(p view.FleetPlan) term.Screen {
	rows := [][]term.Line{term.Dim.Each("RACK", "TRAYS", "TO REBOOT", "IN THIS ORDER")}
	var excluded, untestable, waiting []remark
	for _, rack := range p.Racks {
		planned := api.FleetPlan{Racks: []api.RackResult{rack}}.Planned()
		rows = append(rows, term.Plain.Each(rack.Name, strconv.Itoa(len(rack.Trays)), strconv.Itoa(len(planned)), view.Nodes(planned)))
		for _, t := range rack.Trays {
			if t.Finding.Reason == api.NodeCordoned {
				t.Finding.Message += "; its rack will be incomplete"
			}
			switch r := (remark{Finding: t.Finding, node: t.Node}); {
			case t.Verdict == api.Pass:
				if r.Finding = t.Lapsed; r.Reason != "" {
					untestable = append(untestable, r)
				}
			case t.State == api.TrayExcluded:
				excluded = append(excluded, r)
			case t.State == api.TrayDone || t.State == api.TrayNotRun:
				untestable = append(untestable, r)
			case t.State == api.TrayPlanned && r.Reason != "":
				waiting = append(waiting, r)
			}
		}
	}
	s := opening(p.Head())
	if len(p.Racks) > 0 {
		s.Section("", term.Table(rows, 1, 2))
	}
	s.Section("Excluded", remarks(excluded))
	s.Section("Cannot be tested", remarks(untestable))
	s.Section("Have to wait", remarks(waiting))
	return closing(s, p.Warnings, p.Findings)
}

// Check lays out the result of a preflight.
func Check(c api.Check) term.Screen {
	var found, warned []remark
	for _, p := range c.Nodes {
		for _, f := range p.Findings {
			found = append(found, remark{f, p.Node, p.BMC.Address})
		}
		for _, w := range p.Warnings {
			warned = append(warned, remark{api.Finding{Reason: api.Reason(w.Code), Message: w.Message}, p.Node, p.BMC.Address})
		}
	}
	s := opening(view.OfCheck(c))
	s.Section("Findings", remarks(found))
	s.Section("Warnings", append(warnings(c.Warnings), remarks(warned)...))
	return s
}

func opening(h view.Head) term.Screen {
	s := term.Screen{title(h)}
	s.Section("", facts(h.Facts))
	return s
}

func closing(s term.Screen, warned []api.Warning, found []api.Finding) term.Screen {
	s.Section("Warnings", warnings(warned))
	s.Section("Findings", findings(found))
	return s
}
