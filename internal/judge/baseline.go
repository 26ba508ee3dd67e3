package judge

import (
	"cmp"
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/seq"
)

// Subject says what is under test, and by which rules.
type Subject struct {
	Node    string   `json:"node"`
	Clique  string   `json:"clique"`
	Members []string `json:"members"`
	Driver  Install  `json:"driver"`
	Domain  kube.Ref `json:"domain"`
	// Owners lead from the workload's pod up to its top owner.
	Owners   []kube.Ref   `json:"owners"`
	Timeouts api.Timeouts `json:"timeouts"`
	// Automatic names the site's own field managers that are not people.
	Automatic []string `json:"automatic,omitempty"`
	// HostDigest is the contract that the host must be qualified against, if any.
	HostDigest string `json:"host_digest,omitempty"`
	// SystemUUID and GPUDriver are the node's at the plan, if it tells them.
	SystemUUID string `json:"system_uuid,omitempty"`
	GPUDriver  string `json:"gpu_driver,omitempty"`
	Test       Test   `json:"test,omitzero"`
	// Links is how much the site asks of the check peers_connected.
	Links LinkProof `json:"links,omitempty"`
	// LinksUnread says why they could not be read before the reboot, if they could not.
	LinksUnread string `json:"links_unread,omitempty"`
}

// Workload is the top owner of the pod that has to come back.
func (s Subject) Workload() kube.Ref {
	if len(s.Owners) == 0 {
		return kube.Ref{}
	}
	return s.Owners[len(s.Owners)-1]
}

// Baseline is how things stood just before the reboot.
type Baseline struct {
	Subject
	At        time.Time         `json:"at"`
	BootID    string            `json:"boot_id"`
	PeerBoots map[string]string `json:"peer_boots"`
	// Outsiders are members of an adopted domain that sit in other cliques.
	Outsiders    []string     `json:"outsiders,omitempty"`
	Taints       []kube.Taint `json:"taints,omitempty"`
	DomainBefore api.Domain   `json:"domain_before"`
	// Watched are the objects that nobody may restart or recreate by hand.
	Watched    []kube.Ref `json:"watched"`
	HasFeature bool       `json:"has_feature,omitempty"`
	// SliceTellsDriver is true if a ResourceSlice gave the version of the GPU driver.
	SliceTellsDriver bool    `json:"slice_tells_driver,omitempty"`
	Machine          Machine `json:"machine"`
	// PastBoots are the boot IDs that the node's Events told of.
	PastBoots []string `json:"past_boots,omitempty"`
	GPUs      api.GPUs `json:"gpus,omitzero"`
}

// precedes reports whether the baseline is no later than a time that the API has cut to the second.
func (b Baseline) precedes(stamp time.Time) bool { return !stamp.Before(b.At.Truncate(time.Second)) }

// Machine is what a reboot should leave unchanged on a node.
type Machine struct {
	UID       string `json:"uid"`
	Kernel    string `json:"kernel,omitempty"`
	GPUDriver string `json:"gpu_driver,omitempty"`
	GPUs      int64  `json:"gpus,omitempty"`
	// Devices counts those in its ResourceSlices, by DRA driver.
	Devices map[string]int `json:"devices,omitempty"`
}

// Capture opens the ledger of a run. If the finding does not hold, the
// workload is not really ready, and a reboot would prove nothing.
func Capture(subject Subject, now kube.Snapshot, at time.Time) (Ledger, Finding) {
	l, s, ready := open(subject, now, at)
	if !ready.Holds {
		return Ledger{}, ready
	}
	l.Baseline.Watched = seq.AppendNew(s.underTest(), s.agents()...)
	s = l.scene(now, at)
	l.DomainAfter = s.summary()
	l.Baseline.DomainBefore = l.DomainAfter
	l.Current = s.products()
	l.remember(s)
	l.Pods, l.elsewhere = s.track(nil, nil)
	return l.outOfReleasedReach(), ready
}

// Fitness is the finding of [Capture], without the cost of its ledger.
func Fitness(subject Subject, now kube.Snapshot, at time.Time) Finding {
	_, _, ready := open(subject, now, at)
	return ready
}

func open(subject Subject, now kube.Snapshot, at time.Time) (Ledger, scene, Finding) {
	node, ok := now.Node(subject.Node)
	if !ok || node.BootID == "" || !node.Ready {
		return Ledger{}, scene{}, unmet(api.NodeNotReady, "%s is not Ready", subject.Node)
	}
	domain, ok := kube.Named(now.Domains, subject.Domain)
	if !ok {
		return Ledger{}, scene{}, unmet(api.DomainNotFormed, "%s does not exist", subject.Domain)
	}
	l := Ledger{Baseline: baseline(subject, node, domain, now, at), CurrentBoot: node.BootID, SeenAt: at}

	// Nothing is old yet, so the rules ask only that the domain be whole.
	s := l.scene(now, at)
	ready := s.domainReady()
	if !ready.Holds {
		cause := s.rootCause(ready)
		cause.Events = seq.AppendNew(cause.Events, s.unstarted(domain.Created)...)
		return Ledger{}, scene{}, cause
	}
	if s.domainUID != domain.UID {
		return Ledger{}, scene{}, unmet(api.DomainNotFormed, "the workload's pod on %s claims another domain than %s", subject.Node, subject.Domain)
	}
	return l, s, ready
}

func baseline(subject Subject, node kube.Node, domain kube.Domain, now kube.Snapshot, at time.Time) Baseline {
	b := Baseline{
		Subject:          subject,
		At:               at,
		BootID:           node.BootID,
		PeerBoots:        map[string]string{},
		Taints:           seq.Filter(node.Taints, func(t kube.Taint) bool { return !t.Builtin() }),
		DomainBefore:     api.Domain{UID: domain.UID},
		HasFeature:       slices.ContainsFunc(now.Features, func(f kube.Feature) bool { return f.Clique != "" }),
		Machine:          machine(node, now.Slices),
		SliceTellsDriver: slices.ContainsFunc(now.Slices, func(m kube.Slice) bool { return m.GPUDriver != "" }),
		PastBoots:        bootsTold(now.Events, node.Ref()),
	}
	for _, name := range subject.Members {
		if peer, ok := now.Node(name); ok && name != subject.Node {
			b.PeerBoots[name] = peer.BootID
			if peer.Clique() != subject.Clique {
				b.Outsiders = append(b.Outsiders, name)
			}
		}
	}
	return b
}

// rootCause explains a domain that is not ready by its daemon, if that is missing.
func (s scene) rootCause(domain Finding) Finding {
	if daemon := s.daemonRescheduled(); domain.Component == kube.DomainDaemon.Title {
		daemon.Evidence = daemon.message()
		return daemon
	}
	domain.Evidence = domain.message()
	return domain
}

func machine(n kube.Node, published []kube.Slice) Machine {
	m := Machine{UID: n.UID, Kernel: n.Kernel, GPUDriver: n.GPUDriver(), GPUs: n.GPUs, Devices: map[string]int{}}
	for _, slice := range published {
		m.Devices[slice.Driver] += slice.Devices
		m.GPUDriver = cmp.Or(m.GPUDriver, slice.GPUDriver)
	}
	return m
}
