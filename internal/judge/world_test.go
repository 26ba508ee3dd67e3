package judge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
)

// The world is a domain of two nodes, n1 and n2, in the clique U.1. The target is n1.
const (
	target, peer           = "n1", "n2"
	clique                 = "U.1"
	domainUID              = "domain-1"
	driverLabel, gpuDriver = "nvidia.com/cuda.driver-version.full", "580.95.05"

	plugin, discovery, daemon, workload = "plugin", "discovery", "daemon", "workload"
)

var (
	epoch    = time.Date(2026, 12, 25, 2, 0, 0, 0, time.UTC)
	timeouts = api.Timeouts{
		RebootConfirmed: api.Duration(30 * time.Minute), NodeRegistered: api.Duration(10 * time.Minute),
		CliqueLabelRepublished: api.Duration(15 * time.Minute), DaemonRescheduled: api.Duration(25 * time.Minute),
		DomainReady: api.Duration(30 * time.Minute), PeersConnected: api.Duration(10 * time.Minute),
		Settle: api.Duration(30 * time.Second), SlowAfter: api.Duration(15 * time.Minute),
	}
)

// A world is a cluster, a clock, and the ledger of a run that watches them.
type world struct {
	kube.Snapshot
	subject Subject
	ledger  Ledger

	now, bootedAt time.Time
	skew          time.Duration // of the target's clock
	boot, serial  int
	unwatched     bool
	diedAt        map[string]time.Time // whose Leases have stopped
	imex
}

// An event changes the world. Each takes a second.
type event func(*world)

func ref(kind, name string) kube.Ref { return kube.Ref{Kind: kind, Namespace: "ns", Name: name} }

func object(kind, name, manager string) kube.Meta {
	return kube.Meta{Ref: ref(kind, name), UID: name + "-1", Generation: 1, SpecWrites: []kube.Write{{Manager: manager, At: epoch.Add(-time.Hour)}}}
}

func healthyNode(name string) kube.Node {
	nfd := []kube.Write{{Manager: "nfd-master", At: epoch.Add(-time.Hour)}}
	return kube.Node{
		Name: name, UID: name + "-1", SystemUUID: "machine-" + name, BootID: name + "-boot-0", Ready: true, ReadySince: epoch.Add(-time.Hour), Kernel: "6.8", GPUs: 4,
		Labels:      map[string]string{driverLabel: gpuDriver, kube.CliqueLabel: clique, kube.StampLabel: fmt.Sprint(epoch.Add(-time.Hour).Unix())},
		Annotations: map[string]string{},
		Writes:      kube.NodeWrites{Labels: map[string][]kube.Write{kube.CliqueLabel: nfd, kube.StampLabel: nfd}, Annotations: map[string][]kube.Write{}},
	}
}

func healthyPod(name string, c kube.Container) kube.Pod {
	c.ID, c.Running, c.Ready, c.StartedAt, c.State = name+"-0", true, true, epoch.Add(-time.Hour), "running"
	return kube.Pod{
		Meta: kube.Meta{Ref: ref(kube.KindPod, name), UID: name + "-1", Owner: ref(kube.KindDaemonSet, name)},
		Node: target, IP: "10.0.0.1", Ready: true, Labels: map[string]string{}, Containers: []kube.Container{c},
	}
}

