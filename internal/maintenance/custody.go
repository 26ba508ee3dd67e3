package maintenance

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

// QuarantineMark is the annotation of a node that NVSentinel has quarantined.
const QuarantineMark = "quarantineHealthEvent"

const (
	stateLabel   = "dgxc.nvidia.com/nvsentinel-state"
	managedLabel = "nvsentinel.dgxc.nvidia.com/managed"
)

// remediationTaints are those that a remediator sets on a node that it acts on.
var remediationTaints = []string{
	"nvsentinel.dgxc.nvidia.com/external-remediation",
	"medik8s.io/remediation", "medik8s.io/fence-agents-remediation", "remediation.medik8s.io/self-node-remediation",
	"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted",
}

// Remediates reports whether t is a remediator's.
func Remediates(t kube.Taint) bool { return slices.Contains(remediationTaints, t.Key) }

func monitored(n kube.Node) bool {
	return len(n.HealthChecks) > 0 || n.Labels["nvsentinel.dgxc.nvidia.com/dcgm.version"] != ""
}

// custody says how a remediator has hold of n, if one has. A window undoes none of it.
func custody(n kube.Node) string {
	taint, tainted := seq.First(n.Taints, Remediates)
	switch faults := n.Annotations[QuarantineMark]; {
	case faults != "" && faults != "[]":
		return "is quarantined by NVSentinel"
	case n.Annotations["nvsentinel.nvidia.com/validation-session"] != "":
		return "is held by NVSentinel for validation"
	case tainted:
		return "has the remediation taint " + taint.Key
	case n.Labels[managedLabel] == "false" && !strings.Contains(n.Annotations[WindowKey], managedLabel): // unless it is a window's own mark
		return "has been handed to another owner, by the label " + managedLabel
	}
	return ""
}

// Repair is something that NVSentinel has been asked to do to a node.
type Repair struct {
	kube.Ref
	Node    string
	Created time.Time
	Open    bool
	// Signalled is true once its janitor has told the machine to act.
	Signalled bool
	// HandsOver is true if it gives the node to somebody else, for as long as they like.
	HandsOver bool
}

// RepairOf finds a node's open repair.
func (r Remediators) RepairOf(node string) (Repair, bool) {
	return seq.First(r.Repairs, func(repair Repair) bool { return repair.Open && repair.Node == node })
}

// Held sorts out the nodes that a remediator has hold of. Those named in
// needed block the work, and the rest are warned of.
func (r Remediators) Held(nodes []kube.Node, needed ...string) (findings []api.Finding, warnings []api.Warning) {
	for _, n := range nodes {
		how := custody(n)
		if repair, ok := r.RepairOf(n.Name); ok && how == "" {
			how = "is under repair, by " + repair.String()
		}
		switch state := n.Labels[stateLabel]; {
		case how != "" && slices.Contains(needed, n.Name):
			findings = append(findings, finding.New(api.NodeCordoned, "let the remediation finish: kubectl describe node "+n.Name, "%s %s", n.Name, how))
		case how != "":
			warnings = append(warnings, api.Warning{Code: api.WarnQuarantined, Message: n.Name + " " + how + ", from before the window covered it"})
		case state != "":
			warnings = append(warnings, api.Warning{Code: api.WarnQuarantined, Message: phrase.Clip(fmt.Sprintf("%s has the label %s=%s, and no open quarantine", n.Name, stateLabel, state))})
		}
	}
	return findings, warnings
}
