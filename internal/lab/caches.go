package lab

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/dynamicinformer"
	coreinformers "k8s.io/client-go/informers/core/v1"
	resourceinformers "k8s.io/client-go/informers/resource/v1"
	"k8s.io/client-go/tools/cache"
)

const (
	indexNode   = "node"
	indexDomain = "domain"
)

// caches are the watches that all simulators share. What they return is read-only.
type caches struct {
	nodes, pods, claims, domains cache.SharedIndexInformer
	cliques                      cache.SharedIndexInformer // never started without its CRD
}

func newCaches(l *Lab) *caches {
	client := l.As(byLab)
	byLabel := index(func(o metav1.Object) string { return o.GetLabels()[LabelDomain] })
	custom := func(resource schema.GroupVersionResource, by cache.IndexFunc) cache.SharedIndexInformer {
		return dynamicinformer.NewFilteredDynamicInformer(client.Dynamic, resource, "", 0, cache.Indexers{indexDomain: by}, nil).Informer()
	}
	return &caches{
		nodes: coreinformers.NewNodeInformer(client.Interface, 0, cache.Indexers{indexDomain: byLabel}),
		pods: coreinformers.NewPodInformer(client.Interface, "", 0, cache.Indexers{
			indexNode:   index(func(pod *corev1.Pod) string { return pod.Spec.NodeName }),
			indexDomain: byLabel,
		}),
		claims:  resourceinformers.NewResourceClaimInformer(client.Interface, "", 0, cache.Indexers{}),
		domains: custom(Domains, index(func(o metav1.Object) string { return string(o.GetUID()) })),
		cliques: custom(Cliques, byLabel),
	}
}

func index[T any](key func(T) string) cache.IndexFunc {
	return func(object any) ([]string, error) {
		if k := key(object.(T)); k != "" {
			return []string{k}, nil
		}
		return nil, nil
	}
}

func (c *caches) start(ctx context.Context, l *Lab) error {
	informers := []cache.SharedIndexInformer{c.nodes, c.pods, c.claims, c.domains}
	if !l.opts.NoCliqueCRD {
		informers = append(informers, c.cliques)
	}
	for _, informer := range informers {
		if err := informer.SetTransform(dropManagedFields); err != nil {
			return err
		}
		go informer.RunWithContext(l.ctx)
	}
	for _, informer := range informers {
		if err := until(ctx, "the simulators' watches", informer.HasSynced); err != nil {
			return err
		}
	}
	return nil
}

// dropManagedFields saves memory. An update without them leaves them as they are.
func dropManagedFields(object any) (any, error) {
	if o, ok := object.(metav1.Object); ok {
		o.SetManagedFields(nil)
	}
	return object, nil
}

// onChange calls f with each object that is added, changed or deleted.
func onChange[T any](informer cache.SharedIndexInformer, f func(T)) error {
	call := func(object any) {
		if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
			object = tombstone.Obj
		}
		if typed, ok := object.(T); ok {
			f(typed)
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: call, DeleteFunc: call, UpdateFunc: func(_, object any) { call(object) },
	})
	if err != nil {
		return fmt.Errorf("subscribe to a watch: %w", err)
	}
	return nil
}

// wakeTrays routes each change to the trays that it concerns.
func (l *Lab) wakeTrays() error {
	wake := func(name string) {
		if t := l.tray(name); t != nil {
			t.wake()
		}
	}
	return errors.Join(
		onChange(l.cache.pods, func(pod *corev1.Pod) { wake(pod.Spec.NodeName) }),
		onChange(l.cache.nodes, func(node *corev1.Node) {
			if t := l.tray(node.Name); t != nil {
				t.truth.observeNode(node)
				t.wake()
			}
		}),
		onChange(l.cache.claims, func(claim *resourcev1.ResourceClaim) {
			if allocation := claim.Status.Allocation; allocation != nil && len(allocation.Devices.Results) > 0 {
				wake(allocation.Devices.Results[0].Pool)
			}
		}),
		onChange(l.cache.domains, func(domain metav1.Object) {
			for _, node := range l.cache.nodesIn(string(domain.GetUID())) {
				wake(node.Name)
			}
		}),
	)
}

func lookUp[T any](informer cache.SharedIndexInformer, key string) (object T) {
	if item, found, _ := informer.GetStore().GetByKey(key); found {
		object = item.(T)
	}
	return object
}

func indexed[T any](informer cache.SharedIndexInformer, index, key string) []T {
	items, _ := informer.GetIndexer().ByIndex(index, key) // Fails only for an unknown index.
	objects := make([]T, len(items))
	for i, item := range items {
		objects[i] = item.(T)
	}
	return objects
}

func (c *caches) node(name string) *corev1.Node { return lookUp[*corev1.Node](c.nodes, name) }

func (c *caches) nodesIn(domainUID string) []*corev1.Node {
	return indexed[*corev1.Node](c.nodes, indexDomain, domainUID)
}

func (c *caches) pod(path string) *corev1.Pod { return lookUp[*corev1.Pod](c.pods, path) }

func (c *caches) podsOn(node string) []*corev1.Pod {
	return indexed[*corev1.Pod](c.pods, indexNode, node)
}

func (c *caches) daemonsOf(domainUID string) []*corev1.Pod {
	return indexed[*corev1.Pod](c.pods, indexDomain, domainUID)
}

func (c *caches) claim(namespace, name string) *resourcev1.ResourceClaim {
	return lookUp[*resourcev1.ResourceClaim](c.claims, namespace+"/"+name)
}

func (c *caches) domain(uid string) *Domain {
	found := indexed[*unstructured.Unstructured](c.domains, indexDomain, uid)
	if len(found) == 0 {
		return nil
	}
	var domain Domain
	decode(found[0], &domain)
	return &domain
}

func (c *caches) cliquesOf(domainUID string) []clique {
	found := indexed[*unstructured.Unstructured](c.cliques, indexDomain, domainUID)
	cliques := make([]clique, len(found))
	for i, object := range found {
		decode(object, &cliques[i])
	}
	return cliques
}
