package evidence

import (
	"cmp"
	"context"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rejoin/rejoin/internal/cluster"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/redact"
	"github.com/rejoin/rejoin/internal/seq"
)

const kubernetes = "the Kubernetes API"

// A view is a first look at the cluster, which says what else is worth reading.
type view struct {
	*Recorder
	subject judge.Subject
	// hidden is the recorder's secrets, and what the look has shown to be secret or a tenant's.
	hidden redact.Secrets

	domain    []unstructured.Unstructured
	domainUID string
	// onNode are the driver's and the probe's pods on the target. A tenant's are never among them.
	onNode, daemons, controllers []cluster.WholePod
	peer                         cluster.WholePod
	domainErr, podsErr           error
}

func named(name string) metav1.ListOptions { return where(fields.Set{"metadata.name": name}) }

func where(f fields.Set) metav1.ListOptions { return metav1.ListOptions{FieldSelector: f.String()} }

func labelled(key, value string) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: labels.Set{key: value}.String()}
}

// look reads no cluster but the run's own.
func (r *Recorder) look(ctx context.Context, subject judge.Subject, peer string) *view {
	v, client := &view{Recorder: r, subject: subject, hidden: r.secrets}, r.site.Cluster
	if _, v.podsErr = r.site.RequireCluster(ctx, r.spec.ClusterUID); v.podsErr != nil {
		v.domainErr = v.podsErr
		return v
	}
	var onNode []cluster.WholePod
	var errs [3]error
	var reads sync.WaitGroup
	reads.Go(func() {
		onNode, errs[0] = client.WholePods(ctx, metav1.NamespaceAll, where(fields.Set{"spec.nodeName": subject.Node}))
	})
	reads.Go(func() {
		if c, found := seq.First(subject.Driver.Central, func(c judge.Central) bool { return c.Ref == seq.Head(subject.Driver.Controllers) }); found {
			v.controllers, errs[1] = client.WholePods(ctx, c.Namespace, metav1.ListOptions{LabelSelector: c.Selector})
		}
	})
	if v.domain, v.domainErr = client.Whole(ctx, "computedomains", subject.Domain.Namespace, named(subject.Domain.Name)); len(v.domain) > 0 {
		v.domainUID = string(v.domain[0].GetUID())
		v.daemons, errs[2] = client.WholePods(ctx, metav1.NamespaceAll, labelled(kube.DomainLabel, v.domainUID))
	}
	reads.Wait()
	v.podsErr = cmp.Or(errs[:]...)
	v.daemons = seq.Filter(v.daemons, func(p cluster.WholePod) bool { return p.IsDaemon() && p.Node != subject.Node })
	v.controllers = seq.Filter(v.controllers, func(p cluster.WholePod) bool { return p.Is(kube.DriverController) })
	v.sort(onNode)
	v.choosePeer(peer)
	return v
}

// sort parts the target's pods into those to keep, and those whose very names are to be hidden.
func (v *view) sort(pods []cluster.WholePod) {
	v.hidden.Possible = slices.Clone(v.hidden.Possible)
	for _, p := range pods {
		isProbe := p.Owner == v.subject.Workload() && p.Labels["app.kubernetes.io/managed-by"] == kube.FieldManager
		if p.ServesDriver() || p.IsDaemon() || isProbe {
			v.onNode = append(v.onNode, p)
		} else if !slices.Contains(v.subject.Driver.Namespaces, p.Namespace) && p.Namespace != metav1.NamespaceSystem {
			v.hidden.Possible = append(append(v.hidden.Possible, p.Path()), distinctive(append(seq.Map(p.Claims, func(c kube.PodClaim) string { return c.Name }), p.Name))...)
		}
	}
	for _, p := range v.pods() {
		v.hidden.Possible = append(v.hidden.Possible, secretsOf(p.Object.Spec)...)
	}
}

func distinctive(names []string) []string {
	return seq.Filter(names, func(name string) bool { return len(name) >= redact.Distinctive })
}

// choosePeer takes the one that is named, or else one that is unwell, or else any.
func (v *view) choosePeer(name string) {
	v.peer = seq.Head(slices.Concat(
		seq.Filter(v.daemons, func(p cluster.WholePod) bool { return p.Node == name }),
		seq.Filter(v.daemons, func(p cluster.WholePod) bool { return !p.Ready }), v.daemons))
}

func (v *view) pods() []cluster.WholePod { return slices.Concat(v.onNode, v.controllers, v.daemons) }

