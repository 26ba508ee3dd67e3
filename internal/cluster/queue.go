package cluster

import (
	"sync"
	"time"
)

type update struct {
	at    time.Time
	about string // the one object that it changes, if that may be another node's
	apply func()
}

// A queue stamps updates as they arrive. It never makes a feed wait, so a
// slow reader delays neither its own stamps nor another run's.
type queue struct {
	pushed chan struct{}

	mu      sync.Mutex
	pending []update
}

func newQueue() *queue { return &queue{pushed: make(chan struct{}, 1)} }

func (q *queue) push(u update) {
	q.mu.Lock()
	defer q.mu.Unlock()
	u.at = time.Now()
	q.pending = append(q.pending, u)
	select {
	case q.pushed <- struct{}{}:
	default:
	}
}

func (q *queue) pop() (u update, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.pending) == 0 {
		return update{}, false
	}
	u, q.pending[0] = q.pending[0], update{}
	q.pending = q.pending[1:]
	return u, true
}
