package step

import (
	"encoding/json"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/maintenance"
)

// WindowPlan is a window's plan, and what a workflow needs to follow it.
type WindowPlan struct {
	Report     api.Window         `json:"window"`
	Window     maintenance.Window `json:"cover"`
	Searchable bool               `json:"searchable"`
	// ListsNodes says whether the window may set [api.NodesAttribute] too.
	ListsNodes bool          `json:"lists_nodes,omitempty"`
	StartDelay time.Duration `json:"start_delay,omitempty"`
}

// End is the input of [api.EndSignal], which a person in the UI may leave out or fill with anything.
type End struct {
	// ExitCode is that of the command that the window was opened for, if any.
	ExitCode *int `json:"exit_code,omitempty"`
}

// UnmarshalJSON never fails: the SDK would drop the signal.
func (e *End) UnmarshalJSON(data []byte) error {
	type fields End
	if json.Unmarshal(data, (*fields)(e)) != nil {
		*e = End{}
	}
	return nil
}

// Marking is some nodes that a window is to cover.
type Marking struct {
	Window maintenance.Window `json:"cover"`
	Nodes  []string           `json:"nodes"`
}

// Closing is a window whose nodes have until a deadline to be healthy.
type Closing struct {
	Window   maintenance.Window `json:"cover"`
	Deadline time.Time          `json:"deadline"`
}

// Handback is the state in which a window leaves its nodes.
type Handback struct {
	Unhealthy []string      `json:"unhealthy,omitempty"`
	Warnings  []api.Warning `json:"warnings,omitempty"`
}
