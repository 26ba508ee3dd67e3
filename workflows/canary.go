package workflows

import (
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
)

// canarySignal carries a [campaign.Canary] to a campaign.
const canarySignal = "canary"

// probeWaits is how long a rack keeps its probe and lock while it waits for clearance.
const probeWaits = 10 * time.Minute

var errUncleared = errors.New("no tray has recovered yet")

func (f *fleet) hearCanaries(ctx workflow.Context) {
	for signals := signal(ctx, canarySignal, "Sent by the campaign's racks and trays"); ; {
		var c campaign.Canary
		signals.Receive(ctx, &c)
		f.heed(ctx, c)
	}
}

func (f *fleet) heed(ctx workflow.Context, c campaign.Canary) {
	for _, notice := range f.Heed(c, workflow.Now(ctx)) {
		f.notify(ctx, notice)
	}
}

func tellCanary(ctx workflow.Context, holder api.Holder, c campaign.Canary) {
	ctx, c.Rack = lasting(ctx), holder.Rack
	_ = workflow.SignalExternalWorkflow(ctx, holder.Workflow, "", canarySignal, c).Get(ctx, nil) // it may have ended
}

// awaitClearance reports whether the rack may reset a tray. It asks if it has to.
func (r *rack) awaitClearance(ctx workflow.Context, within time.Duration) bool {
	if r.Cleared(r.ticket) {
		return true
	}
	if r.ticket == "" {
		r.ticket = fmt.Sprint(r.request.Rack, "@", workflow.Now(ctx).UnixMilli(), "/", r.deeds)
		tellCanary(ctx, r.Holder, campaign.Canary{Ticket: r.ticket})
	}
	r.Message = "waiting: no tray has recovered yet, and other racks have the canaries"
	r.show(ctx)
	// Its error is the cancellation, which the rack sees next.
	_, _ = workflow.AwaitWithOptions(ctx, workflow.AwaitOptions{
		Timeout: max(time.Millisecond, min(within, r.Until.Sub(workflow.Now(ctx)))), TimerOptions: workflow.TimerOptions{Summary: "Wait for a canary"},
	}, func() bool { return r.Cleared(r.ticket) || r.paused() || r.Orders.Halt.Reason != "" })
	r.Message = ""
	return r.Cleared(r.ticket) && !r.interrupted(ctx)
}

// giveWay hands back a clearance, or the request for one.
func (r *rack) giveWay(ctx workflow.Context) {
	if r.ticket != "" && r.Orders.Wary {
		tellCanary(ctx, r.Holder, campaign.Parting(r.request.Rack, r.Trays))
	}
	r.ticket = ""
}

// sing tells a wary campaign once this tray's stages hold, ahead of its settling.
func (t *trial) sing(ctx workflow.Context) {
	if !t.borrows() || !t.request.Loan.Canary {
		return
	}
	if p := t.seen().PostReboot; p.NodeRegistered && p.CliqueLabelRepublished && p.DaemonRescheduled && p.DomainReady {
		tellCanary(ctx, t.holder, campaign.Canary{Held: true})
	}
}
