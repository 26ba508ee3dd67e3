package cluster

import (
	"context"
	"reflect"
	"sync"
	"time"
)

// joinable is for how long a feed takes more readers. It covers racks that
// start together. It is short, so that no run begins from an old list, and one
// that doubts its watches after a suspension gets new ones.
const joinable = 10 * time.Second

// broadcasts holds the newest shared feed of each type in each namespace.
type broadcasts struct {
	mu     sync.Mutex
	newest map[topic]any // a *broadcast of the topic's type
}

type topic struct {
	of        reflect.Type
	namespace string
}

// A broadcast gives one feed's changes, and its breaks, to several readers.
type broadcast[T any] struct {
	opened time.Time
	stop   context.CancelFunc

	mu      sync.Mutex
	replica replica[T] // for those who join
	readers map[*func(change[T])]struct{}
}

// share sends a source's changes until ctx ends. Callers that ask for the same
// type in the same namespace must mean the same source. Send must not block.
func share[T any](ctx context.Context, all *broadcasts, namespace string, s source[T], send func(change[T])) {
	all.mu.Lock()
	defer all.mu.Unlock()
	key := topic{reflect.TypeFor[T](), namespace}
	b, ok := all.newest[key].(*broadcast[T])
	if !ok || !b.join(&send) {
		b = startBroadcast(s, &send)
	}
	if all.newest == nil {
		all.newest = map[topic]any{}
	}
	all.newest[key] = b
	context.AfterFunc(ctx, func() { b.leave(&send) })
}

func startBroadcast[T any](s source[T], first *func(change[T])) *broadcast[T] {
	ctx, stop := context.WithCancel(context.Background())
	b := &broadcast[T]{
		opened:  time.Now().Round(0), // without its monotonic part, a time includes a machine's sleep
		stop:    stop,
		replica: replica[T]{broken: errNotListed},
		readers: map[*func(change[T])]struct{}{first: {}},
	}
	f := feed[T]{s, b.send}
	go f.run(ctx)
	return b
}

func (b *broadcast[T]) send(c change[T]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	c.apply(&b.replica)
	for send := range b.readers {
		(*send)(c)
	}
}

func (b *broadcast[T]) join(send *func(change[T])) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.readers) == 0 || time.Since(b.opened).Abs() > joinable {
		return false
	}
	b.readers[send] = struct{}{}
	(*send)(b.replica.copying())
	return true
}

func (b *broadcast[T]) leave(send *func(change[T])) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if delete(b.readers, send); len(b.readers) == 0 {
		b.stop()
	}
}
