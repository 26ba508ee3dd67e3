package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rejoin/rejoin/api"
)

func planText(p api.Plan) (s screen) {
	if st := verdictState(p.Verdict); st == passed {
		s.add(bold.of("Plan: reboot " + p.Node + " out of band, once"))
	} else {
		s.add(columns(st.tone().strong().of(st.upper()), bold.of(p.Node+" will not be rebooted")))
	}
	s.paragraph(factTable(planFacts(p)).indent(2))
	s.section("Warnings", warningsText(p.Warnings))
	s.section("Findings", findingsText(p.Findings))
	return s
}

// planFacts lists every pod: a person is about to agree to their restart.
func planFacts(p api.Plan) []fact {
	return known(slices.Concat(
		[]fact{
			{"cluster", clusterName(p.Cluster)},
			{"node", join(", ", p.Node, labelled("rack ", p.Rack), labelled("clique ", p.Clique))},
			{"reboot by", rebootMethod(p.BMC)},
			{"identity", identity(p.BMC)},
			{"members", memberList(p.Members)},
			{"workload", p.Workload},
			{"IMEX daemon", string(p.OwnershipMode)},
			{"label publisher", string(p.CliquePublisher)},
		},
		listed("pods to restart", p.Pods),
		listed("marks on members", p.Marks),
		[]fact{{"timeouts", timeoutList(p.Timeouts)}},
	)...)
}

func checkText(c api.Check) (s screen) {
	if c.Success {
		s.add(columns(green.strong().of("READY"), bold.of(readiness(c))))
	} else {
		s.add(columns(yellow.strong().of("NOT READY"), bold.of(readiness(c))))
	}
	if len(c.Nodes) == 1 {
		s.paragraph(factTable(planFacts(c.Nodes[0])).indent(2))
	} else {
		s.paragraph(factTable(fleetFacts(c.Nodes)).indent(2))
	}
	var findings, warnings []remark
	for _, p := range c.Nodes {
		for _, f := range p.Findings {
			findings = append(findings, remarkOn(p, string(f.Reason), f.Message, f.Fix))
		}
		for _, w := range p.Warnings {
			warnings = append(warnings, remarkOn(p, string(w.Code), w.Message, ""))
		}
	}
	s.section("Findings", remarksText(findings))
	s.section("Warnings", append(warningsText(c.Warnings), remarksText(warnings)...))
	return s
}

// readiness accounts for every node: "720 nodes: 700 ready, 20 blocked".
func readiness(c api.Check) string {
	n := counts{}
	for _, p := range c.Nodes {
		n[verdictState(p.Verdict)]++
	}
	ready := fmt.Sprintf("%s: %d ready", plural(len(c.Nodes), "node"), n[passed])
	delete(n, passed)
	return join(", ", ready, n.String())
}

// fleetFacts shows each value once, however many nodes share it.
func fleetFacts(plans []api.Plan) []fact {
	distinct := func(value func(api.Plan) string) []string {
		values := each(groupBy(plans, value), func(g group[string, api.Plan]) string { return g.key })
		return slices.DeleteFunc(values, func(v string) bool { return v == "" })
	}
	return known(
		fact{"cluster", nodeList(distinct(func(p api.Plan) string { return clusterName(p.Cluster) }))},
		fact{"racks", memberList(distinct(func(p api.Plan) string { return p.Rack }))},
		fact{"IMEX daemon", nodeList(distinct(func(p api.Plan) string { return string(p.OwnershipMode) }))},
		fact{"label publisher", nodeList(distinct(func(p api.Plan) string { return publisher(p.CliquePublisher) }))},
	)
}

// remark is a finding or a warning about one node.
type remark struct {
	node, code string
	own        advice
	general    advice // with NODE and ADDRESS in place of this node's
}

type advice struct{ message, fix string }

func remarkOn(p api.Plan, code, message, fix string) remark {
	general := func(text string) string {
		if p.BMC.Address != "" {
			text = strings.ReplaceAll(text, p.BMC.Address, "ADDRESS")
		}
		return withoutNode(text, p.Node)
	}
	return remark{p.Node, code, advice{message, fix}, advice{general(message), general(fix)}}
}

// wordingsShown bounds the different messages that are shown for one code.
const wordingsShown = 5

// remarksText says each thing once: 720 nodes with one wrong password are one
// problem, with one fix.
func remarksText(remarks []remark) (s screen) {
	for _, kind := range groupBy(remarks, func(r remark) string { return r.code }) {
		s.add(columns(yellow.of(kind.key), plain.of(plural(len(remarkNodes(kind.items)), "node"))))
		wordings := groupBy(kind.items, func(r remark) advice { return r.general })
		shown := min(len(wordings), wordingsShown)
		for _, w := range wordings[:shown] {
			s.add(wordingText(w.items).indent(2)...)
		}
		var rest []remark
		for _, w := range wordings[shown:] {
			rest = append(rest, w.items...)
		}
		if len(rest) > 0 {
			s.add(dim.of("likewise " + nodeList(remarkNodes(rest)) + "; -o json lists them all").indent(2))
		}
	}
	return s
}

func wordingText(alike []remark) (s screen) {
	said := alike[0].own
	if slices.ContainsFunc(alike, func(r remark) bool { return r.own != said }) {
		said = alike[0].general
	}
	s.add(plain.of(said.message))
	if len(alike) > 1 || withoutNode(said.message, alike[0].node) == said.message {
		s.add(dim.of("on " + nodeList(remarkNodes(alike))).indent(2))
	}
	if said.fix != "" {
		s.add(hint(said.fix).indent(2))
	}
	return s
}

func remarkNodes(remarks []remark) []string {
	byNode := groupBy(remarks, func(r remark) string { return r.node })
	return each(byNode, func(g group[string, remark]) string { return g.key })
}
