package gate

import (
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/maintenance"
)

// Spec is what the preflight has fixed about a run. It is the input of most later steps.
type Spec struct {
	Holder     api.Holder             `json:"holder"`
	ClusterUID string                 `json:"cluster_uid"`
	Until      time.Time              `json:"until"`
	Subject    judge.Subject          `json:"subject"`
	Exemption  Exemption              `json:"excuse"`
	Protection maintenance.Protection `json:"guard,omitzero"`
	SharedUUID bool                   `json:"shared_uuid,omitempty"`
	// Windows are the IDs of those that the run is part of the work in.
	Windows []string `json:"windows,omitempty"`
}

// RebootOnly reports whether another harness judges the recovery. The driver
// and the size of the domain are then its business.
func (s Spec) RebootOnly() bool { return s.Exemption.Harness }

// Adopts reports whether the workload is an existing domain's, and no probe.
func (s Spec) Adopts() bool { return !s.Exemption.Probe && s.Exemption.Domain != kube.Ref{} }

// margin is the time that a lock or a window allows for the steps without a timeout.
const margin = 10 * time.Minute

// LockFor is the lock that the run needs for a wait that begins now.
func (s Spec) LockFor(now time.Time, wait time.Duration) Lock {
	return Lock{Clique: s.Subject.Clique, Holder: s.Holder, Expires: now.Add(wait + margin)}
}

// Window is the window that the run, or a rack, needs from now until its verdict.
func (s Spec) Window(now time.Time) maintenance.Window {
	timeouts := s.Subject.Timeouts
	lasts := time.Duration(timeouts.DomainForms+s.Protection.HealthyTimeout) + timeouts.WorstCase() + margin
	return maintenance.Window{Holder: s.Holder, ClusterUID: s.ClusterUID, Protection: s.Protection, Expires: now.Add(lasts)}
}
