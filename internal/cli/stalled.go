package cli

import (
	"context"
	"os"

	"github.com/rejoin/rejoin/starter"
)

// A run that its command served stands still once that command has gone. No
// worker service takes it up, so whoever comes across it says how to go on.

func (a *app) pointToResume(id string) {
	a.say("the run %s stands still, since its command has gone; %s goes on with it", id, a.resumeDetached(id))
}

// sayHowToGoOn is for any run that no worker polls for.
func (a *app) sayHowToGoOn(run *starter.Run) {
	if run.TaskQueue == ownQueue(run.ID) {
		a.pointToResume(run.ID)
	} else {
		a.say("%s: %s", run.ID, a.unserved(run))
	}
}

// mentionStalled asks Temporal. It is only a remark, so a failure is none.
func (a *app) mentionStalled(ctx context.Context) {
	const searched = 100
	runs, _ := a.runs.List(ctx, searched)
	for _, run := range runs {
		if !run.Running || run.TaskQueue != ownQueue(run.ID) || a.state.Present(serveLock(run.ID)) {
			continue
		}
		// On an external Temporal, a command with another state folder may serve it.
		if polled, _ := a.runs.Polled(ctx, run.TaskQueue); a.backend.Embedded() || !polled {
			a.pointToResume(run.ID)
		}
	}
}

// mentionStalledDebts is mentionStalled for a command that starts no server, and makes no state folder.
func (a *app) mentionStalledDebts() {
	if entries, _ := os.ReadDir(a.config.StateDir); len(entries) == 0 || a.openState() != nil {
		return
	}
	for _, id := range a.state.Debts(debtKey("")) {
		if _, unsaved := a.state.LoadReport(id); unsaved != nil && a.setupOf(id).TaskQueue == ownQueue(id) && !a.state.Present(serveLock(id)) {
			a.pointToResume(id)
		}
	}
}
