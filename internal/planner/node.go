package planner

import (
	"context"
	"fmt"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/bmc"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/maintenance"
	"github.com/rejoin/rejoin/internal/site"
	"github.com/rejoin/rejoin/internal/step"
	"github.com/rejoin/rejoin/internal/version"
)

// Node plans a run on one node. What would stop the run is in the plan; an
// error means that the site could not be read.
func Node(ctx context.Context, s *site.Site, intent step.Intent) (step.NodePlan, error) {
	request := intent.Request
	in := scope{
		survey:     func() (kube.Survey, error) { return s.Cluster.SurveyNode(ctx, request) },
		clusterUID: request.ClusterUID, holder: intent.Holder, uses: usesOf(intent),
	}
	if loan := request.Loan; loan != nil {
		in.clique, in.unguarded = loan.Clique, !loan.Guarded
		in.survey = func() (kube.Survey, error) {
			return s.Cluster.SurveyTray(ctx, request.Node, loan.Clique, request.Members)
		}
	}
	v, err := look(ctx, s, in)
	if pod, adopted := v.Claimant(request.Node, kube.DomainRef(request.Domain)); adopted && err == nil {
		v.owners, err = s.Cluster.Owners(ctx, pod, &v.Survey)
	}
	if err == nil && request.Loan == nil { // a tray's campaign has read it
		v.histories, err = s.HistoriesOf(ctx, v.identity.UID, request.Node)
	}
	if err != nil {
		return step.NodePlan{}, err
	}
	plan := v.planNode(intent)
	plan.Plan.CertifiedBy = v.certifiedBy(request.Node)
	plan.Searchable = s.Searchable(ctx)
	return plan, ctx.Err()
}

// Preview is the plan of [Node] alone. If the site cannot be read, it says that.
func Preview(ctx context.Context, s *site.Site, intent step.Intent) api.Plan {
	plan, err := Node(ctx, s, intent)
	if err != nil {
		return finding.JudgedPlan(api.Plan{Node: intent.Request.Node}, s.Explain(err))
	}
	return plan.Plan
}

func (v view) planNode(intent step.Intent) step.NodePlan {
	d := v.draft(intent)
	kinds := gate.Lasting // a tray's rack sees to the others, and its last look follows at once
	if intent.Request.Loan == nil {
		kinds = gate.All
		v.tryProbe(&d, d.Subject.Members)
		v.askBMC(&d)
	}
	return step.NodePlan{Plan: finding.JudgedPlan(d.plan, d.Objections(kinds)), Spec: d.Spec, BootID: v.Nodes[d.Subject.Node].BootID}
}

// A draft is a plan that the guards have yet to see.
type draft struct {
	*gate.Case
	plan api.Plan
}

func (v view) draft(intent step.Intent) draft {
	spec := v.specify(intent)
	var unprotected []api.Warning
	if loan := intent.Request.Loan; loan == nil || loan.Guarded {
		spec.Protection, unprotected = v.protect(spec)
	}
	d := draft{v.caseOf(spec), v.describe(spec)}
	d.plan.Warnings = append(d.Warnings(), unprotected...)
	return d
}

func (v view) specify(intent step.Intent) gate.Spec {
	request := intent.Request
	node, exists := v.Nodes[request.Node]
	spec := gate.Spec{
		Holder: intent.Holder, ClusterUID: v.identity.UID, Until: request.Until, Windows: request.Windows,
		SharedUUID: v.uuids[kube.NormalUUID(node.SystemUUID)] > 1 || request.Loan != nil && request.Loan.SharedUUID,
		Subject: judge.Subject{
			Node: request.Node, Clique: node.Clique(), Timeouts: request.Timeouts.Or(site.Timeouts(v.config)),
			Automatic: v.config.AutomaticManagers, HostDigest: v.config.HostContract.Digest,
		},
	}
	subject := &spec.Subject
	if exists {
		subject.Members = v.Members(request)
	}
	if !intent.RebootOnly {
		subject.Test, subject.GPUDriver = judge.CurrentTest(), node.GPUDriver()
		subject.Links = judge.LinkProof(v.config.Links)
	}
	if !kube.Placeholder(node.SystemUUID) {
		subject.SystemUUID = node.SystemUUID
	}
	if exists && !intent.RebootOnly {
		subject.Driver, _ = judge.ReadInstall(v.Survey, node) // a guard says what is wrong with it
	}
	if namespace := subject.Driver.DaemonNamespace(); namespace != "" && subject.ProvesLinks() && !v.mayExec(namespace) {
		subject.LinksUnread = "rejoin may not run commands in the pods of the namespace " + namespace
	}
	// What has to come back: nothing, our probe, or the workload of an adopted domain.
	switch {
	case intent.RebootOnly:
		spec.Exemption = gate.Exemption{Harness: true}
	case request.Domain == "":
		subject.Domain = footprint.ProbeDomain(v.config.Namespace, intent.Holder, subject.Clique)
		subject.Owners = []kube.Ref{{Kind: kube.KindDaemonSet, Namespace: subject.Domain.Namespace, Name: subject.Domain.Name}}
		spec.Exemption = gate.Exemption{Domain: subject.Domain, Probe: true}
	default:
		subject.Domain, subject.Owners = kube.DomainRef(request.Domain), v.owners
		spec.Exemption = gate.Exemption{Domain: subject.Domain, GPUs: request.WorkloadIsIdle}
	}
	return spec
}

