package track

import (
	"context"
	"time"

	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/site"
)

// followTask asks the BMC about a request that it has put off, until the task
// is over or the node has gone down. A poll that fails tells nothing.
func (t *Tracker) followTask(ctx context.Context) {
	for pause := time.Second; site.Sleep(ctx, pause) == nil; {
		t.mu.Lock()
		l := t.sight.ledger
		t.mu.Unlock()
		switch {
		case l.WentDown || l.Rebooted() || l.Task.Failure != "":
			return
		case l.Task.Path == "":
			continue
		}
		if task, _ := t.source.task(ctx, l.Baseline.Node, l.Task.Path); task.Over {
			t.TaskFailed(task.Failure)
			return
		}
		pause = min(pause*3/2, 15*time.Second)
	}
}

// TaskFailed notes how the BMC's task has failed, if it has.
func (t *Tracker) TaskFailed(failure string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if failure != "" {
		t.sight.ledger.Task.Failure, t.sight.ledger.Task.FailedAt = phrase.Clip(failure), time.Now().Round(0)
	}
}
