package judge

import (
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

// rebootConfirmed asks for a new boot ID, and never for reachability. Once it
// has held it stays proved, and the conditions' deadlines count from it.
func rebootConfirmed() check {
	return check{
		name: api.RebootConfirmed, since: 1, reason: api.RebootNotConfirmed,
		leases: func(l Ledger, _ time.Time) ([]string, time.Time) {
			if l.refused() && !l.Decided() {
				return []string{l.Baseline.Node}, l.Task.FailedAt
			}
			return nil, time.Time{}
		},
		follow: func(l *Ledger, s scene, o Observation) {
			if !l.Confirmed() {
				f := s.newBoot()
				f.final = l.refused() && !s.heartbeats[s.Node].After.Before(l.Task.FailedAt)
				l.advance(rebootConfirmed(), f, l.bootMoment(s, o))
			}
		},
		decide: func(l Ledger, reset api.Reset) result {
			r := l.standingResult(api.RebootConfirmed)
			switch {
			case r.status != api.CheckFail || l.Rebooted() || l.WentDown:
			case l.refused():
				r = unproven("%s never went down: its BMC accepted the request, and then said that the task had failed: %s", l.Baseline.Node, l.Task.Failure)
				r.reason = api.BMCRejected
			case reset.Outcome != api.ResetAccepted:
				r = unproven("%s never went down, and the reboot request may not have been sent or received: %s", l.Baseline.Node, reset.Detail)
				r.reason = api.RebootNotConfirmed
			}
			return r
		},
	}
}

// Task is what a BMC has said of a request that it put off.
type Task struct {
	Path     string    `json:"path,omitempty"`
	Failure  string    `json:"failure,omitempty"`
	FailedAt time.Time `json:"failed_at,omitzero"`
}

// refused reports whether the BMC's task has failed, and nothing shows a reboot.
// Some tasks fail and reboot the machine even so; only a heartbeat rules that out.
func (l Ledger) refused() bool { return l.Task.Failure != "" && !l.Rebooted() && !l.WentDown }

// followTwins names the Node as which the machine has come back, if that is why its own has not.
func (l *Ledger) followTwins(nodes []kube.Node) {
	b, st := l.Baseline, l.Stages[api.RebootConfirmed]
	twin, found := seq.First(nodes, func(n kube.Node) bool {
		return n.Name != b.Node && b.SystemUUID != "" && kube.SameUUID(n.SystemUUID, b.SystemUUID) && b.precedes(n.Created)
	})
	if found && st.missed() {
		st.Finding = unmet(api.RebootNotConfirmed, "the machine of %s has come back as another Node, %s, with the same system UUID", b.Node, twin.Name).
			blames("the host's name, or the kubelet's --hostname-override", twin.Ref(), "")
		l.Stages, l.WentDown = l.standings(), true
		l.Stages[api.RebootConfirmed] = st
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
