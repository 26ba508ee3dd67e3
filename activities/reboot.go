package activities

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/bmc"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/judge"
)

// Order is a run that is ready for its reboot.
type Order struct {
	Run    Run    `json:"run"`
	BootID string `json:"boot_id"` // the only boot that it may end
	// Ledger is nil for the reboot alone.
	Ledger *judge.Ledger `json:"ledger,omitempty"`
}

// Receipt is a reboot request that was sent, or may have been.
type Receipt struct {
	At     time.Time     `json:"at"`
	Reset  api.Reset     `json:"reset"`
	BMC    api.BMC       `json:"bmc,omitzero"`
	Ledger *judge.Ledger `json:"ledger,omitempty"`
}

const (
	// sendTries bounds the tries of a request that never left this machine.
	sendTries = 3
	sendPause = 2 * time.Second
	// fresh is how long the guards' answers last. After that they are asked again.
	fresh = 10 * time.Second
)

var errStale = errors.New("the checks before the reboot took too long to act on")

var notAnswered = api.Reset{Outcome: api.ResetUnknown, Detail: "the worker stopped after it recorded the request and before it recorded an answer"}

// Reboot sends the run's one reboot request, if every guard still allows it.
// Run again, it sends nothing and returns what the reboot record says.
func (a *Activities) Reboot(ctx context.Context, order Order) (receipt Receipt, err error) {
	var t *tracker
	if order.Ledger != nil {
		var release func()
		t, release = a.trackers.use(ctx, order.Run, order.Ledger)
		defer release()
	}
	for try := 1; ; try++ {
		err = a.site.inCluster(ctx, order.Run.ClusterUID, func() error {
			receipt, err = a.site.rebootOnce(ctx, order, t)
			return err
		})
		unreachable := slices.ContainsFunc(Findings(err), func(f api.Finding) bool { return f.Reason == api.BMCUnreachable })
		if !unreachable || try == sendTries || sleep(ctx, sendPause) != nil {
			break
		}
	}
	if err == nil && t != nil {
		receipt.Ledger = new(t.requested(receipt.At))
	}
	return receipt, err
}

func (s *Site) rebootOnce(ctx context.Context, order Order, t *tracker) (Receipt, error) {
	run := order.Run
	if earlier, found, err := s.writer.Recorded(ctx, run.Subject.Node, run.Holder); err != nil {
		return Receipt{}, err
	} else if found {
		return adopt(earlier, order)
	}
	if err := requirePermission(run); err != nil {
		return Receipt{}, err
	}
	// The BMC can be slow, so it goes first and leaves the other checks fresh.
	system, err := s.identify(ctx, run)
	if err != nil {
		return Receipt{}, err
	}
	system.SendBy = run.Until
	if err := inTurn(
		func() error { return s.requireLock(ctx, order) },
		func() error { return s.requireWindow(ctx, run) },
		func() error { return s.requireClosedBreaker(ctx, run) },
		func() error { return s.requireSafe(ctx, order) },
	); err != nil {
		return Receipt{}, err
	}
	staleAt := time.Now().Round(0).Add(fresh)
	if err := inTurn(
		func() error { return requireWhole(ctx, t) },
		func() error { return s.requireWanted(ctx, run.Holder) },
		func() error { return requirePermission(run) },
	); err != nil {
		return Receipt{}, err
	}
	return s.recordAndSend(ctx, order, system, staleAt)
}

// inTurn stops at the first guard that objects.
func inTurn(guards ...func() error) error {
	for _, guard := range guards {
		if err := guard(); err != nil {
			return err
		}
	}
	return nil
}

// adopt takes up a reboot that this run has asked for already.
func adopt(earlier footprint.Reboot, order Order) (Receipt, error) {
	if earlier.Holder.Token != order.Run.Holder.Token {
		return Receipt{}, Stop(awaitedBy(earlier))
	}
	if earlier.BootID != order.BootID || earlier.Closed {
		return Receipt{}, Stop(AlreadyRebooted(earlier.Node, earlier.At))
	}
	return Receipt{At: earlier.At, Reset: earlier.Reset}, nil
}

