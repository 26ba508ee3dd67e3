package footprint

import (
	"context"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/gate"
)

const (
	recordKind   = "record"
	recordPrefix = "reboot-"
	rebootsKey   = "rejoin/reboots"
)

func recordName(node string) string {
	if name := recordPrefix + node; len(name) <= validation.DNS1123SubdomainMaxLength {
		return name
	}
	return recordPrefix + digest(node)
}

// Reboots lists the recorded reboots of one clique, or of all if it is empty.
func (w *Writer) Reboots(ctx context.Context, clique string) (all []gate.Reboot, err error) {
	options := ofKind(recordKind)
	if clique != "" {
		options.LabelSelector += "," + cliqueLabel + "=" + clique
	}
	leases, err := w.leases().List(ctx, options)
	if err != nil {
		return nil, err
	}
	for i := range leases.Items {
		entries, err := annotation[[]gate.Reboot](&leases.Items[i], rebootsKey)
		if err != nil {
			return nil, err
		}
		all = append(all, entries...)
	}
	return all, nil
}

// Recorded finds a run's entry for a node.
func (w *Writer) Recorded(ctx context.Context, node string, holder api.Holder) (_ gate.Reboot, found bool, err error) {
	lease, err := w.leases().Get(ctx, recordName(node), metav1.GetOptions{})
	if err != nil {
		return gate.Reboot{}, false, ignore(err, apierrors.IsNotFound)
	}
	entries, err := annotation[[]gate.Reboot](lease, rebootsKey)
	if i := indexOf(entries, holder); i >= 0 {
		return entries[i], true, nil
	}
	return gate.Reboot{}, false, err
}

// Claim writes an entry, and so wins the right to send one request. It loses
// to an entry of the same run, and to one whose reboot of the same boot may
// still be under way; it then returns that entry.
//
// It drops the entries that have run out, but not the last that has no attempt:
// that one is all that keeps an earlier pass from counting again.
func (w *Writer) Claim(ctx context.Context, entry gate.Reboot) (rival gate.Reboot, won bool, err error) {
	err = w.editRecord(ctx, entry.Node, func(entries []gate.Reboot, lease *coordinationv1.Lease) ([]gate.Reboot, bool) {
		i := indexOf(entries, entry.Holder)
		if i < 0 {
			i = slices.IndexFunc(entries, func(e gate.Reboot) bool { return e.BootID == entry.BootID && entry.At.Before(e.BlocksUntil) })
		}
		if won = i < 0; !won {
			rival = entries[i]
			return nil, false
		}
		_, history := readHistory(lease)
		lost, _ := history.Unanswered()
		return append(slices.DeleteFunc(entries, func(e gate.Reboot) bool { return entry.At.After(e.KeepUntil) && !e.At.Equal(lost.At) }), entry), true
	})
	return rival, won && err == nil, err
}

// Amend changes a run's entry, if it has one.
func (w *Writer) Amend(ctx context.Context, node string, holder api.Holder, change func(*gate.Reboot)) error {
	return w.editRecord(ctx, node, func(entries []gate.Reboot, _ *coordinationv1.Lease) ([]gate.Reboot, bool) {
		i := indexOf(entries, holder)
		if i >= 0 {
			change(&entries[i])
		}
		return entries, i >= 0
	})
}

// Withdraw removes an entry whose request is known to have rebooted nothing.
// It takes that very entry, so that no attempt can withdraw another's.
func (w *Writer) Withdraw(ctx context.Context, entry gate.Reboot) error {
	return w.editRecord(ctx, entry.Node, func(entries []gate.Reboot, _ *coordinationv1.Lease) ([]gate.Reboot, bool) {
		i := indexOf(entries, entry.Holder)
		if i < 0 || !entries[i].At.Equal(entry.At) {
			return nil, false
		}
		return slices.Delete(entries, i, i+1), true
	})
}

func indexOf(entries []gate.Reboot, holder api.Holder) int {
	return slices.IndexFunc(entries, func(e gate.Reboot) bool { return e.By(holder) })
}

func (w *Writer) editRecord(ctx context.Context, node string, edit func([]gate.Reboot, *coordinationv1.Lease) (edited []gate.Reboot, write bool)) error {
	return w.swap(ctx, recordName(node), func(lease *coordinationv1.Lease) (bool, error) {
		entries, err := annotation[[]gate.Reboot](lease, rebootsKey)
		if err != nil {
			return false, err
		}
		entries, write := edit(entries, lease)
		if n := len(entries); n > 0 {
			// So that `kubectl get leases` shows who rebooted the node last.
			last := entries[n-1]
			mark(&lease.ObjectMeta, recordKind, last.Clique)
			lease.Spec.HolderIdentity, lease.Spec.AcquireTime = &last.Holder.Workflow, new(metav1.NewMicroTime(last.At))
		} else {
			lease.Spec = coordinationv1.LeaseSpec{}
		}
		return write, annotate(&lease.ObjectMeta, rebootsKey, entries)
	})
}
