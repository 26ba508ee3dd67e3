package footprint

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rejoin/rejoin/internal/cluster"
)

var trying = metav1.CreateOptions{FieldManager: creating.FieldManager, DryRun: []string{metav1.DryRunAll}}

// Admission is what a cluster says to a dry run of a probe.
type Admission struct {
	// Probe is the one to create: the one asked about, fitted to its namespace.
	Probe Probe
	// Refusal is in the cluster's words. Untried says why its pod was not put to the cluster.
	Refusal, Untried string
	// HasPullSecrets counts those that its service account adds.
	HasPullSecrets bool
}

// A namespace refuses pods until controllers have given it its service account,
// its quotas' usage and, on OpenShift, its range of users.
var unsettled = regexp.MustCompile(`error looking up service account|status unknown for quota|unable to find annotation`)

const settlingTime = 10 * time.Second

// TryProbe asks whether a probe would be admitted, and changes nothing. A
// DaemonSet is admitted where its pods are not, so it tries one of those too,
// if this client may create pods.
func (w *Writer) TryProbe(ctx context.Context, p Probe, mayCreatePods bool) (Admission, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var a Admission
	began := time.Now()
	err := until(ctx, func(ctx context.Context) (_ bool, err error) {
		a = Admission{Probe: p, HasPullSecrets: len(p.PullSecrets) > 0}
		if err = w.try(ctx, &a, mayCreatePods); cluster.Refused(err) {
			a.Refusal, err = err.Error(), nil
		}
		return !unsettled.MatchString(a.Refusal) || time.Since(began) > settlingTime, err
	})
	return a, err
}

func (w *Writer) try(ctx context.Context, a *Admission, mayCreatePods bool) error {
	name, namespaces := a.Probe.Domain.Namespace, w.typed.CoreV1().Namespaces()
	namespace, err := namespaces.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		a.Untried = "the namespace " + name + " does not exist yet"
		_, err = namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, trying)
		return ignore(err, apierrors.IsAlreadyExists)
	} else if err != nil {
		return err
	}
	if a.Probe.User == 0 {
		a.Probe.User = firstUser(namespace)
	}
	// A probe that stands already may have used up the quota itself.
	if err := w.create(ctx, a.Probe, trying); err != nil {
		return ignore(err, apierrors.IsAlreadyExists)
	}
	if !mayCreatePods {
		a.Probe.unsized = true // so that a LimitRange's defaults decide, which no dry run can overrule
		a.Untried = "rejoin may not create pods in the namespace " + name + ", which a dry run of one needs"
		return nil
	}
	pod, err := w.tryPod(ctx, a.Probe)
	if unsized := a.Probe; cluster.Refused(err) { // a LimitRange may have a minimum
		unsized.unsized = true
		if other, refused := w.tryPod(ctx, unsized); refused == nil {
			a.Probe, pod, err = unsized, other, nil
		}
	}
	if err != nil {
		return err
	}
	a.HasPullSecrets = len(pod.Spec.ImagePullSecrets) > 0
	a.Refusal, err = w.overQuota(ctx, pod, len(a.Probe.Members))
	return err
}

// tryPod returns the pod as admission has left it.
func (w *Writer) tryPod(ctx context.Context, p Probe) (*corev1.Pod, error) {
	template := p.pod()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Name = p.Domain.Name
	// Some policies refuse a pod without an owner, and others judge it by its owner's kind.
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: p.Domain.Name, UID: "dry-run", Controller: new(true)}}
	return w.typed.CoreV1().Pods(p.Domain.Namespace).Create(ctx, pod, trying)
}

// OpenShift writes a namespace's users as FIRST/COUNT or FIRST-LAST.
var rangeStart = regexp.MustCompile(`^\d+`)

// firstUser is zero for a namespace that allows any.
func firstUser(namespace *corev1.Namespace) int64 {
	first, _ := strconv.ParseInt(rangeStart.FindString(namespace.Annotations["openshift.io/sa.scc.uid-range"]), 10, 64)
	return first
}

// Likeness is the same for the probes of one site that admission would treat alike.
func (p Probe) Likeness() string { return fmt.Sprint(p.Image, len(p.Members), p.tolerations()) }
