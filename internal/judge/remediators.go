package judge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rejoin/rejoin/api"
)

// Remediators is one reading of all that may act on a node that looks broken.
type Remediators struct {
	Programs []Program
	Sentinel Sentinel
	// HealthChecks counts the NodeHealthChecks of Medik8s.
	HealthChecks int
	// Repairs are NVSentinel's unfinished maintenance objects, by node.
	Repairs map[string]Ref
	// Unread says why a product could not be looked for. It is then unknown,
	// and never absent.
	Unread map[Product]string
}

// Product is a remediator's name.
type Product string

// The remediators that we know.
const (
	NVSentinel Product = "NVSentinel"
	Medik8s    Product = "Medik8s"
	Autoscaler Product = "cluster-autoscaler"
	Karpenter  Product = "Karpenter"
	Kured      Product = "kured"
)

// Program is a Deployment or a DaemonSet.
type Program struct {
	Controller
	App string // its label app.kubernetes.io/name
}

// Product says which remediator p runs, if any.
func (p Program) Product() Product {
	runs := func(name string) bool {
		return p.App == name || p.Name == name || slices.ContainsFunc(p.Containers, func(c Container) bool {
			return c.runs(name) || strings.Contains(c.Image, "/"+name+":") || strings.Contains(c.Image, "/"+name+"@")
		})
	}
	switch {
	case runs("fault-quarantine"):
		return NVSentinel
	case runs("node-healthcheck-operator"):
		return Medik8s
	case runs("cluster-autoscaler"):
		return Autoscaler
	case runs("karpenter"):
		return Karpenter
	case runs("kured"):
		return Kured
	}
	return ""
}

// switchedOn reads a flag of a program's, which may be unset or unreadable.
func (p Program) switchedOn(flag string, otherwise bool) bool {
	for _, c := range p.Containers {
		if value, known := c.setting(flag, ""); known && value != "" {
			on, err := strconv.ParseBool(value)
			return on || err != nil && otherwise
		}
	}
	return otherwise
}

// Sentinel is the configuration of NVSentinel's fault-quarantine.
type Sentinel struct {
	RuleSets    []RuleSet
	RulesUnread string // why, if they are
	Breaker     Breaker
}

// RuleSet is an enabled rule set.
type RuleSet struct {
	Name string
	// NodeRules are the expressions of kind Node that must all match.
	NodeRules []string
}

// Find returns the program that runs a product.
func (r Remediators) Find(product Product) (Program, bool) {
	return first(r.Programs, func(p Program) bool { return p.Product() == product })
}

// present errs towards yes: a mark that nothing reads does no harm.
func (r Remediators) present(product Product, nodes []Node) bool {
	_, found := r.Find(product)
	switch product {
	case Medik8s:
		found = found || r.HealthChecks > 0
	case Karpenter:
		found = found || slices.ContainsFunc(nodes, func(n Node) bool { return n.Labels["karpenter.sh/nodepool"] != "" })
	}
	return found || r.Unread[product] != ""
}

func (r Remediators) dryRun() bool {
	p, _ := r.Find(NVSentinel)
	return p.switchedOn("dry-run", false)
}

func (r Remediators) repairsNodes() bool {
	p, _ := r.Find(Karpenter)
	return slices.ContainsFunc(p.Containers, func(c Container) bool {
		gates, _ := c.setting("feature-gates", "FEATURE_GATES")
		return strings.Contains(gates, "NodeRepair=true")
	})
}

// Describe names NVSentinel's state, and the other remediators that were found.
func (r Remediators) Describe(nodes []Node) []string {
	state := "absent"
	switch _, found := r.Find(NVSentinel); {
	case r.Unread[NVSentinel] != "":
		state = "unknown"
	case found && r.dryRun():
		state = "dry run"
	case found:
		state = "acting"
	case slices.ContainsFunc(nodes, Node.monitored):
		state = "monitoring only"
	}
	all := []string{"NVSentinel: " + state}
	for _, product := range []Product{Medik8s, Autoscaler, Karpenter, Kured} {
		if r.Unread[product] != "" {
			all = append(all, string(product)+": unknown")
		} else if r.present(product, nodes) {
			all = append(all, string(product)+": found")
		}
	}
	return all
}

// Unprotected warns of all that may act on the nodes in spite of the marks.
func (r Remediators) Unprotected(marks []Mark, nodes []Node) (all []api.Warning) {
	warn := func(format string, args ...any) {
		all = append(all, api.Warning{Code: api.WarnUnprotected, Message: clip(fmt.Sprintf(format, args...))})
	}
	for _, product := range slices.Sorted(maps.Keys(r.Unread)) {
		warn("whether %s is installed is unknown: %s", product, r.Unread[product])
	}
	if why := r.Sentinel.RulesUnread; why != "" {
		warn("whether NVSentinel honours a window is unknown: %s", why)
	}
	for _, set := range filter(r.Sentinel.RuleSets, func(set RuleSet) bool { return !set.honours(marks) }) {
		warn("NVSentinel's rule set %q acts in spite of a window: no Node rule under its match.all names a label that maintenance.labels sets to false", set.Name)
	}
	if p, found := r.Find(Kured); found {
		warn("no mark stops kured (%s), which reboots any node that has /var/run/reboot-required; take its lock for the time", p.Ref)
	}
	if r.repairsNodes() {
		warn("Karpenter's NodeRepair is on, and only its newest releases honour %s; older ones delete a node that stays unready", doNotRepair.Key)
	}
	if slices.ContainsFunc(nodes, func(n Node) bool { return n.Annotations["cluster.x-k8s.io/machine"] != "" }) {
		warn("no mark on a Node stops a MachineHealthCheck of Cluster API; annotate the Machines with cluster.x-k8s.io/skip-remediation in the management cluster")
	}
	return all
}