// protect settles a run's window, and warns of what may act in spite of it.
func (v view) protect(spec gate.Spec) (maintenance.Protection, []api.Warning) {
	members := v.Pick(spec.Subject.Members)
	p := protection(v.config, v.Remediators, members)
	warnings := v.Remediators.Unprotected(p.Marks, members)
	if spec.RebootOnly() || !p.Needed() {
		p.Marks = nil
	} else if v.config.Maintenance.Skip {
		p.Marks = nil
		warnings = append(warnings, api.Warning{Code: api.WarnUnprotected, Message: "maintenance.skip is set, so a remediator may act on the rebooting node"})
	}
	if p.Idle() {
		p = maintenance.Protection{}
	}
	return p, warnings
}

func (v view) describe(spec gate.Spec) api.Plan {
	subject, node := spec.Subject, v.Nodes[spec.Subject.Node]
	plan := api.Plan{
		Node: subject.Node, Cluster: v.identity, Rack: v.rackOf(node.Clique(), subject.Node), Clique: subject.Clique,
		Members: subject.Members, OwnershipMode: subject.Driver.Mode, CliquePublisher: subject.Driver.Publisher,
		Pods: v.Bystanders(subject.Node), Marks: spec.Protection.Describe(), Timeouts: subject.Timeouts,
		Versions: api.Versions{
			Rejoin: version.String(), Kubernetes: v.apis.Kubernetes, ResourceAPI: v.apis.Resource,
			DriverImage: subject.Driver.Image, GPUDriver: node.GPUDriver(), Kernel: node.Kernel,
		},
	}
	if !spec.RebootOnly() {
		plan.TestVersion, plan.Checks, plan.Links = subject.Test.Version, subject.Checks(), string(subject.Links)
	}
	if spec.Exemption.Probe {
		plan.Workload = "a probe in the namespace " + subject.Domain.Namespace + ", which claims an IMEX channel and no GPU"
	} else if len(subject.Owners) > 0 {
		plan.Workload = fmt.Sprintf("%s, in %s", subject.Workload(), subject.Domain)
	}
	return plan
}

// rackOf is the rack in a node's own row, or else in that of a node of its clique.
func (v view) rackOf(clique, node string) string {
	for _, name := range append([]string{node}, v.Cliques[clique]...) {
		if entry, _ := v.inventory.Lookup(name); entry.Rack != "" {
			return entry.Rack
		}
	}
	return clique
}

// askBMC spares the BMC of a node that the test does not apply to.
func (v view) askBMC(d *draft) {
	node, exists := v.Nodes[d.Subject.Node]
	if !exists || !d.Listed || d.OutsideNVLink || d.Subject.Driver.Mode == api.HostManagedMode {
		return
	}
	entry, _ := v.inventory.Lookup(node.Name)
	d.plan.BMC, d.BMC = v.identify(bmc.Machine{Entry: entry, Node: node.Name, SystemUUID: node.SystemUUID, UUIDShared: d.SharedUUID})
	if d.plan.BMC.Insecure {
		d.plan.Warnings = append(d.plan.Warnings, api.Warning{Code: api.WarnInsecureBMC, Message: "the BMC's certificate is not verified; give its fingerprint in the inventory, or set bmc.ca_file"})
	}
}
