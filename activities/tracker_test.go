package activities

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/judge"
)

func TestTrackerStartsFromTheNewestLedgerThatItDidNotWitness(t *testing.T) {
	at := func(minute int) time.Time { return time.Unix(1e9, 0).Add(time.Duration(minute) * time.Minute) }
	seen := func(minute int) judge.Ledger {
		stages := map[api.Stage]judge.Standing{api.NodeRegistered: {Since: judge.Moment{At: at(minute)}}}
		return judge.Ledger{Baseline: judge.Baseline{At: at(0)}, SeenAt: at(minute), Stages: stages}
	}
	for name, c := range map[string]struct{ first, opened, second, want int }{
		"the older comes first":           {first: 1, second: 2, want: 2},
		"the newer comes first":           {first: 2, second: 1, want: 2},
		"the newer comes after a guess":   {first: 1, opened: 10, second: 2, want: 2},
		"one from while it was watching":  {first: 1, opened: 10, second: 11, want: 10},
		"the one that it began from, too": {first: 1, opened: 10, second: 1, want: 10},
	} {
		t.Run(name, func(t *testing.T) {
			tracker := newTracker(nil, Run{})
			tracker.learn(seen(c.first))
			if c.opened > 0 {
				tracker.opened, tracker.sight = at(c.opened), sight{ledger: seen(c.opened)}
			}
			tracker.learn(seen(c.second))

			assert.Equal(t, seen(c.want).Stages, tracker.sight.ledger.Stages)
			assert.Equal(t, c.want != c.opened, tracker.sight.blind != nil, "a new start is a gap until the next view")
		})
	}
}