func healthy() *world {
	entries := []kube.Entry{{Node: target, IP: "10.0.0.1", Clique: clique, Status: statusReady}, {Node: peer, IP: "10.0.0.2", Clique: clique, Status: statusReady}}
	w := &world{now: epoch, bootedAt: epoch, diedAt: map[string]time.Time{}, Snapshot: kube.Snapshot{
		Nodes: []kube.Node{healthyNode(target), healthyNode(peer)},
		Pods: []kube.Pod{
			healthyPod(plugin, kube.Container{Name: "compute-domains", Image: "driver:1"}),
			healthyPod(discovery, kube.Container{Name: "gfd", Argv: []string{"/usr/bin/gpu-feature-discovery"}}),
			healthyPod(daemon, kube.Container{Name: "compute-domain-daemon"}),
			healthyPod(workload, kube.Container{Name: "main"}),
		},
		Slices:    []kube.Slice{{Meta: kube.Meta{UID: "slice-0"}, Driver: kube.DomainDriver, Devices: 2}},
		Claims:    []kube.Claim{{Meta: object(kube.KindClaim, "claim", "kube-controller-manager"), DomainUID: domainUID}},
		Templates: []kube.Meta{object(kube.KindTemplate, "channel", "compute-domain-controller")},
		Domains:   []kube.Domain{{Meta: object(kube.KindDomain, "domain", "kubectl-create"), Template: "channel", Status: statusReady, Entries: entries}},
		Cliques:   []kube.Clique{{Meta: kube.Meta{Ref: ref("ComputeDomainClique", domainUID+"."+clique)}, Entries: slices.Clone(entries)}},
	}}
	for _, p := range w.Pods {
		w.Controllers = append(w.Controllers, kube.Controller{Meta: object(kube.KindDaemonSet, p.Name, "helm")})
	}
	w.pod(daemon).Labels = map[string]string{kube.DomainLabel: domainUID, kube.DaemonCliqueLabel: clique}
	peers := healthyPod("daemon-of-peer", kube.Container{Name: "compute-domain-daemon"})
	peers.IP, peers.Node, peers.Owner, peers.Labels[kube.DomainLabel] = "10.0.0.2", peer, ref(kube.KindDaemonSet, daemon), domainUID
	w.Elsewhere = []kube.Pod{peers}
	w.pod(workload).Claims = []kube.PodClaim{{Name: "claim", Template: "channel"}}
	w.subject = Subject{
		Node: target, Clique: clique, Members: []string{target, peer}, Timeouts: timeouts,
		Test: CurrentTest(), Links: LinksAuto, SystemUUID: w.node().SystemUUID, GPUDriver: gpuDriver,
		Domain: ref(kube.KindDomain, "domain"), Owners: []kube.Ref{ref(kube.KindDaemonSet, workload)},
		Driver: Install{Image: "driver:1", Publisher: api.DevicePlugin, Controllers: []kube.Ref{ref(kube.KindDaemonSet, plugin), ref(kube.KindDaemonSet, discovery)}},
	}
	return w
}

// rebooting is a healthy world that, after the setup, has had its baseline
// taken and its reboot requested.
func rebooting(t require.TestingT, setup ...event) *world {
	w := healthy()
	together(setup...)(w)
	var whole Finding
	w.ledger, whole = Capture(w.subject, w.Snapshot, w.now)
	require.True(t, whole.Holds, whole.Evidence)
	w.ledger, whole = w.linked()
	require.True(t, whole.Holds, whole.Evidence)
	w.ledger.RequestedAt = w.now
	return w
}

func (w *world) play(events ...event) *world {
	for _, e := range events {
		w.now = w.now.Add(time.Second)
		e(w)
		if !w.unwatched {
			w.observe(nil)
		}
	}
	return w
}

// observe looks once more if the daemons had to be asked, which takes them no time.
func (w *world) observe(gap *Gap) {
	o := w.observation(gap)
	if w.ledger = w.ledger.Observe(o); w.answer(w.ledger.Questions(o)) {
		w.ledger = w.ledger.Observe(w.observation(nil))
	}
}

// observation has the Leases that the ledger asks for. A living kubelet has just renewed its own.
func (w *world) observation(gap *Gap) Observation {
	o := Observation{Snapshot: w.Snapshot, At: w.now, Gap: gap, Answers: w.answers, Heartbeats: map[string]kube.Heartbeat{}}
	nodes, _ := w.ledger.Leases(w.now)
	for _, name := range nodes {
		at := cmp.Or(w.diedAt[name], w.now)
		o.Heartbeats[name] = kube.Heartbeat{Lease: kube.Lease{RenewedAt: at.Add(w.skew), WrittenAt: at}, ReadAt: w.now, After: at}
	}
	return o
}

