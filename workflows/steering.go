package workflows

import (
	"encoding/json"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/step"
)

// newsSignal carries a tray's result from its rack to the campaign.
const newsSignal = "news"

type news struct {
	Rack string   `json:"rack"`
	Tray api.Tray `json:"tray"`
}

// sentAt is a signal's input, which a person in the UI may leave out or fill
// with anything. It puts in order a pause and a resume that arrive together.
type sentAt struct{ time.Time }

func (s *sentAt) UnmarshalJSON(data []byte) error {
	_ = json.Unmarshal(data, &s.Time)
	return nil
}

func signal(ctx workflow.Context, name, description string) workflow.ReceiveChannel {
	return workflow.GetSignalChannelWithOptions(ctx, name, workflow.SignalChannelOptions{Description: description})
}

// listen returns a context that the signal "cancel" ends.
func (f *fleet) listen(ctx workflow.Context) workflow.Context {
	calm := lasting(ctx)
	f.held = map[string]bool{}
	ctx, cancel := workflow.WithCancel(ctx)
	cancels := signal(ctx, api.CancelSignal, "Stop now, and clean up")
	workflow.Go(calm, func(ctx workflow.Context) {
		cancels.Receive(ctx, new(sentAt))
		cancel()
	})
	workflow.Go(calm, f.hearPauses)
	workflow.Go(calm, f.hearNews)
	workflow.Go(calm, f.hearHolds)
	workflow.Go(calm, f.hearReboots)
	workflow.Go(calm, f.hearCanaries)
	workflow.Go(calm, f.relayOrders)
	return ctx
}

func (f *fleet) hearPauses(ctx workflow.Context) {
	var last sentAt
	var wanted bool
	hear := func(paused bool) func(workflow.ReceiveChannel, bool) {
		return func(signals workflow.ReceiveChannel, _ bool) {
			var at sentAt
			if signals.ReceiveAsync(&at); !at.Before(last.Time) {
				last, wanted = at, paused
			}
		}
	}
	selector := workflow.NewSelector(ctx).
		AddReceive(signal(ctx, api.PauseSignal, "Start no further tray"), hear(true)).
		AddReceive(signal(ctx, api.ResumeSignal, "Go on after a pause"), hear(false))
	for {
		last, wanted = sentAt{}, f.Orders.Paused
		for selector.Select(ctx); selector.HasPending(); {
			selector.Select(ctx)
		}
		if wanted != f.Orders.Paused {
			f.Pause(wanted, workflow.Now(ctx))
			f.show(ctx)
		}
		if !wanted {
			f.resumeRacks(ctx, last)
		}
	}
}

func (f *fleet) hearNews(ctx workflow.Context) {
	for signals := signal(ctx, newsSignal, "Sent by the campaign's racks"); ; {
		var n news
		signals.Receive(ctx, &n)
		if i := slices.IndexFunc(f.Result.Racks, func(r api.RackResult) bool { return r.Name == n.Rack && r.Running }); i >= 0 {
			campaign.Update(f.Result.Racks[i].Trays, n.Tray)
			f.weigh(ctx, n.Tray)
			f.show(ctx)
		}
	}
}

// relayOrders keeps every rack that is at work up to date.
func (f *fleet) relayOrders(ctx workflow.Context) {
	behind := func() (ids []string) {
		for i := 0; f.Orders.Serial > 0 && i < len(f.Result.Racks); i++ {
			if serial, atWork := f.heard[f.Result.Racks[i].RunID]; atWork && serial < f.Orders.Serial {
				ids = append(ids, f.Result.Racks[i].RunID)
			}
		}
		return ids
	}
	for workflow.Await(ctx, func() bool { return len(behind()) > 0 }) == nil {
		ids, orders := behind(), f.Orders
		if workflow.ExecuteActivity(described(ctx, "Pass new orders on to the racks"), step.RelayOrders, ids, orders).Get(ctx, nil) != nil {
			continue
		}
		for _, id := range ids {
			if _, atWork := f.heard[id]; atWork {
				f.heard[id] = orders.Serial
			}
		}
	}
}
