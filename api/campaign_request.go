package api

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

// The workflow types of a campaign.
const (
	QualifyFleetWorkflow = "QualifyFleet"
	QualifyRackWorkflow  = "QualifyRack"
	PlanFleetWorkflow    = "PlanFleet"
)

// The signals that steer a campaign, or one of its racks. Any other run takes
// CancelSignal too. None needs any input.
const (
	PauseSignal  = "pause"
	ResumeSignal = "resume"
	CancelSignal = "cancel"
)

// DefaultMaxFailures is how many trays may fail before a campaign halts.
const DefaultMaxFailures = 3

// FleetRequest asks for a campaign. Exactly one of Rack, Racks, Selector, All
// and Nodes selects its trays. In JSON it is an object, or just a rack's name.
type FleetRequest struct {
	Rack     string         `json:"rack,omitempty"`
	Racks    []string       `json:"racks,omitempty"`
	Selector string         `json:"selector,omitempty"` // of node labels, as for kubectl
	All      bool           `json:"all,omitempty"`      // the whole inventory
	Nodes    Packed[string] `json:"nodes,omitempty"`

	// Exclude names nodes that are neither rebooted nor members of a probe.
	Exclude Packed[string] `json:"exclude,omitempty"`
	// Sample, if set, is how many trays of each rack are tested.
	Sample int `json:"sample,omitempty"`
	// Stale carries over the pass of each selected node that is certified, in
	// place of a new test. Carry does so for the nodes that it names.
	Stale bool           `json:"stale,omitempty"`
	Carry Packed[string] `json:"carry,omitempty"`
	// Whole and Unsampled are for a retry: the racks of which Nodes were once
	// all the trays, and the nodes that the sample left out.
	Whole     Packed[string] `json:"whole,omitempty"`
	Unsampled Packed[string] `json:"unsampled,omitempty"`
	// Confirmed, if set, names the trays that somebody has agreed to. No other
	// is rebooted, whatever has changed since they saw the plan.
	Confirmed Packed[string] `json:"confirmed,omitempty"`

	// Parallel is how many racks run at once. The default is all.
	Parallel    int `json:"parallel,omitempty"`
	MaxFailures int `json:"max_failures,omitempty"`
	// MaxFailuresPercent gives that limit as a share of the planned trays.
	MaxFailuresPercent int `json:"max_failures_percent,omitempty"`
	// MaxRackFailures, if set, is how many trays may fail before their rack stops.
	MaxRackFailures int `json:"max_rack_failures,omitempty"`
	// Canary is how many trays may be down at once until the stages of one have
	// held. The default is the limit on failures, and 0 is any number.
	Canary   *int     `json:"canary,omitempty"`
	Timeouts Timeouts `json:"timeouts,omitzero"`
	// Until is when the permission to reboot expires. If it is zero, that is Permission,
	// or else a day, after the campaign begins. JSON may give either as "until".
	Until      time.Time `json:"until,omitzero"`
	Permission Duration  `json:"permission,omitzero"`
	// ClusterUID, if set, is the only cluster that the campaign may touch.
	ClusterUID string `json:"cluster_uid,omitempty"`
	// RetryOf names an earlier campaign, whose other results the report takes over.
	RetryOf string `json:"retry_of,omitempty"`
	// These are as in a [NodeRequest].
	Windows   []string `json:"windows,omitempty"`
	StartedBy string   `json:"started_by,omitempty"`
	Note      string   `json:"note,omitempty"`

	undecodable error
}

// UnmarshalJSON never fails. It keeps a complaint for [FleetRequest.Validate].
func (r *FleetRequest) UnmarshalJSON(data []byte) error {
	type fields FleetRequest
	*r = FleetRequest{}
	r.undecodable = decodeTimedRequest(data, &r.Rack, &r.Permission, (*fields)(r))
	return nil
}

// Validate says what is wrong with the request, if anything.
func (r FleetRequest) Validate() error {
	const example = `give one of {"rack": "r1"}, {"selector": "pool=a"}, {"nodes": ["node-01"]} and {"all": true}`
	selections := slices.DeleteFunc([]bool{r.Rack != "", len(r.Racks) > 0, r.Selector != "", r.All, len(r.Nodes) > 0}, func(given bool) bool { return !given })
	switch {
	case r.undecodable != nil:
		return withExample(r.undecodable, example)
	case len(selections) == 0:
		return errors.New("nothing was selected; " + example)
	case len(selections) > 1:
		return errors.New("there is more than one selection; " + example)
	case min(r.Sample, r.Parallel, r.MaxFailures, r.MaxRackFailures) < 0 || r.Canary != nil && *r.Canary < 0:
		return errors.New("sample, parallel, canary and the limits on failures cannot be negative")
	case r.MaxFailuresPercent < 0 || r.MaxFailuresPercent > 100 || r.MaxFailuresPercent > 0 && r.MaxFailures > 0:
		return errors.New("give max_failures, or max_failures_percent from 1 to 100")
	}
	return cmp.Or(validateNote(r.StartedBy, r.Note), validateNodes(r.Exclude))
}

