package view

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/fleet"
	"github.com/rejoin/rejoin/internal/seq"
)

// The states of a node, as opposed to those of a run on it.
const (
	Certified   = State(fleet.Certified)
	Stale       = State(fleet.Stale)
	HasFailed   = State(fleet.Failed)
	NeverTested = State(fleet.Untested)
)

// Fleet is what is certified now.
type Fleet struct {
	fleet.Report
	Head
	Racks []FleetRack
}

// FleetRack is a rack with its nodes in order.
type FleetRack struct {
	fleet.Rack
	State State
	Nodes []FleetNode
}

// FleetNode is a node's row.
type FleetNode struct {
	*fleet.Node
	State State
	now   time.Time
}

var fleetHeads = map[api.Verdict]Head{
	api.Pass:       {State: Certified, Meaning: "Each of these trays has passed SDN20-02, on the machine and the software that it has now."},
	api.Fail:       {State: HasFailed, Meaning: "A tray has failed SDN20-02, and has not passed since."},
	api.Incomplete: {State: Incomplete, Meaning: "No tray stands failed, but not every one is certified."},
}

// OfFleet is the view of some nodes' states.
func OfFleet(r fleet.Report) Fleet {
	f := Fleet{Report: r, Head: fleetHeads[r.Verdict()]}
	f.Kind, f.Headline = "SDN20-02 · What is certified", f.State.Upper()
	f.Subject = fmt.Sprintf("%d of %s certified", r.Summary.Certified, Plural(r.Summary.Total(), "tray"))
	f.Facts = known(Fact{"cluster", Cluster(r.Cluster)}, Fact{"cluster UID", r.Cluster.UID}, Fact{"as of", Instant(r.At)})
	next := 0
	for _, rack := range r.Racks {
		k := FleetRack{Rack: rack, State: fleetHeads[rack.Verdict].State}
		for ; next < len(r.Nodes) && r.Nodes[next].Rack == rack.Name; next++ {
			k.Nodes = append(k.Nodes, FleetNode{&r.Nodes[next], State(r.Nodes[next].State), r.At.Time})
		}
		f.Racks = append(f.Racks, k)
	}
	return f
}

// Message says what the headline does not: which racks lack trays.
func (f Fleet) Message() string {
	return Join("; ", seq.Map(f.Racks, func(k FleetRack) string {
		return when(k.State == Incomplete && k.Summary.Certified == k.Summary.Total(), k.Message)
	})...)
}

// Tally is a count for each state, in order.
type Tally struct {
	State State
	Count int
}

// Tallies counts the nodes of a summary in every state.
func Tallies(s fleet.Summary) []Tally {
	return seq.Map(fleet.States(), func(state fleet.State) Tally { return Tally{State(state), *s.Of(state)} })
}

// Counted leaves out what is zero: "17 certified, 1 stale".
func Counted(s fleet.Summary) string {
	return Join(", ", seq.Map(Tallies(s), func(t Tally) string { return when(t.Count > 0, fmt.Sprint(t.Count, " ", t.State)) })...)
}

// Next is the command that would mend what is not certified, if anything is not.
func (f Fleet) Next() string {
	return when(f.Summary.Certified < f.Summary.Total(), "`rejoin qualify --stale` tests what is not certified, and `rejoin fleet NODE` is a node's history")
}

// Versions groups the certified nodes by what they run.
func (f Fleet) Versions() []Fact {
	certified := seq.Filter(f.Nodes, func(n fleet.Node) bool { return n.State == fleet.Certified })
	return append(versions(certified, func(n fleet.Node) (string, fleet.Software) { return n.Node, n.Software }),
		linksOfPasses(certified, func(n fleet.Node) (string, bool) { return n.Node, FleetNode{Node: &n}.LastPass().LinksProved })...)
}

func versions[T any](items []T, of func(T) (node string, _ fleet.Software)) []Fact {
	groups := seq.Group(items, func(item T) fleet.Software { _, s := of(item); return s })
	return known(seq.Map(groups, func(alike []T) Fact {
		_, software := of(alike[0])
		names := seq.Map(alike, func(item T) string { node, _ := of(item); return node })
		return Fact{Plural(len(alike), "tray"), Software(software) + when(len(groups) > 1 && software != fleet.Software{}, ": "+Nodes(names))}
	})...)
}

