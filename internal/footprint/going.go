package footprint

import (
	"context"
	"time"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// usualGoing is how long a deletion takes unless something is stuck.
const usualGoing = 2 * probeGrace * time.Second

type watchable[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// seeOff calls remove, and then watches the selected objects go, for the usual
// time at most. It spares the caller a poll and proves nothing, so the only
// error that it returns is remove's.
func seeOff[List runtime.Object](ctx context.Context, objects watchable[List], selection metav1.ListOptions, remove func() error) error {
	ctx, cancel := context.WithTimeout(ctx, usualGoing)
	defer cancel()
	list, err := objects.List(ctx, selection)
	if err != nil {
		return remove()
	}
	selection.ResourceVersion, _ = apimeta.NewAccessor().ResourceVersion(list)
	w, err := objects.Watch(ctx, selection)
	if err != nil {
		return remove()
	}
	defer w.Stop()
	if err := remove(); err != nil {
		return err
	}
	for left := apimeta.LenList(list); left > 0; {
		switch event, open := <-w.ResultChan(); {
		case !open:
			return nil
		case event.Type == watch.Added:
			left++
		case event.Type == watch.Deleted:
			left--
		}
	}
	return nil
}
