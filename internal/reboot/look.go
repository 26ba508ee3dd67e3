package reboot

import (
	"cmp"
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/bmc"
	"github.com/rejoin/rejoin/internal/cluster"
	"github.com/rejoin/rejoin/internal/finding"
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

// prepare does all that may be slow, so that it leaves the last look fresh.
func (r Request) prepare(ctx context.Context) (*lastLook, error) {
	look := &lastLook{Case: gate.Case{Spec: r.Spec, Reading: gate.Reading{Due: &gate.Due{BootID: r.BootID}}}}
	if err := r.askBMC(ctx, look); err != nil {
		return nil, err
	}
	return look, r.awaitHeartbeats(ctx, look)
}

// doomed reports whether a guard is sure to object.
func (look *lastLook) doomed() bool { return look.system == nil || len(look.Due.Silent) > 0 }

// judge reads all else afresh, and returns what the guards have against the reset.
func (r Request) judge(ctx context.Context, look *lastLook) error {
	if err := r.awaitHeartbeats(ctx, look); err != nil {
		return err
	}
	look.staleAt = slices.MinFunc([]time.Time{time.Now().Round(0).Add(fresh), r.Spec.Until}, time.Time.Compare)
	for _, read := range []func(context.Context, *lastLook) error{r.prolong, r.readRemediators, r.readCluster, r.readRun} {
		if err := read(ctx, look); err != nil {
			return err
		}
	}
	look.At = time.Now()
	return cmp.Or(ctx.Err(), finding.Stop(look.Objections(gate.All)...))
}

func (r Request) awaitHeartbeats(ctx context.Context, look *lastLook) (err error) {
	if !look.doomed() {
		look.Due.Silent, err = r.Site.Silent(ctx, r.Spec.Subject.Members)
	}
	return err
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
	nodes, err := s.InventoryFor(spec.Holder)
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

// readRemediators reads all of them only where the plan found one.
func (r Request) readRemediators(ctx context.Context, look *lastLook) (err error) {
	if !r.Spec.Protection.Idle() {
		look.Remediators, err = r.Site.Cluster.Remediators(ctx)
	} else if look.Remediators.Repairs, err = r.Site.Cluster.Repairs(ctx); apierrors.IsForbidden(err) {
		return nil // the plan has warned of it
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
	survey, err := r.Site.Cluster.SurveyMembers(ctx, subject, r.Spec.Exemption)
	now := r.Site.Reading(ctx, survey, r.Spec.Holder)
	look.Survey, look.OwnNode, look.GPUResources, look.Covered = survey, now.OwnNode, now.GPUResources, now.Covered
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
