package maintenance

import (
	"cmp"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

// Breaker is NVSentinel's circuit breaker. We read it, and never write it.
type Breaker struct {
	Status string // empty if there is none
	Unread string // why, if it is
}

// BreakerSite says where the breaker is. The zero value has none.
type BreakerSite struct {
	Namespace string `json:"namespace"`
	// Optional is true in a dry run, where newer releases make none.
	Optional bool `json:"optional,omitempty"`
}

// BreakerSite finds the breaker, if it is enabled.
func (r Remediators) BreakerSite() BreakerSite {
	if p, found := r.Find(NVSentinel); found && p.switchedOn("circuit-breaker-enabled", true) {
		return BreakerSite{Namespace: p.Namespace, Optional: r.dryRun()}
	}
	return BreakerSite{}
}

// Stops lets a reboot go ahead only on a readable CLOSED. It trusts that
// status alone: which nodes count towards a trip differs between releases.
func (at BreakerSite) Stops(b Breaker) []api.Finding {
	switch {
	case at.Namespace == "" || b.Status == "CLOSED" || at.Optional && b == Breaker{}:
		return nil
	case b.Unread != "":
		return finding.One(api.BreakerTripped, "let rejoin get the ConfigMap circuit-breaker in "+at.Namespace,
			"NVSentinel's circuit breaker cannot be read, so it may be tripped: %s", phrase.Clip(b.Unread))
	default:
		return finding.One(api.BreakerTripped,
			"find out why, and let NVSentinel's owner reset it; rejoin never does: kubectl get configmap circuit-breaker -o yaml -n "+at.Namespace,
			"NVSentinel's circuit breaker is %s", phrase.Clip(cmp.Or(b.Status, "enabled and has no status")))
	}
}

// StopsReboots lists what the remediators have against any reboot at all.
func (r Remediators) StopsReboots() []api.Finding {
	if why := r.Unread[NVSentinel]; why != "" {
		return finding.One(api.BreakerTripped, "let rejoin list Deployments in all namespaces",
			"whether NVSentinel's circuit breaker is tripped is unknown: %s", phrase.Clip(why))
	}
	return r.BreakerSite().Stops(r.Sentinel.Breaker)
}

// Backlog words a breaker that would stop a reboot as a warning for a window.
func (at BreakerSite) Backlog(b Breaker) []api.Warning {
	return seq.Map(at.Stops(b), func(f api.Finding) api.Warning {
		return api.Warning{Code: api.WarnBreaker, Message: f.Message + "; once it is reset, events from inside the window may still quarantine their nodes"}
	})
}
