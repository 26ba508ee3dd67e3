package judge

import (
	"slices"
	"strings"
	"time"

	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/seq"
)

// longestStem is how much of its owner's name a pod's name has room for.
const longestStem = 58

// unstarted quotes why pods of the workload, or daemons, have come to no node
// since some time. No node's pods show those, so only Events tell of them.
func (s scene) unstarted(since time.Time) []string {
	owners := slices.Clone(s.Owners)
	for _, c := range s.now.Controllers {
		if c.Selector == kube.DomainLabel+"="+s.domainUID {
			owners = append(owners, c.Ref)
		}
	}
	placed := slices.Concat(s.now.Pods, s.now.Elsewhere)
	return quoted(seq.Filter(s.now.Events, func(e kube.Event) bool {
		switch {
		case e.At.Before(since.Truncate(time.Second)):
			return false
		case e.Reason == "FailedCreate":
			return slices.Contains(owners, e.About)
		case e.Reason == "FailedScheduling", e.Reason == "FailedResourceClaimCreation":
			_, scheduled := kube.Named(placed, e.About)
			return !scheduled && slices.ContainsFunc(owners, func(owner kube.Ref) bool { return namedAfter(e.About, owner) })
		}
		return false
	}))
}

func namedAfter(pod, owner kube.Ref) bool {
	stem := owner.Name + "-"
	return pod.Namespace == owner.Namespace && strings.HasPrefix(pod.Name, stem[:min(len(stem), longestStem)])
}
