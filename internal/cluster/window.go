package cluster

import (
	"context"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rejoin/rejoin/internal/judge"
)

// Scope chooses nodes by name or, if it has none, by a label selector.
type Scope struct {
	Names    []string `json:"names,omitempty"`
	Selector string   `json:"selector,omitempty"`
}

// Pick keeps those of a reading of the scope that are in it.
func (s Scope) Pick(nodes []judge.Node) []judge.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n judge.Node) bool { return len(s.Names) > 0 && !slices.Contains(s.Names, n.Name) })
}

func (c *Client) nodesAround(s Scope) source[judge.Node] {
	if len(s.Names) == 1 {
		return c.nodes().named(s.Names[0])
	}
	return c.nodes().labelled(s.Selector)
}

// NodesIn reads the nodes of a scope. The zero scope has them all.
func (c *Client) NodesIn(ctx context.Context, s Scope) ([]judge.Node, error) {
	nodes, err := c.nodesAround(s).all(ctx)
	return s.Pick(nodes), err
}

// ObserveNodes opens one watch, which may show more nodes than the scope has.
// It ends with ctx.
func (c *Client) ObserveNodes(ctx context.Context, s Scope) *Observer {
	o := &Observer{ctx: ctx, shared: &c.shared, updates: newQueue()}
	follow(o, c.nodesAround(s), func(s *judge.Snapshot) *[]judge.Node { return &s.Nodes })
	return o
}

// NodeOf is how a Node reads to package judge.
func NodeOf(node *corev1.Node) judge.Node { return convertNode(node) }

var errorCode = regexp.MustCompile(`ErrorCode:\s?([\w.-]+)`)

// healthChecks picks out NVSentinel's conditions by their reasons, since their
// types are the monitors' to choose. True is faulty.
func healthChecks(node *corev1.Node) (all []judge.Check) {
	for _, c := range node.Status.Conditions {
		name := string(c.Type)
		if c.Reason != name+"IsHealthy" && c.Reason != name+"IsNotHealthy" {
			continue
		}
		check := judge.Check{Name: name, Faulty: c.Status == corev1.ConditionTrue, At: c.LastHeartbeatTime.Time}
		if check.Faulty {
			for _, match := range errorCode.FindAllStringSubmatch(c.Message, 20) {
				check.Codes = append(check.Codes, match[1])
			}
		}
		all = append(all, check)
	}
	return all
}
