package reboot

import (
	"context"
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/bmc"
	"github.com/rejoin/rejoin/internal/cluster"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/site"
)

// fresh is how long a last look lasts. After that it is taken again.
const fresh = 10 * time.Second

const errStale = cluster.Stale("the last look before the reboot took too long to act on")

// A lastLook is what the guards judge a reset on, and the BMC that is ready to do it.
type lastLook struct {
	gate.Case
	system  *bmc.System // nil if a guard will object
	proof   api.BMC
	staleAt time.Time
}

// lastLook takes the slow readings first, so that they leave the others fresh.
func (r Request) lastLook(ctx context.Context) (*lastLook, error) {
	look := &lastLook{Case: gate.Case{Spec: r.Spec, Reading: gate.Reading{OwnNode: r.Site.Config.NodeName, Due: &gate.Due{BootID: r.BootID}}}}
	for _, read := range []func(context.Context, *lastLook) error{r.askBMC, r.prolong, r.readRemediators, r.readCluster, r.readRun} {
		if err := read(ctx, look); err != nil {
			return nil, err
		}
	}
	look.At = time.Now()
	return look, nil
}

func (r Request) askBMC(ctx context.Context, look *lastLook) error {
	m, listed, exists, err := machine(ctx, r.Site, r.Spec)
	switch look.Listed, look.OutsideNVLink = listed, m.Entry.OutsideNVLink; {
	case err != nil || !listed:
	case !exists:
		look.BMC = []api.Finding{gate.NotFound(m.Node)} // even if it is back for the survey
	default:
		look.system, look.proof, look.BMC = r.Site.Identify(ctx, m)
	}
	return err
}

func machine(ctx context.Context, s *site.Site, spec gate.Spec) (m bmc.Machine, listed, exists bool, err error) {
	nodes, err := s.Inventory()
	if err != nil {
		return m, false, false, err
	}
	entry, listed := nodes.Lookup(spec.Subject.Node)
	node, exists, err := s.Cluster.Node(ctx, spec.Subject.Node)
	// No run gets this far unless its plan has logged in.
	return bmc.Machine{Entry: entry, Node: spec.Subject.Node, SystemUUID: node.SystemUUID, UUIDShared: spec.SharedUUID, Trusted: true}, listed, exists, err
}

// prolong extends the lock and the window by the worst case of the recovery,
// and so learns whether the run still has them.
func (r Request) prolong(ctx context.Context, look *lastLook) (err error) {
	recovery := r.Spec.Subject.Timeouts.WorstCase()
	if r.Spec.RebootOnly() {
		recovery = 0
	}
	if look.Lock, err = r.Site.Writer.Extend(ctx, r.Spec.LockFor(time.Now(), recovery)); err == nil && len(r.Spec.Protection.Marks) > 0 {
		look.Due.Unmarked, err = r.Site.Writer.Prolong(ctx, r.Spec.Window(time.Now()), r.Spec.Subject.Members)
	}
	return err
}

// readRemediators reads those that the plan found. A breaker is evaluated late.
func (r Request) readRemediators(ctx context.Context, look *lastLook) (err error) {
	if !r.Spec.Protection.Idle() {
		look.Remediators, err = r.Site.Cluster.Remediators(ctx)
	}
	return err
}

func (r Request) readCluster(ctx context.Context, look *lastLook) error {
	subject := r.Spec.Subject
	reboots, err := r.Site.Writer.Reboots(ctx, subject.Clique)
	if err != nil {
		return err
	}
	// An entry of our own is an earlier attempt's, and the claim will find it.
	look.Reboots = slices.DeleteFunc(reboots, func(e gate.Reboot) bool { return e.Node == subject.Node && e.By(r.Spec.Holder) })
	look.Survey, err = r.Site.Cluster.SurveyMembers(ctx, subject, r.Spec.Exemption)
	look.staleAt = time.Now().Round(0).Add(fresh)
	if pod, found := look.Claimant(subject.Node, subject.Domain); found && r.Spec.Adopts() {
		_, err = r.Site.Cluster.Owners(ctx, pod, &look.Survey)
	}
	return err
}

func (r Request) readRun(ctx context.Context, look *lastLook) (err error) {
	due := look.Due
	if r.Tracker != nil {
		if due.Domain, due.Booted, err = r.Tracker.Domain(ctx); err != nil {
			return err
		}
	}
	if due.Cancelled, err = r.Site.Cancelled(ctx, r.Spec.Holder.Workflow, ""); err == nil && !due.Cancelled {
		due.Cancelled, err = r.Site.Cancelled(ctx, r.WorkflowID, r.RunID)
	}
	return err
}

// PowerState asks the BMC about a node that did not come back. Whatever the
// answer, it changes no verdict.
func PowerState(ctx context.Context, s *site.Site, spec gate.Spec) string {
	if m, listed, exists, err := machine(ctx, s, spec); listed && exists && err == nil {
		if power, err := s.BMC.PowerState(ctx, m); err == nil {
			return power
		}
	}
	return "unknown"
}
