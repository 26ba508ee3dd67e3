package cluster

import (
	"context"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/watch"
)

// A feed keeps a copy of one source current. It does what client-go's
// reflector does, except that it owns up to every moment at which the copy may
// be stale: a verdict must not rest on a broken watch.
//
// It only sends changes. Each reader applies them to a replica of its own.
type feed[T any] struct {
	source[T]
	send func(change[T])
}

type change[T any] struct {
	item  *T // nil if the change is to the whole replica
	apply func(*replica[T])
}

type replica[T any] struct {
	keys   []string // sorted
	values []T
	broken error
}

const (
	errNotListed    = Stale("the first list has not arrived")
	errWatchDropped = Stale("a watch ended as soon as it began")
	errWatchSlow    = Stale("a watch did not open in time")
)

// renewalTimeout is short because the copy passes for current meanwhile, and
// client-go keeps quiet while it retries a dropped connection.
const renewalTimeout = time.Second

func (f *feed[T]) run(ctx context.Context) {
	const shortest, longest = 100 * time.Millisecond, 2 * time.Second
	for pause := shortest; ctx.Err() == nil; pause = min(2*pause, longest) {
		began := time.Now()
		err := f.listAndWatch(ctx)
		f.send(change[T]{apply: func(r *replica[T]) { r.broken = err }})
		if time.Since(began) > longest {
			pause = shortest
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (f *feed[T]) listAndWatch(ctx context.Context) error {
	items, version, err := f.read(ctx)
	if err != nil {
		return err
	}
	// The list counts only once the watch that continues it is open.
	version, err = f.watchFrom(ctx, version, readTimeout, func() { f.send(replicaOf(items).copying()) })
	for err == nil {
		version, err = f.watchFrom(ctx, version, renewalTimeout, func() {})
	}
	return err
}

// watchFrom returns no error if the server ended the watch in good order.
func (f *feed[T]) watchFrom(ctx context.Context, version string, within time.Duration, opened func()) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	options := f.options
	options.ResourceVersion, options.AllowWatchBookmarks = version, true

	slow := time.AfterFunc(within, cancel)
	w, err := f.watch(ctx, options)
	if !slow.Stop() {
		return "", errWatchSlow
	}
	if err != nil {
		return "", err
	}
	defer w.Stop()
	opened()

	began := time.Now()
	for event := range w.ResultChan() {
		if event.Type == watch.Error {
			return "", apierrors.FromObject(event.Object)
		}
		if version, err = apimeta.NewAccessor().ResourceVersion(event.Object); err != nil {
			return "", err
		}
		if event.Type == watch.Bookmark {
			continue
		}
		item, err := f.convert(event.Object)
		if err != nil {
			return "", err
		}
		if f.keeps(item.value) {
			f.send(change[T]{&item.value, func(r *replica[T]) { r.apply(event.Type, item) }})
		}
	}
	// client-go answers a dropped connection with an empty watch.
	if time.Since(began) < time.Second {
		return "", errWatchDropped
	}
	return version, ctx.Err()
}

func replicaOf[T any](items []keyed[T]) (r replica[T]) {
	slices.SortFunc(items, func(a, b keyed[T]) int { return strings.Compare(a.key, b.key) })
	for _, item := range items {
		r.keys, r.values = append(r.keys, item.key), append(r.values, item.value)
	}
	return r
}

func (r replica[T]) clone() replica[T] {
	return replica[T]{slices.Clone(r.keys), slices.Clone(r.values), r.broken}
}

// copying is the change that makes another replica what r is now.
func (r replica[T]) copying() change[T] {
	now := r.clone()
	return change[T]{apply: func(other *replica[T]) { *other = now.clone() }}
}

func (r *replica[T]) apply(event watch.EventType, item keyed[T]) {
	switch i, known := slices.BinarySearch(r.keys, item.key); {
	case event == watch.Deleted && known:
		r.keys, r.values = slices.Delete(r.keys, i, i+1), slices.Delete(r.values, i, i+1)
	case event == watch.Deleted:
	case known:
		r.values[i] = item.value
	default:
		r.keys, r.values = slices.Insert(r.keys, i, item.key), slices.Insert(r.values, i, item.value)
	}
}
