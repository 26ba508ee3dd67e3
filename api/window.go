package api

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// The workflows of a maintenance window, and the signal that ends one.
const (
	MaintenanceWindowWorkflow = "MaintenanceWindow"
	PlanWindowWorkflow        = "PlanWindow"
	EndSignal                 = "end"
)

// WindowSchema is the schema that a [Window] names.
const WindowSchema = "rejoin.window/v1"

// How long a window lasts by default, and at most.
const (
	DefaultWindow = Duration(4 * time.Hour)
	LongestWindow = Duration(7 * 24 * time.Hour)
)

// The warnings of a window.
const (
	// WarnUnprotected means that a remediator may act in spite of the marks.
	WarnUnprotected WarningCode = "unprotected"
	// WarnUnhealthy means that a node was handed back down, or with a new fault.
	WarnUnhealthy WarningCode = "unhealthy"
	// WarnQuarantined means that a remediator holds a member, or has left its label on one.
	WarnQuarantined WarningCode = "quarantined"
	// WarnBreaker means that NVSentinel's breaker was not closed when the window opened or closed.
	WarnBreaker WarningCode = "breaker_tripped"
	// WarnWindowExpired means that an expired window's marks remain. Run `rejoin clean`.
	WarnWindowExpired WarningCode = "window_expired"
)

// WindowRequest asks for a maintenance window over some nodes, some racks or a
// label selector. In JSON it is an object, or just one node's name.
type WindowRequest struct {
	Nodes []string `json:"nodes,omitempty"`
	Rack  string   `json:"rack,omitempty"`
	Racks []string `json:"racks,omitempty"`
	// Selector also covers the nodes that come to match it during the window.
	Selector string `json:"selector,omitempty"`
	// For is when the window expires, from its start. The default is [DefaultWindow].
	For Duration `json:"for,omitzero"`
	// ClusterUID, if set, is the only cluster that the window may touch.
	ClusterUID string `json:"cluster_uid,omitempty"`

	undecodable error
}

// UnmarshalJSON never fails. It keeps a complaint for [WindowRequest.Validate].
func (r *WindowRequest) UnmarshalJSON(data []byte) error {
	type fields WindowRequest
	*r = WindowRequest{}
	var node string
	if r.undecodable = decodeRequest(data, &node, (*fields)(r)); node != "" {
		r.Nodes = []string{node}
	}
	return nil
}

// Validate says what is wrong with the request, if anything.
func (r WindowRequest) Validate() error {
	const example = `as in {"nodes": ["node-01"]}, {"rack": "r1"} or {"selector": "pool=gb200", "for": "2h"}`
	given := slices.DeleteFunc([]bool{len(r.Nodes) > 0, r.Rack != "", len(r.Racks) > 0, r.Selector != ""}, func(set bool) bool { return !set })
	switch {
	case r.undecodable != nil:
		return fmt.Errorf("%w; write it %s", r.undecodable, example)
	case len(given) != 1:
		return errors.New("give one of nodes, rack, racks and selector, " + example)
	case r.For < 0 || r.For > LongestWindow:
		return fmt.Errorf("a window cannot last %s: give a positive duration of at most %s", r.For, LongestWindow)
	}
	return validateNodes(r.Nodes)
}

// Window is the state of a maintenance window: planned, under way or over.
type Window struct {
	Schema   string `json:"schema"`
	RunID    string `json:"run_id"`
	Success  bool   `json:"success"`
	Platform string `json:"platform"`
	// Verdict is [Pass] for a window that can open, is open, or has closed and
	// restored every node. It says nothing of their health; Warnings does.
	Verdict Verdict     `json:"verdict"`
	Reason  Reason      `json:"reason"`
	Message string      `json:"message"`
	State   WindowState `json:"state"`

	Cluster     Cluster  `json:"cluster,omitzero"`
	Selector    string   `json:"selector,omitempty"`
	Nodes       []string `json:"nodes"` // those that joined come last
	Marks       []string `json:"marks"`
	Remediators []string `json:"remediators"`

	StartedAt  Time `json:"started_at"`
	ExpiresAt  Time `json:"expires_at"`
	FinishedAt Time `json:"finished_at"`
	// Expired is true if nobody ended the window before its time ran out.
	Expired bool `json:"expired"`
	// CommandExitCode is that of the command that it was opened for, if that
	// ended before it did. It has no bearing on Verdict.
	CommandExitCode *int `json:"command_exit_code,omitempty"`

	// Unhealthy names the nodes that were handed back unhealthy.
	Unhealthy []string  `json:"unhealthy"`
	Warnings  []Warning `json:"warnings"`
	Findings  []Finding `json:"findings"`
	Leftovers []string  `json:"leftovers"`
}

// WindowState is how far a [Window] has come.
type WindowState string

// The states of a window.
const (
	WindowPlanned WindowState = "planned"
	WindowOpening WindowState = "opening"
	WindowOpen    WindowState = "open"
	WindowClosing WindowState = "closing" // it waits for its nodes to be healthy
	WindowClosed  WindowState = "closed"
)

// NewWindow returns the state of a window that has only just begun.
func NewWindow(runID string) Window {
	w := Window{
		Schema: WindowSchema, RunID: runID, Platform: "kubernetes",
		Nodes: []string{}, Marks: []string{}, Remediators: []string{}, Unhealthy: []string{},
		Warnings: []Warning{}, Findings: []Finding{}, Leftovers: []string{},
	}
	return w.In(WindowOpening, StillRunning, "the window is not open yet")
}

// In returns w in a new state. The reason is empty if all is well.
func (w Window) In(state WindowState, reason Reason, message string) Window {
	w.State, w.Reason, w.Message = state, reason, message
	w.Success, w.Verdict = reason == "", Pass
	if !w.Success {
		w.Verdict = reason.Verdict()
	}
	return w
}

// Running reports whether the window has begun and has yet to close.
func (w Window) Running() bool { return w.State != WindowClosed && w.State != WindowPlanned }
