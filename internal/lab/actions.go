package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
)

// Actor is somebody who changes the cluster: a field manager's name.
type Actor string

// Kubectl is a person at a terminal. Its field manager depends on the verb.
const Kubectl Actor = "kubectl"

func (t *Tray) client(actor Actor, verb string) Client {
	if actor == Kubectl && verb != "" {
		return t.lab.As("kubectl-" + verb)
	}
	return t.lab.As(string(actor))
}

func (t *Tray) patchNode(ctx context.Context, client Client, patch []byte) error {
	return errOf(client.CoreV1().Nodes().Patch(ctx, t.Name, types.MergePatchType, patch, metav1.PatchOptions{}))
}

func (t *Tray) editNode(ctx context.Context, actor Actor, verb string, patch []byte) error {
	sent := time.Now()
	if err := t.patchNode(ctx, t.client(actor, verb), patch); err != nil {
		return err
	}
	t.truth.record(Fact{Step: NodeEdited, Sent: sent, By: actor, What: string(patch)})
	return nil
}

// Label sets a label on the Node.
func (t *Tray) Label(ctx context.Context, actor Actor, key, value string) error {
	return t.editNode(ctx, actor, "label", labelPatch(key, &value))
}

// Unlabel removes a label from the Node.
func (t *Tray) Unlabel(ctx context.Context, actor Actor, key string) error {
	return t.editNode(ctx, actor, "label", labelPatch(key, nil))
}

// Annotate sets an annotation on the Node.
func (t *Tray) Annotate(ctx context.Context, actor Actor, key, value string) error {
	return t.editNode(ctx, actor, "annotate", mustJSON(fields{"metadata": fields{"annotations": fields{key: value}}}))
}

// Cordon marks the Node unschedulable.
func (t *Tray) Cordon(ctx context.Context, actor Actor) error {
	return t.editNode(ctx, actor, "", mustJSON(fields{"spec": fields{"unschedulable": true}}))
}

// Uncordon undoes [Tray.Cordon], which leaves no field manager behind.
func (t *Tray) Uncordon(ctx context.Context, actor Actor) error {
	return t.editNode(ctx, actor, "", mustJSON(fields{"spec": fields{"unschedulable": nil}}))
}

// Taint gives the Node a NoSchedule taint.
func (t *Tray) Taint(ctx context.Context, actor Actor, key string) error {
	return t.editTaints(ctx, actor, func(taints []corev1.Taint) []corev1.Taint {
		return append(taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	})
}

// Untaint lifts a taint.
func (t *Tray) Untaint(ctx context.Context, actor Actor, key string) error {
	return t.editTaints(ctx, actor, func(taints []corev1.Taint) []corev1.Taint {
		return slices.DeleteFunc(taints, func(taint corev1.Taint) bool { return taint.Key == key })
	})
}

func (t *Tray) editTaints(ctx context.Context, actor Actor, edit func([]corev1.Taint) []corev1.Taint) error {
	client := t.client(actor, "taint")
	patient := retry.DefaultRetry
	patient.Steps = 50
	return retry.RetryOnConflict(patient, func() error {
		node, err := client.CoreV1().Nodes().Get(ctx, t.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return t.editNode(ctx, actor, "taint", mustJSON(fields{
			"metadata": fields{"resourceVersion": node.ResourceVersion}, "spec": fields{"taints": edit(node.Spec.Taints)},
		}))
	})
}

// ErrAbsent means that a tray lacks the pod or the domain that was to be acted on.
var ErrAbsent = errors.New("nothing to act on")

func (t *Tray) needPod(role Role) (*corev1.Pod, error) {
	if pod := t.Pod(role); pod != nil {
		return pod, nil
	}
	return nil, fmt.Errorf("%w: %s has no pod of role %d", ErrAbsent, t.Name, role)
}

// DeletePod deletes the tray's pod of that role. The API records no actor.
func (t *Tray) DeletePod(ctx context.Context, role Role) error {
	pod, err := t.needPod(role)
	if err != nil {
		return err
	}
	return t.deletePod(ctx, Kubectl, pod.Namespace, pod.Name)
}

func (t *Tray) deletePod(ctx context.Context, actor Actor, namespace, name string) error {
	sent := time.Now()
	if err := t.client(actor, "").CoreV1().Pods(namespace).Delete(ctx, name, metav1.DeleteOptions{}); err != nil {
		return err
	}
	t.truth.record(Fact{Step: PodDeleted, Sent: sent, By: actor, What: namespace + "/" + name})
	return nil
}

// EvictPod removes the tray's pod of that role through the eviction API.
func (t *Tray) EvictPod(ctx context.Context, actor Actor, role Role) error {
	pod, err := t.needPod(role)
	if err != nil {
		return err
	}
	sent := time.Now()
	if err := t.client(actor, "").CoreV1().Pods(pod.Namespace).EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}}); err != nil {
		return err
	}
	t.truth.record(Fact{Step: PodEvicted, Sent: sent, By: actor, What: pod.Namespace + "/" + pod.Name})
	return nil
}

// RestartRollout is `kubectl rollout restart` of the DaemonSet behind the tray's pod of that role.
func (t *Tray) RestartRollout(ctx context.Context, actor Actor, role Role) error {
	return t.AnnotateTemplate(ctx, actor, role, "kubectl.kubernetes.io/restartedAt", time.Now().Format(time.RFC3339))
}

