package footprint

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podresources "k8s.io/component-helpers/resource"
)

// overQuota names a quota without room for that many such pods. A dry run
// shows only that there is room for one, and nothing of its claim.
func (w *Writer) overQuota(ctx context.Context, pod *corev1.Pod, count int) (string, error) {
	quotas, err := w.typed.CoreV1().ResourceQuotas(pod.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", ignore(err, apierrors.IsForbidden)
	}
	each := usage(pod)
	for _, quota := range quotas.Items {
		if len(quota.Spec.Scopes) > 0 || quota.Spec.ScopeSelector != nil {
			continue // whether it counts these pods is for the cluster to say
		}
		for _, name := range slices.Sorted(maps.Keys(quota.Status.Hard)) {
			needed, left := each[name].DeepCopy(), quota.Status.Hard[name].DeepCopy()
			needed.Mul(int64(count))
			if left.Sub(quota.Status.Used[name]); !needed.IsZero() && needed.Cmp(left) > 0 {
				return fmt.Sprintf("its %d pods would exceed the quota %s: they need %s=%s, and %s is left", count, quota.Name, name, &needed, &left), nil
			}
		}
	}
	return "", nil
}

// usage is what quotas charge for one of the probe's pods, under each of their names for it.
func usage(pod *corev1.Pod) corev1.ResourceList {
	one := resource.MustParse("1")
	all := corev1.ResourceList{
		"pods": one, "count/pods": one, "count/resourceclaims.resource.k8s.io": one,
		"compute-domain-default-channel.nvidia.com.deviceclass.resource.k8s.io/devices": one,
	}
	for name, quantity := range podresources.PodRequests(pod, podresources.PodResourcesOptions{}) {
		all[name], all["requests."+name] = quantity, quantity
	}
	for name, quantity := range podresources.PodLimits(pod, podresources.PodResourcesOptions{}) {
		all["limits."+name] = quantity
	}
	return all
}
