package cluster

import (
	"context"
	"errors"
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
// Its goroutine only sends updates. The observer's reader applies them.
type feed[T any] struct {
	source[T]
	send func(apply func())

	keys   []string // sorted
	values []T
	broken error
}

var (
	errNotListed    = errors.New("the first list has not arrived")
	errWatchDropped = errors.New("a watch ended as soon as it began")
	errWatchSlow    = errors.New("a watch did not open in time")
)

// renewalTimeout is short because the copy passes for current meanwhile, and
// client-go keeps quiet while it retries a dropped connection.
const renewalTimeout = time.Second

func (f *feed[T]) run(ctx context.Context) {
	const shortest, longest = 100 * time.Millisecond, 2 * time.Second
	for pause := shortest; ctx.Err() == nil; pause = min(2*pause, longest) {
		began := time.Now()
		err := f.listAndWatch(ctx)
		f.send(func() { f.broken = err })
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
	version, err = f.watchFrom(ctx, version, readTimeout, func() { f.replace(items) })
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
	f.send(opened)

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
		f.send(func() { f.apply(event.Type, item) })
	}
	// client-go answers a dropped connection with an empty watch.
	if time.Since(began) < time.Second {
		return "", errWatchDropped
	}
	return version, ctx.Err()
}

func (f *feed[T]) replace(items []keyed[T]) {
	slices.SortFunc(items, func(a, b keyed[T]) int { return strings.Compare(a.key, b.key) })
	f.keys, f.values, f.broken = make([]string, len(items)), make([]T, len(items)), nil
	for i, item := range items {
		f.keys[i], f.values[i] = item.key, item.value
	}
}

func (f *feed[T]) apply(change watch.EventType, item keyed[T]) {
	switch i, known := slices.BinarySearch(f.keys, item.key); {
	case change == watch.Deleted && known:
		f.keys, f.values = slices.Delete(f.keys, i, i+1), slices.Delete(f.values, i, i+1)
	case change == watch.Deleted:
	case known:
		f.values[i] = item.value
	default:
		f.keys, f.values = slices.Insert(f.keys, i, item.key), slices.Insert(f.values, i, item.value)
	}
}
