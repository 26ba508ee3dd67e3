// Package activities holds the steps of a run that touch the world. Each reads
// or acts, and leaves the deciding to package judge.
//
// Every activity can be run again, on any worker, at any moment: after a crash,
// a timeout or a Reset. That includes [Activities.Reboot], whose guard lives in
// the cluster and not in a retry policy.
//
// Programs outside rejoin have no use for this package; they start workflows
// with package starter.
package activities

import (
	"context"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/judge"
)

// Activities are registered with a worker under the names of their methods.
type Activities struct {
	site     *Site
	trackers trackers
}

// New returns the activities of a site. Their watches end with ctx.
func New(ctx context.Context, site *Site) *Activities {
	return &Activities{site: site, trackers: trackers{ctx: ctx, site: site, open: map[string]*lease{}}}
}

// Run is what the preflight settled about a run. It is the input of most later steps.
type Run struct {
	Holder     api.Holder    `json:"holder"`
	ClusterUID string        `json:"cluster_uid"`
	Until      time.Time     `json:"until"`
	Subject    judge.Subject `json:"subject"`
	Excuse     judge.Excuse  `json:"excuse"`
	Guard      judge.Guard   `json:"guard,omitzero"`
	SharedUUID bool          `json:"shared_uuid,omitempty"`
}
