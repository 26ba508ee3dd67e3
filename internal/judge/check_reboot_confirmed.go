package judge

import (
	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/phrase"
)

// rebootConfirmed asks for a new boot ID, and never for reachability. Once it
// has held it stays proved, and the conditions' deadlines count from it.
func rebootConfirmed() check {
	return check{
		name: api.RebootConfirmed, since: 1, reason: api.RebootNotConfirmed,
		follow: func(l *Ledger, s scene, o Observation) {
			if !l.Confirmed() {
				l.advance(rebootConfirmed(), s.newBoot(), l.bootMoment(s, o))
			}
		},
		decide: func(l Ledger, reset api.Reset) result {
			r := l.standingResult(api.RebootConfirmed)
			if r.status == api.CheckFail && !l.Rebooted() && !l.WentDown && reset.Outcome != api.ResetAccepted {
				r = unproven("%s never went down, and the reboot request may not have been sent or received: %s", l.Baseline.Node, reset.Detail)
				r.reason = api.RebootNotConfirmed
			}
			return r
		},
	}
}

// Confirmed reports whether the reboot was confirmed in time.
func (l Ledger) Confirmed() bool { return l.Stages[api.RebootConfirmed].Holds }

func (s scene) newBoot() Finding {
	const component = "BMC or host"
	switch n := s.node; {
	case !s.hasNode:
		return unmet(api.RebootNotConfirmed, "there is no Node %s", s.Node).blames(component, s.nodeRef(), "deleted")
	case n.BootID != "" && n.BootID != s.BootID:
		return met("boot ID %s became %s", phrase.Short(s.BootID), phrase.Short(n.BootID))
	case n.Ready:
		return unmet(api.RebootNotConfirmed, "%s reads Ready and reports no new boot ID", s.Node).
			blames(component, s.nodeRef(), "Ready, boot ID "+phrase.Short(s.BootID))
	default:
		return unmet(api.RebootNotConfirmed, "%s is down and has reported no new boot ID", s.Node).
			blames(component, s.nodeRef(), n.ReadyDetail)
	}
}
