package judge

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rejoin/rejoin/internal/kube"
)

const unknownManager = "unknown"

// An actor is the kind of thing behind a field manager, the most suspect last.
type actor int

const (
	automatic actor = iota
	stranger
	remediator
	person
)

var (
	automaticManagers = []string{
		kube.FieldManager,
		"kube-controller-manager", "kube-scheduler", "kubelet", "ResourceClaimController",
		"nfd-master", "nfd-worker", "gpu-feature-discovery", "gpu-operator", "driver-manager",
		"compute-domain-controller", "compute-domain-kubelet-plugin", "compute-domain-daemon",
		"argocd-controller", "argocd-application-controller", "kustomize-controller", "helm-controller",
	}
	remediatorManagers = []string{
		"fault-quarantine", "node-drainer", "fault-remediation", "janitor",
		"node-healthcheck-operator", "self-node-remediation", "fence-agents-remediation",
		"kured", "cluster-autoscaler", "karpenter",
	}
	personalTools = []string{"kubectl", "oc", "k9s", "helm", "mozilla", "headlamp", "lens", "dashboard", "curl"}
)

func (s Subject) actor(manager string) actor {
	switch tool := strings.ToLower(manager); {
	case slices.Contains(s.Automatic, manager), slices.Contains(automaticManagers, manager):
		return automatic
	case slices.Contains(remediatorManagers, manager):
		return remediator
	case slices.Contains(personalTools, tool), strings.HasPrefix(tool, "kubectl"):
		return person
	default:
		return stranger
	}
}

// suspect picks the most suspect of writes that may all have made a change.
func (s Subject) suspect(writes []kube.Write) kube.Write {
	return slices.MaxFunc(signed(writes), func(a, b kube.Write) int { return cmp.Compare(s.actor(a.Manager), s.actor(b.Manager)) })
}

// signed stands an unknown manager in where a change bears no name.
func signed(writes []kube.Write) []kube.Write {
	if len(writes) == 0 {
		return []kube.Write{{Manager: unknownManager}}
	}
	return writes
}

// blame picks the write that made a change: the latest or, since writes are
// stamped in whole seconds, the most suspect of the latest.
func (s Subject) blame(writes []kube.Write) kube.Write {
	return slices.MaxFunc(signed(writes), func(a, b kube.Write) int {
		return cmp.Or(a.At.Compare(b.At), cmp.Compare(s.actor(a.Manager), s.actor(b.Manager)))
	})
}
