package activities

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/bmc"
	"github.com/rejoin/rejoin/internal/cluster"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/version"
)

// Intent is a run that is about to be planned.
type Intent struct {
	Request api.NodeRequest `json:"request"`
	// Holder is zero for a plan that no run follows yet.
	Holder api.Holder `json:"holder,omitzero"`
	// RebootOnly is true for the reboot alone, without workload or verdict.
	RebootOnly bool `json:"reboot_only,omitempty"`
}

// Brief is a plan, and what a run needs to follow it.
type Brief struct {
	Plan   api.Plan `json:"plan"`
	Run    Run      `json:"run"`
	BootID string   `json:"boot_id"`
	// Searchable says whether the run may set search attributes.
	Searchable bool `json:"searchable"`
}

// A view is one reading of all that plans are made from.
type view struct {
	judge.Survey
	identity    api.Cluster
	apis        cluster.APIs
	inventory   *inventory.Inventory
	locks       map[string]footprint.Lock         // by clique
	reboots     map[string][]footprint.Reboot     // by clique
	remediators func() (judge.Remediators, error) // read once, if at all
	mayNotMark  func() []api.Finding              // likewise
	uuids       map[string]int                    // how many nodes report each
	forbidden   []api.Finding
}

// look completes a survey into a view, of one clique or, if that is empty, of all.
func (s *Site) look(ctx context.Context, clusterUID, clique string, survey func() (judge.Survey, error)) (v view, err error) {
	if v.inventory, err = s.inventory(); err != nil {
		return v, err
	}
	if v.identity, err = s.requireCluster(ctx, clusterUID); err != nil {
		return v, err
	}
	if v.apis, err = s.cluster.Discover(ctx); err != nil {
		return v, err
	}
	if v.Survey, err = survey(); err != nil {
		return v, err
	}
	v.remediators = sync.OnceValues(func() (judge.Remediators, error) { return s.cluster.Remediators(ctx) })
	v.mayNotMark = sync.OnceValue(func() []api.Finding { return s.mayNotMark(ctx) })
	v.uuids = map[string]int{}
	for _, n := range v.Nodes {
		v.uuids[bmc.NormalUUID(n.SystemUUID)]++
	}
	return v, s.lookAtRivals(ctx, clique, &v)
}

func (s *Site) lookAtRivals(ctx context.Context, clique string, v *view) error {
	locks, err := s.writer.Locks(ctx)
	if err != nil {
		return err
	}
	reboots, err := s.writer.Reboots(ctx, clique)
	v.locks, v.reboots = map[string]footprint.Lock{}, map[string][]footprint.Reboot{}
	for _, lock := range locks {
		v.locks[lock.Clique] = lock
	}
	for _, reboot := range reboots {
		v.reboots[reboot.Clique] = append(v.reboots[reboot.Clique], reboot)
	}
	return err
}

// Plan says what a run would do, and lists all that would stop it. It changes
// nothing. If the cluster cannot be read, the plan says that.
func (s *Site) Plan(ctx context.Context, intent Intent) api.Plan {
	brief, err := s.brief(ctx, intent)
	if err != nil {
		return s.failedPlan(intent.Request.Node, err)
	}
	return brief.Plan
}

func (s *Site) failedPlan(node string, err error) api.Plan {
	return judged(api.Plan{Node: node, Findings: s.Explain(err)})
}

func judged(p api.Plan) api.Plan {
	p.Verdict = api.Pass
	if len(p.Findings) > 0 {
		p.Verdict = judge.Lead(p.Findings).Reason.Verdict()
	}
	return p
}

func (s *Site) brief(ctx context.Context, intent Intent) (Brief, error) {
	request, clique := intent.Request, ""
	survey := func() (judge.Survey, error) { return s.cluster.SurveyNode(ctx, request, judge.Excuse{}) }
	if loan := request.Loan; loan != nil {
		clique = loan.Clique
		survey = func() (judge.Survey, error) { return s.cluster.SurveyTray(ctx, request.Node, clique, request.Members) }
	}
	v, err := s.look(ctx, request.ClusterUID, clique, survey)
	if err := s.vet(ctx, intent.uses(), &v, err); err != nil {
		return Brief{}, err
	}
	return s.briefFrom(ctx, v, intent)
}

