package planner

import (
	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/seq"
	"github.com/rejoin/rejoin/internal/site"
	"github.com/rejoin/rejoin/internal/step"
)

// trays looks at a campaign's trays in one view: once for the campaign's plan,
// and again whenever a rack takes a clique. Its cost for a tray does not grow
// with the fleet.
type trays struct {
	view
	holder   api.Holder
	timeouts api.Timeouts
	windows  []string
	spared   map[string]bool
	byClique map[string][]string // what members has returned
}

func (v view) trays(holder api.Holder, timeouts api.Timeouts, windows []string, spared map[string]bool) trays {
	return trays{v, holder, timeouts.Or(site.Timeouts(v.config)), windows, spared, map[string][]string{}}
}

// members leaves out of a probe each node that could keep it from forming.
func (t trays) members(clique string) []string {
	if _, known := t.byClique[clique]; !known {
		t.byClique[clique] = t.onCommonDriver(seq.Filter(t.Cliques[clique], func(name string) bool {
			repair, _ := t.Remediators.RepairOf(name)
			entry, _ := t.inventory.Lookup(name)
			install, _ := judge.ReadInstall(t.Survey, t.Nodes[name])
			fault, faulty := t.PluginFault(name, t.timeouts)
			return !t.spared[name] && !entry.OutsideNVLink && t.Nodes[name].Usable() && install.Image != "" && !repair.HandsOver && (!faulty || fault.Starting)
		}))
	}
	return t.byClique[clique]
}

// onCommonDriver leaves out the nodes whose GPU driver is not that of the most.
func (t trays) onCommonDriver(nodes []string) (most []string) {
	for _, one := range nodes {
		version := t.Nodes[one].GPUDriver()
		alike := seq.Filter(nodes, func(name string) bool {
			theirs := t.Nodes[name].GPUDriver()
			return theirs == version || theirs == "" || kube.SameVersion(theirs, version)
		})
		if len(alike) > len(most) {
			most = alike
		}
		if 2*len(most) > len(nodes) && version != "" {
			break
		}
	}
	return most
}

// draftOf is a tray's plan, with just enough members to show that it has a peer.
func (t trays) draftOf(name string) draft {
	members := t.members(t.Nodes[name].Clique())
	d := t.draft(step.Intent{Holder: t.holder, Request: api.NodeRequest{Node: name, Members: members[:min(2, len(members))], Timeouts: t.timeouts, Windows: t.windows}})
	d.Reboots = nil // a rack takes up the trays that its campaign has rebooted
	return d
}

// obstacles lists what a whole clique has to wait for.
func (t trays) obstacles(clique string) []api.Finding {
	return t.caseOf(gate.Spec{
		Holder: t.holder, Windows: t.windows, Subject: judge.Subject{Clique: clique, Members: t.members(clique), Timeouts: t.timeouts},
		Exemption: gate.Exemption{Domain: footprint.ProbeDomain(t.config.Namespace, t.holder, clique), Probe: true},
	}).Objections(gate.CliqueWaits)
}
