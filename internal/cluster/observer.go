package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/rejoin/rejoin/internal/judge"
)

// Observer watches all that bears on one node's recovery, and nothing else.
// Once open it sends no request but to renew a watch. It has one reader.
type Observer struct {
	ctx     context.Context
	updates chan update
	parts   []func(*judge.Snapshot) error
}

type update struct {
	at    time.Time
	apply func()
}

// View is the cluster at one instant on this worker's clock.
type View struct {
	// Snapshot is valid until the next view, and only if Blind is nil.
	judge.Snapshot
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
	o := &Observer{ctx: ctx, updates: make(chan update, 1024)}
	for _, nodes := range members {
		follow(o, nodes, func(s *judge.Snapshot) *[]judge.Node { return &s.Nodes })
	}
	follow(o, c.podsOn(subject.Node), func(s *judge.Snapshot) *[]judge.Pod { return &s.Pods })
	c.followDomain(o, apis, subject)
	c.followDriver(o, apis, subject)
	c.followEvents(o, subject)
	return o, nil
}

// Next waits for the next change, or for idle to pass without one.
func (o *Observer) Next(idle time.Duration) View {
	var u update
	select {
	case u = <-o.updates:
	case <-o.ctx.Done():
		return View{At: time.Now(), Blind: o.ctx.Err()}
	case <-time.After(idle):
		u = update{time.Now(), func() {}}
		if len(o.updates) > 0 {
			u = <-o.updates
		}
	}
	u.apply()
	view := View{At: u.at}
	for _, part := range o.parts {
		if err := part(&view.Snapshot); err != nil && (view.Blind == nil || errors.Is(view.Blind, errNotListed)) {
			view.Blind = err
		}
	}
	return view
}

func follow[T any](o *Observer, s source[T], field func(*judge.Snapshot) *[]T) {
	f := &feed[T]{source: s, broken: errNotListed, send: func(apply func()) {
		select {
		case o.updates <- update{time.Now(), apply}:
		case <-o.ctx.Done():
		}
	}}
	o.parts = append(o.parts, func(snapshot *judge.Snapshot) error {
		if into := field(snapshot); *into == nil {
			*into = slices.Clip(f.values)
		} else {
			*into = append(*into, f.values...)
		}
		return f.broken
	})
	go f.run(o.ctx)
}

func (c *Client) nodes() source[judge.Node] { return sourceOf(c.Typed.CoreV1().Nodes(), convertNode) }

func (c *Client) podsOn(node string) source[judge.Pod] {
	return c.pods().where(fields.Set{"spec.nodeName": node})
}

func (c *Client) pods() source[judge.Pod] {
	return sourceOf(c.Typed.CoreV1().Pods(metav1.NamespaceAll), convertPod)
}

func cliqueSelector(clique string) string { return labels.Set{judge.CliqueLabel: clique}.String() }

// memberSources selects the peers by host name, in one watch. The clique label
// would not do: it is under test, and a peer that lost it would drop from view.
func (c *Client) memberSources(ctx context.Context, subject judge.Subject) ([]source[judge.Node], error) {
	clique, err := c.nodes().labelled(cliqueSelector(subject.Clique)).all(ctx)
	if err != nil {
		return nil, err
	}
	var sources []source[judge.Node]
	var hostnames []string
	for _, name := range subject.Members {
		i := slices.IndexFunc(clique, func(n judge.Node) bool { return n.Name == name })
		if name == subject.Node || i < 0 || clique[i].Labels[judge.HostnameLabel] == "" {
			sources = append(sources, c.nodes().named(name))
		} else {
			hostnames = append(hostnames, clique[i].Labels[judge.HostnameLabel])
		}
	}
	if len(hostnames) == 0 {
		return sources, nil
	}
	peers, err := labels.NewRequirement(judge.HostnameLabel, selection.In, hostnames)
	if err != nil {
		return nil, err
	}
	return append(sources, c.nodes().labelled(peers.String())), nil
}

// followDomain watches the workload's whole namespace, since a domain may be
// rebuilt under another name.
func (c *Client) followDomain(o *Observer, apis APIs, subject judge.Subject) {
	namespace := subject.Domain.Namespace
	follow(o, c.domains(namespace), func(s *judge.Snapshot) *[]judge.Domain { return &s.Domains })
	follow(o, c.claims(apis, namespace), func(s *judge.Snapshot) *[]judge.Claim { return &s.Claims })
	follow(o, untyped(c, apis.dra("resourceclaimtemplates"), namespace, convertTemplate), func(s *judge.Snapshot) *[]judge.Meta { return &s.Templates })
	for _, owner := range subject.Owners {
		if !owner.Builtin() {
			continue
		}
		owners := c.controllers(owner.Kind, namespace)
		if owner == subject.Workload() {
			owners = owners.named(owner.Name)
		}
		follow(o, owners, controllersOf)
	}
}

func controllersOf(s *judge.Snapshot) *[]judge.Controller { return &s.Controllers }

func (c *Client) followDriver(o *Observer, apis APIs, subject judge.Subject) {
	published := untyped(c, apis.dra("resourceslices"), metav1.NamespaceAll, convertSlice)
	follow(o, published.where(fields.Set{"spec.nodeName": subject.Node}), func(s *judge.Snapshot) *[]judge.Slice { return &s.Slices })
	if apis.Cliques {
		follow(o, untyped(c, cliqueResource, subject.Driver.Namespace, convertClique), func(s *judge.Snapshot) *[]judge.Clique { return &s.Cliques })
	}
	if apis.Features && subject.Driver.Indirect {
		features := untyped(c, featureResource, metav1.NamespaceAll, convertFeature)
		follow(o, features.named("nvidia-features-for-"+subject.Node), func(s *judge.Snapshot) *[]judge.Feature { return &s.Features })
	}
	// A domain's daemons have a DaemonSet of their own, made along with it.
	for _, namespace := range subject.Driver.Namespaces {
		follow(o, c.controllers(judge.KindDaemonSet, namespace), controllersOf)
	}
	for _, ref := range subject.Driver.Controllers {
		if ref.Kind != judge.KindDaemonSet {
			follow(o, c.controllers(ref.Kind, ref.Namespace).named(ref.Name), controllersOf)
		}
	}
}

func (c *Client) followEvents(o *Observer, subject judge.Subject) {
	events := func(namespace string, about fields.Set) {
		follow(o, sourceOf(c.Typed.CoreV1().Events(namespace), convertEvent).where(about), func(s *judge.Snapshot) *[]judge.Event { return &s.Events })
	}
	events(metav1.NamespaceDefault, fields.Set{"involvedObject.name": subject.Node, "reason": "Rebooted"})
	namespaces := append([]string{subject.Domain.Namespace}, subject.Driver.Namespaces...)
	slices.Sort(namespaces)
	for _, namespace := range slices.Compact(namespaces) {
		events(namespace, fields.Set{"type": "Warning", "involvedObject.kind": judge.KindPod})
	}
}
