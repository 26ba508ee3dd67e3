package judge

import (
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

const nodeAliveName api.Stage = "node_alive"

// leaseLasts is how long after the last deadline a Lease may still be renewed.
const leaseLasts = 40 * time.Second

// nodeAlive asks every member for a heartbeat after the settling. Ready is not
// life: a node that dies shows all its stages for most of a minute more.
//
// A dead member soon reads NotReady, and a stage then fails in its place.
func nodeAlive() check {
	return check{
		name: nodeAliveName, since: 2, reason: api.DomainNotReady,
		leases: func(l Ledger, now time.Time) ([]string, time.Time) {
			if end, ok := l.settledBy(now); ok && !l.Resolved(nodeAliveName) {
				return l.Baseline.Members, end
			}
			return nil, time.Time{}
		},
		follow:  (*Ledger).followLife,
		pending: func(l Ledger) bool { return !l.Resolved(nodeAliveName) },
		decide:  func(l Ledger, _ api.Reset) result { return l.standingResult(nodeAliveName) },
	}
}

func (l *Ledger) followLife(s scene, _ Observation) {
	if l.Stages[nodeAliveName].closed() {
		return
	}
	end, ok := l.settledBy(s.at)
	silent := seq.Filter(s.Members, func(name string) bool { return s.heartbeats[name].After.Before(end) })
	switch {
	case !ok:
		delete(l.Stages, nodeAliveName)
	case l.Stages[nodeAliveName].Holds && l.Stages[nodeAliveName].Since.At.Equal(end):
	case len(silent) == 0:
		l.Stages[nodeAliveName] = Standing{Finding: met("all %d members renewed their Leases after the settling", len(s.Members)), Since: exactly(end)}
	default:
		st, reason := Standing{}, api.DomainNotReady
		if slices.Contains(silent, s.Node) {
			reason = api.NodeNotRegistered
		}
		st.Finding = unmet(reason, "no heartbeat has come from %s since the settling ended", phrase.List(silent)).
			blames("kubelet", kube.Ref{Kind: "Lease", Namespace: "kube-node-lease", Name: silent[0]}, "")
		if deadline := latest(end, l.Overdue()).Add(leaseLasts); s.heartbeats[silent[0]].ReadAt.After(deadline) {
			st.GivenUp = deadline
		}
		l.Stages[nodeAliveName] = st
	}
}
