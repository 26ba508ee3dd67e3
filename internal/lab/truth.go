package lab

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Step is something that happens to a tray.
type Step string

// The steps, in their usual order. [Tray.Hold] can delay those marked "gate".
const (
	ResetReceived   Step = "reset received"
	PowerLost       Step = "power lost"
	Unreachable     Step = "tainted unreachable"
	Booted          Step = "new boot ID reported" // gate
	NodeReady       Step = "node Ready"           // gate
	NodeSchedulable Step = "node schedulable"
	PluginUp        Step = "slice published"        // gate
	LabelPublished  Step = "clique label published" // gate
	DaemonReady     Step = "daemon Ready"           // gate
	DomainReady     Step = "domain Ready with this node"
	WorkloadReady   Step = "workload Ready" // gate
)

// What may also happen to a tray, or be done to it.
const (
	Died            Step = "died"
	PoweredOff      Step = "powered off"
	Revived         Step = "revived"
	Registered      Step = "Node registered"
	Replaced        Step = "returned as another machine"
	Renamed         Step = "returned under another name"
	IndexChanged    Step = "entry took another index"
	ClockStepped    Step = "clock stepped back"
	Stuck           Step = "container cannot be created"
	NodeEdited      Step = "Node edited"
	PodDeleted      Step = "pod deleted"
	PodCreated      Step = "tenant's pod created"
	PodEvicted      Step = "pod evicted"
	RepairRequested Step = "repair requested"
	RepairEnded     Step = "repair ended"
)

// Fact is a step and its true time, on the lab's clock. The write that
// completed the step left at Sent and was acknowledged at At. For a write of
// the control plane's, both are the time when a watch delivered it.
type Fact struct {
	Step     Step
	Sent, At time.Time
	By       Actor  // who did it, if it was done to the tray
	What     string // the pod, patch or value that it concerns
}

// Recovery is when each stage of a tray's last reboot came to hold for the
// last time. A stage that never held has the zero time.
type Recovery struct {
	Reset, Booted, Node, Label, Daemon, Domain time.Time
}

type truth struct {
	mu          sync.Mutex
	facts       []Fact
	changed     chan struct{} // closed, then replaced, at each new fact
	schedulable string        // the boot ID under which the Node is schedulable, if it is
	unreachable bool
	heartbeat   time.Time
}

func (tr *truth) note(step Step, sent time.Time) { tr.record(Fact{Step: step, Sent: sent}) }

func (tr *truth) record(fact Fact) {
	fact.At = time.Now()
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.facts = append(tr.facts, fact)
	if tr.changed != nil {
		close(tr.changed)
		tr.changed = nil
	}
}

func (tr *truth) noteHeartbeat() {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.heartbeat = time.Now()
}

// observeNode notes the steps that the control plane completes. Only the Node watch calls it.
func (tr *truth) observeNode(node *corev1.Node) {
	schedulable := ""
	barred := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule })
	if readyStatus(node) == corev1.ConditionTrue && !node.Spec.Unschedulable && !barred {
		schedulable = node.Status.NodeInfo.BootID
	}
	if schedulable != "" && schedulable != tr.schedulable {
		tr.note(NodeSchedulable, time.Now())
	}
	unreachable := taintedUnreachable(node)
	if unreachable && !tr.unreachable {
		tr.note(Unreachable, time.Now())
	}
	tr.schedulable, tr.unreachable = schedulable, unreachable
}

// noteDomain tells each tray for which a write has made the domain read Ready, or Ready at a new address.
func (l *Lab) noteDomain(before, after DomainStatus, sent time.Time) {
	if !after.Ready() {
		return
	}
	for _, entry := range after.Nodes {
		old, had := before.Entry(entry.Name)
		same := had && before.Ready() && old.Status == entry.Status && old.IP == entry.IP
		if t := l.tray(entry.Name); t != nil && !same && entry.Status != statusNotReady {
			t.truth.note(DomainReady, sent)
		}
	}
}

// Truth lists all that has happened to the tray, oldest first.
func (t *Tray) Truth() []Fact {
	t.truth.mu.Lock()
	defer t.truth.mu.Unlock()
	return slices.Clone(t.truth.facts)
}

// since returns the facts from the last time that step happened; all, if it never did.
func since(facts []Fact, step Step) []Fact {
	for i, fact := range slices.Backward(facts) {
		if fact.Step == step {
			return facts[i:]
		}
	}
	return facts
}

// Await waits until each step in turn has happened since the tray last lost
// power. So Await(ctx, PowerLost, DaemonReady) waits for a reboot and then for
// the new daemon, where Await(ctx, DaemonReady) would settle for the old one.
func (t *Tray) Await(ctx context.Context, steps ...Step) error {
	for _, step := range steps {
		err := t.await(ctx, step, func(facts []Fact) bool {
			if step != ResetReceived {
				facts = since(facts, PowerLost)
			}
			return slices.ContainsFunc(facts, func(f Fact) bool { return f.Step == step })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// AwaitAfter waits until step has happened later than after.
func (t *Tray) AwaitAfter(ctx context.Context, step Step, after time.Time) error {
	return t.await(ctx, step, func(facts []Fact) bool {
		return slices.ContainsFunc(facts, func(f Fact) bool { return f.Step == step && f.At.After(after) })
	})
}

func (t *Tray) await(ctx context.Context, step Step, happened func([]Fact) bool) error {
	for {
		t.truth.mu.Lock()
		if t.truth.changed == nil {
			t.truth.changed = make(chan struct{})
		}
		done, changed := happened(t.truth.facts), t.truth.changed
		t.truth.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return fmt.Errorf("%s: waiting for %q: %w", t.Name, step, ctx.Err())
		}
	}
}

// Recovery sums up the tray's last reset. It stops at the rack's next reset,
// which disturbs the domain again.
func (t *Tray) Recovery() Recovery {
	facts := since(t.Truth(), ResetReceived)
	if len(facts) == 0 || facts[0].Step != ResetReceived {
		return Recovery{}
	}
	end := t.rack.nextReset(facts[0].At)
	last := map[Step]time.Time{}
	for _, fact := range facts {
		if end.IsZero() || fact.At.Before(end) {
			last[fact.Step] = fact.At
		}
	}
	recovery := Recovery{Reset: last[ResetReceived], Booted: last[Booted]}
	if recovery.Booted.IsZero() {
		return recovery
	}
	recovery.Node, recovery.Label, recovery.Daemon = last[NodeSchedulable], last[LabelPublished], last[DaemonReady]
	parts := []time.Time{last[DaemonReady], last[DomainReady], last[WorkloadReady]}
	if !slices.ContainsFunc(parts, time.Time.IsZero) {
		recovery.Domain = slices.MaxFunc(parts, time.Time.Compare)
	}
	return recovery
}

func (r *Rack) nextReset(after time.Time) (next time.Time) {
	for _, t := range r.Trays {
		for _, fact := range t.Truth() {
			if fact.Step == ResetReceived && fact.At.After(after) && (next.IsZero() || fact.At.Before(next)) {
				next = fact.At
			}
		}
	}
	return next
}
