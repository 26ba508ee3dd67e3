package judge

import (
	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
)

// sameMachine keeps a replacement under the node's name from passing in its place.
func sameMachine() check {
	return check{
		name: "same_machine", since: 2, reason: api.MachineChanged, voids: true,
		off: func(s Subject) string {
			if s.SystemUUID == "" {
				return "the node reports no system UUID"
			}
			return ""
		},
		requires: func(s Subject, in kube.Survey) []api.Finding {
			if now := in.Nodes[s.Node].SystemUUID; !kube.SameUUID(now, s.SystemUUID) {
				return finding.One(api.IdentityMismatch, "start a new run", "%s has become another machine since the plan: its system UUID was %s and is now %q", s.Node, s.SystemUUID, now)
			}
			return nil
		},
		holds: func(s scene) Finding {
			now := s.node.SystemUUID
			if kube.SameUUID(now, s.SystemUUID) {
				return s.sinceTheBoot(met("the new boot reports the same system UUID, %s", phrase.Clip(now)))
			}
			f := unmet(api.MachineChanged, "another machine has come back as %s: its system UUID was %s and is now %q", s.Node, s.SystemUUID, phrase.Clip(now)).
				blames("whatever replaces machines", s.nodeRef(), "")
			f.final = now != ""
			return f
		},
	}
}