func (w *world) survey() kube.Survey {
	return kube.Survey{Nodes: map[string]kube.Node{target: *w.node(), peer: *w.peer()}}
}

// miss lets events happen while nobody watches, and then looks.
func (w *world) miss(events ...event) *world {
	w.unwatched = true
	w.play(events...)
	w.unwatched = false
	w.observe(&Gap{Offset: w.skew})
	return w
}

// verdict lets time pass until the run is decided.
func (w *world) verdict() api.Report {
	for wait := 30 * time.Second; !w.ledger.Decided() && wait < 2*time.Hour; wait *= 2 {
		w.play(after(wait))
	}
	r := api.NewReport("run", target)
	r.Evidence.Reset.Outcome = api.ResetAccepted
	return w.ledger.Conclude(r)
}

func (w *world) node() *kube.Node     { return &w.Nodes[0] }
func (w *world) peer() *kube.Node     { return &w.Nodes[1] }
func (w *world) domain() *kube.Domain { return &w.Domains[0] }

func (w *world) peersDaemon() *kube.Pod { return &w.Elsewhere[0] }

func (w *world) pod(name string) *kube.Pod {
	return &w.Pods[slices.IndexFunc(w.Pods, func(p kube.Pod) bool { return p.Name == name })]
}

func (w *world) controller(name string) *kube.Controller {
	return &w.Controllers[slices.IndexFunc(w.Controllers, func(c kube.Controller) bool { return c.Name == name })]
}

func (w *world) nodeClock() time.Time { return w.now.Add(w.skew) }
func (w *world) address() string      { return fmt.Sprintf("10.0.%d.1", w.boot) }

func (w *world) newID(of string) string {
	w.serial++
	return fmt.Sprintf("%s-new-%d", of, w.serial)
}

// frozen is a copy of the snapshot that the events of a recovery leave alone.
func (w *world) frozen() kube.Snapshot {
	s := w.Snapshot
	s.Nodes, s.Pods, s.Domains, s.Cliques = slices.Clone(s.Nodes), slices.Clone(s.Pods), slices.Clone(s.Domains), slices.Clone(s.Cliques)
	s.Nodes[0].Labels, s.Nodes[0].Writes.Labels = maps.Clone(s.Nodes[0].Labels), maps.Clone(s.Nodes[0].Writes.Labels)
	s.Domains[0].Entries, s.Cliques[0].Entries = slices.Clone(s.Domains[0].Entries), slices.Clone(s.Cliques[0].Entries)
	return s
}

// gist is a report's verdict and reason, and the stages that are false.
func gist(r api.Report) string {
	text := string(r.Verdict)
	if r.Reason != "" {
		text += " " + string(r.Reason)
	}
	for i, stage := range api.AllStages() {
		if !r.Stages.Of(stage).Passed {
			text += " -" + []string{"reboot", "node", "label", "daemon", "domain"}[i]
		}
	}
	return text
}

func warned(r api.Report, code api.WarningCode) (messages []string) {
	for _, w := range r.Warnings {
		if w.Code == code {
			messages = append(messages, w.Message)
		}
	}
	return messages
}

// A story is what happens after the reboot request, and the right result.
type story struct {
	setup  event
	events []event
	want   string
	says   string // is in the message
}

func tell(t *testing.T, stories map[string]story) {
	t.Helper()
	for name, s := range stories {
		t.Run(name, func(t *testing.T) {
			got := rebooting(t, s.setup).play(s.events...).verdict()
			require.Equal(t, s.want, gist(got), got.Message)
			require.Contains(t, got.Message, s.says)
		})
	}
}
