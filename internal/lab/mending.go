package lab

import (
	"context"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// These are ways to help a tray in which a controller makes the last write.

// RunRepairJob has a Job with the host's PID namespace run on the tray, and waits for its pod.
func (t *Tray) RunRepairJob(ctx context.Context, actor Actor) error {
	const name = "repair"
	if err := t.lab.createNamespace(ctx, t.rack.TenantNamespace); err != nil {
		return err
	}
	spec := pinnedTo(t)
	spec.HostPID, spec.RestartPolicy = true, corev1.RestartPolicyNever
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: batchv1.JobSpec{Template: podTemplate(map[string]string{"app": name}, spec)}}
	if _, err := t.client(actor, "create").BatchV1().Jobs(t.rack.TenantNamespace).Create(ctx, job, metav1.CreateOptions{}); err != nil {
		return err
	}
	return until(ctx, "the Job's pod", func() bool { return t.tenantPod(name) != nil })
}

// AddCliqueFeature gives NFD a second NodeFeature for the tray, with its clique label.
func (t *Tray) AddCliqueFeature(ctx context.Context, actor Actor) error {
	feature := newNodeFeature("clique-of-"+t.Name, t.Name, map[string]string{LabelClique: t.rack.Clique})
	return errOf(t.client(actor, "create").Dynamic.Resource(NodeFeatures).Namespace(t.rack.DriverNamespace).Create(ctx, encode(&feature), metav1.CreateOptions{}))
}

// ScaleController is kubectl scale, on the driver's controller. It waits for the pod to go or come.
func (r *Rack) ScaleController(ctx context.Context, replicas int) error {
	patch := fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas)
	name, _ := r.install.component("controller")
	if _, err := r.lab.As(string(Kubectl)).AppsV1().Deployments(r.DriverNamespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}, "scale"); err != nil {
		return err
	}
	return until(ctx, "the controller's pod", func() bool { return (r.ControllerPod() != nil) == (replicas > 0) })
}
