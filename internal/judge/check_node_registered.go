package judge

import (
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

// nodeRegistered asks for a node that is Ready, and as schedulable as it was.
func nodeRegistered() check {
	return check{name: api.NodeRegistered, since: 1, reason: api.NodeNotRegistered, holds: scene.nodeRegistered}
}

func (s scene) nodeRegistered() Finding {
	switch n, taints := s.node, s.node.TaintsBeyond(s.Taints); {
	case !n.Ready:
		return unmet(api.NodeNotRegistered, "%s has booted and is not Ready", s.Node).
			blames("kubelet", n.Ref(), n.ReadyDetail)
	case n.Unschedulable:
		by := s.blame(n.Writes.Unschedulable).Manager
		return unmet(api.NodeNotSchedulable, "%s is cordoned, by %s", s.Node, by).blames(by, n.Ref(), "unschedulable")
	case len(taints) > 0:
		return unmet(api.NodeNotSchedulable, "%s has a taint that it did not have before: %s", s.Node, phrase.List(seq.Map(taints, kube.Taint.String))).
			blames("whoever sets "+taints[0].Key, n.Ref(), "tainted")
	default:
		return met("Ready and schedulable under boot ID %s", phrase.Short(n.BootID)).dated(n.ReadySince, time.Time{})
	}
}
