package render

import (
	"fmt"
	"strconv"

	"github.com/rejoin/rejoin/api"
)

// FleetPlan prints what a campaign would do. It is no test result, so JUnit
// and HTML print as Text.
func (p Printer) FleetPlan(plan api.FleetPlan) error {
	if p.Format != JSON && p.Format != ISVCTL {
		return p.text(fleetPlanText(plan))
	}
	return writeJSON(p.W, struct {
		Success  bool   `json:"success"`
		Platform string `json:"platform"`
		api.FleetPlan
		Racks    []api.RackRoll `json:"racks"` // never packed
		Excluded []api.LeftOut  `json:"excluded"`
	}{plan.Reboots > 0, "kubernetes", plan, plan.Racks, plannedOut(plan)})
}

func plannedOut(plan api.FleetPlan) []api.LeftOut {
	all := []api.LeftOut{}
	for _, rack := range plan.Racks {
		for _, t := range rack.Trays {
			if t.State == api.TrayExcluded {
				all = append(all, api.LeftOut{Node: t.Node, Rack: rack.Name, Reason: t.Finding.Reason, Message: t.Finding.Message})
			}
		}
	}
	return all
}

func fleetPlanText(p api.FleetPlan) (s screen) {
	if p.Reboots == 0 {
		s.add(columns(yellow.strong().of("BLOCKED"), bold.of("no tray can be rebooted")))
	} else {
		s.add(bold.of("Plan: reboot " + plural(p.Reboots, "tray") + " out of band, once each"))
	}
	s.paragraph(factTable(fleetPlanFacts(p)).indent(2))
	s.paragraph(plannedRacks(p.Racks).indent(2))
	s.section("Excluded", trayRemarks(p, func(t api.Tray) bool { return t.State == api.TrayExcluded }))
	s.section("Cannot be tested", trayRemarks(p, func(t api.Tray) bool { return t.State == api.TrayDone || t.State == api.TrayNotRun }))
	s.section("Have to wait", trayRemarks(p, func(t api.Tray) bool { return t.State == api.TrayPlanned && t.Finding.Reason != "" }))
	s.section("Warnings", warningsText(p.Warnings))
	s.section("Findings", findingsText(p.Findings))
	return s
}

func fleetPlanFacts(p api.FleetPlan) []fact {
	if p.Reboots == 0 {
		return known(fact{"cluster", clusterName(p.Cluster)})
	}
	tray := p.Example
	facts := known(
		fact{"cluster", clusterName(p.Cluster)},
		fact{"blast radius", fmt.Sprintf("one tray of a rack or clique at a time, %s at once; halts after %s",
			plural(p.Parallel, "rack"), plural(p.MaxFailures, "failure"))},
		fact{"estimate", fmt.Sprintf("about %s, if a tray takes %s", rough(duration(p.EstimatedSeconds)), rough(duration(p.TraySeconds)))},
		fact{"no reboot after", instant(p.Until)},
		fact{"reboot by", join(", ", tray.BMC.Method, tray.BMC.ResetType)},
		fact{"workload", labelled("for each clique, ", tray.Workload)},
		fact{"IMEX daemon", string(tray.OwnershipMode)},
		fact{"label publisher", string(tray.CliquePublisher)},
	)
	return append(append(facts, listed("marks on members", tray.Marks)...), fact{"timeouts", timeoutList(p.Timeouts)})
}

// plannedRacks lists every rack: a person is about to agree to them all.
func plannedRacks(racks []api.RackRoll) screen {
	if len(racks) == 0 {
		return nil
	}
	rows := [][]line{heading("RACK", "TRAYS", "TO REBOOT", "IN THIS ORDER")}
	for _, rack := range racks {
		planned := api.FleetPlan{Racks: []api.RackRoll{rack}}.Planned()
		rows = append(rows, each([]string{rack.Name, strconv.Itoa(len(rack.Trays)), strconv.Itoa(len(planned)), nodeList(planned)}, plain.of))
	}
	return table(rows, 1, 2)
}

func trayRemarks(p api.FleetPlan, wanted func(api.Tray) bool) screen {
	var remarks []remark
	for _, rack := range p.Racks {
		for _, t := range rack.Trays {
			if f := t.Finding; wanted(t) {
				if f.Reason == api.NodeCordoned {
					f.Message += "; its rack will be incomplete"
				}
				remarks = append(remarks, remarkOn(api.Plan{Node: t.Node}, string(f.Reason), f.Message, f.Fix))
			}
		}
	}
	return remarksText(remarks)
}