// Software names all three versions in full.
func Software(s fleet.Software) string {
	return Join(", ", Prefixed("kernel ", s.Kernel), Prefixed("GPU driver ", s.GPUDriver), Prefixed("DRA driver ", s.DriverImage))
}

// Tag is the part of an image's name that tells its versions apart.
func Tag(image string) string {
	name, digest, _ := strings.Cut(path.Base(image), "@")
	_, tag, _ := strings.Cut(name, ":")
	return when(image != "", cmp.Or(tag, digest[:min(len(digest), 19)], name))
}

// recentShown is how many results a row has room for.
const recentShown = 5

// Recent has the states of the last few attempts, oldest first.
func (n FleetNode) Recent() []State {
	states := seq.Map(n.Attempts[:min(len(n.Attempts), recentShown)], func(a fleet.Attempt) State { return OfVerdict(a.Verdict) })
	slices.Reverse(states)
	return states
}

// Last is the newest verdict with its age: "pass, 3d ago".
func (n FleetNode) Last() string {
	a := seq.Head(n.Attempts)
	return when(a.Verdict != "", string(a.Verdict)+", "+age(n.now.Sub(a.At.Time))+" ago")
}

func age(d time.Duration) string {
	const day = 24 * time.Hour
	for _, unit := range []struct {
		length time.Duration
		from   time.Duration
		sign   string
	}{{day, 2 * day, "d"}, {time.Hour, time.Hour, "h"}, {time.Minute, time.Minute, "m"}} {
		if d >= unit.from {
			return fmt.Sprint(int64(d/unit.length), unit.sign)
		}
	}
	return Rough(d)
}

// LastPass is the zero Attempt if there is none.
func (n FleetNode) LastPass() fleet.Attempt {
	pass, _ := seq.First(n.Attempts, func(a fleet.Attempt) bool { return a.Verdict == api.Pass })
	return pass
}

// Recovery is how long its last pass took.
func (n FleetNode) Recovery() string {
	pass := n.LastPass()
	return when(pass.Verdict != "", Measured(pass.ElapsedSeconds))
}

// Links says whether its last pass has proved them.
func (n FleetNode) Links() string {
	pass := n.LastPass()
	return when(pass.Verdict != "", linksWord(pass.LinksProved))
}

// Remarks says why it is not certified, and what it is flagged for.
func (n FleetNode) Remarks() string {
	return Join("; ", slices.Concat(n.Why, seq.Map(n.Flags, func(f fleet.Flag) string { return f.Name + ": " + f.Message }))...)
}

// Entry is an attempt in a node's history.
type Entry struct {
	fleet.Attempt
	State State
	Facts []Fact
}

// History has each attempt, newest first, with what changed since the one before.
func (n FleetNode) History() (all []Entry) {
	for i, a := range n.Attempts {
		facts := known(Fact{"seen", a.Message}, Fact{"IMEX links", when(a.Verdict == api.Pass, linksWord(a.LinksProved))}, Fact{"run", a.RunID}, Fact{"started by", a.StartedBy}, Fact{"note", a.Note})
		if i+1 < len(n.Attempts) {
			facts = append(facts, listed("changed", n.Attempts[i+1].Changes(a))...)
		} else {
			facts = append(facts, known(Fact{"on", Software(a.Software)})...)
		}
		all = append(all, Entry{a, OfVerdict(a.Verdict), facts})
	}
	return all
}

// Outcome is "pass in 8.2s", or the verdict with its reason.
func (e Entry) Outcome() string {
	return Join(" ", string(e.Verdict), string(e.Reason), when(e.Verdict == api.Pass, "in "+Measured(e.ElapsedSeconds)))
}

// Facts is the node as it is now.
func (n FleetNode) Facts() []Fact {
	return slices.Concat(listed("why", n.Why), seq.Map(n.Flags, func(f fleet.Flag) Fact { return Fact{f.Name, f.Message} }),
		known(Fact{"rack", n.Rack}, Fact{"machine", n.SystemUUID}, Fact{"runs", Software(n.Software)}))
}
