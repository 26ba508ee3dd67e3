package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/api"
)

// A rack that is paused by itself is held. Its campaign shows that, and ends
// the hold when it is resumed.

// holdSignal tells a campaign that one of its racks has been paused, or resumed, by itself.
const holdSignal = "hold"

type hold struct {
	RunID string `json:"run_id"`
	Held  bool   `json:"held"`
}

const heldMessage = "paused until this rack, or its campaign, is resumed"

func (r *rack) announceHolds(ctx workflow.Context) {
	for workflow.Await(ctx, func() bool { return r.inbox.held != r.inbox.announced }) == nil {
		held := r.inbox.held
		r.inbox.announced = true
		_ = workflow.SignalExternalWorkflow(ctx, r.Holder.Workflow, "", holdSignal, hold{r.id, held}).Get(ctx, nil) // it may have ended
		r.inbox.announced = held
	}
}

// status says what the rack is waiting for, or why it stopped.
func (r *rack) status() string {
	if r.inbox.held && !r.Finished() {
		return heldMessage
	}
	return r.Message
}

func (f *fleet) hearHolds(ctx workflow.Context) {
	for signals := signal(ctx, holdSignal, "Sent by the campaign's racks"); ; {
		var h hold
		signals.Receive(ctx, &h)
		f.held[h.RunID] = h.Held
		f.show(ctx)
	}
}

func (f *fleet) isHeld(rack api.RackResult) bool { return rack.Running && f.held[rack.RunID] }

// resumeRacks passes the campaign's resume on to the racks that were paused by themselves.
func (f *fleet) resumeRacks(ctx workflow.Context, at sentAt) {
	for _, rack := range f.Result.Racks {
		if f.isHeld(rack) {
			workflow.SignalExternalWorkflow(ctx, rack.RunID, "", api.ResumeSignal, at) // it may have ended
		}
	}
}

// progress counts a campaign as paused once all its racks at work are.
func (f *fleet) progress() api.CampaignResult {
	result := f.withTraysUnderWay(f.Progress())
	if !result.Running || !slices.ContainsFunc(result.Racks, f.isHeld) {
		return result
	}
	result.Racks = slices.Clone(result.Racks)
	allHeld := true
	for i, rack := range result.Racks {
		if f.isHeld(rack) {
			result.Racks[i].Message = heldMessage
		} else if rack.Running {
			allHeld = false
		}
	}
	result.Paused = result.Paused || allHeld
	return result
}
