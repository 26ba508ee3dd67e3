package scenario

import (
	"context"
	"time"

	"github.com/rejoin/rejoin/internal/lab"
)

// discoveryPeriod is how long feature discovery without a timestamp must run to count.
const discoveryPeriod = time.Minute

func trap(driver lab.Driver, fault lab.Fault) lab.RackSpec {
	return lab.RackSpec{Trays: 2, Driver: driver, Fault: fault, Timing: lab.Timing{Quick: true}}
}

// traps hold recoveries that lack one piece of evidence and have all the rest.
var traps = []Scenario{{
	Name: "cordon-stays", Summary: "a controller cordons the node after the boot, for good",
	Rack:       trap(lab.Driver{}, lab.Fault{}),
	AfterReset: []Action{await(lab.Booted), by("gpu-operator", (*lab.Tray).Cordon)}, Holds: []lab.Step{lab.NodeReady},
	Want: fail("node_not_schedulable", node).mentioning("cordoned, by gpu-operator"),
}, {
	Name: "tainted-before", Summary: "the node keeps a taint that it had before the run",
	Rack: trap(lab.Driver{}, lab.Fault{}), Before: []Action{taint(lab.Kubectl, "example.com/reserved")},
	Want: pass,
}, {
	Name: "label-unapplied", Summary: "feature discovery restarts and NFD applies nothing; a clock set back makes the old stamp look new",
	Rack: trap(lab.Driver{}, lab.Fault{NFDStalls: true, ClockJump: -time.Hour}),
	Want: noLabel,
}, {
	Name: "label-stamp-late", Summary: "NFD applies a stamp only after the boot that made it has ended",
	Rack:       trap(lab.Driver{}, lab.Fault{NFDStalls: true}),
	AfterReset: []Action{await(lab.PluginUp), setLabel("nfd-master", lab.LabelTimestamp, "1700000000")},
	Want:       noLabel,
}, {
	Name: "no-timestamp-stale", Summary: "feature discovery has no timestamp, and still reads Ready from the old boot",
	Rack: trap(lab.Driver{NoTimestamp: true}, lab.Fault{Discovery: lab.Stale}),
	Want: noLabel,
}, {
	Name: "no-timestamp-unattached", Summary: "feature discovery has no timestamp and finds no fabric; NFD leaves the label",
	Rack: trap(lab.Driver{NoTimestamp: true}, lab.Fault{NoCliqueLabel: true, NFDStalls: true}),
	Want: noLabel.mentioning("NodeFeature"),
}, {
	Name: "driver-label-no-slice", Summary: "the driver is the publisher; its plugin restarts and publishes no slice",
	Rack: trap(lab.Driver{Publisher: lab.DriverPlugin}, lab.Fault{NoSlices: true}),
	Want: noLabel.publishedBy("driver"),
}, {
	Name: "driver-label-left", Summary: "the driver is the publisher, finds no fabric and leaves the old label",
	Rack: trap(lab.Driver{Publisher: lab.DriverPlugin}, lab.Fault{NoDaemonClique: true}),
	Want: fail("clique_label_not_republished", label, domain).publishedBy("driver"),
}, {
	Name: "entry-stale", Summary: "the new daemon is Ready, and its entry still has the old address",
	Rack: trap(lab.Driver{}, lab.Fault{Entry: lab.EntryStale}),
	Want: noDomain.mentioning("stale entry"),
}, {
	Name: "entry-stale-clique", Summary: "the new daemon has the old address and no clique, so the old entry looks right",
	Rack: trap(lab.Driver{}, lab.Fault{Entry: lab.EntryStale, SameIPs: true, NoDaemonClique: true}),
	Want: noDomain.mentioning("stale entry"),
}, {
	Name: "entry-other-clique", Summary: "driver 25.8: the node's entry moves to another clique, and the domain stays Ready",
	Rack: trap(lab.Driver{Generation: lab.V25_8, KeepsCDI: true}, lab.Fault{Clique: "2"}),
	Want: fail("clique_changed", label, domain),
}, {
	Name: "entry-not-ready", Summary: "driver 25.8: the target's entry is NotReady, and the domain stays Ready",
	Rack: trap(lab.Driver{Generation: lab.V25_8, KeepsCDI: true}, lab.Fault{Entry: lab.EntryNotReady}),
	Want: noDomain.mentioning("NotReady"),
}, {
	Name: "status-frozen", Summary: "the domain's status freezes as Ready, while its clique object says NotReady",
	Rack: trap(lab.Driver{Defect: lab.FreezesStatus}, lab.Fault{Entry: lab.EntryNotReady, SameIPs: true}),
	Want: noDomain.mentioning("stale status"),
}, {
	Name: "status-not-ready", Summary: "every entry is Ready, and the domain is not",
	Rack: trap(lab.Driver{Defect: lab.StaysNotReady}, lab.Fault{}),
	Want: noDomain.mentioning("reads NotReady"),
}, {
	Name: "workload-stale", Summary: "the workload's pod still reads Ready from the old boot",
	Rack: trap(lab.Driver{}, lab.Fault{Workload: lab.Stale}),
	Want: noDomain.mentioning("from before the reboot"),
}, {
	Name: "peer-dead", Summary: "a peer dies during the run, and its entry stays Ready",
	Rack:       trap(lab.Driver{}, lab.Fault{}),
	AfterReset: []Action{killPeer}, Holds: []lab.Step{lab.Booted},
	Want: noDomain.mentioning("which is not Ready"),
}, {
	Name: "peer-daemon-dead", Summary: "a peer's daemon keeps crashing, and its entry stays Ready",
	Rack:       trap(lab.Driver{}, lab.Fault{}),
	AfterReset: []Action{crashPeersDaemon}, Holds: []lab.Step{lab.Booted},
	Want: noDomain.mentioning("whose daemon is not Ready"),
}}

func subtle(scenarios []Scenario) (marked []Scenario) {
	for _, s := range scenarios {
		s.Subtle = true
		marked = append(marked, s)
	}
	return marked
}

func killPeer(ctx context.Context, r *lab.Rack) error {
	peer := lastPeer(r)
	peer.Arm(lab.Fault{OnReset: lab.StaysDown})
	peer.PowerCycle()
	return peer.Await(ctx, lab.PowerLost, lab.Unreachable)
}

func crashPeersDaemon(ctx context.Context, r *lab.Rack) error {
	lastPeer(r).Inject(lab.Fault{Daemon: lab.CrashLoop})
	return until(func(*lab.Tray) bool { return !lab.PodReady(lastPeer(r).Pod(lab.DaemonPod)) })(ctx, r)
}
