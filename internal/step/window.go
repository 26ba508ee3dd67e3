package step

import (
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/maintenance"
)

// WindowPlan is a window's plan, and what a workflow needs to follow it.
type WindowPlan struct {
	Report     api.Window         `json:"window"`
	Window     maintenance.Window `json:"cover"`
	Searchable bool               `json:"searchable"`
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
