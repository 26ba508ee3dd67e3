package view

import (
	"fmt"
	"slices"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/seq"
)

func linkProof(proved bool) string {
	if proved {
		return "Its IMEX links are proved."
	}
	return "Its IMEX links are not proved."
}

// linksWord says in a table's cell which proof a pass has.
func linksWord(proved bool) string {
	if proved {
		return "proved"
	}
	return "unproven"
}

// plannedLinks says which proof a pass would have.
func plannedLinks(p api.Plan) string {
	check, listed := seq.First(p.Checks, func(c api.CheckResult) bool { return c.Name == string(api.PeersConnected) })
	switch {
	case !listed:
		return ""
	case check.Status == api.CheckOff:
		return "will not be proved: links is off"
	case check.Evidence != string(NotReached):
		return "will not be proved: the daemons may not be asked"
	case p.Links == "required":
		return "must be proved, by asking each member's daemon"
	}
	return "will be proved by asking each member's daemon, if they answer before the reboot"
}

// linksOfPasses counts some passes by their proof, and names those that have less.
func linksOfPasses[T any](passes []T, of func(T) (node string, proved bool)) []Fact {
	var without []string
	for _, pass := range passes {
		if node, proved := of(pass); !proved {
			without = append(without, node)
		}
	}
	with := len(passes) - len(without)
	return known(Fact{"IMEX links", Join("; ", when(with > 0, "proved on "+Plural(with, "tray")),
		when(len(without) > 0, "not proved on "+Plural(len(without), "tray")+when(with > 0, ": "+Nodes(without))))})
}

// LinkRow is what one member's daemon says of each member.
type LinkRow struct {
	Number int
	Node   string
	Cells  []LinkCell
}

// LinkCell has no state if it is not read: a link between two peers, or of a member to itself.
type LinkCell struct {
	State State
	Says  string
}

// Matrix has a row and a column for each member, if any link was read.
func (r Run) Matrix() (rows []LinkRow) {
	links := r.Evidence.Links
	if len(links) == 0 {
		return nil
	}
	for i, from := range r.Evidence.Members {
		rows = append(rows, LinkRow{i + 1, from, seq.Map(r.Evidence.Members, func(to string) LinkCell {
			link, read := seq.First(links, func(l api.Link) bool { return l.From == from && l.To == to })
			switch says := fmt.Sprintf("%s says %s of %s", from, link.Status, to); {
			case from == to || from != r.NodeID && to != r.NodeID:
				return LinkCell{}
			case !read:
				return LinkCell{NotProved, from + " says nothing of " + to}
			case link.Status == api.LinkConnected:
				return LinkCell{Passed, says}
			default:
				return LinkCell{Failed, says}
			}
		})})
	}
	return rows
}

// Peer is all that the matrix has of one peer: the target's word of it, and its word of the target.
type Peer struct {
	Node     string
	To, From LinkCell
}

// Peers is the matrix for where there is no room for one.
func (r Run) Peers() (peers []Peer) {
	rows := r.Matrix()
	target := slices.IndexFunc(rows, func(row LinkRow) bool { return row.Node == r.NodeID })
	for i, row := range rows {
		if target >= 0 && i != target {
			peers = append(peers, Peer{row.Node, rows[target].Cells[i], row.Cells[target]})
		}
	}
	return peers
}

// LinksMissing lists what the daemons said of the links that are not connected.
func (r Run) LinksMissing() []api.Link {
	return seq.Filter(r.Evidence.Links, func(l api.Link) bool { return l.Status != api.LinkConnected })
}

// gpus puts GPUs that read alike on one line.
func gpus(label string, reading api.GPUs) []Fact {
	describe := func(g api.GPU) string {
		text := Join(", ", Prefixed("fabric ", Join(" and ", g.FabricState, g.FabricStatus)), Prefixed("clique ", g.Clique))
		if g.LinksUp != nil {
			text = Join(", ", Plural(*g.LinksUp, "NVLink")+" up", when(len(g.LinksDown) > 0, fmt.Sprint("inactive ", g.LinksDown)), text)
		}
		return text
	}
	groups := seq.Group(reading.GPUs, describe)
	return listed(label, slices.DeleteFunc(append(seq.Map(groups, func(alike []api.GPU) string {
		if len(alike) == 1 {
			return alike[0].UUID + ": " + describe(alike[0])
		}
		return Plural(len(alike), "GPU") + ", each: " + describe(alike[0])
	}), reading.Unread), func(line string) bool { return line == "" }))
}
