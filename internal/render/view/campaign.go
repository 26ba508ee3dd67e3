package view

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/fleet"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

// Campaign is the result of qualifying racks. Its report is the one to print:
// each pass that the original did not prove has become an error.
type Campaign struct {
	api.Campaign
	Head
	Trays  map[string]Run // every node, tested or not
	Counts Counts
	Racks  []Rack
}

// Rack is a rack with its trays in order.
type Rack struct {
	Name, Message string
	State         State
	Trays         []Run
	Counts        Counts
}

// Group is the trays that one cause kept from passing, or from being tested.
type Group struct {
	State  State
	Reason api.Reason
	Size   string // "2 trays"
	Facts  []Fact
}

// OfCampaign is the view of a campaign. It counts the trays itself, since a
// partial report's summary has no place for a tray in progress.
func OfCampaign(report api.Campaign) Campaign {
	c := Campaign{Campaign: provedCampaign(report), Trays: map[string]Run{}, Counts: Counts{}}
	checks := checksOf(api.Report{}) // the longest list of any tray
	for _, r := range c.Nodes {
		c.Trays[r.NodeID] = runOf(r)
		if len(c.Trays[r.NodeID].Checks) > len(checks) {
			checks = c.Trays[r.NodeID].Checks
		}
	}
	c.addUntested(Excluded, checks, c.Excluded...)
	c.addUntested(NotRun, checks, c.NotRun...)
	for _, r := range c.Campaign.Racks {
		k := Rack{Name: r.Name, Message: r.Message, State: OfVerdict(r.Verdict), Trays: make([]Run, 0, len(r.Trays)), Counts: Counts{}}
		for _, name := range r.Trays {
			c.addUntested(NotRun, checks, api.LeftOut{Node: name})
			k.Trays = append(k.Trays, c.Trays[name])
			k.Counts[c.Trays[name].State]++
		}
		if c.Running && k.Counts[Running] > 0 {
			k.State = Running
		}
		c.Racks = append(c.Racks, k)
	}
	for _, t := range c.Trays {
		c.Counts[t.State]++
	}
	subject := fmt.Sprintf("%d of %s passed", c.Counts[Passed], Plural(len(c.Trays), "tray"))
	c.Head = headOf("SDN20-02 · Rack qualification", subject, c.Verdict, c.Running)
	c.Facts = append(campaignFacts(c.Campaign), c.Carried()...)
	if c.Running && c.Paused {
		c.Headline = "PAUSED"
	}
	return c
}

// addUntested gives each node that has no result the checks of one that has,
// so that a campaign has the same rows however many trays it tested.
func (c Campaign) addUntested(s State, checks []Check, nodes ...api.LeftOut) {
	for _, n := range nodes {
		if _, known := c.Trays[n.Node]; known {
			continue
		}
		r := api.Report{NodeID: n.Node, Rack: n.Rack, Reason: n.Reason, Message: cmp.Or(n.Message, string(n.Reason))}
		c.Trays[n.Node] = Run{r, Head{State: s}, seq.Map(checks, func(like Check) Check { return Check{Name: like.Name, State: s} })}
	}
}

// Earlier lists the attempts that a retry replaced.
func (c Campaign) Earlier() []Run { return seq.Map(c.EarlierAttempts, runOf) }

// Versions groups the trays that passed by the software that they passed on.
func (c Campaign) Versions() []Fact {
	passed := seq.Filter(c.Nodes, func(r api.Report) bool { return r.Verdict == api.Pass })
	return append(versions(passed, func(r api.Report) (string, fleet.Software) { return r.NodeID, fleet.SoftwareOf(r) }),
		linksOfPasses(passed, func(r api.Report) (string, bool) { return r.NodeID, fleet.ProvesLinks(r) })...)
}

// Carried says which results are those of earlier runs, if any are.
func (c Campaign) Carried() []Fact {
	if len(c.CarriedOver) == 0 {
		return nil
	}
	carried := seq.Set(c.CarriedOver)
	now := seq.Filter(c.Nodes, func(r api.Report) bool { return !carried[r.NodeID] && !r.RebootRequestedAt.IsZero() })
	return []Fact{
		{"tested now", cmp.Or(counted(seq.Map(now, func(r api.Report) string { return r.NodeID })), "none")},
		{"carried over", counted(c.CarriedOver)},
	}
}

// Times lists the stages that some tray passed.
func (c Campaign) Times() []api.StageTimes {
	return slices.DeleteFunc(slices.Clone(c.StageTimes), func(t api.StageTimes) bool { return t.Count == 0 })
}

// Causes groups the trays that did not pass, each group with the next step
// that its first tray suggests.
func (c Campaign) Causes() []Group {
	return seq.Map(c.Failures, func(g api.FailureGroup) Group {
		first := c.Trays[seq.Head(g.Nodes)]
		look, evidence := seq.Head(first.Diagnoses).Command, phrase.Evidence(g.Message)
		return groupOf(OfVerdict(g.Verdict), g.Reason, g.Nodes, Fact{"component", g.Component}, Fact{"seen", phrase.Cause(g.Message)},
			Fact{"look with", when(look != evidence, look)}, Fact{"evidence", evidence}, Fact{"hint", seq.Head(first.Findings).Fix})
	})
}

// Untested groups the excluded nodes, or those that were not run, by reason.
func Untested(s State, nodes []api.LeftOut) []Group {
	return seq.Map(seq.Group(nodes, func(n api.LeftOut) api.Reason { return n.Reason }), func(alike []api.LeftOut) Group {
		return groupOf(s, alike[0].Reason, seq.Map(alike, func(n api.LeftOut) string { return n.Node }), Fact{"seen", alike[0].Message})
	})
}

func groupOf(s State, reason api.Reason, nodes []string, facts ...Fact) Group {
	return Group{s, reason, Plural(len(nodes), "tray"), known(append([]Fact{{"trays", Nodes(nodes)}}, facts...)...)}
}

// TrayWarnings names, for each kind of warning, the trays that carry it.
func (c Campaign) TrayWarnings() []api.Warning {
	type sighting struct {
		code api.WarningCode
		node string
	}
	var all []sighting
	for _, r := range c.Nodes {
		all = append(all, seq.Map(r.Warnings, func(w api.Warning) sighting { return sighting{w.Code, r.NodeID} })...)
	}
	return seq.Map(seq.Group(all, func(s sighting) api.WarningCode { return s.code }), func(alike []sighting) api.Warning {
		nodes := seq.Distinct(alike, func(s sighting) string { return s.node })
		return api.Warning{Code: alike[0].code, Message: "on " + Plural(len(nodes), "tray") + ": " + Nodes(nodes)}
	})
}
