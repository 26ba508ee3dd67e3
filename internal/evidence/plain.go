package evidence

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rejoin/rejoin/internal/cluster"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/redact"
	"github.com/rejoin/rejoin/internal/seq"
)

// An object is made plain by copying what is known to be harmless. Annotations,
// field managers, volumes, probes and a node's list of images never are.

var (
	plainLabel = regexp.MustCompile(`^(?:(?:[\w.-]+\.)?(?:nvidia\.com|kubernetes\.io)/|rejoin/|app$|[\w-]+-component$)`)
	// plainVariable matches those that configure the driver and feature discovery.
	plainVariable = regexp.MustCompile(`^(?:FEATURE_GATES|IMEX_MODE|LOG_VERBOSITY\w*|MAX_NODES_PER_IMEX_DOMAIN|CLIQUE_ID|COMPUTE_DOMAIN_UUID|` +
		`GPU_CLIQUE_LABEL_ENABLED|NVIDIA_(?:DRIVER_ROOT|VISIBLE_DEVICES|CDI_HOOK_PATH)|CDI_ROOT|MIG_STRATEGY|FAIL_ON_INIT_ERROR|GFD_\w+|USE_NODE_FEATURE_API)$`)
)

// secretsOf are the values that a pod's programs must not be seen to print.
func secretsOf(spec corev1.PodSpec) (all []string) {
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, variable := range c.Env {
			if redact.NamesASecret(variable.Name) {
				all = seq.AppendNew(all, distinctive(redact.WithParts(variable.Value))...)
			}
		}
	}
	return all
}

func (v *view) text(text string) string {
	if text == "" {
		return ""
	}
	return phrase.ClipTo(v.hiddenIn(text).Text(text), 2000)
}

func plainMeta(m metav1.Object) metav1.ObjectMeta {
	labels := maps.Clone(m.GetLabels())
	maps.DeleteFunc(labels, func(key, _ string) bool { return !plainLabel.MatchString(key) })
	return metav1.ObjectMeta{
		Name: m.GetName(), Namespace: m.GetNamespace(), UID: m.GetUID(), Generation: m.GetGeneration(), Labels: labels,
		CreationTimestamp: m.GetCreationTimestamp(), DeletionTimestamp: m.GetDeletionTimestamp(), Finalizers: m.GetFinalizers(),
	}
}

func (v *view) plainNode(n corev1.Node) corev1.Node {
	plain := corev1.Node{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}, ObjectMeta: plainMeta(&n), Spec: corev1.NodeSpec{Unschedulable: n.Spec.Unschedulable},
		Status: corev1.NodeStatus{Capacity: n.Status.Capacity, Conditions: n.Status.Conditions, Addresses: n.Status.Addresses, NodeInfo: n.Status.NodeInfo},
	}
	for _, taint := range n.Spec.Taints {
		taint.Value = "" // it often names a team
		plain.Spec.Taints = append(plain.Spec.Taints, taint)
	}
	for i, condition := range plain.Status.Conditions {
		if n.Name == v.subject.Node || condition.Type == corev1.NodeReady {
			plain.Status.Conditions[i].Message = v.text(condition.Message)
		} else {
			plain.Status.Conditions[i].Message = ""
		}
	}
	return plain
}

func (v *view) plainPod(p cluster.WholePod) corev1.Pod {
	plain := corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: plainMeta(p.Object), Status: *p.Object.Status.DeepCopy()}
	// All daemons have one spec.
	if plain.Spec.NodeName = p.Node; p.Node == v.subject.Node || !p.IsDaemon() {
		plain.Spec = v.plainSpec(p.Object.Spec)
	}
	status := &plain.Status
	status.Message = v.text(status.Message)
	for i := range status.Conditions {
		status.Conditions[i].Message = v.text(status.Conditions[i].Message)
	}
	for _, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		for _, state := range []corev1.ContainerState{c.State, c.LastTerminationState} {
			if state.Waiting != nil {
				state.Waiting.Message = v.text(state.Waiting.Message)
			}
			if state.Terminated != nil {
				state.Terminated.Message = v.text(state.Terminated.Message)
			}
		}
	}
	return plain
}

func (v *view) plainSpec(spec corev1.PodSpec) corev1.PodSpec {
	return corev1.PodSpec{
		NodeName: spec.NodeName, NodeSelector: spec.NodeSelector, ResourceClaims: spec.ResourceClaims,
		InitContainers: seq.Map(spec.InitContainers, v.plainContainer), Containers: seq.Map(spec.Containers, v.plainContainer),
	}
}

func (v *view) plainContainer(c corev1.Container) corev1.Container {
	plain := corev1.Container{Name: c.Name, Image: c.Image, Resources: c.Resources}
	// As one line, since an option and its secret may be two arguments.
	if line := strings.Join(slices.Concat(c.Command, c.Args), " "); line != "" {
		plain.Command = []string{v.text(line)}
	}
	for _, variable := range c.Env {
		if plain := plainVariable.MatchString(variable.Name) && !redact.NamesASecret(variable.Name); !plain && variable.Value != "" {
			variable.Value = redact.Mark
		}
		plain.Env = append(plain.Env, corev1.EnvVar{Name: variable.Name, Value: variable.Value})
	}
	return plain
}

// plainDaemonSet leaves the spec to its pod.
func (v *view) plainDaemonSet(d appsv1.DaemonSet) appsv1.DaemonSet {
	return appsv1.DaemonSet{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "DaemonSet"}, ObjectMeta: plainMeta(&d), Status: d.Status,
		Spec: appsv1.DaemonSetSpec{Selector: d.Spec.Selector, Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{NodeSelector: d.Spec.Template.Spec.NodeSelector}}},
	}
}

// plainObject is for the kinds whose every field is the driver's.
func (v *view) plainObject(u unstructured.Unstructured) *unstructured.Unstructured {
	meta := plainMeta(&u)
	u.SetLabels(meta.Labels)
	u.SetAnnotations(nil)
	u.SetManagedFields(nil)
	u.SetOwnerReferences(nil)
	return &u
}
