package lab

import (
	"cmp"
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
)

const (
	domainFinalizer = LabelDomain
	domainWorkers   = 4
)

var dropFinalizers = mustJSON(fields{"metadata": fields{"finalizers": nil}})

// domainController is the compute-domain-controller of every install. It works by domain UID.
type domainController struct {
	*Lab
	queue workqueue.TypedDelayingInterface[string]
}

func newDomainController(l *Lab) domainController {
	return domainController{l, workqueue.NewTypedDelayingQueue[string]()}
}

func (c domainController) subscribe() error {
	byLabel := func(o metav1.Object) {
		if uid := o.GetLabels()[LabelDomain]; uid != "" {
			c.queue.Add(uid)
		}
	}
	return errors.Join(
		onChange(c.cache.domains, func(o metav1.Object) { c.queue.Add(string(o.GetUID())) }),
		onChange(c.cache.cliques, byLabel), onChange(c.cache.pods, byLabel), onChange(c.cache.nodes, byLabel),
	)
}

func (c domainController) start() {
	context.AfterFunc(c.ctx, c.queue.ShutDown)
	for range domainWorkers {
		c.workers.Go(func() {
			for c.ctx.Err() == nil {
				uid, closed := c.queue.Get()
				if closed {
					return
				}
				if err := unlessGone(c.reconcile(c.ctx, uid)); err != nil {
					if !apierrors.IsConflict(err) {
						c.log.Warn("will retry", "domain", uid, "error", err)
					}
					c.queue.AddAfter(uid, retryAfter)
				}
				c.queue.Done(uid)
			}
		})
	}
}

func (c domainController) reconcile(ctx context.Context, uid string) error {
	domain := c.cache.domain(uid)
	if domain == nil {
		return c.removeLabels(ctx, uid)
	}
	in := c.installFor(domain.Namespace)
	switch {
	case in == nil:
		return nil
	case domain.DeletionTimestamp != nil:
		return c.tearDown(ctx, in, domain)
	case !slices.Contains(domain.Finalizers, domainFinalizer):
		return c.setFinalizers(ctx, domain, append(domain.Finalizers, domainFinalizer))
	case in.Defect == NoStatus:
		return nil
	}
	if _, done := in.provisioned.Load(uid); !done {
		if err := c.provision(ctx, in, domain); err != nil {
			return err
		}
		in.provisioned.Store(uid, nil)
	}
	return c.syncStatus(ctx, in, domain)
}

func (c domainController) setFinalizers(ctx context.Context, domain *Domain, finalizers []string) error {
	patch := mustJSON(fields{"metadata": fields{"finalizers": finalizers, "resourceVersion": domain.ResourceVersion}})
	domains := c.As(byController).Dynamic.Resource(Domains).Namespace(domain.Namespace)
	return errOf(domains.Patch(ctx, domain.Name, types.MergePatchType, patch, metav1.PatchOptions{}))
}

func (c domainController) provision(ctx context.Context, in *install, domain *Domain) error {
	client := c.As(byController)
	channel := claimTemplate(domain, domain.Spec.Channel.Template.Name, "channel", channelClass, channelConfig)
	channel.Finalizers = []string{domainFinalizer}
	if err := created(client.ResourceV1().ResourceClaimTemplates(domain.Namespace).Create(ctx, channel, metav1.CreateOptions{})); err != nil {
		return err
	}
	if in.hostManaged() || in.Defect == NoDaemons {
		return nil
	}
	name := in.daemonSetName(domain)
	daemon := claimTemplate(domain, name, "daemon", daemonClass, daemonConfig)
	if err := created(client.ResourceV1().ResourceClaimTemplates(in.Namespace).Create(ctx, daemon, metav1.CreateOptions{})); err != nil {
		return err
	}
	return created(client.AppsV1().DaemonSets(in.Namespace).Create(ctx, in.daemonSet(domain), metav1.CreateOptions{}))
}

func (in *install) daemonSetName(domain *Domain) string {
	if in.before(V25_12) {
		return domain.Name + "-" + string(domain.UID)[:5]
	}
	return "computedomain-daemon-" + string(domain.UID)
}

func (in *install) daemonSet(domain *Domain) *appsv1.DaemonSet {
	name, labels := in.daemonSetName(domain), map[string]string{LabelDomain: string(domain.UID)}
	return newDaemonSet(name, labels, corev1.PodSpec{
		NodeSelector:   labels,
		Tolerations:    []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		ResourceClaims: []corev1.PodResourceClaim{{Name: byDaemon, ResourceClaimTemplateName: &name}},
		Containers: []corev1.Container{{
			Name: byDaemon, Image: in.image(), Command: []string{byDaemon, "run"},
			Resources: corev1.ResourceRequirements{Claims: []corev1.ResourceClaim{{Name: byDaemon}}},
		}},
	})
}

func claimTemplate(domain *Domain, name, request, class, kind string) *resourcev1.ResourceClaimTemplate {
	config := deviceConfig{APIVersion: Domains.GroupVersion().String(), Kind: kind, DomainID: string(domain.UID)}
	template := &resourcev1.ResourceClaimTemplate{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{LabelDomain: string(domain.UID)}}}
	template.Spec.Spec.Devices = resourcev1.DeviceClaim{
		Requests: []resourcev1.DeviceRequest{{Name: request, Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: class}}},
		Config: []resourcev1.DeviceClaimConfiguration{{
			Requests: []string{request},
			DeviceConfiguration: resourcev1.DeviceConfiguration{
				Opaque: &resourcev1.OpaqueDeviceConfiguration{Driver: domainDriver, Parameters: runtime.RawExtension{Raw: mustJSON(config)}},
			},
		}},
	}
	return template
}

