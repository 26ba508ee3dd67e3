package scenario

import (
	"context"
	"time"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/redfish"
)

var recovery = []Scenario{{
	Name: "healthy", Summary: "a long reboot: NotReady, taints, then recovery",
	Want: pass.publishedBy("device-plugin"),
}, {
	Name: "quick", Summary: "back before the control plane notices; same pods, new containers",
	Rack: lab.RackSpec{Timing: lab.Timing{Quick: true}},
	Want: pass,
}, {
	Name: "slow", Summary: "all recovers, after slow_after",
	Rack: lab.RackSpec{Timing: lab.Timing{Recovery: 6 * time.Second}}, SlowAfter: 5 * time.Second,
	Want: pass.warning("slow"),
}, {
	Name: "rebuilt-domain", Summary: "a controller replaces the domain, and the workload follows",
	AfterReset: []Action{await(lab.NodeSchedulable, lab.PluginUp), rebuildDomain("argocd-controller", "")},
	Holds:      []lab.Step{lab.WorkloadReady},
	Want:       pass,
}, {
	Name: "rebuilt-domain-renamed", Summary: "a controller replaces a tenant's domain under a new name",
	Rack: lab.RackSpec{Tenant: &lab.Tenant{}}, OnTenant: true,
	AfterReset: []Action{await(lab.NodeSchedulable, lab.PluginUp), rebuildDomain("argocd-controller", lab.TenantName+"-2")},
	Holds:      []lab.Step{lab.WorkloadReady},
	Want:       pass,
}, {
	Name: "node-recreated", Summary: "the Node is deleted and registers anew",
	Rack: faulty(lab.Fault{RecreatesNode: true}),
	Want: pass,
}, {
	Name: "driver-label", Summary: "the driver publishes the label; the feature-discovery stamp never changes",
	Rack: lab.RackSpec{Driver: lab.Driver{Publisher: lab.DriverPlugin, Operator: true}},
	Want: pass.publishedBy("driver"),
}, {
	Name: "flap", Summary: "the domain goes Ready, NotReady, Ready",
	AfterReset: []Action{await(lab.DomainReady, lab.WorkloadReady), glimpse, inject(lab.Fault{Entry: lab.EntryNotReady}), stand, inject(lab.Fault{})},
	Want:       pass.warning("regressed"),
}, {
	Name: "skewed-clock", Summary: "the nodes' clocks are an hour ahead",
	Rack: lab.RackSpec{ClockSkew: time.Hour},
	Want: pass,
}, {
	Name: "skewed-clock-behind", Summary: "the node comes back with its clock an hour behind",
	Rack: faulty(lab.Fault{ClockJump: -time.Hour}),
	Want: pass,
}, {
	Name: "never-down", Summary: "the BMC accepts and does nothing",
	Rack: faulty(lab.Fault{OnReset: lab.IgnoresReset}),
	Want: notConfirmed,
}, {
	Name: "kubelet-restart", Summary: "NotReady, then Ready with the same boot ID",
	Rack: faulty(lab.Fault{OnReset: lab.RestartsKubelet}),
	Want: notConfirmed,
}, {
	Name: "never-back", Summary: "the node stays down",
	Rack: faulty(lab.Fault{OnReset: lab.StaysDown}),
	Want: notConfirmed,
}, {
	Name: "stuck-in-firmware", Summary: "the tray never returns; its firmware stops in PCI enumeration",
	Rack: faulty(lab.Fault{StuckAt: redfish.PCIEnumeration}),
	Want: notConfirmed.mentioning("stuck in firmware at " + string(redfish.PCIEnumeration)),
}, {
	Name: "kernel-hang", Summary: "the tray never returns; its firmware hands over to a kernel that hangs",
	Rack: faulty(lab.Fault{StuckAt: redfish.HandedToKernel}),
	Want: notConfirmed.mentioning("handed to the kernel, no kubelet"),
}, {
	Name: "not-ready", Summary: "a new boot ID, never Ready",
	Rack: faulty(lab.Fault{NeverReady: true}),
	Want: fail("node_not_registered", node, label, daemon, domain),
}, {
	Name: "tainted", Summary: "returns with a new NoSchedule taint that stays",
	AfterReset: []Action{await(lab.Booted), taint("node-problem-detector", "example.com/gpu-unhealthy")},
	Holds:      []lab.Step{lab.NodeReady},
	Want:       fail("node_not_schedulable", node),
}, {
	Name: "label-missing", Summary: "the label is removed and never returns",
	Rack: faulty(lab.Fault{NoCliqueLabel: true}),
	Want: noLabel.publishedBy("device-plugin"),
}, {
	Name: "label-stale", Summary: "the label survives; its publisher never runs again",
	Rack: faulty(lab.Fault{Discovery: lab.CreateError}),
	Want: noLabel.publishedBy("device-plugin"),
}, {
	Name: "other-clique", Summary: "returns in another clique than its peers",
	Rack: faulty(lab.Fault{Clique: "2"}),
	Want: fail("clique_changed", label, domain),
}, {
	Name: "daemon-stale", Summary: "the daemon pod and the domain still read Ready from the old boot",
	Rack: faulty(lab.Fault{Daemon: lab.Stale}),
	Want: noDaemon,
}, {
	Name: "daemon-crashloop", Summary: "the daemon starts and keeps dying",
	Rack: faulty(lab.Fault{Daemon: lab.CrashLoop}),
	Want: noDaemon,
}, {
	Name: "domain-stuck", Summary: "the daemon is Ready; the target's entry is not",
	Rack: faulty(lab.Fault{Entry: lab.EntryNotReady}),
	Want: noDomain,
}, {
	Name: "members-lost", Summary: "the domain reads Ready with 2 of its 18 members",
	Rack:       lab.RackSpec{Trays: 18, Driver: lab.Driver{Defect: lab.StaysReady}},
	AfterReset: []Action{loseMembers, until(func(t *lab.Tray) bool { d := t.Domain(); return d != nil && len(d.Status.Nodes) <= 2 })},
	Holds:      []lab.Step{lab.Booted},
	Want:       noDomain,
}, {
	Name: "other-workload", Summary: "only another workload's domain is Ready",
	Rack: faulty(lab.Fault{Entry: lab.EntryAbsent}), Before: []Action{addTenantRack},
	Want: noDomain,
}, {
	Name: "workload-stuck", Summary: "the domain reads Ready; the workload's pod on the target never starts",
	Rack: faulty(lab.Fault{Workload: lab.CreateError}),
	Want: noDomain,
}, {
	Name: "no-timestamp", Summary: "feature discovery runs without its timestamp",
	Rack: lab.RackSpec{Driver: lab.Driver{NoTimestamp: true}},
	Want: pass.warning("indirect_evidence"),
}, {
	Name: "second-reboot", Summary: "the target boots again unasked",
	AfterReset: []Action{await(lab.DaemonReady), stand, crash((*lab.Rack).Target), stand},
	Holds:      []lab.Step{lab.WorkloadReady},
	Want:       fail("unexpected_reboot").atAnyStage(),
}, {
	Name: "second-reboot-peer", Summary: "a peer boots unasked",
	AfterReset: []Action{await(lab.DaemonReady), crash(lastPeer), stand},
	Holds:      []lab.Step{lab.WorkloadReady},
	Want:       fail("unexpected_reboot").atAnyStage(),
}}

