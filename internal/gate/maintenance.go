package gate

import (
	"fmt"
	"slices"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

func breakerIsClosed(c *Case) []api.Finding { return c.Remediators.StopsReboots() }

func noRemediatorHasNode(c *Case) []api.Finding {
	held, _ := c.Remediators.Held(c.Pick([]string{c.Subject.Node}), c.Subject.Node)
	return held
}

// around lists the members, and the other nodes of the clique.
func (c *Case) around() []string {
	return seq.AppendNew(c.Subject.Members, c.Cliques[c.Subject.Clique]...)
}

// nobodyWorksInClique keeps a reset away from somebody else's planned work,
// which may be a firmware flash or a reboot of its own.
func nobodyWorksInClique(c *Case) (all []api.Finding) {
	var windows []string
	nodes := map[string][]string{}
	for _, node := range c.around() {
		for _, holder := range c.Covered[node] {
			if id := holder.Workflow; holder.Token != c.Holder.Token && !slices.Contains(c.Windows, id) {
				windows, nodes[id] = seq.AppendNew(windows, id), seq.AppendNew(nodes[id], node)
			}
		}
	}
	return seq.Map(windows, func(id string) api.Finding {
		return finding.New(api.InMaintenance, fmt.Sprintf("wait until it has closed; if this is part of its work, set REJOIN_WINDOW=%s", phrase.Word(id)),
			"the maintenance window %s is open over %s", id, phrase.List(nodes[id]))
	})
}

// noRepairIsUnderWay waits for a remediator's reboot anywhere in the clique. A
// node that has been handed to an outside repair matters only as a member.
func noRepairIsUnderWay(c *Case) (all []api.Finding) {
	for _, r := range c.Remediators.Repairs {
		near := slices.Contains(c.Subject.Members, r.Node) || !r.HandsOver && slices.Contains(c.Cliques[c.Subject.Clique], r.Node)
		if r.Open && near && r.Node != c.Subject.Node {
			all = append(all, finding.New(api.InMaintenance, "let it finish: "+r.Describe(), "%s is under repair, by %s", r.Node, r.Ref))
		}
	}
	return all
}
