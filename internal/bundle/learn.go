package bundle

import (
	"cmp"
	"maps"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/bmc"
	"github.com/rejoin/rejoin/internal/evidence"
	"github.com/rejoin/rejoin/internal/render"
	"github.com/rejoin/rejoin/internal/seq"
)

// learn reads all that the bundle will hold, for the names in it.
func (b Bundle) learn() *aliases {
	var campaign api.Campaign
	if b.Campaign != nil {
		campaign = *b.Campaign
	}
	trays := b.Trays()
	a := newAliases(cmp.Or(campaign.Cluster.UID, seq.Head(trays).Evidence.Cluster.UID))
	for _, e := range b.Inventory {
		a.hideNodes(e.Node)
		a.hideUnlessCommon("rack", e.Rack)
		a.hideUnlessCommon("serial", e.Serial)
		if e.BMC != nil {
			a.hideHosts(e.BMC.String())
		}
	}
	for _, rack := range campaign.Racks {
		a.hideNodes(rack.Trays...)
		a.hideUnlessCommon("rack", rack.Name)
	}
	a.hideUnlessCommon("campaign", campaign.RunID, campaign.RetryOf)
	a.hideCluster(campaign.Cluster)
	for _, report := range slices.Concat(trays, campaign.Nodes, campaign.EarlierAttempts) {
		a.learnReport(report)
	}
	for _, report := range trays {
		kept, _ := b.open(report) // the manifest will tell
		a.learnCase(kept)
	}
	render.Rewritten(campaign, a.learnMentions)
	render.Rewritten(trays, a.learnMentions)
	return a
}

func (a *aliases) learnReport(r api.Report) {
	e := r.Evidence
	a.hideNodes(append([]string{r.NodeID}, e.Members...)...)
	a.hideUnlessCommon("rack", r.Rack)
	a.hideUnlessCommon("campaign", r.Campaign)
	a.hideUnlessCommon("run", r.RunID)
	a.hideUnlessCommon("person", r.StartedBy)
	a.hideUnlessCommon("host", r.SavedOn, e.KeptOn)
	a.hideUnlessCommon("serial", append(slices.Collect(maps.Values(e.Hardware.Serials)), e.BMC.Serial)...)
	a.hideCluster(e.Cluster)
	if a.hideHosts(e.BMC.Address); e.BMC.Method == bmc.MethodCommand {
		a.hideUnlessCommon("command", e.BMC.Address)
	}
	if registry, _, named := strings.Cut(e.Versions.DriverImage, "/"); named && strings.ContainsAny(registry, ".:") {
		a.hideHosts("//" + registry)
	}
	for _, version := range e.Hardware.Firmware {
		a.spare(version)
	}
	for _, d := range []api.Domain{e.DomainBefore, e.DomainAfter} {
		if d.Name != "" && !strings.HasPrefix(d.Name, "probe-") {
			a.hideWork(d.Namespace, d.Name)
		}
	}
}

func (a *aliases) learnCase(kept evidence.Case) {
	for _, when := range []evidence.Moment{evidence.Before, evidence.After} {
		for _, node := range kept.Nodes(when) {
			a.hideNodes(node.Name, node.Labels[corev1.LabelHostname])
			a.hideNodes(seq.Map(node.Status.Addresses, func(at corev1.NodeAddress) string { return at.Address })...)
			for key, value := range node.Labels {
				if strings.Contains(key, "topology.") || strings.Contains(key, "failure-domain.") {
					a.hideUnlessCommon("place", value)
				}
			}
		}
		a.hideNodes(seq.Map(kept.Pods(when), func(p corev1.Pod) string { return p.Spec.NodeName })...)
	}
}

var (
	// work matches how a message names somebody's object, and driverWork those of the platform.
	work       = regexp.MustCompile(`\b(?i:pods?|jobs?|claims?|domains?|workloads?|deployments?|\w*(?:set|job|domain|claim|budget)) ([a-z0-9-]+)/([a-z0-9.-]*[a-z0-9])`)
	driverWork = regexp.MustCompile(`^probe-|compute-?domain|dra-driver|feature-discovery|^nvidia-`)
	serial     = regexp.MustCompile(`(?i)\bserial(?: number)?[ :="]+([a-z-]*\d[\w-]{3,})`)
)

// learnMentions finds what a report has only in its messages.
func (a *aliases) learnMentions(text string) string {
	for _, found := range work.FindAllStringSubmatch(text, -1) {
		if !driverWork.MatchString(found[2]) {
			a.hideWork(found[1], found[2])
		}
	}
	for _, found := range serial.FindAllStringSubmatch(text, -1) {
		a.hide("serial", found[1])
	}
	return text
}

func (a *aliases) hideWork(namespace, name string) {
	a.enter(namespace+"/"+name, a.of("namespace", namespace)+"/"+a.of("work", name))
	a.hideUnlessCommon("namespace", namespace)
	a.hideUnlessCommon("work", name)
}

// hideNodes gives a node's short name the alias of its long one.
func (a *aliases) hideNodes(names ...string) {
	for _, name := range names {
		if _, err := netip.ParseAddr(name); err != nil { // or else its shape will do
			short, domain, _ := strings.Cut(name, ".")
			a.enter(name, a.of("node", short))
			a.hide("node", short)
			a.hideUnlessCommon("host", domain)
		}
	}
}

func (a *aliases) hideHosts(links ...string) {
	for _, link := range links {
		if u, err := url.Parse(link); err == nil && !isAddress(u.Hostname()) {
			a.hide("host", u.Hostname())
		}
	}
}

func (a *aliases) hideCluster(c api.Cluster) {
	a.hideUnlessCommon("cluster", c.Context)
	a.hideHosts(c.Server)
}

// common matches a small number, a letter, or a word that messages and logs use themselves.
var common = regexp.MustCompile(`(?i)^(?:\d{1,3}|\pL|admin|root|default|kube-system|kubernetes|rejoin|rack|node|test|lab|local|cluster|worker|pass|fail|error)$`)

func (a *aliases) hideUnlessCommon(kind string, names ...string) {
	a.hide(kind, seq.Filter(names, func(name string) bool { return !common.MatchString(name) })...)
}
