package fleet

import (
	"fmt"
	"time"

	"github.com/rejoin/rejoin/api"
)

// Schema is the one that a [Report] names.
const Schema = "rejoin.fleet/v1"

// Report is the state of some nodes at one moment.
type Report struct {
	Schema  string      `json:"schema"`
	Success bool        `json:"success"`
	At      api.Time    `json:"at"`
	Cluster api.Cluster `json:"cluster"`
	Summary Summary     `json:"summary"`
	Racks   []Rack      `json:"racks"`
	Nodes   []Node      `json:"nodes"` // rack by rack
}

// Summary counts nodes by their state.
type Summary struct {
	Certified int `json:"certified"`
	Stale     int `json:"stale"`
	Failed    int `json:"failed"`
	Untested  int `json:"untested"`
}

// Of points at the count of one state.
func (s *Summary) Of(state State) *int {
	switch state {
	case Certified:
		return &s.Certified
	case Stale:
		return &s.Stale
	case Failed:
		return &s.Failed
	default:
		return &s.Untested
	}
}

// Total is the number of nodes.
func (s Summary) Total() int { return s.Certified + s.Stale + s.Failed + s.Untested }

func (s Summary) verdict() api.Verdict {
	switch {
	case s.Failed > 0:
		return api.Fail
	case s.Certified > 0 && s.Certified == s.Total():
		return api.Pass
	}
	return api.Incomplete
}

// Rack adds up the selected nodes of one rack.
type Rack struct {
	Name    string      `json:"name"`
	Verdict api.Verdict `json:"verdict"`
	Message string      `json:"message"` // if they are not the whole of it
	Summary Summary     `json:"summary"`
}

// Node is one node's state and history.
type Node struct {
	Node       string   `json:"node"`
	Rack       string   `json:"rack"`
	State      State    `json:"state"`
	Why        []string `json:"why"`
	Flags      []Flag   `json:"flags"`
	SystemUUID string   `json:"system_uuid,omitempty"`
	Software
	Attempts []Attempt `json:"attempts"` // newest first
}

// Source tells all that is known of a node.
type Source func(node string) (History, Machine)

// NewReport gives each selected tray its state.
func NewReport(racks []api.RackResult, of Source, now time.Time, d Demands) Report {
	r := Report{Schema: Schema, At: api.At(now)}
	whole := true
	for _, selected := range racks {
		rack := Rack{Name: selected.Name, Message: Extent(selected)}
		for _, tray := range selected.Trays {
			h, m := of(tray.Node)
			s := h.Standing(m, d)
			r.Nodes = append(r.Nodes, Node{tray.Node, rack.Name, s.State, s.Why, h.flags(m), m.SystemUUID, m.Software, h.Attempts})
			*rack.Summary.Of(s.State)++
			*r.Summary.Of(s.State)++
		}
		if rack.Verdict = rack.Summary.verdict(); rack.Verdict == api.Pass && selected.Missing > 0 {
			rack.Verdict, whole = api.Incomplete, false
		}
		r.Racks = append(r.Racks, rack)
	}
	r.Success = whole && r.Summary.verdict() == api.Pass
	return r
}

// Verdict is a pass if every node is certified, and a fail if any has failed.
func (r Report) Verdict() api.Verdict {
	if verdict := r.Summary.verdict(); r.Success || verdict == api.Fail {
		return verdict
	}
	return api.Incomplete
}

// Extent says so if a rack's selected trays are not the whole of it.
func Extent(rack api.RackResult) string {
	switch {
	case rack.Missing > 0:
		return fmt.Sprintf("the rack %s has %d fewer than trays_per_rack", rack.Name, rack.Missing)
	case rack.Unselected > 0:
		return fmt.Sprintf("%d more of the rack %s were not selected", rack.Unselected, rack.Name)
	}
	return ""
}