// AnnotateTemplate changes the pod template of the DaemonSet behind the tray's pod of that role, which replaces its pods.
func (t *Tray) AnnotateTemplate(ctx context.Context, actor Actor, role Role, key, value string) error {
	return t.patchDaemonSet(ctx, t.client(actor, "rollout"), role, fields{"spec": fields{"template": fields{"metadata": fields{"annotations": fields{key: value}}}}})
}

// AnnotateDaemonSet changes the DaemonSet behind the tray's pod of that role, and none of its pods.
func (t *Tray) AnnotateDaemonSet(ctx context.Context, actor Actor, role Role, key, value string) error {
	return t.patchDaemonSet(ctx, t.client(actor, "annotate"), role, fields{"metadata": fields{"annotations": fields{key: value}}})
}

func (t *Tray) patchDaemonSet(ctx context.Context, client Client, role Role, patch fields) error {
	pod, err := t.needPod(role)
	if err != nil {
		return err
	}
	owner := metav1.GetControllerOf(pod)
	if owner == nil {
		return fmt.Errorf("pod %s has no DaemonSet", pod.Name)
	}
	return errOf(client.AppsV1().DaemonSets(pod.Namespace).Patch(ctx, owner.Name, types.StrategicMergePatchType, mustJSON(patch), metav1.PatchOptions{}))
}

// copyMeta keeps what survives when an object is exported and created again.
func copyMeta(old metav1.ObjectMeta, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: name, Namespace: old.Namespace,
		Labels: old.Labels, Annotations: old.Annotations, OwnerReferences: old.OwnerReferences,
	}
}

func (t *Tray) needDomain() (*Domain, error) {
	if domain := t.Domain(); domain != nil {
		return domain, nil
	}
	return nil, fmt.Errorf("%w: %s is in no domain", ErrAbsent, t.Name)
}

// RebuildDomain replaces the tray's domain by a copy, under a new name if one
// is given, and deletes the workload's pods so that their replacements claim it.
func (t *Tray) RebuildDomain(ctx context.Context, actor Actor, name string) error {
	old, err := t.needDomain()
	if err != nil {
		return err
	}
	l, client := t.lab, t.client(actor, "create")
	domains := client.Dynamic.Resource(Domains).Namespace(old.Namespace)
	if err := domains.Delete(ctx, old.Name, metav1.DeleteOptions{}); err != nil {
		return err
	}
	if err := until(ctx, "the old domain to go", func() bool { return l.cache.domain(string(old.UID)) == nil }); err != nil {
		return err
	}
	rebuilt := Domain{TypeMeta: old.TypeMeta, ObjectMeta: copyMeta(old.ObjectMeta, cmp.Or(name, old.Name)), Spec: old.Spec}
	live, err := domains.Create(ctx, encode(&rebuilt), metav1.CreateOptions{})
	if err != nil {
		return err
	}
	if err := until(ctx, "the new domain's claim template", func() bool {
		_, provisioned := t.install.provisioned.Load(string(live.GetUID()))
		return provisioned
	}); err != nil {
		return err
	}
	for _, member := range t.rack.Trays {
		if pod := member.Pod(WorkloadPod); pod != nil && pod.Namespace == old.Namespace {
			if err := unlessGone(client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{})); err != nil {
				return err
			}
		}
	}
	return nil
}

// RecreateTemplate replaces the claim template of the tray's domain by a copy.
func (t *Tray) RecreateTemplate(ctx context.Context, actor Actor) error {
	domain, err := t.needDomain()
	if err != nil {
		return err
	}
	name := domain.Spec.Channel.Template.Name
	old, err := t.client(actor, "patch").ResourceV1().ResourceClaimTemplates(domain.Namespace).
		Patch(ctx, name, types.MergePatchType, dropFinalizers, metav1.PatchOptions{})
	if err != nil {
		return err
	}
	templates := t.client(actor, "create").ResourceV1().ResourceClaimTemplates(domain.Namespace)
	if err := templates.Delete(ctx, name, metav1.DeleteOptions{}); err != nil {
		return err
	}
	return errOf(templates.Create(ctx, &resourcev1.ResourceClaimTemplate{ObjectMeta: copyMeta(old.ObjectMeta, name), Spec: old.Spec}, metav1.CreateOptions{}))
}

// RecreateClaim replaces the channel claim of the tray's workload pod by a
// copy, allocation included, which Kubernetes then adopts for that pod.
func (t *Tray) RecreateClaim(ctx context.Context, actor Actor) error {
	pod, err := t.needPod(WorkloadPod)
	if err != nil {
		return err
	}
	claims := t.client(actor, "create").ResourceV1().ResourceClaims(pod.Namespace)
	old, err := claims.Get(ctx, claimNames(pod)[0], metav1.GetOptions{})
	if err != nil {
		return err
	}
	replacement := &resourcev1.ResourceClaim{ObjectMeta: copyMeta(old.ObjectMeta, old.Name+"-copy"), Spec: old.Spec}
	if replacement, err = claims.Create(ctx, replacement, metav1.CreateOptions{}); err != nil {
		return err
	}
	patcher := t.client(actor, "patch").ResourceV1().ResourceClaims(pod.Namespace)
	if _, err := patcher.Patch(ctx, replacement.Name, types.MergePatchType, mustJSON(fields{"status": old.Status}), metav1.PatchOptions{}, "status"); err != nil {
		return err
	}
	if _, err := patcher.Patch(ctx, old.Name, types.MergePatchType, dropFinalizers, metav1.PatchOptions{}); err != nil {
		return err
	}
	return claims.Delete(ctx, old.Name, metav1.DeleteOptions{})
}
