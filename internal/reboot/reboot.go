// Package reboot sends a run's one reset.
//
// Once the connection to the BMC is open it takes a last look, puts that before
// every guard of package gate, writes the reboot record, and only then sends.
// Run again, at any moment and on any
// worker, it sends nothing and returns what the record says.
package reboot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/bmc"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/site"
	"github.com/rejoin/rejoin/internal/step"
	"github.com/rejoin/rejoin/internal/track"
)

const (
	// sendTries bounds the tries of a request that never left this machine.
	sendTries = 3
	sendPause = 2 * time.Second
)

var notAnswered = api.Reset{Outcome: api.ResetUnknown, Detail: "the worker stopped after it recorded the request and before it recorded an answer"}

// Request is a run that is ready for its reset, on the worker that serves it.
type Request struct {
	step.Order
	Site *site.Site
	// Tracker is nil for the reboot alone.
	Tracker *track.Tracker
	// WorkflowID and RunID name the workflow that asks. It may be a tray of the holder's.
	WorkflowID, RunID string
	// Sent hears what became of each request, and Warn of what changes no result.
	Sent func(bmc.Outcome)
	Warn func(error)
}

// Send returns a receipt if the request was sent, or may have been.
func (r Request) Send(ctx context.Context) (receipt step.Receipt, err error) {
	for try := 1; ; try++ {
		err = r.Site.InCluster(ctx, r.Spec.ClusterUID, func() error {
			receipt, err = r.sendOnce(ctx)
			return err
		})
		unreachable := finding.Of(err) != nil && finding.Lead(finding.Of(err)).Reason == api.BMCUnreachable
		if !unreachable || try == sendTries || site.Sleep(ctx, sendPause) != nil {
			break
		}
	}
	if err == nil && r.Tracker != nil {
		receipt.Ledger = new(r.Tracker.Requested(receipt.At, receipt.Reset.Task))
	}
	return receipt, err
}

func (r Request) sendOnce(ctx context.Context) (step.Receipt, error) {
	if earlier, found, err := r.Site.Writer.Recorded(ctx, r.Spec.Subject.Node, r.Spec.Holder); err != nil {
		return step.Receipt{}, err
	} else if found {
		return r.adopt(earlier)
	}
	look, err := r.prepare(ctx)
	if err == nil && look.doomed() {
		err = r.judge(ctx, look)
	}
	if err != nil {
		return step.Receipt{}, err
	}

	// From the claim on it runs to its end even if it is cancelled, so that the record gets the answer.
	lasting := context.WithoutCancel(ctx)
	var entry gate.Reboot
	receipt := step.Receipt{BMC: look.proof}
	reply := r.Site.BMC.Reset(lasting, look.system, func() (err error) {
		if err = r.judge(ctx, look); err == nil {
			entry, err = r.claim(lasting, look.staleAt)
		}
		receipt.At = time.Now().Round(0)
		return err
	})
	if rival, lost := errors.AsType[lostTo](reply.Withheld); lost {
		return r.adopt(gate.Reboot(rival))
	} else if reply.Withheld != nil {
		return step.Receipt{}, reply.Withheld
	}
	return r.conclude(lasting, entry, receipt, reply)
}

// adopt takes up a reboot that this run has asked for already.
func (r Request) adopt(earlier gate.Reboot) (step.Receipt, error) {
	if !earlier.By(r.Spec.Holder) {
		return step.Receipt{}, finding.Stop(earlier.Excludes())
	}
	if earlier.BootID != r.BootID || earlier.Closed || r.Ledger != nil && r.Ledger.Baseline.At.After(earlier.At) {
		return step.Receipt{}, finding.Stop(gate.AlreadyRebooted(earlier.Node, earlier.At))
	}
	return step.Receipt{At: earlier.At, Reset: earlier.Reset}, nil
}

// lostTo is the entry that was in the record before ours.
type lostTo gate.Reboot

