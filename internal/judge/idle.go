package judge

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/rejoin/rejoin/api"
)

// Excuse names the only work that may be on the members during a reboot.
type Excuse struct {
	// Domain is the workload's: our probe, or the one adopted.
	Domain Ref  `json:"domain,omitzero"`
	Probe  bool `json:"probe,omitempty"`
	// GPUs is true if the operator has said that its pods are idle.
	GPUs bool `json:"gpus,omitempty"`
	// Harness excuses the probe of NVIDIA's validation harness.
	Harness bool `json:"harness,omitempty"`
}

// Harmless reports whether a pod's claims need not be read, since they are
// the driver's or our own.
func (e Excuse) Harmless(p Pod) bool {
	ours := e.Probe && p.Owner == Ref{KindDaemonSet, e.Domain.Namespace, e.Domain.Name}
	return p.Finished || ours || p.IsDaemon()
}

type holdings struct {
	gpu     bool
	domains []string // UIDs
	unread  bool     // it uses a claim that the survey lacks
}

func (s Survey) holdings(p Pod) (h holdings) {
	for _, used := range p.Claims {
		claim, ok := s.Claims[Ref{KindClaim, p.Namespace, used.Name}]
		h.gpu, h.unread = h.gpu || claim.HoldsGPU, h.unread || !ok
		if claim.DomainUID != "" {
			h.domains = append(h.domains, claim.DomainUID)
		}
	}
	return h
}

// Idle lists the work that rebooting the target would hurt. That includes
// work on every other member: a job that loses one node is lost whole.
func Idle(target string, members []string, excuse Excuse, s Survey) (findings []api.Finding, warnings []api.Warning) {
	var tenants, undeclared []string
	var foreign, excused []Ref
	visit := func(uid string) (tolerated bool) {
		switch d, ok := s.Domains[uid]; {
		case !ok:
			return false
		case d.Ref == excuse.Domain:
		case excuse.Harness && isHarnessProbe(d):
			excused = appendNew(excused, d.Ref)
		default:
			foreign = appendNew(foreign, d.Ref)
			return false
		}
		return true
	}
	for _, member := range members {
		visit(s.Nodes[member].Labels[DomainLabel])
		for _, p := range s.Pods[member] {
			var h holdings
			if !excuse.Harmless(p) {
				h = s.holdings(p)
			}
			where := fmt.Sprintf("%s on %s", p.Path(), member)
			gpu := !p.Finished && (p.RequestsGPU || h.gpu)
			intruder := len(filter(h.domains, visit)) < len(h.domains)
			switch adopted := len(h.domains) > 0 && s.Domains[h.domains[0]].Ref == excuse.Domain; {
			case intruder || h.unread || !adopted && (gpu || len(h.domains) > 0 && !isHarnessPod(p, s.Domains[h.domains[0]])):
				tenants = append(tenants, where)
			case gpu && !excuse.GPUs:
				undeclared = append(undeclared, where)
			}
		}
	}
	if len(tenants) > 0 {
		findings = append(findings, block(api.DomainBusy, "let the work finish or drain it, then run this command again",
			"these pods hold a GPU or an IMEX channel: %s", list(tenants)))
	}
	if len(undeclared) > 0 {
		findings = append(findings, block(api.DomainBusy, "if they may be interrupted, say so with --workload-is-idle",
			"the domain's own pods hold GPUs: %s", list(undeclared)))
	}
	for _, d := range foreign {
		findings = append(findings, block(api.DomainBusy,
			fmt.Sprintf("test it with --domain %s or, if it is a leftover, delete its workload and then: kubectl delete computedomain %s -n %s (`rejoin clean` removes ours)", d.Path(), d.Name, d.Namespace),
			"a member belongs to another domain, %s", d))
	}
	for _, d := range excused {
		warnings = append(warnings, api.Warning{Code: api.WarnHarnessProbe, Message: fmt.Sprintf("%s is excused as the probe of NVIDIA's validation harness", d)})
	}
	return append(findings, s.budgetsSpent(target)...), warnings
}

func (s Survey) budgetsSpent(target string) (all []api.Finding) {
	for _, budget := range s.Budgets {
		if pod, ok := first(s.Pods[target], func(p Pod) bool {
			return p.live() && p.Namespace == budget.Namespace && budget.Selector.Matches(labels.Set(p.Labels))
		}); ok {
			all = append(all, block(api.DomainBusy, "move the pod, or wait until its budget has room: kubectl get pdb "+budget.Name+" -n "+budget.Namespace,
				"%s is on %s, and its disruption budget %s allows no disruption", pod.Ref, target, budget.Name))
		}
	}
	return all
}

var harnessName = regexp.MustCompile(`^isv-sdn20-02-[0-9a-f]{8}$`)

// The harness labels nothing, so its probe is known by name and shape together.
func isHarnessProbe(d Domain) bool {
	return harnessName.MatchString(d.Name) && d.Template == d.Name+"-channel"
}

func isHarnessPod(p Pod, d Domain) bool {
	return isHarnessProbe(d) && p.Owner == Ref{KindDaemonSet, d.Namespace, d.Name + "-claim"} &&
		len(p.Claims) == 1 && p.Claims[0].Template == d.Template
}

// Bystanders lists the pods that a reboot of the node will restart.
func (s Survey) Bystanders(node string) (paths []string) {
	for _, p := range filter(s.Pods[node], Pod.live) {
		paths = append(paths, p.Path())
	}
	slices.SortFunc(paths, strings.Compare)
	return paths
}
