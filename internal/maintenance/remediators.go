package maintenance

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

// Remediators is one reading of all that may act on a node that looks broken.
type Remediators struct {
	Programs []Program
	Sentinel Sentinel
	// HealthChecks counts the NodeHealthChecks of Medik8s.
	HealthChecks int
	Repairs      []Repair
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
	kube.Controller
	App string // its label app.kubernetes.io/name
}

// Product says which remediator p runs, if any.
func (p Program) Product() Product {
	runs := func(name string) bool {
		return p.App == name || p.Name == name || slices.ContainsFunc(p.Containers, func(c kube.Container) bool {
			return c.Runs(name) || strings.Contains(c.Image, "/"+name+":") || strings.Contains(c.Image, "/"+name+"@")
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
		if value, known := c.Setting(flag, ""); known && value != "" {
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
	return seq.First(r.Programs, func(p Program) bool { return p.Product() == product })
}

// present errs towards yes: a mark that nothing reads does no harm.
func (r Remediators) present(product Product, nodes []kube.Node) bool {
	_, found := r.Find(product)
	switch product {
	case Medik8s:
		found = found || r.HealthChecks > 0
	case Karpenter:
		found = found || slices.ContainsFunc(nodes, func(n kube.Node) bool { return n.Labels["karpenter.sh/nodepool"] != "" })
	}
	return found || r.Unread[product] != ""
}

func (r Remediators) dryRun() bool {
	p, _ := r.Find(NVSentinel)
	return p.switchedOn("dry-run", false)
}

func (r Remediators) repairsNodes() bool {
	p, _ := r.Find(Karpenter)
	return slices.ContainsFunc(p.Containers, func(c kube.Container) bool {
		gates, _ := c.Setting("feature-gates", "FEATURE_GATES")
		return strings.Contains(gates, "NodeRepair=true")
	})
}

// Describe names NVSentinel's state, and the other remediators that were found.
func (r Remediators) Describe(nodes []kube.Node) []string {
	state := "absent"
	switch _, found := r.Find(NVSentinel); {
	case r.Unread[NVSentinel] != "":
		state = "unknown"
	case found && r.dryRun():
		state = "dry run"
	case found:
		state = "acting"
	case slices.ContainsFunc(nodes, monitored):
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
func (r Remediators) Unprotected(marks []Mark, nodes []kube.Node) (all []api.Warning) {
	warn := func(format string, args ...any) {
		all = append(all, api.Warning{Code: api.WarnUnprotected, Message: phrase.Clip(fmt.Sprintf(format, args...))})
	}
	for _, product := range slices.Sorted(maps.Keys(r.Unread)) {
		warn("whether %s is installed is unknown: %s", product, r.Unread[product])
	}
	if why := r.Sentinel.RulesUnread; why != "" {
		warn("whether NVSentinel honours a window is unknown: %s", why)
	}
	for _, set := range seq.Filter(r.Sentinel.RuleSets, func(set RuleSet) bool { return !set.honours(marks) }) {
		warn("NVSentinel's rule set %q acts in spite of a window: no Node rule under its match.all names a label that maintenance.labels sets to false", set.Name)
	}
	if p, found := r.Find(Kured); found {
		warn("no mark stops kured (%s), which reboots any node that has /var/run/reboot-required; take its lock for the time", p.Ref)
	}
	if r.repairsNodes() {
		warn("Karpenter's NodeRepair is on, and only its newest releases honour %s; older ones delete a node that stays unready", doNotRepair.Key)
	}
	if slices.ContainsFunc(nodes, func(n kube.Node) bool { return n.Annotations["cluster.x-k8s.io/machine"] != "" }) {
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