// objects are those that the driver's maintainers ask for.
func (v *view) objects(when Moment) []reading {
	client, subject := v.site.Cluster, v.subject
	others := func(kind string, read func(context.Context) ([]unstructured.Unstructured, error)) reading {
		return func(ctx context.Context) Exhibit {
			objects, err := read(ctx)
			return valued(v.Recorder, when.path(kind), kubernetes, seq.Map(objects, v.plainObject), err)
		}
	}
	all := []reading{
		others("computedomains", func(context.Context) ([]unstructured.Unstructured, error) { return v.domain, v.domainErr }),
		func(context.Context) Exhibit {
			return valued(v.Recorder, when.path("pods"), kubernetes, seq.Map(v.pods(), v.plainPod), v.podsErr)
		},
	}
	if v.domainErr != nil {
		return all
	}
	return append(all,
		func(ctx context.Context) Exhibit {
			nodes, err := v.nodes(ctx)
			return valued(v.Recorder, when.path("nodes"), kubernetes, nodes, err)
		},
		func(ctx context.Context) Exhibit {
			sets, err := v.daemonSets(ctx)
			return valued(v.Recorder, when.path("daemonsets"), kubernetes, sets, err)
		},
		others("computedomaincliques", func(ctx context.Context) ([]unstructured.Unstructured, error) {
			return client.Whole(ctx, "computedomaincliques", subject.Driver.DaemonNamespace(), labelled(kube.DomainLabel, v.domainUID))
		}),
		others("resourceslices", func(ctx context.Context) ([]unstructured.Unstructured, error) {
			return client.Whole(ctx, "resourceslices", metav1.NamespaceAll, where(fields.Set{"spec.nodeName": subject.Node}))
		}),
		others("resourceclaims", v.claims))
}

// nodes has the target, even if it has left its clique.
func (v *view) nodes(ctx context.Context) (all []corev1.Node, _ error) {
	for _, which := range []metav1.ListOptions{labelled(kube.CliqueLabel, v.subject.Clique), named(v.subject.Node)} {
		if slices.ContainsFunc(all, func(n corev1.Node) bool { return n.Name == v.subject.Node }) {
			break
		}
		list, err := v.site.Cluster.Typed.CoreV1().Nodes().List(ctx, which)
		if err != nil {
			return all, err
		}
		all = append(all, seq.Map(list.Items, v.plainNode)...)
	}
	return all, nil
}

func (v *view) daemonSets(ctx context.Context) (all []appsv1.DaemonSet, _ error) {
	for _, p := range seq.Filter(v.onNode, func(p cluster.WholePod) bool { return p.Owner.Kind == kube.KindDaemonSet }) {
		list, err := v.site.Cluster.Typed.AppsV1().DaemonSets(p.Namespace).List(ctx, named(p.Owner.Name))
		if err != nil {
			return all, err
		}
		all = append(all, seq.Map(list.Items, v.plainDaemonSet)...)
	}
	return all, nil
}

func (v *view) claims(ctx context.Context) (all []unstructured.Unstructured, _ error) {
	for _, p := range v.onNode {
		for _, claim := range p.Claims {
			found, err := v.site.Cluster.Whole(ctx, "resourceclaims", p.Namespace, named(claim.Name))
			if all = append(all, found...); err != nil {
				return all, err
			}
		}
	}
	return all, nil
}

// Event is one of Kubernetes', in short.
type Event struct {
	Last    metav1.Time `json:"last"`
	Count   int32       `json:"count,omitempty"`
	Type    string      `json:"type"`
	About   string      `json:"about"`
	Reason  string      `json:"reason"`
	Message string      `json:"message"`
}

// KubernetesEventsPath is the exhibit of the Events.
const KubernetesEventsPath = "cluster/events.yaml"

const eventsKept = 300

// events are those about the target, the domain, and the pods that are kept with their owners.
func (v *view) events() []reading {
	about := []kube.Ref{{Kind: kube.KindNode, Namespace: metav1.NamespaceDefault, Name: v.subject.Node}, v.subject.Domain}
	for _, p := range slices.Concat(v.onNode, v.controllers, []cluster.WholePod{v.peer}) {
		about = seq.AppendNew(about, p.Ref, p.Owner)
	}
	return []reading{func(ctx context.Context) Exhibit {
		var all []Event
		err := v.domainErr
		for _, ref := range seq.Filter(about, func(r kube.Ref) bool { return r.Name != "" }) {
			var list *corev1.EventList
			if err == nil {
				list, err = v.site.Cluster.Typed.CoreV1().Events(ref.Namespace).List(ctx, where(fields.Set{"involvedObject.kind": ref.Kind, "involvedObject.name": ref.Name}))
			}
			if err != nil {
				break
			}
			for _, e := range list.Items {
				all = append(all, Event{cmp.Or(e.LastTimestamp, metav1.Time(e.EventTime)), e.Count, e.Type, ref.Kind + " " + ref.Name, e.Reason, v.text(e.Message)})
			}
		}
		slices.SortStableFunc(all, func(a, b Event) int { return a.Last.Compare(b.Last.Time) })
		e := valued(v.Recorder, KubernetesEventsPath, kubernetes, all[max(0, len(all)-eventsKept):], err)
		if len(all) > eventsKept && err == nil {
			e.Status = Truncated
		}
		return e
	}}
}