func (c domainController) tearDown(ctx context.Context, in *install, domain *Domain) error {
	if !slices.Contains(domain.Finalizers, domainFinalizer) {
		return nil
	}
	client, uid := c.As(byController), string(domain.UID)
	templates, channel := client.ResourceV1().ResourceClaimTemplates(domain.Namespace), domain.Spec.Channel.Template.Name
	var errs []error
	// The cache may be behind, and the name by now a new domain's.
	if template, err := templates.Get(ctx, channel, metav1.GetOptions{}); err != nil {
		errs = append(errs, unlessGone(err))
	} else if template.Labels[LabelDomain] == uid {
		errs = append(errs,
			unlessGone(templates.Delete(ctx, channel, metav1.DeleteOptions{})),
			unlessGone(errOf(templates.Patch(ctx, channel, types.MergePatchType, dropFinalizers, metav1.PatchOptions{}))))
	}
	errs = append(errs,
		unlessGone(client.AppsV1().DaemonSets(in.Namespace).Delete(ctx, in.daemonSetName(domain), metav1.DeleteOptions{})),
		unlessGone(client.ResourceV1().ResourceClaimTemplates(in.Namespace).Delete(ctx, in.daemonSetName(domain), metav1.DeleteOptions{})),
		c.removeLabels(ctx, uid))
	if in.usesCliques() {
		cliques := client.Dynamic.Resource(Cliques).Namespace(in.Namespace)
		errs = append(errs, cliques.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: LabelDomain + "=" + uid}))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	in.provisioned.Delete(uid)
	return c.setFinalizers(ctx, domain, slices.DeleteFunc(domain.Finalizers, func(f string) bool { return f == domainFinalizer }))
}

func (c domainController) removeLabels(ctx context.Context, uid string) error {
	for _, node := range c.cache.nodesIn(uid) {
		if err := c.removeDomainLabel(ctx, byController, node.Name, uid); err != nil {
			return err
		}
	}
	return nil
}

func (c domainController) syncStatus(ctx context.Context, in *install, domain *Domain) error {
	entries, err := c.entries(ctx, in, domain)
	if err != nil || in.Defect == FreezesStatus && domain.Status.Ready() {
		return err
	}
	status := DomainStatus{Status: statusNotReady, Nodes: entries}
	if c.ready(in, domain, entries) {
		status.Status = statusReady
	}
	err = c.writeDomainStatus(ctx, byController, domain, status)
	if apierrors.IsInvalid(err) {
		return nil // A node in two cliques is refused as a duplicate, and the status freezes.
	}
	return err
}

// entries are those whose node still has a daemon pod, in whatever state.
func (c domainController) entries(ctx context.Context, in *install, domain *Domain) ([]Entry, error) {
	cliques := c.cache.cliquesOf(string(domain.UID))
	daemons := c.cache.daemonsOf(string(domain.UID))
	backed := func(entries []Entry) []Entry {
		return slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool {
			return !slices.ContainsFunc(daemons, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == e.node() })
		})
	}
	if !in.usesCliques() {
		return backed(domain.Status.Nodes), nil
	}
	var entries []Entry
	for _, q := range cliques {
		if kept := backed(q.Daemons); len(kept) < len(q.Daemons) {
			q.Daemons = kept
			if _, err := c.As(byController).Dynamic.Resource(Cliques).Namespace(q.Namespace).Update(ctx, encode(&q), metav1.UpdateOptions{}); err != nil {
				return nil, err
			}
		}
		for _, entry := range q.Daemons {
			entry.Name, entry.NodeName = entry.NodeName, ""
			entries = append(entries, entry)
		}
	}
	for _, pod := range daemons {
		if id, labelled := pod.Labels[labelPodClique]; labelled && id == "" {
			entry := Entry{Name: pod.Spec.NodeName, IP: pod.Status.PodIP, Index: new(-1), Status: statusNotReady}
			if PodReady(pod) {
				entry.Status = statusReady
			}
			entries = append(entries, entry)
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Name, b.Name) })
	return entries, nil
}

func restarted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.RestartCount > 0 })
}

// ready is each generation's own rule.
func (c domainController) ready(in *install, domain *Domain, entries []Entry) bool {
	wasReady, enough := domain.Status.Ready(), len(entries) >= domain.Spec.NumNodes
	stuck := in.Defect == StaysNotReady || in.Defect == NeedsRestart && !in.restarted.Load()
	switch {
	case in.hostManaged(), wasReady && (in.Defect == StaysReady || in.Generation == V25_3):
		return true
	case stuck && slices.ContainsFunc(c.cache.daemonsOf(string(domain.UID)), restarted):
		return false
	case in.Generation == V25_3:
		daemons := c.cache.daemonsOf(string(domain.UID))
		return enough && !slices.ContainsFunc(daemons, func(pod *corev1.Pod) bool { return !PodReady(pod) })
	case wasReady && in.Generation == V25_8:
		return enough
	default:
		return enough && !anyNotReady(entries)
	}
}
