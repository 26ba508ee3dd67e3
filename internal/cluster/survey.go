package cluster

import (
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/seq"
)

// SurveyAll reads the whole cluster, in a fixed number of requests.
func (c *Client) SurveyAll(ctx context.Context) (kube.Survey, error) {
	return c.survey(ctx, func(r *reading) {
		r.nodes(c.nodes())
		r.pods(c.pods())
		r.claims(metav1.NamespaceAll)
		r.domains()
		r.driver()
		r.budgets()
	}, func(r *reading) {
		if slices.ContainsFunc(slices.Concat(slices.Collect(maps.Values(r.Cliques))...), r.hidesDriver) {
			r.sliceDrivers(c.slices(r.apis))
		}
		r.channels(fields.Set{}, slices.Collect(maps.Keys(r.Nodes))...)
	})
}

// SurveyNode reads what decides one run. It takes in every node, to see
// whether another shares the target's system UUID, but only the members' pods.
func (c *Client) SurveyNode(ctx context.Context, request api.NodeRequest) (kube.Survey, error) {
	return c.survey(ctx, func(r *reading) {
		r.nodes(c.nodes())
		r.domains()
		r.driver()
	}, func(r *reading) {
		r.podsOn(r.Members(request))
		r.gpuDrivers(r.Members(request))
		r.channelsOn(r.Members(request))
		r.budgets()
	}, func(r *reading) {
		r.claimsInUse(gate.Exemption{})
	})
}

// SurveyTray reads a node's clique and driver, but nothing of its tenants.
func (c *Client) SurveyTray(ctx context.Context, node, clique string, members []string) (kube.Survey, error) {
	return c.survey(ctx, func(r *reading) {
		r.nodes(c.nodes().labelled(cliqueSelector(clique)))
		r.pods(c.podsOn(node))
		r.driver()
	}, func(r *reading) {
		r.missingNodes(append([]string{node}, members...))
		r.gpuDrivers(r.Cliques[clique])
	})
}

// SurveyMembers reads what may have changed since a run's plan.
func (c *Client) SurveyMembers(ctx context.Context, subject judge.Subject, exemption gate.Exemption) (kube.Survey, error) {
	return c.survey(ctx, func(r *reading) {
		r.nodes(c.nodes().labelled(cliqueSelector(subject.Clique)))
		r.podsOn(subject.Members)
		r.driver()
		r.domains()
		r.budgets()
	}, func(r *reading) {
		r.missingNodes(subject.Members)
		r.gpuDrivers(subject.Members)
		r.claimsInUse(exemption)
	})
}

// SurveyClique reads what decides whether a rack can take a clique now. Trays
// are nodes to read even if they have left it.
func (c *Client) SurveyClique(ctx context.Context, clique string, trays []string, exemption gate.Exemption) (kube.Survey, error) {
	return c.survey(ctx, func(r *reading) {
		r.nodes(c.nodes().labelled(cliqueSelector(clique)))
		r.domains()
		r.driver()
		r.budgets()
	}, func(r *reading) {
		r.podsOn(r.Cliques[clique])
		r.gpuDrivers(r.Cliques[clique])
		r.channelsOn(r.Cliques[clique])
		r.missingNodes(trays)
	}, func(r *reading) {
		r.claimsInUse(exemption)
	})
}

// A reading fills a survey in rounds. A round plans its reads from what the
// rounds before it found; the reads then run side by side.
type reading struct {
	kube.Survey
	client *Client
	apis   APIs
	reads  []func(context.Context) error
	mu     sync.Mutex
}

func (c *Client) survey(ctx context.Context, rounds ...func(*reading)) (kube.Survey, error) {
	apis, err := c.Discover(ctx)
	if err != nil {
		return kube.Survey{}, err
	}
	r := &reading{client: c, apis: apis, Survey: kube.Survey{
		ServesDomains: apis.Domains && apis.Resource != "",
		Nodes:         map[string]kube.Node{},
		Cliques:       map[string][]string{},
		Pods:          map[string][]kube.Pod{},
		Claims:        map[kube.Ref]kube.Claim{},
		Domains:       map[string]kube.Domain{},
		Channels:      map[string]bool{},
	}}
	for _, plan := range rounds {
		r.reads = nil
		plan(r)
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(8)
		for _, read := range r.reads {
			group.Go(func() error { return read(ctx) })
		}
		if err := group.Wait(); err != nil {
			return kube.Survey{}, err
		}
	}
	for _, names := range r.Cliques {
		slices.Sort(names)
	}
	return r.Survey, nil
}

func gather[T any](r *reading, s source[T], keep func(T)) {
	r.reads = append(r.reads, func(ctx context.Context) error {
		items, err := s.all(ctx)
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, item := range items {
			keep(item)
		}
		return err
	})
}

