package judge

import (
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