func requirePermission(run Run) error {
	if time.Now().Before(run.Until) {
		return nil
	}
	return stopf(api.Expired, "start a new run", "the permission to reboot %s expired at %s", run.Subject.Node, stamp(run.Until))
}

func (s *Site) machine(ctx context.Context, run Run) (bmc.Machine, error) {
	name := run.Subject.Node
	nodes, err := s.inventory()
	if err != nil {
		return bmc.Machine{}, err
	}
	entry, ok := nodes.Lookup(name)
	if !ok {
		return bmc.Machine{}, Stop(notListed(name))
	}
	node, found, err := s.cluster.Node(ctx, name)
	if err == nil && !found {
		err = stopIf(judge.Fit(name, s.rules(), judge.Survey{}))
	}
	// No run gets this far unless its plan has logged in.
	return bmc.Machine{Entry: entry, Node: name, SystemUUID: node.SystemUUID, UUIDShared: run.SharedUUID, Trusted: true}, err
}

func (s *Site) identify(ctx context.Context, run Run) (*bmc.System, error) {
	machine, err := s.machine(ctx, run)
	if err != nil {
		return nil, err
	}
	system, err := s.bmc.Identify(ctx, machine)
	if _, refused := errors.AsType[*bmc.Error](err); refused {
		return nil, Stop(s.Explain(err)...)
	}
	return system, err
}

// requireLock extends the lock by the worst case of the recovery, if the run
// is to watch it.
func (s *Site) requireLock(ctx context.Context, order Order) error {
	run, recovery := order.Run, time.Duration(0)
	if order.Ledger != nil {
		recovery = run.Subject.Timeouts.WorstCase()
	}
	held, err := s.writer.Extend(ctx, run.lockFor(recovery))
	if err == nil && !held {
		return stopf(api.CliqueLocked, "start a new run", "this run no longer holds the lock on the clique %s", run.Subject.Clique)
	}
	return err
}

// requireSafe asks again all that may have changed since the plan.
func (s *Site) requireSafe(ctx context.Context, order Order) error {
	run, subject := order.Run, order.Run.Subject
	reboots, err := s.writer.Reboots(ctx, subject.Clique)
	if err != nil {
		return err
	}
	survey, err := s.cluster.SurveyMembers(ctx, subject, run.Excuse)
	if err != nil {
		return err
	}
	// An entry of our own is an earlier attempt's, and the claim will find it.
	reboots = slices.DeleteFunc(reboots, func(r footprint.Reboot) bool { return r.Node == subject.Node && r.Holder.Token == run.Holder.Token })
	busy, _ := judge.Idle(subject.Node, subject.Members, run.Excuse, survey)
	return stopIf(slices.Concat(stillRebooting(reboots, run, survey), judge.Unchanged(subject, order.BootID, s.rules(), survey), busy))
}

// requireWhole keeps a domain that has broken since the baseline from being
// blamed on the reboot.
func requireWhole(ctx context.Context, t *tracker) error {
	if t == nil {
		return nil
	}
	seen, err := t.await(ctx, time.Now(), func(sight) bool { return true })
	switch {
	case err != nil:
		return err
	case len(seen.ledger.Reboots) > 0:
		return stopf(api.NodeNotReady, "find out what rebooted it", "%s", seen.ledger.Reboots[0])
	case !seen.whole.Holds:
		return Stop(notWhole("the domain is no longer ready", seen.whole))
	}
	return nil
}

