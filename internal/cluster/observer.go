package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/kube"
)

// Observer watches all that bears on one node's recovery, or a window's nodes.
// Once open it sends no request but to renew a watch. It has one reader.
type Observer struct {
	ctx     context.Context
	shared  *broadcasts
	updates *queue
	parts   []func(*kube.Snapshot) error
	pods    []kube.Pod // of the last view
}

// View is the cluster at one instant on this worker's clock.
type View struct {
	// Snapshot is valid until the next view, and only if Blind is nil.
	kube.Snapshot
	At time.Time
	// Blind says why some watch is not current.
	Blind error
}

// Observe opens the watches for a subject. They end with ctx.
func (c *Client) Observe(ctx context.Context, subject judge.Subject) (*Observer, error) {
	apis, err := c.Discover(ctx)
	if err != nil {
		return nil, err
	}
	members, err := c.memberSources(ctx, subject)
	if err != nil {
		return nil, err
	}
	o := &Observer{ctx: ctx, shared: &c.shared, updates: newQueue()}
	for _, nodes := range members {
		follow(o, nodes, func(s *kube.Snapshot) *[]kube.Node { return &s.Nodes })
	}
	follow(o, c.watchedPods().where(onNode(subject.Node)), func(s *kube.Snapshot) *[]kube.Pod { return &s.Pods })
	c.followDomain(o, apis, subject)
	c.followDriver(o, apis, subject)
	c.followElsewhere(o, subject)
	c.followEvents(o, subject)
	return o, nil
}

// Next waits for the next change that bears on the node, or for idle to pass
// without one. Other changes show in whichever view comes next.
func (o *Observer) Next(idle time.Duration) View {
	timeout := time.After(idle)
	for {
		for u, ok := o.updates.pop(); ok; u, ok = o.updates.pop() {
			if u.apply(); u.about == "" || o.mentions(u.about) {
				return o.view(u.at)
			}
		}
		select {
		case <-o.updates.pushed:
		case <-timeout:
			o.updates.push(update{apply: func() {}})
		case <-o.ctx.Done():
			return View{At: time.Now(), Blind: o.ctx.Err()}
		}
	}
}

func (o *Observer) view(at time.Time) View {
	view := View{At: at}
	for _, part := range o.parts {
		if err := part(&view.Snapshot); err != nil && (view.Blind == nil || errors.Is(view.Blind, errNotListed)) {
			view.Blind = err
		}
	}
	o.pods = view.Pods
	return view
}

// mentions reports whether a pod on the node leads to an object. A stage can
// turn on no other object of a whole namespace.
func (o *Observer) mentions(name string) bool {
	return slices.ContainsFunc(o.pods, func(p kube.Pod) bool {
		return p.Name == name || p.Owner.Name == name || p.Labels[kube.DomainLabel] == name ||
			slices.ContainsFunc(p.Claims, func(c kube.PodClaim) bool { return c.Name == name || c.Template == name })
	})
}

// follow opens a watch of the observer's own.
func follow[T any](o *Observer, s source[T], field func(*kube.Snapshot) *[]T) {
	f := feed[T]{s, replicate(o, field, func(T) string { return "" })}
	go f.run(o.ctx)
}

// followAll follows a whole namespace, which in a campaign holds every rack's
// objects. About gives the name by which a pod would mention one.
func followAll[T any](o *Observer, namespace string, s source[T], field func(*kube.Snapshot) *[]T, about func(T) string) {
	share(o.ctx, o.shared, namespace, s, replicate(o, field, about))
}

// replicate adds a part to the observer's snapshots, and returns the way to change it.
func replicate[T any](o *Observer, field func(*kube.Snapshot) *[]T, about func(T) string) func(change[T]) {
	r := &replica[T]{broken: errNotListed}
	o.parts = append(o.parts, func(snapshot *kube.Snapshot) error {
		if into := field(snapshot); *into == nil {
			*into = slices.Clip(r.values)
		} else {
			*into = append(*into, r.values...)
		}
		return r.broken
	})
	return func(c change[T]) {
		u := update{apply: func() { c.apply(r) }}
		if c.item != nil {
			u.about = about(*c.item)
		}
		o.updates.push(u)
	}
}

func (c *Client) nodes() source[kube.Node] { return sourceOf(c.Typed.CoreV1().Nodes(), convertNode) }

// Pods reads a node's pods afresh.
func (c *Client) Pods(ctx context.Context, node string) ([]kube.Pod, error) {
	return c.podsOn(node).all(ctx)
}

func (c *Client) podsOn(node string) source[kube.Pod] {
	return c.pods().where(onNode(node))
}

func onNode(name string) fields.Set { return fields.Set{"spec.nodeName": name} }

func (c *Client) pods() source[kube.Pod] {
	return sourceOf(c.Typed.CoreV1().Pods(metav1.NamespaceAll), convertPod)
}

func (c *Client) watchedPods() source[kube.Pod] {
	return sourceOf(c.Typed.CoreV1().Pods(metav1.NamespaceAll), convertWatchedPod)
}

func cliqueSelector(clique string) string { return labels.Set{kube.CliqueLabel: clique}.String() }

