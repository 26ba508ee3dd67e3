package campaign

import (
	"fmt"

	"github.com/rejoin/rejoin/api"
)

// Event is something that a campaign tells its webhook.
type Event string

// The events. Each is told once, or twice if a worker dies while telling it.
const (
	FirstFailure Event = "first_failure"
	Halted       Event = "halted"
	Finished     Event = "finished"
)

// Notice is the body of a webhook's request.
type Notice struct {
	Event   Event       `json:"event"`
	RunID   string      `json:"run_id"`
	Node    string      `json:"node,omitempty"`
	Verdict api.Verdict `json:"verdict,omitempty"`
	Reason  api.Reason  `json:"reason,omitempty"`
	Message string      `json:"message"`
	Summary api.Summary `json:"summary,omitzero"`
	// Text is for a chat's incoming webhook. It has no word from the cluster
	// but a node's name, so nothing in it can be markup or a mention.
	Text string `json:"text"`
}

func firstFailure(runID string, t api.Tray) Notice {
	return Notice{
		Event: FirstFailure, RunID: runID, Node: t.Node, Verdict: t.Verdict, Reason: t.Finding.Reason, Message: t.Finding.Message,
		Text: fmt.Sprintf("rejoin: %s is the first tray to fail (%s)", t.Node, t.Finding.Reason),
	}
}

func halted(runID string, why api.Finding) Notice {
	return Notice{Event: Halted, RunID: runID, Reason: why.Reason, Message: why.Message, Text: fmt.Sprintf("rejoin: halted (%s)", why.Reason)}
}

// LastNotice tells of a campaign's end.
func LastNotice(r api.CampaignResult) Notice {
	return Notice{
		Event: Finished, RunID: r.RunID, Verdict: r.Verdict, Reason: r.Halt.Reason, Message: r.Message, Summary: r.Summary,
		Text: fmt.Sprintf("rejoin: finished with the verdict %s; %d passed, %d failed", r.Verdict, r.Summary.Pass, r.Summary.Fail),
	}
}