// requireWanted asks Temporal directly. A cancellation reaches an activity only
// with the answer to a heartbeat, which may be seconds away.
func (s *Site) requireWanted(ctx context.Context, holder api.Holder) error {
	own := activity.GetInfo(ctx).WorkflowExecution
	for _, execution := range [][2]string{{holder.Workflow, ""}, {own.ID, own.RunID}} {
		described, err := s.temporal.DescribeWorkflowExecution(ctx, execution[0], execution[1])
		if err != nil {
			return err
		}
		running := described.GetWorkflowExecutionInfo().GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING
		if !running || described.GetWorkflowExtendedInfo().GetCancelRequested() {
			return stopf(api.Cancelled, "", "the run was cancelled before its reboot")
		}
	}
	return nil
}

// recordAndSend is the point of no return. From the claim on it runs to its
// end even if the activity is cancelled, so that the record gets the answer.
func (s *Site) recordAndSend(ctx context.Context, order Order, system *bmc.System, staleAt time.Time) (Receipt, error) {
	if err := ctx.Err(); err != nil {
		return Receipt{}, err
	}
	ctx = context.WithoutCancel(ctx)
	run, now := order.Run, time.Now().Round(0)
	blocksUntil := now.Add(run.Subject.Timeouts.Of(api.RebootConfirmed))
	entry := footprint.Reboot{
		Node: run.Subject.Node, Clique: run.Subject.Clique, Holder: run.Holder, BootID: order.BootID, At: now, Reset: notAnswered,
		BlocksUntil: blocksUntil, KeepUntil: slices.MaxFunc([]time.Time{blocksUntil, run.Until}, time.Time.Compare),
	}
	withdraw := func() {
		s.record(ctx, func(ctx context.Context) error { return s.writer.Withdraw(ctx, entry) })
	}

	claiming, cancel := context.WithDeadline(ctx, staleAt)
	defer cancel()
	rival, won, err := s.writer.Claim(claiming, entry)
	if err == nil && won && time.Now().After(staleAt) {
		err = errStale
	}
	if err != nil {
		withdraw() // the write may have landed, and only we know that nothing followed it
		return Receipt{}, err
	}
	if !won {
		return adopt(rival, order)
	}

	receipt := Receipt{At: time.Now().Round(0), BMC: describeBMC(system)}
	reply := s.bmc.Reset(ctx, system)
	receipt.Reset = api.Reset{Outcome: api.ResetOutcome(reply.Outcome), Detail: reply.Detail}
	activity.GetMetricsHandler(ctx).WithTags(map[string]string{"outcome": string(reply.Outcome)}).Counter("rejoin_resets_total").Inc(1)
	if reply.Outcome == bmc.NotSent || reply.Outcome == bmc.Rejected {
		withdraw()
	} else {
		s.record(ctx, func(ctx context.Context) error {
			return s.writer.Amend(ctx, entry.Node, run.Holder, func(r *footprint.Reboot) { r.At, r.Reset = receipt.At, receipt.Reset })
		})
	}
	if reply.Err == nil {
		return receipt, nil
	}
	finding := s.Explain(reply.Err)[0]
	if reply.Outcome == bmc.Unknown {
		finding.Message += fmt.Sprintf("; it may have rebooted %s first, so the clique is blocked until that node is Ready under a new boot ID, or until %s", entry.Node, stamp(blocksUntil))
	}
	return Receipt{}, Stop(finding)
}

// record brings the reboot record up to date if it can. If not, the entry goes
// on saying "unknown", which is the safe thing to say.
func (s *Site) record(ctx context.Context, write func(context.Context) error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if err := s.patiently(ctx, func() error { return write(ctx) }); err != nil {
		activity.GetLogger(ctx).Warn("the reboot record could not be updated", "error", err)
	}
}

// ReadPowerState asks the BMC about a node that did not come back. Whatever
// the answer, it changes no verdict.
func (a *Activities) ReadPowerState(ctx context.Context, run Run) (string, error) {
	machine, err := a.site.machine(ctx, run)
	if err != nil {
		return "unknown", nil
	}
	power, err := a.site.bmc.PowerState(ctx, machine)
	if err != nil {
		return "unknown", nil
	}
	return power, nil
}
