package step

import (
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/gate"
)

// FleetIntent is a campaign that is about to be planned.
type FleetIntent struct {
	Request api.FleetRequest `json:"request"`
	// Holder is zero for a plan that no campaign follows yet.
	Holder api.Holder `json:"holder,omitzero"`
	// Delayable is as in an [Intent].
	Delayable bool `json:"delayable,omitempty"`
}

// FleetPlan is a campaign's plan, and what its racks need to follow it.
type FleetPlan struct {
	Plan       api.FleetPlan              `json:"plan"`
	Spared     api.Packed[campaign.Spare] `json:"spared,omitempty"`
	Searchable bool                       `json:"searchable"`
	StartDelay time.Duration              `json:"start_delay,omitempty"`
}

// RebootedSignal carries a [Rebooted] from a tray to its campaign.
const RebootedSignal = "rebooted"

// Rebooted is a tray that has been sent its reset, and has no verdict yet.
type Rebooted struct {
	Rack  string `json:"rack"`
	Node  string `json:"node"`
	RunID string `json:"run_id"`
}

// CliqueIntent is a clique that a rack is about to take.
type CliqueIntent struct {
	Holder     api.Holder   `json:"holder"`
	ClusterUID string       `json:"cluster_uid"`
	Until      time.Time    `json:"until"`
	Timeouts   api.Timeouts `json:"timeouts"`
	Clique     string       `json:"clique"`
	Windows    []string     `json:"windows,omitempty"`
	// Trays are those still to test, and Shunned the nodes to keep out of the probe.
	Trays   []string           `json:"trays"`
	Shunned api.Packed[string] `json:"shunned,omitempty"`
	// Stale is as in the campaign's request.
	Stale bool `json:"stale,omitempty"`
	// Standing were members a moment ago. If one is down, the rack stops.
	Standing []string `json:"standing,omitempty"`
}

// CliquePlan is how a clique stands now, and so what its rack can do in it.
type CliquePlan struct {
	// Recorded are trays that this campaign has rebooted and then, through a
	// Reset, forgotten. If there are any, nothing else is filled in.
	Recorded []string `json:"recorded,omitempty"`
	// Obstacles are what the rack has to wait for.
	Obstacles []api.Finding `json:"obstacles,omitempty"`
	// Refused have become unfit since the campaign's plan, or need no test any more.
	Refused []api.Tray `json:"refused,omitempty"`
	// Ready can be tested, under a lock and a probe made from Spec.
	Ready []string  `json:"ready,omitempty"`
	Spec  gate.Spec `json:"run,omitzero"`
}

// Return is a tray whose fate an outage has hidden.
type Return struct {
	Departure
	// Until is when to give the cluster up. Once it answers, the node has Within to be back.
	Until  time.Time    `json:"until"`
	Within api.Duration `json:"within"`
}
