package lab

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// GPUHold is how a pod holds a GPU.
type GPUHold int

// The ways to hold a GPU. Claims need [Driver.GPUs].
const (
	NoGPU GPUHold = iota
	ByResource
	ByClaim
	ByAdminClaim // as a monitor does
	ByRuntime    // NVIDIA's runtime shows it every GPU, and it requests none
)

const (
	nvidiaRuntime  = "nvidia"
	visibleDevices = "NVIDIA_VISIBLE_DEVICES"
)

// Pod is a single pod outside any domain.
type Pod struct {
	Name        string
	GPU         GPUHold
	Resource    string          // another scheduler's name for a GPU; that scheduler has placed the pod
	DaemonSet   bool            // a DaemonSet of that name owns it
	Budget      bool            // a disruption budget with maxUnavailable 1 selects it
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
	if err := t.createPod(ctx, pod, want.DaemonSet); err != nil {
		return err
	}
	err := until(ctx, "pod "+want.Name, func() bool {
		live := t.tenantPod(want.Name)
		return live != nil && live.Status.Phase == cmp.Or(want.Phase, corev1.PodRunning)
	})
	if err == nil && want.Budget {
		err = t.createBudget(ctx, pod)
	}
	if err != nil || !want.Terminating {
		return err
	}
	return l.As(byTenant).CoreV1().Pods(namespace).Delete(ctx, want.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(time.Hour.Seconds()))})
}

func (t *Tray) createPod(ctx context.Context, pod *corev1.Pod, inDaemonSet bool) (err error) {
	client, namespace := t.lab.As(byTenant), t.rack.TenantNamespace
	if name := pod.Spec.RuntimeClassName; name != nil {
		class := &nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: *name}, Handler: *name}
		if err := created(t.lab.As("gpu-operator").NodeV1().RuntimeClasses().Create(ctx, class, metav1.CreateOptions{})); err != nil {
			return err
		}
	}
	sent := time.Now()
	if inDaemonSet {
		_, err = client.AppsV1().DaemonSets(namespace).Create(ctx, newDaemonSet(pod.Name, pod.Labels, pod.Spec), metav1.CreateOptions{})
	} else {
		_, err = client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{})
	}
	if err == nil {
		t.truth.record(Fact{Step: PodCreated, Sent: sent, By: byTenant, What: namespace + "/" + pod.Name})
	}
	return err
}

// createBudget waits for the controller, which allows no disruption of a pod whose owner it cannot scale.
func (t *Tray) createBudget(ctx context.Context, pod *corev1.Pod) error {
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name},
		Spec:       policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}},
	}
	budgets := t.lab.As(byTenant).PolicyV1().PodDisruptionBudgets(t.rack.TenantNamespace)
	if _, err := budgets.Create(ctx, budget, metav1.CreateOptions{}); err != nil {
		return err
	}
	return until(ctx, "the budget's status", func() bool {
		live, err := budgets.Get(ctx, budget.Name, metav1.GetOptions{})
		return err == nil && len(live.Status.Conditions) > 0
	})
}

func (t *Tray) tenantPod(name string) *corev1.Pod {
	for _, pod := range t.lab.cache.podsOn(t.Name) {
		if pod.Namespace == t.rack.TenantNamespace && pod.Labels["app"] == name {
			return pod
		}
	}
	return nil
}

// RemovePod deletes by hand the pod that [Tray.RunPod] ran under that name.
func (t *Tray) RemovePod(ctx context.Context, name string) error {
	pod := t.tenantPod(name)
	if pod == nil {
		return fmt.Errorf("%s has no pod %s", t.Name, name)
	}
	return t.deletePod(ctx, Kubectl, pod.Namespace, pod.Name)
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
	if want.GPU == ByRuntime {
		pod.Spec.RuntimeClassName = new(nvidiaRuntime)
		pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: visibleDevices, Value: "all"}}
	}
	if want.Resource != "" {
		pod.Spec.NodeName, pod.Spec.SchedulerName = t.Name, "other-scheduler"
		pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceName(want.Resource): resource.MustParse("1")}
	}
	if want.Evicted {
		evictAtOnce(&pod.Spec)
	}
	return pod
}
