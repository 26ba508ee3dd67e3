package lab

import (
	"cmp"
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// TenantName is the name of a tenant's ComputeDomain and of its workload.
const TenantName = "train"

const (
	byTenant    = "argocd-controller"
	tenantImage = "registry.example.com/tenant/train:1"
)

// Owner is the kind of object that owns a tenant's pods.
type Owner string

// The owners. A TrainingJob is a custom resource that owns its pods directly.
// As a LeaderWorkerSet, it owns a StatefulSet that owns them.
const (
	DaemonSet   Owner = "DaemonSet"
	Deployment  Owner = "Deployment"
	StatefulSet Owner = "StatefulSet"
	Job         Owner = "Job"
	TrainingJob Owner = "TrainingJob"
	BarePods    Owner = "Pod"

	LeaderWorkerSet Owner = "LeaderWorkerSet"
)

// Tenant is somebody's ComputeDomain, with one pod on each of its trays.
type Tenant struct {
	Owner    Owner // default DaemonSet
	Trays    int   // it takes the rack's first trays; default all
	GPUs     bool  // its pods hold GPUs
	Unpinned bool  // its pods may run on any tray of the rack
	Evicted  bool  // its pods do not tolerate an unreachable node, so they are replaced
	AnySize  bool  // numNodes is 0
}

// TenantDomain is the tenant's ComputeDomain as NAMESPACE/NAME.
func (r *Rack) TenantDomain() string { return r.TenantNamespace + "/" + TenantName }

// StartTenant starts the rack's one tenant and waits until its pods are Ready.
func (r *Rack) StartTenant(ctx context.Context, tenant Tenant) error {
	trays := r.Trays[:min(cmp.Or(tenant.Trays, len(r.Trays)), len(r.Trays))]
	size := len(trays)
	if tenant.AnySize {
		size = 0
	}
	if _, err := r.CreateDomain(ctx, TenantName, size); err != nil {
		return err
	}
	if err := r.createWorkload(ctx, cmp.Or(tenant.Owner, DaemonSet), r.tenantPod(tenant, trays), trays); err != nil {
		return fmt.Errorf("start the tenant: %w", err)
	}
	return until(ctx, "the tenant's pods", func() bool {
		ready := 0
		for _, t := range r.Trays {
			if domain := t.Domain(); PodReady(t.Pod(WorkloadPod)) && (r.install.hostManaged() || domain != nil && domain.Status.Ready()) {
				ready++
			}
		}
		return ready >= len(trays)
	})
}

// CreateDomain creates a ComputeDomain in the tenant's namespace, whose claim template is NAME-channel.
func (r *Rack) CreateDomain(ctx context.Context, name string, numNodes int) (uid string, err error) {
	if err := r.lab.createNamespace(ctx, r.TenantNamespace); err != nil {
		return "", err
	}
	domain := Domain{
		TypeMeta:   metav1.TypeMeta{APIVersion: Domains.GroupVersion().String(), Kind: "ComputeDomain"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
	}
	domain.Spec.NumNodes, domain.Spec.Channel.Template.Name = numNodes, name+"-channel"
	live, err := r.lab.As(byTenant).Dynamic.Resource(Domains).Namespace(r.TenantNamespace).Create(ctx, encode(&domain), metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	uid = string(live.GetUID())
	return uid, until(ctx, "the new domain", func() bool { return r.lab.cache.domain(uid) != nil })
}

func (r *Rack) tenantPod(tenant Tenant, trays []*Tray) corev1.PodSpec {
	spec := pinnedTo(trays...)
	if tenant.Unpinned {
		spec.Affinity, spec.NodeSelector = nil, map[string]string{LabelRack: r.Name}
	}
	claim(&spec, "channel", TenantName+"-channel")
	if tenant.GPUs {
		requestGPUs(&spec, gpusPerTray)
	}
	if tenant.Evicted {
		evictAtOnce(&spec)
	}
	return spec
}

func pinnedTo(trays ...*Tray) corev1.PodSpec {
	onHosts := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn}
	for _, t := range trays {
		onHosts.Values = append(onHosts.Values, t.Name)
	}
	return corev1.PodSpec{
		Containers: []corev1.Container{{Name: "main", Image: tenantImage}},
		Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{onHosts}}},
		}}},
	}
}

func claim(spec *corev1.PodSpec, name, template string) {
	spec.ResourceClaims = append(spec.ResourceClaims, corev1.PodResourceClaim{Name: name, ResourceClaimTemplateName: &template})
	resources := &spec.Containers[0].Resources
	resources.Claims = append(resources.Claims, corev1.ResourceClaim{Name: name})
}

func requestGPUs(spec *corev1.PodSpec, n int64) {
	spec.Containers[0].Resources.Limits = corev1.ResourceList{resourceGPU: *resource.NewQuantity(n, resource.DecimalSI)}
}

func evictAtOnce(spec *corev1.PodSpec) {
	spec.Tolerations = append(spec.Tolerations, corev1.Toleration{
		Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(0)),
	})
}

func (r *Rack) createWorkload(ctx context.Context, owner Owner, spec corev1.PodSpec, trays []*Tray) error {
	client, namespace, create := r.lab.As(byTenant), r.TenantNamespace, metav1.CreateOptions{}
	labels, n := map[string]string{"app": TenantName}, int32(len(trays))
	meta := metav1.ObjectMeta{Name: TenantName, Labels: labels}
	if owner == TrainingJob || owner == LeaderWorkerSet {
		job := &unstructured.Unstructured{Object: fields{"metadata": fields{"name": TenantName}}}
		job.SetGroupVersionKind(TrainingJobs.GroupVersion().WithKind(string(TrainingJob)))
		job, err := client.Dynamic.Resource(TrainingJobs).Namespace(namespace).Create(ctx, job, create)
		if err != nil {
			return err
		}
		meta.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(job, job.GroupVersionKind())}
	}
	switch owner {
	case DaemonSet:
		return errOf(client.AppsV1().DaemonSets(namespace).Create(ctx, newDaemonSet(TenantName, labels, spec), create))
	case Deployment:
		return errOf(client.AppsV1().Deployments(namespace).Create(ctx, newDeployment(TenantName, labels, n, spec), create))
	case StatefulSet, LeaderWorkerSet:
		return errOf(client.AppsV1().StatefulSets(namespace).Create(ctx, &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{
			Replicas: &n, Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: podTemplate(labels, spec), PodManagementPolicy: appsv1.ParallelPodManagement,
		}}, create))
	case Job:
		spec.RestartPolicy = corev1.RestartPolicyOnFailure
		job := &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{Parallelism: &n, Completions: &n, Template: podTemplate(labels, spec)}}
		return errOf(client.BatchV1().Jobs(namespace).Create(ctx, job, create))
	case TrainingJob, BarePods:
	default:
		return fmt.Errorf("there is no owner kind %q", owner)
	}
	for i := range trays {
		meta.Name = fmt.Sprintf("%s-%d", TenantName, i)
		if _, err := client.CoreV1().Pods(namespace).Create(ctx, &corev1.Pod{ObjectMeta: meta, Spec: spec}, create); err != nil {
			return err
		}
	}
	return nil
}

// RecreateGroup deletes the workload's pod on the tray, as a LeaderWorkerSet's
// controller does by default once one of its containers has restarted.
func (t *Tray) RecreateGroup(ctx context.Context) error {
	pod, err := t.needPod(WorkloadPod)
	if err != nil {
		return err
	}
	return t.deletePod(ctx, "lws", pod.Namespace, pod.Name)
}
