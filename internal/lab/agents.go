package lab

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

const toolkitContainer = "nvidia-container-toolkit-ctr"

// toolkitNamespace is GPU Operator's, which a driver from Helm does not share.
func (in *install) toolkitNamespace() string {
	if in.Operator {
		return in.Namespace
	}
	return "gpu-operator-" + in.id
}

func (in *install) toolkit() *appsv1.DaemonSet {
	const name = "nvidia-container-toolkit-daemonset"
	return newDaemonSet(name, map[string]string{"app": name}, in.onTrays(corev1.Container{
		Name: toolkitContainer, Image: "registry.example.com/nvidia/container-toolkit:v1.18.0",
		Env: []corev1.EnvVar{{Name: visibleDevices, Value: "void"}},
	}))
}

func (l *Lab) deployToolkit(ctx context.Context, in *install) error {
	if err := l.createNamespace(ctx, in.toolkitNamespace()); err != nil {
		return err
	}
	return errOf(l.As("gpu-operator").AppsV1().DaemonSets(in.toolkitNamespace()).Create(ctx, in.toolkit(), metav1.CreateOptions{}))
}

// awaitsToolkit stands for the init container that holds NVIDIA's pods until the toolkit is up.
func (h *host) awaitsToolkit(role Role) bool {
	return (role == PluginPod || role == DiscoveryPod) && h.install != nil && h.install.Toolkit && !h.programUp(ToolkitPod)
}

// ControllerPod returns the pod of the driver's controller, which runs outside the rack, or nil. Do not change it.
func (r *Rack) ControllerPod() *corev1.Pod {
	for _, pod := range r.lab.cache.podsOn(systemNode) {
		if pod.Namespace == r.DriverNamespace && pod.DeletionTimestamp == nil {
			return pod
		}
	}
	return nil
}

// DeleteControllerPod deletes that pod by hand, which cures [NeedsRestart].
// The fact goes into the log of each of the rack's trays.
func (r *Rack) DeleteControllerPod(ctx context.Context) error {
	var pod *corev1.Pod
	if err := until(ctx, "the controller's pod", func() bool { pod = r.ControllerPod(); return pod != nil }); err != nil {
		return err
	}
	sent := time.Now()
	if err := r.lab.As(string(Kubectl)).CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{}); err != nil {
		return fmt.Errorf("delete the controller's pod: %w", err)
	}
	for _, t := range r.Trays {
		t.truth.record(Fact{Step: PodDeleted, Sent: sent, By: Kubectl, What: cache.MetaObjectToName(pod).String()})
	}
	r.install.restarted.Store(true)
	r.install.provisioned.Range(func(uid, _ any) bool {
		r.lab.controller.queue.Add(uid.(string))
		return true
	})
	return nil
}

// SelectForDriver sets the label that the DaemonSets of the driver and of
// feature discovery select, which a Node lacks after [Fault.Unselected].
func (t *Tray) SelectForDriver(ctx context.Context, actor Actor) error {
	return t.Label(ctx, actor, LabelDriver, t.install.id)
}