// RackRequest asks for a campaign on one rack. In JSON it is an object, or
// just the rack's name. Its fields are those of [FleetRequest].
type RackRequest struct {
	Rack        string    `json:"rack"`
	Exclude     []string  `json:"exclude,omitempty"`
	Sample      int       `json:"sample,omitempty"`
	Stale       bool      `json:"stale,omitempty"`
	StartedBy   string    `json:"started_by,omitempty"`
	Note        string    `json:"note,omitempty"`
	MaxFailures int       `json:"max_failures,omitempty"`
	Timeouts    Timeouts  `json:"timeouts,omitzero"`
	Until       time.Time `json:"until,omitzero"`
	Permission  Duration  `json:"permission,omitzero"`
	ClusterUID  string    `json:"cluster_uid,omitempty"`
	// Assignment is set by a campaign for its racks. Leave it out.
	Assignment *Assignment `json:"assignment,omitempty"`

	undecodable error
}

// UnmarshalJSON never fails. It keeps a complaint for [RackRequest.Validate].
func (r *RackRequest) UnmarshalJSON(data []byte) error {
	type fields RackRequest
	*r = RackRequest{}
	r.undecodable = decodeTimedRequest(data, &r.Rack, &r.Permission, (*fields)(r))
	return nil
}

// Validate says what is wrong with a request that no campaign has made.
func (r RackRequest) Validate() error {
	const example = `give the rack's name, as "r1" or {"rack": "r1"}`
	switch {
	case r.undecodable != nil:
		return withExample(r.undecodable, example)
	case r.Rack == "":
		return errors.New("no rack was named; " + example)
	case r.Assignment != nil:
		return errors.New("only a campaign can give an assignment; leave it out")
	}
	return r.Fleet().Validate()
}

// Fleet is the same request as a fleet of one rack.
func (r RackRequest) Fleet() FleetRequest {
	return FleetRequest{
		Rack: r.Rack, Exclude: r.Exclude, Sample: r.Sample, Stale: r.Stale, MaxFailures: r.MaxFailures,
		Timeouts: r.Timeouts, Until: r.Until, ClusterUID: r.ClusterUID, StartedBy: r.StartedBy, Note: r.Note, Permission: r.Permission,
	}
}

// Assignment is a rack's share of a campaign, and how far it has come.
type Assignment struct {
	Holder Holder       `json:"holder"`
	Trays  Packed[Tray] `json:"trays"`
	// Spared are the nodes of its cliques that were excluded, or found sick.
	Spared Packed[string] `json:"spared,omitempty"`
	Orders Orders         `json:"orders,omitzero"`
	// MaxRackFailures is as in its campaign's request.
	MaxRackFailures int `json:"max_rack_failures,omitempty"`
	// Windows are those of its campaign's request.
	Windows []string `json:"windows,omitempty"`
	// Warnings are those of the windows that it has closed.
	Warnings []Warning `json:"warnings,omitempty"`
	// Next is where in Trays the search for the next clique begins.
	Next int `json:"next,omitempty"`
	// TellAll is true if the campaign wants news of trays that passed, too.
	TellAll    bool `json:"tell_all,omitempty"`
	Searchable bool `json:"searchable,omitempty"`
}

// Orders are what a campaign wants of all its racks.
type Orders struct {
	// Serial tells newer orders from older.
	Serial int     `json:"serial"`
	Paused bool    `json:"paused,omitempty"`
	Halt   Finding `json:"halt,omitzero"`
	// Shunned are trays that did not pass, in cliques that racks share.
	Shunned Packed[string] `json:"shunned,omitempty"`
	// Wary is true until the stages of some tray have held. Meanwhile a tray is
	// reset only if its rack's ticket is among those Cleared.
	Wary    bool     `json:"wary,omitempty"`
	Cleared []string `json:"cleared,omitempty"`
}
