package footprint

import (
	"cmp"
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/cluster"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/seq"
)

const (
	probeKind  = "probe"
	probeLabel = "rejoin/probe"
	// probeGrace is how long a probe's pod takes to stop, in seconds.
	probeGrace = 5
	nobody     = 65534
)

// Probe is a workload that exists to be recovered: a ComputeDomain, and a
// DaemonSet of the same name that claims its channel and no GPU.
type Probe struct {
	Domain  kube.Ref
	Holder  api.Holder
	Clique  string
	Members []kube.Node

	Image       string
	PullSecrets []string
	User        int64 // zero for the first that the namespace allows

	// unsized leaves its requests and limits to the namespace's LimitRange.
	unsized bool
}

// ProbeDomain names a holder's probe in a clique.
func ProbeDomain(namespace string, holder api.Holder, clique string) kube.Ref {
	return kube.Ref{Kind: kube.KindDomain, Namespace: namespace, Name: "probe-" + digest(holder.Token+"/"+holder.Rack+"/"+clique)}
}

// CreateProbe makes whatever part of the probe is missing.
func (w *Writer) CreateProbe(ctx context.Context, p Probe) error {
	if err := w.EnsureNamespace(ctx, p.Domain.Namespace); err != nil {
		return err
	}
	return ignore(w.create(ctx, p, creating), apierrors.IsAlreadyExists)
}

// create returns AlreadyExists only if the DaemonSet does, which comes last.
func (w *Writer) create(ctx context.Context, p Probe, options metav1.CreateOptions) error {
	object := metav1.ObjectMeta{Namespace: p.Domain.Namespace, Name: p.Domain.Name}
	mark(&object, probeKind, p.Clique)
	if err := annotate(&object, holderKey, p.Holder); err != nil {
		return err
	}
	domain, err := p.domain(object)
	if err != nil {
		return err
	}
	_, err = w.dynamic.Resource(cluster.DomainResource).Namespace(object.Namespace).Create(ctx, domain, options)
	if ignore(err, apierrors.IsAlreadyExists) != nil {
		return err
	}
	pod := p.pod()
	_, err = w.typed.AppsV1().DaemonSets(object.Namespace).Create(ctx, &appsv1.DaemonSet{
		ObjectMeta: object, Spec: appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: pod},
	}, options)
	return err
}

func (p Probe) template() string { return p.Domain.Name + "-channel" }

func (p Probe) domain(object metav1.ObjectMeta) (*unstructured.Unstructured, error) {
	var domain struct {
		metav1.TypeMeta   `json:",inline"`
		metav1.ObjectMeta `json:"metadata"`
		Spec              struct {
			NumNodes int `json:"numNodes"`
			Channel  struct {
				Template corev1.LocalObjectReference `json:"resourceClaimTemplate"`
			} `json:"channel"`
		} `json:"spec"`
	}
	domain.APIVersion, domain.Kind, domain.ObjectMeta = cluster.DomainResource.GroupVersion().String(), kube.KindDomain, object
	// With numNodes 0, a domain would read Ready even when empty.
	domain.Spec.NumNodes, domain.Spec.Channel.Template.Name = len(p.Members), p.template()
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&domain)
	return &unstructured.Unstructured{Object: content}, err
}

// pod passes the restricted Pod Security level.
func (p Probe) pod() corev1.PodTemplateSpec {
	var members corev1.NodeSelector
	for _, n := range p.Members {
		members.NodeSelectorTerms = append(members.NodeSelectorTerms, corev1.NodeSelectorTerm{
			MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{n.Name}}},
		})
	}
	labels := map[string]string{managedByLabel: kube.FieldManager, probeLabel: p.Domain.Name}
	pod := corev1.PodSpec{
		Affinity:                      &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &members}},
		Tolerations:                   p.tolerations(),
		ImagePullSecrets:              seq.Map(p.PullSecrets, func(name string) corev1.LocalObjectReference { return corev1.LocalObjectReference{Name: name} }),
		AutomountServiceAccountToken:  new(false),
		TerminationGracePeriodSeconds: new(int64(probeGrace)),
		ResourceClaims:                []corev1.PodResourceClaim{{Name: "channel", ResourceClaimTemplateName: new(p.template())}},
		Containers: []corev1.Container{{
			Name:  "hold",
			Image: p.Image,
			// The image is on the node already; a pull secret for it may not be in this namespace.
			ImagePullPolicy: corev1.PullIfNotPresent,
			// Every driver image has bash and sleep on its PATH, but not at any one place.
			Command:   []string{"bash", "-c", "trap 'exit 0' TERM; while :; do sleep 3600 & wait $!; done"},
			Env:       []corev1.EnvVar{{Name: "NVIDIA_VISIBLE_DEVICES", Value: "void"}},
			Resources: p.resources(),
			SecurityContext: &corev1.SecurityContext{
				RunAsNonRoot:             new(true),
				RunAsUser:                new(cmp.Or(p.User, nobody)),
				AllowPrivilegeEscalation: new(false),
				Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
		}},
	}
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: pod}
}

