package planner

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
	"github.com/rejoin/rejoin/internal/site"
)

// Sick finds the members that keep a probe from forming, while it still stands.
func Sick(ctx context.Context, s *site.Site, spec gate.Spec) ([]campaign.Sick, error) {
	if _, err := s.RequireCluster(ctx, spec.ClusterUID); err != nil {
		return nil, err
	}
	survey, err := s.Cluster.SurveyMembers(ctx, spec.Subject, spec.Exemption)
	sick := sickIn(survey, spec)
	if len(sick) == 0 && err == nil && spec.Subject.ProvesLinks() {
		sick = unlinked(brokenLinks(ctx, s, survey, spec.Subject), len(spec.Subject.Members))
	}
	return sick, err
}

// brokenLinks asks every member's daemon about every other. One that tells nothing blames nobody.
func brokenLinks(ctx context.Context, s *site.Site, survey kube.Survey, subject judge.Subject) []api.Link {
	domain, _ := survey.Domain(subject.Domain)
	broken := make([][]api.Link, len(domain.Entries))
	eachAtOnce(domain.Entries, func(i int, own kube.Entry) {
		pod, _ := kube.Liveliest(seq.Filter(survey.Pods[own.Node], daemonOf(domain)))
		table, _ := s.Cluster.Daemon(pod.Ref).Links(ctx)
		row, found := table.RowOf(own)
		for _, other := range domain.Entries {
			if link, _ := row.LinkTo(other); found && row.Status != "UNAVAILABLE" && other.Node != own.Node && link.Status != api.LinkConnected {
				broken[i] = append(broken[i], api.Link{From: own.Node, To: other.Node, Status: link.Status})
			}
		}
	})
	return slices.Concat(broken...)
}

// unlinked blames the members that have the most broken links, if two others remain.
func unlinked(broken []api.Link, members int) (sick []campaign.Sick) {
	links, most := map[string][]api.Link{}, 0
	for _, link := range broken {
		links[link.From], links[link.To] = append(links[link.From], link), append(links[link.To], link)
		most = max(most, len(links[link.From]), len(links[link.To]))
	}
	for _, node := range slices.Sorted(maps.Keys(links)) {
		if first := links[node][0]; len(links[node]) == most {
			sick = append(sick, setAside(node, fmt.Sprintf("%d of its IMEX links are not connected; %s says %.40q of %s", most, first.From, first.Status, first.To)))
		}
	}
	if members-len(sick) < 2 {
		return nil
	}
	return sick
}

func setAside(node, why string) campaign.Sick {
	return campaign.Sick{Node: node, Finding: finding.New(api.DomainNotFormed, "kubectl get pods -A -o wide --field-selector spec.nodeName="+node,
		"%s kept the probe from forming, and was set aside: %s", node, why)}
}

// sickIn follows a probe's steps in their order, and blames the members that
// lack one that two others have reached. What all lack is no member's fault.
func sickIn(survey kube.Survey, spec gate.Spec) []campaign.Sick {
	domain, _ := survey.Domain(spec.Subject.Domain)
	podOn := func(node string, is func(kube.Pod) bool) (kube.Pod, bool) {
		return kube.Liveliest(seq.Filter(survey.Pods[node], is))
	}
	isDaemon := daemonOf(domain)
	isProbe := func(p kube.Pod) bool { return p.Owner == spec.Subject.Workload() }
	unready := func(what string, is func(kube.Pod) bool) func(string) string {
		return func(node string) string {
			if pod, found := podOn(node, is); !found {
				return "it has no " + what
			} else if !pod.Ready {
				return "its " + what + " is not Ready (" + phrase.Clip(pod.State()) + ")"
			}
			return ""
		}
	}
	unlisted := func(node string) string {
		if slices.ContainsFunc(domain.Entries, func(e kube.Entry) bool { return e.Node == node && e.Status != "NotReady" }) {
			return ""
		}
		return "the domain does not list it as Ready"
	}
	for _, lack := range []func(string) string{unready("daemon", isDaemon), unlisted, unready("probe pod", isProbe)} {
		lacking := seq.Filter(spec.Subject.Members, func(node string) bool { return lack(node) != "" })
		if len(lacking) > 0 && len(spec.Subject.Members)-len(lacking) >= 2 {
			return seq.Map(lacking, func(node string) campaign.Sick { return setAside(node, lack(node)) })
		}
	}
	return nil
}

func daemonOf(domain kube.Domain) func(kube.Pod) bool {
	return func(p kube.Pod) bool { return p.IsDaemon() && p.Labels[kube.DomainLabel] == domain.UID }
}
