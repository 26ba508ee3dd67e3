package lab

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// GPUHold is how a pod holds a GPU.
type GPUHold int

// The ways to hold a GPU. Claims need [Driver.GPUs].
const (
	NoGPU GPUHold = iota
	ByResource
	ByClaim
	ByAdminClaim // as a monitor does
)

// Pod is a single pod outside any domain.
type Pod struct {
	Name        string
	GPU         GPUHold
	Phase       corev1.PodPhase // PodSucceeded or PodFailed if it is to finish
	Terminating bool            // it is deleted, and takes an hour to stop
	Evicted     bool            // it does not tolerate an unreachable node
}

// RunPod runs a pod on the tray, in the tenant's namespace, and waits until it is as described.
func (t *Tray) RunPod(ctx context.Context, want Pod) error {
	l, namespace := t.lab, t.rack.TenantNamespace
	if err := l.createNamespace(ctx, namespace); err != nil {
		return err
	}
	pod := t.describe(want)
	if want.GPU == ByClaim || want.GPU == ByAdminClaim {
		request := &resourcev1.ExactDeviceRequest{DeviceClassName: gpuDriver}
		if want.GPU == ByAdminClaim {
			request.AdminAccess = new(true)
		}
		template := &resourcev1.ResourceClaimTemplate{ObjectMeta: metav1.ObjectMeta{Name: want.Name}}
		template.Spec.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "gpu", Exactly: request}}
		if _, err := l.As(byTenant).ResourceV1().ResourceClaimTemplates(namespace).Create(ctx, template, metav1.CreateOptions{}); err != nil {
			return err
		}
		claim(&pod.Spec, "gpu", want.Name)
	}
	pods := l.As(byTenant).CoreV1().Pods(namespace)
	if _, err := pods.Create(ctx, pod, metav1.CreateOptions{}); err != nil {
		return err
	}
	err := until(ctx, "pod "+want.Name, func() bool {
		live := lookUp[*corev1.Pod](l.cache.pods, namespace+"/"+want.Name)
		return live != nil && live.Status.Phase == cmp.Or(want.Phase, corev1.PodRunning)
	})
	if err != nil || !want.Terminating {
		return err
	}
	return pods.Delete(ctx, want.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(time.Hour.Seconds()))})
}

func (t *Tray) describe(want Pod) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: want.Name, Labels: map[string]string{"app": want.Name}, Annotations: map[string]string{}},
		Spec:       pinnedTo(t),
	}
	if code, ends := map[corev1.PodPhase]string{corev1.PodSucceeded: "0", corev1.PodFailed: "1"}[want.Phase]; ends {
		pod.Annotations[annotationExitCode], pod.Spec.RestartPolicy = code, corev1.RestartPolicyNever
	}
	if want.Terminating {
		pod.Annotations[annotationLingers] = "true"
	}
	if want.GPU == ByResource {
		requestGPUs(&pod.Spec, 1)
	}
	if want.Evicted {
		evictAtOnce(&pod.Spec)
	}
	return pod
}
