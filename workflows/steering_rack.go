package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/step"
)

// An inbox is all that steers a rack: its campaign's orders, and the signals
// that a person sends to the rack itself.
type inbox struct {
	orders, pauses, resumes, cancels workflow.ReceiveChannel

	cancel    workflow.CancelFunc
	cancelled bool      // by the signal, and so not with its campaign
	held      bool      // paused by itself, apart from its campaign
	pausedAt  time.Time // of the latest pause that said when it was sent
	announced bool      // the campaign may take the rack for held
	change    change
}

func (in *inbox) waiting() bool {
	return in.orders.Len()+in.pauses.Len()+in.resumes.Len()+in.cancels.Len() > 0
}

// listen returns a context that the signal "cancel" ends.
func (r *rack) listen(ctx workflow.Context) workflow.Context {
	calm := lasting(ctx)
	r.inbox = inbox{
		orders:  signal(ctx, step.OrdersSignal, "Sent by the rack's campaign"),
		pauses:  signal(ctx, api.PauseSignal, "Start no further tray of this rack"),
		resumes: signal(ctx, api.ResumeSignal, "Go on after a pause of this rack"),
		cancels: signal(ctx, api.CancelSignal, "Stop this rack now, and clean up"),
		change:  change{name: "rack-signals"},
	}
	ctx, r.inbox.cancel = workflow.WithCancel(ctx)
	workflow.Go(calm, r.hearOrders)
	workflow.Go(calm, r.announceHolds)
	return ctx
}

func (r *rack) hearOrders(ctx workflow.Context) {
	for workflow.Await(ctx, r.inbox.waiting) == nil {
		r.readOrders(ctx)
		r.show(ctx)
	}
}

// readOrders comes before every decision, since hearOrders may not have had its turn yet.
func (r *rack) readOrders(ctx workflow.Context) {
	in := &r.inbox
	for in.orders.Len() > 0 {
		var orders api.Orders
		in.orders.ReceiveAsync(&orders)
		r.Obey(orders)
	}
	held := in.wantsHold()
	_, cancelled := drain(in.cancels)
	if (cancelled || held != in.held) && in.change.heeds(ctx) {
		if in.held = held; cancelled {
			in.cancelled = true
			in.cancel()
		}
	}
}

// wantsHold reads the pauses and resumes. Of two that arrive together, the one
// with the later time counts, and the pause if neither has one.
func (in *inbox) wantsHold() bool {
	pausedAt, paused := drain(in.pauses)
	resumedAt, resumed := drain(in.resumes)
	if pausedAt.After(in.pausedAt) {
		in.pausedAt = pausedAt
	}
	if resumed && (resumedAt.After(in.pausedAt) || resumedAt.IsZero() && !paused) {
		return false
	}
	return in.held || paused
}

// drain empties a channel, and returns when the latest of its signals was sent, if any says.
func drain(signals workflow.ReceiveChannel) (latest time.Time, heard bool) {
	for ; signals.Len() > 0; heard = true {
		var at sentAt
		if signals.ReceiveAsync(&at); at.After(latest) {
			latest = at.Time
		}
	}
	return latest, heard
}

// paused lasts until the campaign has heard of its end: a rack that continued
// as new at once would never tell it.
func (r *rack) paused() bool { return r.Orders.Paused || r.inbox.held || r.inbox.announced }