// resources are stated because a quota on any of them refuses a pod that does not.
func (p Probe) resources() corev1.ResourceRequirements {
	r := corev1.ResourceRequirements{Claims: []corev1.ResourceClaim{{Name: "channel"}}}
	if !p.unsized {
		r.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("16Mi")}
		r.Limits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("128Mi")}
	}
	return r
}

// tolerations let the probe run on GPU nodes, and on members that were tainted before the run.
func (p Probe) tolerations() []corev1.Toleration {
	all := []corev1.Toleration{{Key: "nvidia.com/gpu", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}}
	for _, n := range p.Members {
		for _, t := range seq.Filter(n.Taints, func(t kube.Taint) bool { return !t.Builtin() }) {
			all = seq.AppendNew(all, corev1.Toleration{Key: t.Key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffect(t.Effect)})
		}
	}
	return all
}

// RemoveProbe returns when nothing of a probe is left. The pods go before the
// domain, so that the driver can unprepare their claims.
func (w *Writer) RemoveProbe(ctx context.Context, probe kube.Ref) error {
	err := seeOff(ctx, w.typed.CoreV1().Pods(probe.Namespace), podsOf(probe), func() error {
		return w.typed.AppsV1().DaemonSets(probe.Namespace).Delete(ctx, probe.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	})
	if ignore(err, apierrors.IsNotFound) != nil {
		return err
	}
	if err := until(ctx, func(ctx context.Context) (bool, error) { return w.podsGone(ctx, probe) }); err != nil {
		return fmt.Errorf("the pods of daemonset %s remain: %w", probe.Path(), err)
	}
	domains := w.dynamic.Resource(cluster.DomainResource).Namespace(probe.Namespace)
	named := metav1.ListOptions{FieldSelector: metav1.ObjectNameField + "=" + probe.Name}
	if err := seeOff(ctx, domains, named, func() error { return domains.Delete(ctx, probe.Name, metav1.DeleteOptions{}) }); err != nil {
		return ignore(err, apierrors.IsNotFound)
	}
	err = until(ctx, func(ctx context.Context) (bool, error) {
		_, err := domains.Get(ctx, probe.Name, metav1.GetOptions{})
		return apierrors.IsNotFound(err), ignore(err, apierrors.IsNotFound)
	})
	if err != nil {
		return fmt.Errorf("%s remains, held by the driver's finalizer: %w", probe, err)
	}
	return nil
}

func podsOf(probe kube.Ref) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: probeLabel + "=" + probe.Name}
}

// podsGone finishes the deletion of pods whose kubelet is not there to do it.
func (w *Writer) podsGone(ctx context.Context, probe kube.Ref) (bool, error) {
	pods := w.typed.CoreV1().Pods(probe.Namespace)
	left, err := pods.List(ctx, podsOf(probe))
	if err != nil {
		return false, err
	}
	for _, pod := range left.Items {
		// A deletion's timestamp is the end of its grace period.
		if pod.DeletionTimestamp != nil && time.Since(pod.DeletionTimestamp.Time) > probeGrace*time.Second {
			err := pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
			if ignore(err, apierrors.IsNotFound) != nil {
				return false, err
			}
		}
	}
	return len(left.Items) == 0, nil
}

func until(ctx context.Context, done wait.ConditionWithContextFunc) error {
	backoff := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 1.5, Cap: 2 * time.Second, Steps: 10}
	return backoff.DelayFunc().Until(ctx, true, true, done)
}
