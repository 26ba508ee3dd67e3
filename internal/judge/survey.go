package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/rejoin/rejoin/api"
)

// Survey is one reading of the cluster, taken to decide whether to reboot. It
// may cover a single clique or a whole fleet.
type Survey struct {
	ServesDomains bool
	Nodes         map[string]Node     // by name
	Cliques       map[string][]string // node names, sorted, by clique label
	Pods          map[string][]Pod    // by node
	Claims        map[Ref]Claim
	Domains       map[string]Domain // by UID
	Controllers   []Controller      // the driver's, and the owners of an adopted workload
	Budgets       []Budget
}

// Budget is a PodDisruptionBudget that allows no disruption now.
type Budget struct {
	Ref
	Selector labels.Selector
}

// Domain finds a domain by name.
func (s Survey) Domain(ref Ref) (Domain, bool) {
	for _, d := range s.Domains {
		if d.Ref == ref {
			return d, true
		}
	}
	return Domain{}, false
}

// DomainRef reads NAMESPACE/NAME.
func DomainRef(path string) Ref {
	namespace, name, _ := strings.Cut(path, "/")
	return Ref{KindDomain, namespace, name}
}

func block(reason api.Reason, fix, format string, args ...any) api.Finding {
	return api.Finding{Reason: reason, Message: fmt.Sprintf(format, args...), Fix: fix}
}

// Lead picks the finding that gives a stopped run its reason. A skip comes
// first, since then nothing else matters; then another run's lock, which
// explains whatever else looks wrong; then anything that blocks.
func Lead(findings []api.Finding) api.Finding {
	rank := func(f api.Finding) int {
		return slices.Index([]bool{
			f.Reason == api.AlreadyRebooted,
			f.Reason.Verdict() == api.Skipped,
			f.Reason == api.CliqueLocked,
			f.Reason.Verdict() == api.Blocked,
			true,
		}, true)
	}
	return slices.MinFunc(findings, func(a, b api.Finding) int { return cmp.Compare(rank(a), rank(b)) })
}

// Stop writes into a report that these findings ended the run.
func Stop(r api.Report, findings []api.Finding) api.Report {
	lead := Lead(findings)
	if lead.Reason.Verdict() == api.Skipped {
		findings = []api.Finding{lead}
	}
	messages := []string{lead.Message}
	for _, f := range findings {
		messages = appendNew(messages, f.Message)
	}
	r.Success, r.Verdict, r.Reason = false, lead.Reason.Verdict(), lead.Reason
	r.Message, r.Findings = strings.Join(messages, "; "), findings
	return r
}
