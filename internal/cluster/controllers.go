package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/rejoin/rejoin/internal/kube"
)

// controllers is the source of one of Kubernetes' own kinds of pod controller.
func (c *Client) controllers(kind, namespace string) source[kube.Controller] {
	apps := c.Typed.AppsV1()
	switch kind {
	case kube.KindDaemonSet:
		return sourceOf(apps.DaemonSets(namespace), func(o *appsv1.DaemonSet) kube.Controller {
			d := controller(kind, o, o.Spec.Template.Spec, o.Annotations[appsv1.DeprecatedTemplateGeneration])
			d.Selector = metav1.FormatLabelSelector(o.Spec.Selector)
			return d
		})
	case kube.KindDeployment:
		return sourceOf(apps.Deployments(namespace), func(o *appsv1.Deployment) kube.Controller {
			d := controller(kind, o, o.Spec.Template.Spec, "")
			d.Selector = metav1.FormatLabelSelector(o.Spec.Selector)
			d.Rolling = o.Status.Replicas > min(o.Status.UpdatedReplicas, ptr.Deref(o.Spec.Replicas, 1))
			d.Down = o.Status.ObservedGeneration > 0 && o.Status.ReadyReplicas == 0
			return scaled(d, o.Spec.Replicas)
		})
	case kube.KindReplicaSet:
		return sourceOf(apps.ReplicaSets(namespace), func(o *appsv1.ReplicaSet) kube.Controller {
			return scaled(controller(kind, o, o.Spec.Template.Spec, ""), o.Spec.Replicas)
		})
	case kube.KindStatefulSet:
		return sourceOf(apps.StatefulSets(namespace), func(o *appsv1.StatefulSet) kube.Controller {
			return scaled(controller(kind, o, o.Spec.Template.Spec, o.Status.UpdateRevision), o.Spec.Replicas)
		})
	default:
		return sourceOf(c.Typed.BatchV1().Jobs(namespace), func(o *batchv1.Job) kube.Controller {
			job := controller(kind, o, o.Spec.Template.Spec, "")
			job.GivesUp = o.Spec.BackoffLimit != nil && *o.Spec.BackoffLimit <= o.Status.Failed && o.Spec.PodFailurePolicy == nil
			return job
		})
	}
}

func controller(kind string, object metav1.Object, pod corev1.PodSpec, revision string) kube.Controller {
	return kube.Controller{Meta: authoredMeta(kind, object), Revision: revision, Placement: placement(pod, pod.NodeName), Containers: convertContainers(pod.Containers, nil)}
}

// scaled reads a controller's replicas, and marks the writes that went to its scale subresource.
func scaled(c kube.Controller, replicas *int32) kube.Controller {
	c.Stopped = ptr.Deref(replicas, 1) == 0
	for i, write := range c.SpecWrites {
		if write.At.IsZero() {
			c.SpecWrites[i].Scale = fmt.Sprint(" to ", ptr.Deref(replicas, 1))
		}
	}
	return c
}

// Owners follows a pod's controllers up to the top one, and adds those of
// Kubernetes' own kinds to the survey. An owner that is gone ends the chain.
func (c *Client) Owners(ctx context.Context, pod kube.Pod, survey *kube.Survey) (chain []kube.Ref, err error) {
	for child := pod.Meta; child.Owner != (kube.Ref{}) && !slices.Contains(chain, child.Owner); {
		owner, found, err := c.owner(ctx, child, survey)
		if apierrors.IsForbidden(err) && !child.Owner.Builtin() {
			// No role can name every custom kind. This one counts as the top.
			return append(chain, child.Owner), nil
		}
		if err != nil || !found {
			return chain, err
		}
		chain, child = append(chain, child.Owner), owner
	}
	return chain, nil
}

func (c *Client) owner(ctx context.Context, child kube.Meta, survey *kube.Survey) (_ kube.Meta, found bool, err error) {
	ref := child.Owner
	if ref.Builtin() {
		owners, err := c.controllers(ref.Kind, ref.Namespace).named(ref.Name).all(ctx)
		if len(owners) == 0 {
			return kube.Meta{}, false, err
		}
		survey.Controllers = append(survey.Controllers, owners[0])
		return owners[0].Meta, true, nil
	}
	gv, err := schema.ParseGroupVersion(child.OwnerAPI)
	if err != nil {
		return kube.Meta{}, false, fmt.Errorf("the owner of %s: %w", child.Ref, err)
	}
	resources, err := c.Resources(ctx, gv)
	i := slices.IndexFunc(resources, func(r metav1.APIResource) bool { return r.Kind == ref.Kind && !strings.Contains(r.Name, "/") })
	if i < 0 {
		return kube.Meta{}, false, err
	}
	if !resources[i].Namespaced {
		ref.Namespace = ""
	}
	object, err := c.Dynamic.Resource(gv.WithResource(resources[i].Name)).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return kube.Meta{}, false, nil
	}
	if err != nil {
		return kube.Meta{}, false, err
	}
	return meta(ref.Kind, object), true, nil
}
