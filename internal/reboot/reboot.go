// Package reboot sends a run's one reset.
//
// It takes a last look, puts that before every guard of package gate, writes
// the reboot record, and only then sends. Run again, at any moment and on any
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
		receipt.Ledger = new(r.Tracker.Requested(receipt.At))
	}
	return receipt, err
}

func (r Request) sendOnce(ctx context.Context) (step.Receipt, error) {
	if earlier, found, err := r.Site.Writer.Recorded(ctx, r.Spec.Subject.Node, r.Spec.Holder); err != nil {
		return step.Receipt{}, err
	} else if found {
		return r.adopt(earlier)
	}
	look, err := r.lastLook(ctx)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return step.Receipt{}, err
	}
	if err := finding.Stop(look.Objections(gate.All)...); err != nil {
		return step.Receipt{}, err
	}
	// From the claim on it runs to its end even if it is cancelled, so that the record gets the answer.
	return r.recordAndSend(context.WithoutCancel(ctx), look)
}

// adopt takes up a reboot that this run has asked for already.
func (r Request) adopt(earlier gate.Reboot) (step.Receipt, error) {
	if !earlier.By(r.Spec.Holder) {
		return step.Receipt{}, finding.Stop(earlier.Excludes())
	}
	if earlier.BootID != r.BootID || earlier.Closed {
		return step.Receipt{}, finding.Stop(gate.AlreadyRebooted(earlier.Node, earlier.At))
	}
	return step.Receipt{At: earlier.At, Reset: earlier.Reset}, nil
}

// recordAndSend is the point of no return.
func (r Request) recordAndSend(ctx context.Context, look *lastLook) (step.Receipt, error) {
	spec, writer, now := r.Spec, r.Site.Writer, time.Now().Round(0)
	blocksUntil := now.Add(spec.Subject.Timeouts.Of(api.RebootConfirmed))
	entry := gate.Reboot{
		Node: spec.Subject.Node, Clique: spec.Subject.Clique, Holder: spec.Holder, BootID: r.BootID, At: now, Reset: notAnswered,
		BlocksUntil: blocksUntil, KeepUntil: slices.MaxFunc([]time.Time{blocksUntil, spec.Until}, time.Time.Compare),
	}
	withdraw := func(ctx context.Context) error { return writer.Withdraw(ctx, entry) }

	claiming, cancel := context.WithDeadline(ctx, look.staleAt)
	defer cancel()
	rival, won, err := writer.Claim(claiming, entry)
	if err == nil && won && time.Now().After(look.staleAt) {
		err = errStale
	}
	if err != nil {
		r.record(ctx, withdraw) // the write may have landed, and only we know that nothing followed it
		return step.Receipt{}, err
	}
	if !won {
		return r.adopt(rival)
	}

	receipt := step.Receipt{At: time.Now().Round(0), BMC: look.proof}
	reply := r.Site.BMC.Reset(ctx, look.system, func() error {
		if !spec.Until.IsZero() && time.Now().After(spec.Until) {
			return &bmc.Error{Kind: bmc.Unreachable, Message: "the reboot request was not sent: the time for it had passed", Fix: "start a new run"}
		}
		return nil
	})
	if reply.Withheld != nil {
		reply.Err, _ = errors.AsType[*bmc.Error](reply.Withheld)
	}
	receipt.Reset = api.Reset{Outcome: api.ResetOutcome(reply.Outcome), Detail: reply.Detail}
	r.Sent(reply.Outcome)
	if reply.Outcome == bmc.NotSent || reply.Outcome == bmc.Rejected {
		r.record(ctx, withdraw)
	} else {
		r.record(ctx, func(ctx context.Context) error {
			return writer.Amend(ctx, entry.Node, spec.Holder, func(e *gate.Reboot) { e.At, e.Reset = receipt.At, receipt.Reset })
		})
	}
	if reply.Err == nil {
		return receipt, nil
	}
	failure := r.Site.Explain(reply.Err)[0]
	if reply.Outcome == bmc.Unknown {
		failure.Message += fmt.Sprintf("; it may have rebooted %s first, so the clique is blocked until that node is Ready under a new boot ID, or until %s", entry.Node, phrase.Time(blocksUntil))
	}
	return step.Receipt{}, finding.Stop(failure)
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