// replies are the answers to a reset that do not tell what became of it.
var replies = []Scenario{{
	Name: "reply-lost", Summary: "the BMC resets and drops the connection",
	Before: []Action{reply(redfish.Drop)},
	Want:   pass,
}, {
	Name: "reply-lost-hang", Summary: "the BMC resets and never answers",
	Before: []Action{reply(redfish.Hang)},
	Want:   pass,
}, {
	Name: "reply-lost-500", Summary: "the BMC resets and answers 500",
	Before: []Action{reply(redfish.ServerError)},
	Want:   pass,
}, {
	Name: "task-fails", Summary: "the BMC answers 202 with a task that has ended in Exception",
	Rack: trap(lab.Driver{}, lab.Fault{}), Before: []Action{reply(redfish.TaskFails)}, Subtle: true,
	Want: taskFailed,
}, {
	Name: "task-fails-later", Summary: "the BMC answers 202, and its task ends in Exception some seconds later",
	Rack: trap(lab.Driver{}, lab.Fault{}), Subtle: true,
	Before: []Action{reply(redfish.TaskFails), do(func(t *lab.Tray) { t.BMC.SetDelays(redfish.Delays{Task: 4 * time.Second}) })},
	Want:   taskFailed,
}}

var taskFailed = Outcome{Verdict: "error", Reason: "bmc_rejected", Resets: 1}.mentioning(redfish.TaskFailure).atAnyStage()

// glimpse leaves a good state in place for less than any settle time.
func glimpse(ctx context.Context, _ *lab.Rack) error { return lab.Pause(ctx, 700*time.Millisecond) }

func loseMembers(_ context.Context, r *lab.Rack) error {
	for _, peer := range r.Trays[min(2, len(r.Trays)):] {
		peer.Inject(lab.Fault{Entry: lab.EntryAbsent})
	}
	return nil
}
