package footprint

import (
	"context"
	"errors"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rejoin/rejoin/internal/fleet"
	"github.com/rejoin/rejoin/internal/gate"
)

// A node's attempts share the Lease of its reboot record, so they need no
// further permission, and one read shows both.
const attemptsKey = "rejoin/attempts"

type nodeAttempts struct {
	Node     string          `json:"node"`
	Attempts []fleet.Attempt `json:"attempts"`
}

// AddAttempt enters an attempt in a node's history, unless it is there.
func (w *Writer) AddAttempt(ctx context.Context, node, clique string, attempt fleet.Attempt) error {
	return w.swap(ctx, recordName(node), func(lease *coordinationv1.Lease) (bool, error) {
		// A damaged history starts again here. That is safe, since the newest attempt decides.
		known, _ := annotation[nodeAttempts](lease, attemptsKey)
		history := fleet.History{Attempts: known.Attempts}.With(attempt)
		if lease.Labels[kindLabel] == "" {
			mark(&lease.ObjectMeta, recordKind, clique)
		}
		return len(history.Attempts) > len(known.Attempts), annotate(&lease.ObjectMeta, attemptsKey, nodeAttempts{node, history.Short()})
	})
}

// History reads one node's.
func (w *Writer) History(ctx context.Context, node string) (fleet.History, error) {
	lease, err := w.leases().Get(ctx, recordName(node), metav1.GetOptions{})
	if err != nil {
		return fleet.History{}, ignore(err, apierrors.IsNotFound)
	}
	_, history := readHistory(lease)
	return history, nil
}

// Histories reads every node's, a page at a time.
func (w *Writer) Histories(ctx context.Context) (map[string]fleet.History, error) {
	all, options := map[string]fleet.History{}, ofKind(recordKind)
	for options.Limit = 500; ; {
		page, err := w.leases().List(ctx, options)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			node, history := readHistory(&page.Items[i])
			all[node] = history
		}
		if options.Continue = page.Continue; options.Continue == "" {
			return all, nil
		}
	}
}

// readHistory takes a damaged record for a reboot of unknown outcome, so that
// it certifies nothing and hides no other node.
func readHistory(lease *coordinationv1.Lease) (node string, h fleet.History) {
	known, badAttempts := annotation[nodeAttempts](lease, attemptsKey)
	entries, badEntries := annotation[[]gate.Reboot](lease, rebootsKey)
	if errors.Join(badAttempts, badEntries) != nil {
		return strings.TrimPrefix(lease.Name, recordPrefix), fleet.History{Reboots: []fleet.Reboot{{RunID: "of a damaged record", At: time.Now()}}}
	}
	node, h.Attempts, h.Clique = known.Node, known.Attempts, lease.Labels[cliqueLabel]
	for _, e := range entries {
		if node = e.Node; e.Tests {
			h.Reboots = append(h.Reboots, fleet.Reboot{RunID: e.Holder.Workflow, BootID: e.BootID, At: e.At, Until: e.BlocksUntil})
		}
	}
	return node, h
}
