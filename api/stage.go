package api

import (
	"cmp"
	"time"
)

// Stage is one thing that must be seen after the reboot request.
type Stage string

// The stages of SDN20-02.
const (
	RebootConfirmed        Stage = "reboot_confirmed"
	NodeRegistered         Stage = "node_registered"
	CliqueLabelRepublished Stage = "clique_label_republished"
	DaemonRescheduled      Stage = "daemon_rescheduled"
	DomainReady            Stage = "domain_ready"
)

// AllStages lists the five stages, earliest first.
func AllStages() []Stage {
	return []Stage{RebootConfirmed, NodeRegistered, CliqueLabelRepublished, DaemonRescheduled, DomainReady}
}

// StageResult is how one stage went.
type StageResult struct {
	Passed bool `json:"passed"`
	// ElapsedSeconds counts from the reboot request until the stage passed or
	// was given up. It is 0 for a stage that was never reached.
	ElapsedSeconds float64 `json:"elapsed_seconds"`
	At             Time    `json:"at"`
	TimeoutSeconds float64 `json:"timeout_seconds"`
	// Evidence is what passed the stage, or else what was seen last.
	Evidence string `json:"evidence"`
}

// Stages holds a result for every stage.
type Stages struct {
	RebootConfirmed        StageResult `json:"reboot_confirmed"`
	NodeRegistered         StageResult `json:"node_registered"`
	CliqueLabelRepublished StageResult `json:"clique_label_republished"`
	DaemonRescheduled      StageResult `json:"daemon_rescheduled"`
	DomainReady            StageResult `json:"domain_ready"`
}

// Of returns the result of one of [AllStages], and nil for any other value.
func (s *Stages) Of(stage Stage) *StageResult {
	switch stage {
	case RebootConfirmed:
		return &s.RebootConfirmed
	case NodeRegistered:
		return &s.NodeRegistered
	case CliqueLabelRepublished:
		return &s.CliqueLabelRepublished
	case DaemonRescheduled:
		return &s.DaemonRescheduled
	case DomainReady:
		return &s.DomainReady
	}
	return nil
}

// Timeouts are the time limits of a run. In a request, one left at zero takes
// the worker's setting.
type Timeouts struct {
	DomainForms     Duration `json:"domain_forms,omitzero"`     // before the reboot
	RebootConfirmed Duration `json:"reboot_confirmed,omitzero"` // from the reboot request

	// These four count from the confirmed reboot.
	NodeRegistered         Duration `json:"node_registered,omitzero"`
	CliqueLabelRepublished Duration `json:"clique_label_republished,omitzero"`
	DaemonRescheduled      Duration `json:"daemon_rescheduled,omitzero"`
	DomainReady            Duration `json:"domain_ready,omitzero"`

	PeersConnected Duration `json:"peers_connected,omitzero"` // from when the daemon's stage holds

	Settle    Duration `json:"settle,omitzero"`     // for how long all four must hold together
	SlowAfter Duration `json:"slow_after,omitzero"` // from the reboot request
}

// Of returns the timeout of a stage.
func (t Timeouts) Of(stage Stage) time.Duration {
	switch stage {
	case RebootConfirmed:
		return time.Duration(t.RebootConfirmed)
	case NodeRegistered:
		return time.Duration(t.NodeRegistered)
	case CliqueLabelRepublished:
		return time.Duration(t.CliqueLabelRepublished)
	case DaemonRescheduled:
		return time.Duration(t.DaemonRescheduled)
	case DomainReady:
		return time.Duration(t.DomainReady)
	case PeersConnected:
		return time.Duration(t.PeersConnected)
	}
	return 0
}

// LastStage is the longest of the four timeouts that count from the confirmed
// reboot.
func (t Timeouts) LastStage() time.Duration {
	return time.Duration(max(t.NodeRegistered, t.CliqueLabelRepublished, t.DaemonRescheduled, t.DomainReady))
}

// WorstCase is the longest that one node can take from reboot request to verdict.
func (t Timeouts) WorstCase() time.Duration {
	return time.Duration(t.RebootConfirmed) + t.LastStage() + time.Duration(t.PeersConnected+t.Settle)
}

// Or returns t with every zero replaced from defaults.
func (t Timeouts) Or(defaults Timeouts) Timeouts {
	return t.combine(defaults, func(own, other Duration) Duration { return cmp.Or(own, other) })
}

// Beyond returns t with a zero wherever it is the same as defaults.
func (t Timeouts) Beyond(defaults Timeouts) Timeouts {
	return t.combine(defaults, func(own, other Duration) Duration {
		if own == other {
			return 0
		}
		return own
	})
}

func (t Timeouts) combine(u Timeouts, f func(own, other Duration) Duration) Timeouts {
	return Timeouts{
		DomainForms:            f(t.DomainForms, u.DomainForms),
		RebootConfirmed:        f(t.RebootConfirmed, u.RebootConfirmed),
		NodeRegistered:         f(t.NodeRegistered, u.NodeRegistered),
		CliqueLabelRepublished: f(t.CliqueLabelRepublished, u.CliqueLabelRepublished),
		DaemonRescheduled:      f(t.DaemonRescheduled, u.DaemonRescheduled),
		DomainReady:            f(t.DomainReady, u.DomainReady),
		PeersConnected:         f(t.PeersConnected, u.PeersConnected),
		Settle:                 f(t.Settle, u.Settle),
		SlowAfter:              f(t.SlowAfter, u.SlowAfter),
	}
}