// honours is a check of the text alone. Only the exact value false opts out.
func (set RuleSet) honours(marks []Mark) bool {
	return slices.ContainsFunc(marks, func(m Mark) bool {
		return m.Kind == Label && m.Value == "false" &&
			slices.ContainsFunc(set.NodeRules, func(rule string) bool { return strings.Contains(rule, m.Key) })
	})
}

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
		return []api.Finding{block(api.BreakerTripped, "let rejoin get the ConfigMap circuit-breaker in "+at.Namespace,
			"NVSentinel's circuit breaker cannot be read, so it may be tripped: %s", clip(b.Unread))}
	default:
		return []api.Finding{block(api.BreakerTripped,
			"find out why, and let NVSentinel's owner reset it; rejoin never does: kubectl get configmap circuit-breaker -o yaml -n "+at.Namespace,
			"NVSentinel's circuit breaker is %s", clip(cmp.Or(b.Status, "enabled and has no status")))}
	}
}

// StopsReboots lists what the remediators have against any reboot at all.
func (r Remediators) StopsReboots() []api.Finding {
	if why := r.Unread[NVSentinel]; why != "" {
		return []api.Finding{block(api.BreakerTripped, "let rejoin list Deployments in all namespaces",
			"whether NVSentinel's circuit breaker is tripped is unknown: %s", clip(why))}
	}
	return r.BreakerSite().Stops(r.Sentinel.Breaker)
}

const (
	quarantineMark = "quarantineHealthEvent"
	stateLabel     = "dgxc.nvidia.com/nvsentinel-state"
	managedLabel   = "nvsentinel.dgxc.nvidia.com/managed"
)

// remediationTaints are those that a remediator sets on a node that it acts on.
var remediationTaints = []string{
	"nvsentinel.dgxc.nvidia.com/external-remediation",
	"medik8s.io/remediation", "medik8s.io/fence-agents-remediation", "remediation.medik8s.io/self-node-remediation",
	"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted",
}

// remediationTraces go by the taint, since operators built from one template
// all sign their writes "manager".
func (s scene) remediationTraces() (all []trace) {
	for _, t := range s.node.Taints {
		if slices.Contains(remediationTaints, t.Key) {
			all = append(all, trace{what: "set the remediation taint " + t.Key, object: s.node.ref(), write: s.blame(s.node.Writes.Taints), atLeast: remediator})
		}
	}
	return all
}

func (n Node) monitored() bool {
	return len(n.Checks) > 0 || n.Labels["nvsentinel.dgxc.nvidia.com/dcgm.version"] != ""
}

// custody says how a remediator has hold of n, if one has. A window undoes none of it.
func (n Node) custody() string {
	taint, tainted := first(n.Taints, func(t Taint) bool { return slices.Contains(remediationTaints, t.Key) })
	switch faults := n.Annotations[quarantineMark]; {
	case faults != "" && faults != "[]":
		return "is quarantined by NVSentinel"
	case n.Annotations["nvsentinel.nvidia.com/validation-session"] != "":
		return "is held by NVSentinel for validation"
	case tainted:
		return "has the remediation taint " + taint.Key
	case n.Labels[managedLabel] == "false" && n.Labels[WindowKey] == "":
		return "has been handed to another owner, by the label " + managedLabel
	}
	return ""
}

// Held sorts out the nodes that a remediator has hold of. Those named in
// needed block the work, and the rest are warned of.
func (r Remediators) Held(nodes []Node, needed ...string) (findings []api.Finding, warnings []api.Warning) {
	for _, n := range nodes {
		custody := n.custody()
		if repair, ok := r.Repairs[n.Name]; ok && custody == "" {
			custody = "is under repair, by " + repair.String()
		}
		switch state := n.Labels[stateLabel]; {
		case custody != "" && slices.Contains(needed, n.Name):
			findings = append(findings, block(api.NodeCordoned, "let the remediation finish: kubectl describe node "+n.Name, "%s %s", n.Name, custody))
		case custody != "":
			warnings = append(warnings, api.Warning{Code: api.WarnQuarantined, Message: n.Name + " " + custody + ", from before the window covered it"})
		case state != "":
			warnings = append(warnings, api.Warning{Code: api.WarnQuarantined, Message: clip(fmt.Sprintf("%s has the label %s=%s, and no open quarantine", n.Name, stateLabel, state))})
		}
	}
	return findings, warnings
}
