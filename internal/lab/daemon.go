package lab

import (
	"context"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// runDaemon labels its own pod and keeps its entry in step with that pod. No
// one else updates the entry, which is why a dead daemon's still reads Ready.
func (h *host) runDaemon(ctx context.Context, run *podRun) error {
	in, pod := h.install, run.pod
	entry := &Entry{IP: run.ip, Clique: h.clique(), Status: statusNotReady}
	if h.fault.NoDaemonClique {
		entry.Clique = ""
	}
	if !in.before(V25_12) && !run.program.labelled {
		patch := labelPatch(labelPodClique, &entry.Clique)
		if _, err := h.lab.As(byDaemon).CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return err
		}
		run.program.labelled = true
	}
	switch {
	case h.fault.Entry == EntryAbsent, entry.Clique == "" && in.usesCliques():
		entry = nil
	case in.Generation == V25_3:
		entry.Status = ""
	case run.ready && PodReady(pod) && h.fault.Entry != EntryNotReady:
		entry.Status = statusReady
	}
	if entry != nil && in.Generation != V25_3 {
		entry.Index = h.wrongIndex(pod.Labels[LabelDomain])
	}
	if run.program.published && equality.Semantic.DeepEqual(entry, run.program.entry) {
		return nil
	}
	sent := time.Now()
	if h.fault.Entry != EntryStale {
		if err := h.writeEntry(ctx, pod.Labels[LabelDomain], entry); err != nil {
			return err
		}
	}
	if entry != nil && entry.Index != nil {
		h.truth.record(Fact{Step: IndexChanged, Sent: sent, What: strconv.Itoa(*entry.Index)})
	}
	run.program.published, run.program.entry = true, entry
	h.wake() // It can pass its probe now.
	return nil
}

// wrongIndex is the index that a fault makes the daemon take, or nil.
func (h *host) wrongIndex(uid string) *int {
	if h.fault.Entry == EntryOutside {
		return new(-1)
	}
	if h.fault.Entry == EntryNewIndex {
		return new(imexSlots - 1)
	}
	if h.fault.Entry != EntryPeersIndex {
		return nil
	}
	if domain := h.lab.cache.domain(uid); domain != nil {
		for _, entry := range domain.Status.Nodes {
			if entry.Name != h.Name {
				return entry.Index
			}
		}
	}
	return nil
}

func (h *host) stopDaemon(ctx context.Context, run *podRun) error {
	if h.install.Generation == V25_3 {
		return nil
	}
	return h.writeEntry(ctx, run.pod.Labels[LabelDomain], nil)
}

// writeEntry sets this node's entry, or with nil removes it.
func (h *host) writeEntry(ctx context.Context, uid string, entry *Entry) error {
	domain := h.lab.cache.domain(uid)
	if domain == nil || domain.DeletionTimestamp != nil {
		return nil
	}
	// Real daemons fight it out with retries. Taking turns ends the same way, for less CPU.
	h.rack.entries.Lock()
	defer h.rack.entries.Unlock()
	if entry != nil {
		entry = new(*entry)
	}
	if h.install.usesCliques() {
		return h.writeCliqueEntry(ctx, uid, entry)
	}
	return h.writeStatusEntry(ctx, domain, entry)
}

func (h *host) writeCliqueEntry(ctx context.Context, uid string, entry *Entry) error {
	if entry != nil {
		entry.NodeName = h.Name
	}
	client := h.lab.As(byDaemon).Dynamic.Resource(Cliques).Namespace(h.install.Namespace)
	c := clique{
		TypeMeta:   metav1.TypeMeta{APIVersion: Cliques.GroupVersion().String(), Kind: "ComputeDomainClique"},
		ObjectMeta: metav1.ObjectMeta{Name: uid + "." + h.clique(), Labels: map[string]string{LabelDomain: uid, labelPodClique: h.clique()}},
	}
	live, err := client.Get(ctx, c.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) && entry != nil {
		c.Daemons = withEntry(nil, h.Name, entry)
		return errOf(client.Create(ctx, encode(&c), metav1.CreateOptions{}))
	}
	if err != nil {
		return unlessGone(err)
	}
	decode(live, &c)
	c.Daemons = withEntry(c.Daemons, h.Name, entry)
	return errOf(client.Update(ctx, encode(&c), metav1.UpdateOptions{}))
}

func (h *host) writeStatusEntry(ctx context.Context, cached *Domain, entry *Entry) error {
	if entry != nil {
		entry.Name = h.Name
	}
	live, err := h.lab.As(byDaemon).Dynamic.Resource(Domains).Namespace(cached.Namespace).Get(ctx, cached.Name, metav1.GetOptions{})
	if err != nil || live.GetUID() != cached.UID {
		return unlessGone(err)
	}
	var domain Domain
	decode(live, &domain)
	status := domain.Status
	status.Nodes = withEntry(status.Nodes, h.Name, entry)
	return h.lab.writeDomainStatus(ctx, byDaemon, &domain, status)
}

func (l *Lab) writeDomainStatus(ctx context.Context, manager string, domain *Domain, status DomainStatus) error {
	if equality.Semantic.DeepEqual(status, domain.Status) {
		return nil
	}
	updated := *domain
	updated.Status = status
	sent := time.Now()
	if _, err := l.As(manager).Dynamic.Resource(Domains).Namespace(domain.Namespace).UpdateStatus(ctx, encode(&updated), metav1.UpdateOptions{}); err != nil {
		return err
	}
	l.noteDomain(domain.Status, status, sent)
	return nil
}
