package judge

import (
	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/maintenance"
)

// Excuse is the type of a released field.
//
// Deprecated: use Exemption in package gate.
type Excuse struct {
	Domain  kube.Ref `json:"domain,omitzero"`
	Probe   bool     `json:"probe,omitempty"`
	GPUs    bool     `json:"gpus,omitempty"`
	Harness bool     `json:"harness,omitempty"`
}

// Guard is the type of a released field.
//
// Deprecated: use [maintenance.Protection].
type Guard struct{ maintenance.Protection }

// outOfReleasedReach keeps a release that knows no lists of checks from passing
// a run of a later version by its own rules, after a rollback. Such a release
// passes no run with a stage that is Unsure; this one reads that only of a stage
// that has been given up.
func (l Ledger) outOfReleasedReach() Ledger {
	if l.Baseline.Test.version() > 1 {
		l.Stages = map[api.Stage]Standing{api.RebootConfirmed: {Unsure: true}}
	}
	return l
}