func (r *reading) nodes(s source[kube.Node]) {
	gather(r, s, func(n kube.Node) {
		if _, known := r.Nodes[n.Name]; !known && n.Clique() != "" {
			r.Cliques[n.Clique()] = append(r.Cliques[n.Clique()], n.Name)
		}
		r.Nodes[n.Name] = n
	})
}

func (r *reading) missingNodes(names []string) {
	for _, name := range names {
		if _, known := r.Nodes[name]; !known {
			r.nodes(r.client.nodes().named(name))
		}
	}
}

func (r *reading) hidesDriver(node string) bool {
	n, known := r.Nodes[node]
	return known && n.GPUDriver() == ""
}

// gpuDrivers asks the ResourceSlices of the nodes whose labels do not tell.
func (r *reading) gpuDrivers(nodes []string) {
	for _, node := range seq.Filter(nodes, r.hidesDriver) {
		r.sliceDrivers(r.client.slices(r.apis).where(onNode(node)))
	}
}

// sliceDrivers may be refused to a role that only reboots, which has no use for the version.
func (r *reading) sliceDrivers(s source[kube.Slice]) {
	if r.apis.Resource == "" {
		return
	}
	gather(r, s, func(slice kube.Slice) {
		if n, known := r.Nodes[slice.Node]; known && slice.GPUDriver != "" {
			n.SliceDriver = slice.GPUDriver
			r.Nodes[n.Name] = n
		}
	})
	read := r.reads[len(r.reads)-1]
	r.reads[len(r.reads)-1] = func(ctx context.Context) error { return unlessForbidden(read(ctx)) }
}

func (r *reading) channelsOn(nodes []string) {
	for _, node := range nodes {
		r.channels(onNode(node), node)
	}
}

// channels reads the slices that some nodes would have theirs among. It too
// may be refused to a role that only reboots.
func (r *reading) channels(among fields.Set, nodes ...string) {
	if !r.ServesDomains {
		return
	}
	among["spec.driver"] = kube.DomainDriver
	r.reads = append(r.reads, func(ctx context.Context) error {
		found, err := r.client.slices(r.apis).where(among).all(ctx)
		if err != nil {
			return unlessForbidden(err)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, node := range nodes {
			r.Channels[node] = false
		}
		for _, slice := range found {
			r.Channels[slice.Node] = r.Channels[slice.Node] || slice.Devices > 0
		}
		return nil
	})
}

func (r *reading) pods(s source[kube.Pod]) {
	gather(r, s, func(p kube.Pod) { r.Pods[p.Node] = append(r.Pods[p.Node], p) })
}

func (r *reading) podsOn(nodes []string) {
	for _, node := range nodes {
		r.pods(r.client.podsOn(node))
	}
}

func (r *reading) claims(namespace string) {
	if r.apis.Resource != "" {
		gather(r, r.client.claims(r.apis, namespace), func(c kube.Claim) { r.Claims[c.Ref] = c })
	}
}

func (r *reading) claimsInUse(exemption gate.Exemption) {
	listed := map[string]bool{}
	for _, pods := range r.Pods {
		for _, p := range pods {
			if len(p.Claims) > 0 && !exemption.Harmless(p) && !listed[p.Namespace] {
				listed[p.Namespace] = true
				r.claims(p.Namespace)
			}
		}
	}
}

func (r *reading) domains() {
	if r.apis.Domains {
		gather(r, r.client.domains(metav1.NamespaceAll), func(d kube.Domain) { r.Domains[d.UID] = d })
	}
}

func (r *reading) driver() {
	gather(r, r.client.controllers(kube.KindDeployment, metav1.NamespaceAll), func(c kube.Controller) {
		if c.ServesAllNodes() {
			r.Controllers = append(r.Controllers, c)
		}
	})
}

func (r *reading) budgets() {
	gather(r, sourceOf(r.client.Typed.PolicyV1().PodDisruptionBudgets(metav1.NamespaceAll), spentBudget), func(b *kube.Budget) {
		if b != nil {
			r.Budgets = append(r.Budgets, *b)
		}
	})
}

// spentBudget returns nil for a budget that has room.
func spentBudget(pdb *policyv1.PodDisruptionBudget) *kube.Budget {
	if pdb.Status.DisruptionsAllowed > 0 {
		return nil
	}
	selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector)
	if err != nil {
		selector = labels.Everything()
	}
	return &kube.Budget{Ref: meta("PodDisruptionBudget", pdb).Ref, Selects: func(pod map[string]string) bool { return selector.Matches(labels.Set(pod)) }}
}
