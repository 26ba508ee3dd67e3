package gate

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

// Exemption names the only work that may be on the members during a reboot.
type Exemption struct {
	// Domain is the workload's: our probe, or the one adopted.
	Domain kube.Ref `json:"domain,omitzero"`
	Probe  bool     `json:"probe,omitempty"`
	// GPUs is true if the operator has said that its pods are idle.
	GPUs bool `json:"gpus,omitempty"`
	// Harness exempts the probe of NVIDIA's validation harness.
	Harness bool `json:"harness,omitempty"`
}

// Harmless reports whether a pod's claims need not be read, since they are
// the driver's or our own.
func (e Exemption) Harmless(p kube.Pod) bool {
	ours := e.Probe && p.Owner == kube.Ref{Kind: kube.KindDaemonSet, Namespace: e.Domain.Namespace, Name: e.Domain.Name}
	return p.Finished || ours || p.IsDaemon()
}

// membersAreIdle looks at every member: a job that loses one node is lost whole.
func membersAreIdle(c *Case) []api.Finding {
	t := c.tenancy()
	all := slices.Concat(
		when(len(t.tenants) > 0, api.DomainBusy, "let the work finish or drain it, then run this command again",
			"these pods hold a GPU or an IMEX channel: %s", phrase.List(t.tenants)),
		when(len(t.undeclared) > 0, api.DomainBusy, "if they may be interrupted, say so with --workload-is-idle",
			"the domain's own pods hold GPUs: %s", phrase.List(t.undeclared)),
	)
	for _, d := range t.foreign {
		all = append(all, finding.New(api.DomainBusy,
			fmt.Sprintf("test it with --domain %s or, if it is a leftover, delete its workload and then the domain (`rejoin clean` removes ours): kubectl delete computedomain %s -n %s", d.Path(), d.Name, d.Namespace),
			"a member belongs to another domain, %s", d))
	}
	return all
}

// A tenancy is the work on the members.
type tenancy struct {
	tenants    []string // pods that a reboot would hurt
	undeclared []string // the adopted domain's own, that hold GPUs
	foreign    []kube.Ref
	harness    []kube.Ref // domains that are exempt as the harness's probe
}

func (c *Case) tenancy() (t tenancy) {
	tolerate := func(uid string) bool {
		switch d, ok := c.Domains[uid]; {
		case !ok:
			return false
		case d.Ref == c.Exemption.Domain:
		case c.Exemption.Harness && isHarnessProbe(d):
			t.harness = seq.AppendNew(t.harness, d.Ref)
		default:
			t.foreign = seq.AppendNew(t.foreign, d.Ref)
			return false
		}
		return true
	}
	for _, member := range c.Subject.Members {
		tolerate(c.Nodes[member].Labels[kube.DomainLabel])
		for _, p := range c.Pods[member] {
			var h kube.Holdings
			if !c.Exemption.Harmless(p) {
				h = c.Holdings(p)
			}
			gpu := h.GPU || !c.Exemption.Harmless(p) && c.mayUseGPU(p)
			intruder := len(seq.Filter(h.Domains, tolerate)) < len(h.Domains)
			switch adopted := len(h.Domains) > 0 && c.Domains[h.Domains[0]].Ref == c.Exemption.Domain; {
			case intruder || h.Unread || !adopted && (gpu || len(h.Domains) > 0 && !isHarnessPod(p, c.Domains[h.Domains[0]])):
				t.tenants = append(t.tenants, p.Path()+" on "+member)
			case gpu && !c.Exemption.GPUs:
				t.undeclared = append(t.undeclared, p.Path()+" on "+member)
			}
		}
	}
	return t
}

var harnessName = regexp.MustCompile(`^isv-sdn20-02-[0-9a-f]{8}$`)

// The harness labels nothing, so its probe is known by name and shape together.
func isHarnessProbe(d kube.Domain) bool {
	return harnessName.MatchString(d.Name) && d.Template == d.Name+"-channel"
}

func isHarnessPod(p kube.Pod, d kube.Domain) bool {
	return isHarnessProbe(d) && p.Owner == kube.Ref{Kind: kube.KindDaemonSet, Namespace: d.Namespace, Name: d.Name + "-claim"} &&
		len(p.Claims) == 1 && p.Claims[0].Template == d.Template
}

// budgetsHaveRoom passes over the pods that a drain leaves in place. A budget
// over a DaemonSet may allow nothing for ever.
func budgetsHaveRoom(c *Case) (all []api.Finding) {
	for _, budget := range c.Budgets {
		if pod, ok := seq.First(c.Pods[c.Subject.Node], func(p kube.Pod) bool {
			return p.Live() && p.Owner.Kind != kube.KindDaemonSet && p.Owner.Kind != kube.KindNode && p.Namespace == budget.Namespace && budget.Selects(p.Labels)
		}); ok {
			all = append(all, finding.New(api.DomainBusy, "move the pod, or wait until its budget has room: kubectl get pdb "+budget.Name+" -n "+budget.Namespace,
				"%s is on %s, and its disruption budget %s allows no disruption", pod.Ref, c.Subject.Node, budget.Name))
		}
	}
	return all
}
