package cluster

import (
	"cmp"
	"context"
	"fmt"
	"time"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// listTimeout bounds a list, which may be of a whole fleet's pods.
const listTimeout = time.Minute

// A source is a selection of objects of one kind, as values of type T.
type source[T any] struct {
	list    func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch   func(context.Context, metav1.ListOptions) (watch.Interface, error)
	convert func(runtime.Object) (keyed[T], error)
	options metav1.ListOptions
	// ignores, if set, leaves objects out by something that never changes in one.
	ignores func(T) bool
}

type keyed[T any] struct {
	key   string
	value T
}

// collection is what the typed and the dynamic clients have in common.
type collection[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func sourceOf[List runtime.Object, Object metav1.Object, T any](c collection[List], convert func(Object) T) source[T] {
	return source[T]{
		list:  func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return c.List(ctx, o) },
		watch: c.Watch,
		convert: func(raw runtime.Object) (keyed[T], error) {
			object, ok := raw.(Object)
			if !ok {
				return keyed[T]{}, fmt.Errorf("the API sent a %T in place of a %T", raw, object)
			}
			return keyed[T]{object.GetNamespace() + "/" + object.GetName(), convert(object)}, nil
		},
	}
}

func (s source[T]) where(set fields.Set) source[T] {
	s.options.FieldSelector = set.AsSelector().String()
	return s
}

func (s source[T]) named(name string) source[T] { return s.where(fields.Set{"metadata.name": name}) }

func (s source[T]) labelled(selector string) source[T] {
	s.options.LabelSelector = selector
	return s
}

func (s source[T]) without(ignores func(T) bool) source[T] {
	s.ignores = ignores
	return s
}

func (s source[T]) keeps(value T) bool { return s.ignores == nil || !s.ignores(value) }

// read lists the selection as it is now, and says where a watch can go on from.
func (s source[T]) read(ctx context.Context) (items []keyed[T], resourceVersion string, err error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	for options := s.options; ; {
		list, err := s.list(ctx, options)
		if err != nil {
			return nil, "", err
		}
		err = apimeta.EachListItem(list, func(raw runtime.Object) error {
			item, err := s.convert(raw)
			if s.keeps(item.value) {
				items = append(items, item)
			}
			return err
		})
		page, malformed := apimeta.ListAccessor(list)
		if err = cmp.Or(err, malformed); err != nil {
			return nil, "", err
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return items, page.GetResourceVersion(), nil
		}
	}
}

// paged keeps a whole fleet's objects from being in memory at once.
func (s source[T]) paged() source[T] {
	s.options.Limit = 500
	return s
}

func (s source[T]) all(ctx context.Context) ([]T, error) {
	items, _, err := s.read(ctx)
	values := make([]T, len(items))
	for i, item := range items {
		values[i] = item.value
	}
	return values, err
}
