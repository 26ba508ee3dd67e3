package cli

import (
	"context"
	"sync"
	"time"

	"github.com/rejoin/rejoin/internal/state"
)

// watchRoom says when the state folder's disk is full, and when it has room
// again. Temporal only retries meanwhile, so the command would seem to hang.
func (a *app) watchRoom() {
	var wasFull bool
	look := func() {
		full := a.state.Full()
		if full != nil && !wasFull {
			a.say("warning: %v", full)
			a.say("hint: a run that has to write there waits, and goes on by itself when there is room")
		} else if full == nil && wasFull {
			a.say("the state folder has room again")
		}
		wasFull = full != nil
	}
	look()

	ctx, stop := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() {
		for ticks := time.Tick(state.RoomInterval); ; look() {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
		}
	})
	a.onClose(func() {
		stop()
		watching.Wait()
	})
}