func (s *Site) briefFrom(ctx context.Context, v view, intent Intent) (Brief, error) {
	request, node := intent.Request, v.Nodes[intent.Request.Node]
	assessment := judge.Assess(request, s.rules(), v.Survey)
	if intent.RebootOnly {
		assessment = judge.AssessReboot(request, s.rules(), v.Survey)
	}
	run := Run{
		Holder: intent.Holder, ClusterUID: v.identity.UID, Until: request.Until, Subject: assessment.Subject,
		SharedUUID: v.uuids[bmc.NormalUUID(node.SystemUUID)] > 1 || request.Loan != nil && request.Loan.SharedUUID,
	}
	run.Subject.Timeouts, run.Subject.Automatic = request.Timeouts.Or(Timeouts(s.config)), s.config.AutomaticManagers
	unpinned, err := s.chooseWorkload(ctx, &v, intent, &run)
	if err != nil {
		return Brief{}, err
	}

	plan := v.describe(run, node)
	plan.Findings = slices.Concat(assessment.Findings, unpinned, v.listed(node.Name, request.Node), v.rivals(run, s.dead(ctx)), v.forbidden)
	plan.Warnings = assessment.Warnings
	if err := s.planGuard(v, intent, &run, &plan); err != nil {
		return Brief{}, err
	}
	// A tray checks these two at its reboot, which follows at once.
	if request.Loan == nil && node.Name != "" && judged(plan).Verdict != api.Skipped {
		busy, excused := judge.Idle(node.Name, run.Subject.Members, run.Excuse, v.Survey)
		plan.Findings, plan.Warnings = append(plan.Findings, busy...), append(plan.Warnings, excused...)
		s.planBMC(ctx, v, run, &plan)
	}
	return Brief{Plan: judged(plan), Run: run, BootID: node.BootID, Searchable: s.searchable}, ctx.Err()
}

// chooseWorkload settles what has to come back: nothing, our probe, or the
// workload of an adopted domain.
func (s *Site) chooseWorkload(ctx context.Context, v *view, intent Intent, run *Run) (unpinned []api.Finding, err error) {
	subject, request := &run.Subject, intent.Request
	switch {
	case intent.RebootOnly:
		run.Excuse = judge.Excuse{Harness: true}
	case request.Domain == "":
		subject.Domain = footprint.ProbeDomain(s.config.Namespace, intent.Holder, subject.Clique)
		subject.Owners = []judge.Ref{{Kind: judge.KindDaemonSet, Namespace: subject.Domain.Namespace, Name: subject.Domain.Name}}
		run.Excuse = judge.Excuse{Domain: subject.Domain, Probe: true}
	default:
		subject.Domain = judge.DomainRef(request.Domain)
		run.Excuse = judge.Excuse{Domain: subject.Domain, GPUs: request.WorkloadIsIdle}
		if _, exists := v.Domain(subject.Domain); !exists || v.Nodes[request.Node].Name == "" {
			return nil, nil
		}
		pod, _ := v.Claimant(request.Node, subject.Domain)
		subject.Owners, err = s.cluster.Owners(ctx, pod, &v.Survey)
		unpinned = judge.Pinned(*subject, v.Survey)
	}
	return unpinned, err
}

func (v view) describe(run Run, node judge.Node) api.Plan {
	subject := run.Subject
	entry, _ := v.inventory.Lookup(subject.Node)
	plan := api.Plan{
		Node: subject.Node, Cluster: v.identity, Rack: cmp.Or(entry.Rack, subject.Clique), Clique: subject.Clique,
		Members: subject.Members, OwnershipMode: subject.Driver.Mode, CliquePublisher: subject.Driver.Publisher,
		Pods: v.Bystanders(subject.Node), Timeouts: subject.Timeouts,
		Versions: api.Versions{
			Rejoin: version.String(), Kubernetes: v.apis.Kubernetes, ResourceAPI: v.apis.Resource,
			DriverImage: subject.Driver.Image, GPUDriver: node.GPUDriver(), Kernel: node.Kernel,
		},
	}
	if run.Excuse.Probe {
		plan.Workload = "a probe in the namespace " + subject.Domain.Namespace + ", which claims an IMEX channel and no GPU"
	} else if len(subject.Owners) > 0 {
		plan.Workload = fmt.Sprintf("%s, in %s", subject.Workload(), subject.Domain)
	}
	return plan
}