func (e lostTo) Error() string { return gate.Reboot(e).Excludes().Message }

// claim is the point of no return.
func (r Request) claim(ctx context.Context, staleAt time.Time) (gate.Reboot, error) {
	spec, now := r.Spec, time.Now().Round(0)
	blocksUntil := now.Add(spec.Subject.Timeouts.Of(api.RebootConfirmed))
	entry := gate.Reboot{
		Node: spec.Subject.Node, Clique: spec.Subject.Clique, Holder: spec.Holder, BootID: r.BootID, At: now, Reset: notAnswered, Tests: !spec.RebootOnly(),
		BlocksUntil: blocksUntil, KeepUntil: slices.MaxFunc([]time.Time{blocksUntil, spec.Until}, time.Time.Compare),
	}
	claiming, cancel := context.WithDeadline(ctx, staleAt)
	defer cancel()
	rival, won, err := r.Site.Writer.Claim(claiming, entry)
	switch {
	case err == nil && !won:
		return gate.Reboot{}, lostTo(rival)
	case err != nil || time.Now().After(staleAt):
		r.withdraw(ctx, entry) // the write may have landed, and only we know that nothing followed it
		return gate.Reboot{}, cmp.Or(err, error(errStale))
	}
	return entry, nil
}

// conclude records what became of a request. The entry is zero if it never got as far as its claim.
func (r Request) conclude(ctx context.Context, entry gate.Reboot, receipt step.Receipt, reply bmc.Reply) (step.Receipt, error) {
	receipt.Reset = api.Reset{Outcome: api.ResetOutcome(reply.Outcome), Detail: reply.Detail, Task: reply.Task}
	r.Sent(reply.Outcome)
	if reply.Outcome == bmc.NotSent || reply.Outcome == bmc.Rejected {
		r.withdraw(ctx, entry)
	} else {
		r.record(ctx, func(ctx context.Context) error {
			return r.Site.Writer.Amend(ctx, entry.Node, entry.Holder, func(e *gate.Reboot) { e.At, e.Reset = receipt.At, receipt.Reset })
		})
	}
	if reply.Err == nil {
		return receipt, r.heedTask(ctx, reply)
	}
	failure := r.Site.Explain(reply.Err)[0]
	if reply.Outcome == bmc.Unknown {
		failure.Message += fmt.Sprintf("; it may have rebooted %s first, so the clique is blocked until that node is Ready under a new boot ID, or until %s", entry.Node, phrase.Time(entry.BlocksUntil))
	}
	return step.Receipt{}, finding.Stop(failure)
}

// heedTask passes on a task that has failed at once. The reboot alone has no
// tracker to follow the task, so it asks once.
func (r Request) heedTask(ctx context.Context, reply bmc.Reply) error {
	node, failure := r.Spec.Subject.Node, reply.TaskFailure
	if r.Tracker == nil && failure == "" && reply.Task != "" {
		task, _ := r.Site.Task(ctx, node, reply.Task) // the request stands as accepted unless the BMC says otherwise
		failure = task.Failure
	}
	switch {
	case failure == "":
	case r.Tracker != nil:
		r.Tracker.TaskFailed(failure)
	default:
		return finding.Stopf(api.BMCRejected, "see the BMC's event log; the request is never sent twice",
			"the BMC of %s accepted the request, and then said that the task had failed: %s", node, failure)
	}
	return nil
}

func (r Request) withdraw(ctx context.Context, entry gate.Reboot) {
	if entry.Node != "" {
		r.record(ctx, func(ctx context.Context) error { return r.Site.Writer.Withdraw(ctx, entry) })
	}
}

// record brings the reboot record up to date if it can. If not, the entry goes
// on saying "unknown", which is the safe thing to say.
func (r Request) record(ctx context.Context, write func(context.Context) error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if err := r.Site.Patiently(ctx, func() error { return write(ctx) }); err != nil {
		r.Warn(fmt.Errorf("the reboot record could not be updated: %w", err))
	}
}
