package campaign

import (
	"fmt"
	"slices"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/seq"
)

// Event is something that a campaign tells its webhook.
type Event string

// The events. Each is told once, of a campaign, a tray or a rack, or twice if
// a worker dies while telling it.
const (
	FirstFailure Event = "first_failure"
	TrayDown     Event = "tray_down"
	RackStopped  Event = "rack_stopped"
	Halted       Event = "halted"
	Finished     Event = "finished"
)

// mostTold is how many trays that are down, and how many racks that have
// stopped, get a notice of their own. More would flood a channel and a history.
const mostTold = 10

// Notice is an event, and how its campaign stood then.
type Notice struct {
	Event     Event       `json:"event"`
	RunID     string      `json:"run_id"`
	Cluster   api.Cluster `json:"cluster,omitzero"`
	Rack      string      `json:"rack,omitempty"`
	Node      string      `json:"node,omitempty"`
	Verdict   api.Verdict `json:"verdict,omitempty"`
	Reason    api.Reason  `json:"reason,omitempty"`
	Message   string      `json:"message"`
	Summary   api.Summary `json:"summary,omitzero"`
	NodesDown []string    `json:"nodes_down,omitempty"`
	// Text is what a worker of an earlier release posts. It has no word from the
	// cluster but a node's name. Package webhook writes a fuller one.
	Text string `json:"text"`
}

// of completes a notice from its campaign's result.
func (n Notice) of(r api.CampaignResult) Notice {
	n.RunID, n.Cluster, n.Summary = r.RunID, r.Cluster, Tally(r).Summary
	for _, rack := range r.Racks {
		for _, t := range rack.Trays {
			if t.Node == n.Node {
				n.Rack = rack.Name
			}
			if t.Down {
				n.NodesDown = append(n.NodesDown, t.Node)
			}
		}
	}
	return n
}

func ofTray(event Event, t api.Tray, what string) Notice {
	return Notice{
		Event: event, Node: t.Node, Verdict: t.Verdict, Reason: t.Finding.Reason, Message: t.Finding.Message,
		Text: fmt.Sprintf("rejoin: %s %s (%s)", t.Node, what, t.Finding.Reason),
	}
}

func (f *Fleet) firstFailure(t api.Tray) Notice {
	return ofTray(FirstFailure, t, "is the first tray to fail").of(f.Result)
}

func (f *Fleet) halted(why api.Finding) Notice {
	return Notice{Event: Halted, Reason: why.Reason, Message: why.Message, Text: fmt.Sprintf("rejoin: halted (%s)", why.Reason)}.of(f.Result)
}

// Down tells of a tray that has stayed down. One that was cancelled has not had its time.
func (f *Fleet) Down(t api.Tray) []Notice {
	if !t.Down || !setback(t) || t.Finding.Reason == api.Cancelled || !firstWord(&f.toldDown, t.Node) {
		return nil
	}
	return []Notice{ofTray(TrayDown, t, "has not come back").of(f.Result)}
}

// Stopped tells of a rack that has ended, if it gave up trays for a cause of its own.
func (f *Fleet) Stopped(rack api.RackResult) []Notice {
	notItsOwn := []api.Reason{api.NotSelected, api.NotConfirmed, api.Cancelled, api.Expired, api.TooManyFailed, f.Orders.Halt.Reason}
	t, stopped := seq.First(rack.Trays, func(t api.Tray) bool {
		// What it was still waiting for has outlasted the campaign's time.
		return t.State == api.TrayNotRun && !slices.Contains(notItsOwn, t.Finding.Reason) && !Transient(t.Finding.Reason)
	})
	if !stopped || !firstWord(&f.toldStopped, rack.Name) {
		return nil
	}
	return []Notice{Notice{
		Event: RackStopped, Rack: rack.Name, Reason: t.Finding.Reason, Message: t.Finding.Message,
		Text: fmt.Sprintf("rejoin: a rack has stopped (%s)", t.Finding.Reason),
	}.of(f.Result)}
}

// firstWord adds a name to those told of, if it is new and there is room.
func firstWord(told *[]string, name string) bool {
	if len(*told) == mostTold || slices.Contains(*told, name) {
		return false
	}
	*told = append(*told, name)
	return true
}

// LastNotice tells of a campaign's end.
func LastNotice(r api.CampaignResult) Notice {
	return Notice{
		Event: Finished, Verdict: r.Verdict, Reason: r.Halt.Reason, Message: r.Message,
		Text: fmt.Sprintf("rejoin: finished with the verdict %s; %d passed, %d failed", r.Verdict, r.Summary.Pass, r.Summary.Fail),
	}.of(r)
}