// listed checks a node against the inventory. One that the cluster lacks has a
// finding already, and needs no second.
func (v view) listed(inCluster, name string) []api.Finding {
	switch entry, ok := v.inventory.Lookup(name); {
	case !ok && inCluster != "":
		return []api.Finding{notListed(name)}
	case entry.OutsideNVLink:
		return []api.Finding{{Reason: api.NotNVLink, Message: "the inventory says that " + name + " is outside NVLink"}}
	}
	return nil
}

func notListed(name string) api.Finding {
	return api.Finding{Reason: api.NotInInventory, Message: name + " is not in the inventory", Fix: "add a row with its name and its BMC's address"}
}

// rivals finds what other runs, or an earlier life of this one, have against it.
func (v view) rivals(run Run, dead func(api.Holder) bool) (all []api.Finding) {
	clique := run.Subject.Clique
	if lock := v.locks[clique]; !lock.Expired() && lock.Holder != run.Holder && !dead(lock.Holder) {
		all = append(all, lockedBy(lock))
	}
	return append(all, stillRebooting(v.reboots[clique], run, v.Survey)...)
}

func lockedBy(lock footprint.Lock) api.Finding {
	return api.Finding{
		Reason:  api.CliqueLocked,
		Message: fmt.Sprintf("the run %s holds the clique %s, until %s at the latest", lock.Holder.Workflow, lock.Clique, stamp(lock.Expires)),
		Fix:     fmt.Sprintf("wait for it, or end it with `rejoin cancel %s`; if it is dead, run `rejoin clean`", lock.Holder.Workflow),
	}
}

// stillRebooting reads a clique's reboot records. A node that has been sent a
// reset counts as down until it is seen back, whatever the API says of it.
func stillRebooting(reboots []footprint.Reboot, run Run, survey judge.Survey) (all []api.Finding) {
	for _, reboot := range reboots {
		if reboot.Node == run.Subject.Node && reboot.Holder.Token == run.Holder.Token {
			all = append(all, AlreadyRebooted(reboot.Node, reboot.At))
		} else if !back(reboot, survey.Nodes[reboot.Node]) && time.Now().Before(reboot.BlocksUntil) {
			all = append(all, awaitedBy(reboot))
		}
	}
	return all
}

func awaitedBy(reboot footprint.Reboot) api.Finding {
	return api.Finding{
		Reason:  api.CliqueLocked,
		Message: fmt.Sprintf("the run %s asked at %s for a reboot of %s, which is not back yet", reboot.Holder.Workflow, stamp(reboot.At), reboot.Node),
		Fix:     "wait until it is Ready under a new boot ID, or until " + stamp(reboot.BlocksUntil),
	}
}

// AlreadyRebooted is the finding of a run that has lost track of its own reboot.
func AlreadyRebooted(node string, at time.Time) api.Finding {
	return api.Finding{
		Reason:  api.AlreadyRebooted,
		Message: fmt.Sprintf("this run asked for a reboot of %s at %s and has since been reset or cleaned up; it never asks twice", node, stamp(at)),
		Fix:     "start a new run",
	}
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func (s *Site) planBMC(ctx context.Context, v view, run Run, plan *api.Plan) {
	entry, ok := v.inventory.Lookup(plan.Node)
	if !ok {
		return
	}
	system, err := s.bmc.Identify(ctx, bmc.Machine{Entry: entry, Node: plan.Node, SystemUUID: v.Nodes[plan.Node].SystemUUID, UUIDShared: run.SharedUUID})
	if err != nil {
		plan.Findings = append(plan.Findings, s.Explain(err)...)
		return
	}
	plan.BMC = describeBMC(system)
	if system.Insecure {
		plan.Warnings = append(plan.Warnings, api.Warning{Code: api.WarnInsecureBMC, Message: "the BMC's certificate is not verified; give its fingerprint in the inventory, or set bmc.ca_file"})
	}
}

func describeBMC(s *bmc.System) api.BMC {
	return api.BMC{
		Method: s.Method, Address: s.Address, System: s.ID, UUID: s.UUID, Serial: s.Serial, Proof: s.Proof,
		ResetType: s.ResetType, ResetTypeChecked: s.ResetTypeChecked, Insecure: s.Insecure,
	}
}
