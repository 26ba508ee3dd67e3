package workflows

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/api"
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
func (c *campaign) listen(ctx workflow.Context) workflow.Context {
	calm := lasting(ctx)
	ctx, cancel := workflow.WithCancel(ctx)
	cancels := signal(ctx, api.CancelSignal, "Stop now, and clean up")
	workflow.Go(calm, func(ctx workflow.Context) {
		cancels.Receive(ctx, new(sentAt))
		cancel()
	})
	workflow.Go(calm, c.hearPauses)
	workflow.Go(calm, c.hearNews)
	workflow.Go(calm, c.relayOrders)
	return ctx
}

func (c *campaign) hearPauses(ctx workflow.Context) {
	var last sentAt
	hear := func(paused bool) func(workflow.ReceiveChannel, bool) {
		return func(signals workflow.ReceiveChannel, _ bool) {
			var at sentAt
			if signals.ReceiveAsync(&at); !at.Before(last.Time) {
				last, c.orders.Paused = at, paused
			}
		}
	}
	selector := workflow.NewSelector(ctx).
		AddReceive(signal(ctx, api.PauseSignal, "Start no further tray"), hear(true)).
		AddReceive(signal(ctx, api.ResumeSignal, "Go on after a pause"), hear(false))
	for {
		last = sentAt{}
		was := c.orders.Paused
		for selector.Select(ctx); selector.HasPending(); {
			selector.Select(ctx)
		}
		if c.orders.Paused != was {
			c.reissue(ctx)
			c.show(ctx)
		}
	}
}

func (c *campaign) hearNews(ctx workflow.Context) {
	for signals := signal(ctx, newsSignal, "Sent by the campaign's racks"); ; {
		var n news
		signals.Receive(ctx, &n)
		if i := slices.IndexFunc(c.roll.Racks, func(r api.RackRoll) bool { return r.Name == n.Rack && r.Running }); i >= 0 {
			replace(c.roll.Racks[i].Trays, n.Tray)
			c.weigh(ctx, n.Tray)
			c.show(ctx)
		}
	}
}

func replace(trays []api.Tray, with api.Tray) {
	if t := find(trays, with.Node); t != nil {
		*t = with
	}
}

func find(trays []api.Tray, node string) *api.Tray {
	for i := range trays {
		if trays[i].Node == node {
			return &trays[i]
		}
	}
	return nil
}

// reissue numbers changed orders by the clock. A count would start again after
// a Reset, and the racks would take new orders for old.
func (c *campaign) reissue(ctx workflow.Context) {
	c.orders.Serial = max(c.orders.Serial+1, int(workflow.Now(ctx).UnixMilli()))
}

// relayOrders keeps every rack that is at work up to date.
func (c *campaign) relayOrders(ctx workflow.Context) {
	behind := func() (ids []string) {
		for i := 0; c.orders.Serial > 0 && i < len(c.roll.Racks); i++ {
			if serial, atWork := c.heard[c.roll.Racks[i].RunID]; atWork && serial < c.orders.Serial {
				ids = append(ids, c.roll.Racks[i].RunID)
			}
		}
		return ids
	}
	for workflow.Await(ctx, func() bool { return len(behind()) > 0 }) == nil {
		ids, orders := behind(), c.orders
		if workflow.ExecuteActivity(described(ctx, "Pass new orders on to the racks"), do.RelayOrders, ids, orders).Get(ctx, nil) != nil {
			continue
		}
		for _, id := range ids {
			if _, atWork := c.heard[id]; atWork {
				c.heard[id] = orders.Serial
			}
		}
	}
}

func answerProgress(ctx workflow.Context, progress func() (api.Roll, error)) {
	err := workflow.SetQueryHandlerWithOptions(ctx, api.ProgressQuery, progress, workflow.QueryHandlerOptions{Description: "A line for each tray, so far"})
	if err != nil {
		workflow.GetLogger(ctx).Warn("the run cannot be asked for its progress", "error", err)
	}
}

// tag sets a search attribute, which the namespace must have.
func tag(ctx workflow.Context, name, value string) {
	if err := workflow.UpsertTypedSearchAttributes(ctx, temporal.NewSearchAttributeKeyKeyword(name).ValueSet(value)); err != nil {
		workflow.GetLogger(ctx).Warn("the run cannot be searched for", "error", err)
	}
}

// linesShown keeps a workflow's details within Temporal's limit.
const linesShown = 40

func (c *campaign) show(ctx workflow.Context) {
	roll, _ := c.progress()
	var lines []string
	for _, rack := range roll.Racks[:min(len(roll.Racks), linesShown)] {
		passed := len(slices.DeleteFunc(slices.Clone(rack.Trays), func(t api.Tray) bool { return t.Verdict != api.Pass }))
		lines = append(lines, fmt.Sprintf("%s: **%d of %d** passed. %s", clipped(rack.Name), passed, len(rack.Trays), clipped(rack.Message)))
	}
	showRoll(ctx, roll, lines, len(roll.Racks))
}

func (r *rack) show(ctx workflow.Context) {
	roll, _ := r.progress()
	var lines []string
	for _, t := range r.Trays[:min(len(r.Trays), linesShown)] {
		lines = append(lines, fmt.Sprintf("%s: **%s** %s", clipped(t.Node), markdown(strings.TrimSpace(string(t.State)+" "+string(t.Verdict))), clipped(t.Finding.Message)))
	}
	showRoll(ctx, roll, lines, len(r.Trays))
}

func showRoll(ctx workflow.Context, roll api.Roll, lines []string, of int) {
	head := fmt.Sprintf("**%s** %s", roll.Verdict, clipped(roll.Message))
	if roll.Paused {
		head = "**paused** until the signal `resume`"
	} else if roll.Running {
		head = fmt.Sprintf("**running** %d passed, %d failed, %d to go", roll.Summary.Pass, roll.Summary.Fail, roll.Summary.NotRun)
	}
	if more := of - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more; `rejoin status` shows them all", more))
	}
	workflow.SetCurrentDetails(ctx, strings.Join(append([]string{head + "\n"}, lines...), "\n- "))
}

// clipped is markdown for text of any length.
func clipped(text string) string {
	const longest = 160
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "…"
	}
	return markdown(text)
}

// hearOrders takes in what the campaign has sent.
func (r *rack) hearOrders(ctx workflow.Context) {
	for workflow.Await(ctx, func() bool { return r.inbox.Len() > 0 }) == nil {
		r.readOrders()
		r.show(ctx)
	}
}

// readOrders comes before every decision, since hearOrders may not have had its turn yet.
func (r *rack) readOrders() {
	for r.inbox.Len() > 0 {
		var orders api.Orders
		if r.inbox.ReceiveAsync(&orders); orders.Serial > r.Orders.Serial {
			r.Orders = orders
		}
	}
}