// memberSources selects the peers by host name, in one watch. The clique label
// would not do: it is under test, and a peer that lost it would drop from view.
func (c *Client) memberSources(ctx context.Context, subject judge.Subject) ([]source[kube.Node], error) {
	clique, err := c.nodes().labelled(cliqueSelector(subject.Clique)).all(ctx)
	if err != nil {
		return nil, err
	}
	var sources []source[kube.Node]
	var hostnames []string
	for _, name := range subject.Members {
		i := slices.IndexFunc(clique, func(n kube.Node) bool { return n.Name == name })
		if name == subject.Node || i < 0 || clique[i].Labels[kube.HostnameLabel] == "" {
			sources = append(sources, c.nodes().named(name))
		} else {
			hostnames = append(hostnames, clique[i].Labels[kube.HostnameLabel])
		}
	}
	if len(hostnames) == 0 {
		return sources, nil
	}
	peers, err := labels.NewRequirement(kube.HostnameLabel, selection.In, hostnames)
	if err != nil {
		return nil, err
	}
	return append(sources, c.nodes().labelled(peers.String())), nil
}

// followDomain watches the workload's whole namespace, since a domain may be
// rebuilt under another name.
func (c *Client) followDomain(o *Observer, apis APIs, subject judge.Subject) {
	namespace := subject.Domain.Namespace
	followAll(o, namespace, c.domains(namespace),
		func(s *kube.Snapshot) *[]kube.Domain { return &s.Domains }, func(d kube.Domain) string { return d.UID })
	followAll(o, namespace, c.claims(apis, namespace),
		func(s *kube.Snapshot) *[]kube.Claim { return &s.Claims }, func(c kube.Claim) string { return c.Name })
	followAll(o, namespace, untyped(c, apis.dra("resourceclaimtemplates"), namespace, convertTemplate),
		func(s *kube.Snapshot) *[]kube.Meta { return &s.Templates }, func(t kube.Meta) string { return t.Name })
	for _, owner := range subject.Owners {
		if !owner.Builtin() || owner.Kind == kube.KindDaemonSet { // those are all followed
			continue
		}
		owners := c.controllers(owner.Kind, namespace)
		if owner == subject.Workload() {
			owners = owners.named(owner.Name)
		}
		follow(o, owners, controllersOf)
	}
}

func controllersOf(s *kube.Snapshot) *[]kube.Controller { return &s.Controllers }

func (c *Client) followDriver(o *Observer, apis APIs, subject judge.Subject) {
	follow(o, c.slices(apis).where(onNode(subject.Node)), func(s *kube.Snapshot) *[]kube.Slice { return &s.Slices })
	if apis.Cliques {
		namespace := cmp.Or(subject.Driver.DaemonNamespace(), subject.Driver.Namespace)
		followAll(o, namespace, untyped(c, cliqueResource, namespace, convertClique),
			func(s *kube.Snapshot) *[]kube.Clique { return &s.Cliques }, domainOf)
	}
	if apis.Features {
		// NFD takes a node's labels from every NodeFeature that names it in this way.
		features := untyped(c, featureResource, metav1.NamespaceAll, convertFeature)
		if len(validation.IsValidLabelValue(subject.Node)) == 0 {
			features = features.labelled(labels.Set{"nfd.node.kubernetes.io/node-name": subject.Node}.String())
		} else {
			features = features.named("nvidia-features-for-" + subject.Node)
		}
		follow(o, features, func(s *kube.Snapshot) *[]kube.Feature { return &s.Features })
	}
	// The node's agents may come from any namespace, and a domain's daemons have a DaemonSet that is made along with it.
	followAll(o, metav1.NamespaceAll, c.controllers(kube.KindDaemonSet, metav1.NamespaceAll), controllersOf, func(d kube.Controller) string { return d.Name })
	for _, ref := range subject.Driver.Controllers {
		if ref.Kind != kube.KindDaemonSet {
			follow(o, c.controllers(ref.Kind, ref.Namespace).named(ref.Name), controllersOf)
		}
	}
}

// followElsewhere watches the pods away from the node that its recovery depends on.
func (c *Client) followElsewhere(o *Observer, subject judge.Subject) {
	elsewhere := func(s *kube.Snapshot) *[]kube.Pod { return &s.Elsewhere }
	drivers := c.watchedPods().without(func(p kube.Pod) bool { return !p.ServesDriver() && !p.Is(kube.DomainDaemon) })
	for _, member := range subject.Members {
		if member != subject.Node {
			follow(o, drivers.where(onNode(member)), elsewhere)
		}
	}
	for _, central := range subject.Driver.Central {
		follow(o, sourceOf(c.Typed.CoreV1().Pods(central.Namespace), func(pod *corev1.Pod) kube.Pod {
			p := convertWatchedPod(pod)
			if p.Owner.Kind == kube.KindReplicaSet && strings.HasPrefix(p.Owner.Name, central.Name+"-") {
				p.Owner = central.Ref // a ReplicaSet only does as its Deployment says
			}
			return p
		}).labelled(central.Selector).without(func(p kube.Pod) bool { return p.Owner.Builtin() && p.Owner != central.Ref }), elsewhere)
	}
}

// domainOf reads the UID of a clique's domain from its name.
func domainOf(clique kube.Clique) string {
	uid, _, _ := strings.Cut(clique.Name, ".")
	return uid
}

func (c *Client) followEvents(o *Observer, subject judge.Subject) {
	events := func(namespace string, about fields.Set) source[kube.Event] {
		return sourceOf(c.Typed.CoreV1().Events(namespace), convertEvent).where(about)
	}
	eventsOf := func(s *kube.Snapshot) *[]kube.Event { return &s.Events }
	follow(o, events(metav1.NamespaceDefault, fields.Set{"involvedObject.name": subject.Node, "reason": "Rebooted"}), eventsOf)
	namespaces := append([]string{subject.Domain.Namespace}, subject.Driver.Namespaces...)
	slices.Sort(namespaces)
	for _, namespace := range slices.Compact(namespaces) {
		warnings := events(namespace, fields.Set{"type": "Warning"})
		followAll(o, namespace, warnings, eventsOf, func(e kube.Event) string { return e.About.Name })
	}
}
