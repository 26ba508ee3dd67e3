package site

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/seq"
)

// heartbeats remembers each Lease that this worker has read. The renewals that
// end one tray's test then also show the members alive for the next one's reset.
type heartbeats struct {
	mu     sync.Mutex
	byNode map[string]heard
}

type heard struct {
	kube.Heartbeat
	ended time.Time // its last read
}

func (h *heartbeats) of(nodes []string) map[string]kube.Heartbeat {
	h.mu.Lock()
	defer h.mu.Unlock()
	known := map[string]kube.Heartbeat{}
	for _, node := range nodes {
		known[node] = h.byNode[node].Heartbeat
	}
	return known
}

func (h *heartbeats) note(node string, lease kube.Lease, began, ended time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byNode == nil {
		h.byNode = map[string]heard{}
	}
	// Of two reads that overlap, the one that ends later may show the older Lease.
	// In any other read, a Lease only looks older because a clock was set back.
	if was := h.byNode[node]; began.After(was.ReadAt) && (began.After(was.ended) || !lease.Precedes(was.Lease)) {
		h.byNode[node] = heard{was.Read(lease, began, ended), ended}
	}
}

// readLeases reads those that are due.
func (s *Site) readLeases(ctx context.Context, nodes []string, due func(kube.Heartbeat) bool) (map[string]kube.Heartbeat, error) {
	var group errgroup.Group
	group.SetLimit(8)
	for node, h := range s.heartbeats.of(nodes) {
		if !due(h) {
			continue
		}
		group.Go(func() error {
			began := time.Now().Round(0) // without its monotonic part, a time includes a machine's sleep
			lease, err := s.Cluster.Lease(ctx, node)
			if err == nil {
				s.heartbeats.note(node, lease, began, time.Now().Round(0))
			}
			return err
		})
	}
	err := group.Wait()
	return s.heartbeats.of(nodes), err
}

// Heartbeats is for a caller that waits until some nodes have renewed their
// Leases after a time. However often it asks, a Lease is read only when that may tell.
func (s *Site) Heartbeats(ctx context.Context, nodes []string, after time.Time) (map[string]kube.Heartbeat, error) {
	return s.readLeases(ctx, nodes, func(h kube.Heartbeat) bool {
		return h.After.Before(after) && (h.ReadAt.Before(after) || time.Now().After(h.NextRead()))
	})
}

// Silent waits until none of the nodes has missed a heartbeat, and then returns
// nothing. Once that is hopeless, it names the silent.
func (s *Site) Silent(ctx context.Context, nodes []string) ([]string, error) {
	for began := time.Now(); ; {
		beats, err := s.readLeases(ctx, nodes, func(h kube.Heartbeat) bool { return !h.Fresh(time.Now()) && time.Now().After(h.NextRead()) })
		silent := seq.Filter(nodes, func(node string) bool { return !beats[node].Fresh(time.Now()) })
		hopeless := slices.ContainsFunc(silent, func(node string) bool { return beats[node].Hopeless(began) })
		if err != nil || len(silent) == 0 || hopeless {
			return silent, err
		}
		if err := Sleep(ctx, 50*time.Millisecond); err != nil {
			return silent, err
		}
	}
}

// Listen learns the nodes' heartbeats during some other wait, which shortens a later [Site.Silent].
func (s *Site) Listen(ctx context.Context, nodes []string) {
	_, _ = s.Silent(ctx, nodes) // whoever relies on the answer asks again
}
