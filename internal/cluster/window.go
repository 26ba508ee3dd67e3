package cluster

import (
	"context"
	"regexp"

	corev1 "k8s.io/api/core/v1"

	"github.com/rejoin/rejoin/internal/kube"
)

func (c *Client) nodesAround(s kube.Scope) source[kube.Node] {
	if len(s.Names) == 1 {
		return c.nodes().named(s.Names[0])
	}
	return c.nodes().labelled(s.Selector)
}

// NodesIn reads the nodes of a scope. The zero scope has them all.
func (c *Client) NodesIn(ctx context.Context, s kube.Scope) ([]kube.Node, error) {
	nodes, err := c.nodesAround(s).all(ctx)
	return s.Pick(nodes), err
}

// ObserveNodes opens a watch, which may show more nodes than the scope has.
// Another shows the pods of a selector, if there is one and this client may
// watch pods. They end with ctx.
func (c *Client) ObserveNodes(ctx context.Context, s kube.Scope, pods string) *Observer {
	o := &Observer{ctx: ctx, shared: &c.shared, updates: newQueue()}
	follow(o, c.nodesAround(s), func(s *kube.Snapshot) *[]kube.Node { return &s.Nodes })
	may := func(verb string) bool {
		allowed, unknown := c.may(ctx, Permission{Verb: verb, GroupResource: corev1.Resource("pods")})
		return allowed || unknown != nil // the watch itself will tell
	}
	if pods != "" && may("list") && may("watch") {
		follow(o, c.pods().labelled(pods), func(s *kube.Snapshot) *[]kube.Pod { return &s.Pods })
	}
	return o
}

// NodeOf is how a Node reads as a plain value.
func NodeOf(node *corev1.Node) kube.Node { return convertNode(node) }

var errorCode = regexp.MustCompile(`ErrorCode:\s?([\w.-]+)`)

// healthChecks picks out NVSentinel's conditions by their reasons, since their
// types are the monitors' to choose. True is faulty.
func healthChecks(node *corev1.Node) (all []kube.HealthCheck) {
	for _, c := range node.Status.Conditions {
		name := string(c.Type)
		if c.Reason != name+"IsHealthy" && c.Reason != name+"IsNotHealthy" {
			continue
		}
		check := kube.HealthCheck{Name: name, Faulty: c.Status == corev1.ConditionTrue, At: c.LastHeartbeatTime.Time}
		if check.Faulty {
			for _, match := range errorCode.FindAllStringSubmatch(c.Message, 20) {
				check.Codes = append(check.Codes, match[1])
			}
		}
		all = append(all, check)
	}
	return all
}
