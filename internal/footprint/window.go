package footprint

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/cluster"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/maintenance"
	"github.com/rejoin/rejoin/internal/phrase"
)

// Mark adds a window to each node that exists, and returns those nodes as it
// found them. Joined says that they came after the window opened.
func (w *Writer) Mark(ctx context.Context, window maintenance.Window, names []string, joined bool) ([]kube.Node, error) {
	found := make([]kube.Node, len(names))
	err := w.patchNodes(ctx, names, func(i int, p *nodePatch, m marking) error {
		found[i] = cluster.NodeOf(p.node)
		if m.indexOf(window.Holder) < 0 {
			before := maintenance.HealthOf(found[i])
			if joined {
				before = maintenance.Health{Joined: true}
			}
			m.Holds = append(m.Holds, Hold{Holder: window.Holder, Before: before})
		}
		if hold := &m.Holds[m.indexOf(window.Holder)]; hold.Expires.Before(window.Expires) {
			hold.Expires = window.Expires.UTC()
		}
		for _, mark := range window.Protection.Marks {
			p.place(&m, mark)
		}
		return p.record(m)
	})
	return slices.DeleteFunc(found, func(n kube.Node) bool { return n.Name == "" }), err
}

// Prolong keeps a window until its Expires at least. It returns the nodes on
// which the window, or any of its marks, has been lost.
func (w *Writer) Prolong(ctx context.Context, window maintenance.Window, names []string) (lost []string, err error) {
	// A little more than was asked for spares the next tray a write to every member.
	const slack = 10 * time.Minute
	lost = slices.Clone(names)
	err = w.patchNodes(ctx, names, func(i int, p *nodePatch, m marking) error {
		own := m.indexOf(window.Holder)
		if lost[i] = names[i]; own < 0 || slices.ContainsFunc(window.Protection.Marks, func(mark maintenance.Mark) bool { return !p.shows(mark) }) {
			return nil
		}
		if lost[i] = ""; m.Holds[own].Expires.After(window.Expires) {
			return nil
		}
		m.Holds[own].Expires = window.Expires.Add(slack).UTC()
		return p.record(m)
	})
	return slices.DeleteFunc(lost, func(name string) bool { return name == "" }), err
}

// Unmark takes a holder's window off every node that has it, whether or not
// its history remembers them.
func (w *Writer) Unmark(ctx context.Context, holder api.Holder) error {
	nodes, err := w.marked(ctx)
	if err != nil {
		return err
	}
	var names []string
	for _, n := range nodes {
		// By the text, so that a damaged annotation of ours is reported.
		if strings.Contains(n.Annotations[maintenance.WindowKey], holder.Token) {
			names = append(names, n.Name)
		}
	}
	return w.unmark(ctx, names, func(h Hold) bool { return h.Holder == holder })
}

// unmark removes the holds that are leaving. The last live one out restores the node.
func (w *Writer) unmark(ctx context.Context, names []string, leaving func(Hold) bool) error {
	return w.patchNodes(ctx, names, func(_ int, p *nodePatch, m marking) error {
		if !slices.ContainsFunc(m.Holds, leaving) {
			return nil
		}
		if m.Holds = slices.DeleteFunc(m.Holds, leaving); slices.ContainsFunc(m.Holds, func(h Hold) bool { return !h.Expired() }) {
			return p.record(m)
		}
		p.restore(m)
		return nil
	})
}

// patchNodes tries every node, and returns the first error.
func (w *Writer) patchNodes(ctx context.Context, names []string, edit func(i int, p *nodePatch, m marking) error) error {
	var group errgroup.Group
	group.SetLimit(8)
	for i, name := range names {
		group.Go(func() error {
			if err := w.patchNode(ctx, name, func(p *nodePatch, m marking) error { return edit(i, p, m) }); err != nil {
				return fmt.Errorf("the window marks of %s: %w", name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (w *Writer) marked(ctx context.Context) (all []kube.Node, err error) {
	nodes, err := w.typed.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: maintenance.WindowKey})
	if err != nil {
		return nil, err
	}
	for i := range nodes.Items {
		all = append(all, cluster.NodeOf(&nodes.Items[i]))
	}
	return all, nil
}

// Coverage sorts nodes into those that a holder's window covers and the rest.
func Coverage(nodes []kube.Node, holder api.Holder) (covered []maintenance.Covered, bare []string) {
	for _, n := range nodes {
		m, _ := readMarking(n.Name, n.Annotations) // a damaged one covers nothing
		if i := m.indexOf(holder); i >= 0 {
			covered = append(covered, maintenance.Covered{Node: n, Before: m.Holds[i].Before})
		} else {
			bare = append(bare, n.Name)
		}
	}
	return covered, bare
}

// Holders lists whose windows over a node have not expired.
func Holders(n kube.Node) (all []api.Holder) {
	m, _ := readMarking(n.Name, n.Annotations) // a damaged one covers nothing
	for _, hold := range m.Holds {
		if !hold.Expired() {
			all = append(all, hold.Holder)
		}
	}
	return all
}

// StaleWindows lists the windows that have expired, or whose holder is dead.
func (w *Writer) StaleWindows(ctx context.Context, dead func(api.Holder) bool) (all []Leftover, err error) {
	nodes, err := w.marked(ctx)
	if err != nil {
		return nil, err
	}
	var holders []api.Holder
	live, expires := map[api.Holder]bool{}, map[api.Holder]time.Time{}
	for _, n := range nodes {
		m, damaged := readMarking(n.Name, n.Annotations)
		if damaged != nil {
			all = append(all, Leftover{What: "the window marks on " + n.Name, Holder: api.Holder{Workflow: "unknown"}, Remove: func(context.Context) error { return damaged }})
		}
		for _, hold := range m.Holds {
			if _, known := live[hold.Holder]; !known {
				holders = append(holders, hold.Holder)
			}
			live[hold.Holder] = live[hold.Holder] || !hold.Expired()
			if hold.Expires.After(expires[hold.Holder]) {
				expires[hold.Holder] = hold.Expires
			}
		}
	}
	for _, holder := range holders {
		if !live[holder] || dead(holder) {
			covered, _ := Coverage(nodes, holder)
			// One that was prolonged meanwhile stays.
			window := w.staleWindow(holder, covered, func(h Hold) bool { return h.Holder == holder && (live[holder] || h.Expired()) })
			window.Expires = expires[holder]
			all = append(all, window)
		}
	}
	return all, nil
}

func (w *Writer) staleWindow(holder api.Holder, covered []maintenance.Covered, leaving func(Hold) bool) Leftover {
	var names, ailments []string
	for _, n := range covered {
		names = append(names, n.Name)
	}
	for _, ailment := range maintenance.Unhealthy(covered, false) {
		ailments = append(ailments, ailment.String())
	}
	what := "the window marks on " + phrase.List(names)
	if len(ailments) > 0 {
		what += " (" + phrase.List(ailments) + ")"
	}
	return Leftover{What: what, Holder: holder, Remove: func(ctx context.Context) error { return w.unmark(ctx, names, leaving) }}
}
