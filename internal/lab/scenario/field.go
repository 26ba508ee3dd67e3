package scenario

import (
	"context"

	"github.com/rejoin/rejoin/internal/lab"
)

const (
	driverRepo = "https://github.com/kubernetes-sigs/dra-driver-nvidia-gpu/"
	pluginRepo = "https://github.com/NVIDIA/k8s-device-plugin/"
)

func pair(driver lab.Driver, fault lab.Fault) lab.RackSpec {
	return lab.RackSpec{Trays: 2, Driver: driver, Fault: fault}
}

// field holds what users have reported after a reboot or a restart.
var field = []Scenario{{
	Name: "cdi-lost", Summary: "the plugin trusts its checkpoint, so the daemon's container cannot be created",
	Source: driverRepo + "issues/951",
	Rack:   pair(lab.Driver{Generation: lab.V25_12}, lab.Fault{}),
	Want:   noDaemon.mentioning("CreateContainerError").warning("old_driver"),
}, {
	Name: "cdi-lost-pod-deleted", Summary: "the daemon alone sticks in that way, until somebody deletes it",
	Source:     "https://github.com/kubernetes/kubernetes/issues/141433",
	Rack:       pair(lab.Driver{Generation: lab.V25_12, KeepsCDI: true}, lab.Fault{Daemon: lab.CreateError, SurvivorsOnly: true}),
	AfterReset: deleteWhenStuck(lab.DaemonPod),
	Want:       intervened.mentioning("deleted, by unknown"),
}, {
	Name: "plugin-restarts", Summary: "the plugin starts before the fabric, crashes three times and recovers",
	Source: driverRepo + "issues/1264",
	Rack:   pair(lab.Driver{}, lab.Fault{Plugin: lab.CrashesThrice}),
	Want:   pass.warning("restarts"),
}, {
	Name: "plugin-crashloop", Summary: "the plugin crashes for good; feature discovery is healthy",
	Source: driverRepo + "issues/1264",
	Rack:   pair(lab.Driver{}, lab.Fault{Plugin: lab.CrashLoop}),
	Want:   noDaemon.mentioning("plugin"),
}, {
	Name: "plugin-crashloop-publisher", Summary: "the plugin crashes for good, and it is the label's publisher",
	Source: driverRepo + "issues/1264",
	Rack:   pair(lab.Driver{Publisher: lab.DriverPlugin}, lab.Fault{Plugin: lab.CrashLoop}),
	Want:   fail("clique_label_not_republished", label, daemon, domain).publishedBy("driver"),
}, {
	Name: "fabric-unattached", Summary: "feature discovery finds no fabric: a new timestamp, no clique label",
	Source: driverRepo + "issues/626",
	Rack:   pair(lab.Driver{Generation: lab.V25_8, KeepsCDI: true}, lab.Fault{NoCliqueLabel: true}),
	Want:   noLabel,
}, {
	Name: "daemon-without-clique", Summary: "the daemon finds no fabric, and is Ready in no clique",
	Source: driverRepo + "issues/626",
	Rack:   pair(lab.Driver{Generation: lab.V25_8, KeepsCDI: true}, lab.Fault{NoDaemonClique: true, Graceful: true}),
	Want:   noDomain.mentioning("in no clique"),
}, {
	Name: "slice-lost", Summary: "only the kubelet restarts, and the node's slice is gone",
	Source: driverRepo + "issues/330",
	Rack:   pair(lab.Driver{}, lab.Fault{OnReset: lab.RestartsKubelet}),
	Want:   notConfirmed,
}, {
	Name: "slice-lost-before", Summary: "a peer's slice is gone before the run",
	Source: driverRepo + "issues/330",
	Rack:   pair(lab.Driver{}, lab.Fault{}), Before: []Action{func(ctx context.Context, r *lab.Rack) error { return lastPeer(r).LoseSlices(ctx) }},
	Want: blocked("driver_unhealthy").mentioning("-02 has no ResourceSlice"),
}, {
	Name: "host-imex-running", Summary: "a host IMEX service keeps the driver's daemon from becoming ready",
	Source: driverRepo + "issues/524",
	Rack:   pair(lab.Driver{}, lab.Fault{Daemon: lab.Unready}),
	Want:   noDaemon,
}, {
	Name: "oldest-driver-imex-fails", Summary: "driver 25.3: the daemon is never Ready, and the domain does not show it",
	Source: driverRepo + "issues/289",
	Rack:   pair(lab.Driver{Generation: lab.V25_3, KeepsCDI: true}, lab.Fault{Daemon: lab.Unready}),
	Want:   noDaemon,
}, {
	Name: "oldest-driver", Summary: "driver 25.3 recovers where its CDI files are on a disk, with entries that have no status",
	Source: driverRepo + "issues/289",
	Rack:   pair(lab.Driver{Generation: lab.V25_3, KeepsCDI: true}, lab.Fault{}),
	Want:   pass.warning("old_driver"),
}, {
	Name: "duplicate-entry", Summary: "the node moves to another clique, and the domain's status freezes",
	Source: driverRepo + "pull/1453",
	Rack:   pair(lab.Driver{}, lab.Fault{Clique: "2"}),
	Want:   fail("clique_changed", label, domain),
}, {
	Name: "discovery-without-nvml", Summary: "feature discovery restarts and writes a timestamp, but no clique",
	Source: pluginRepo + "issues/733",
	Rack:   pair(lab.Driver{FeatureFile: true}, lab.Fault{NoCliqueLabel: true}),
	Want:   noLabel.publishedBy("device-plugin"),
}, {
	Name: "feature-file-deleted", Summary: "a graceful reboot removes both labels, and they return after the daemon",
	Source:     pluginRepo + "issues/796",
	Rack:       pair(lab.Driver{FeatureFile: true}, lab.Fault{Graceful: true}),
	AfterReset: []Action{await(lab.DaemonReady), stand}, Holds: []lab.Step{lab.LabelPublished},
	Want: pass,
}, {
	Name: "leftover-domain-label", Summary: "the target still carries another live domain's label",
	Source: driverRepo + "issues/504",
	Rack:   pair(lab.Driver{}, lab.Fault{}), Before: []Action{leaveDomainLabel},
	Want: blocked("domain_busy").mentioning("leftover"),
}, {
	Name: "cordoned-by-admin", Summary: "an administrator has cordoned the target, which GPU Operator would undo",
	Source: "https://github.com/NVIDIA/gpu-operator/issues/536",
	Rack:   pair(lab.Driver{Operator: true}, lab.Fault{}), Before: []Action{by(lab.Kubectl, (*lab.Tray).Cordon)},
	Want: blocked("node_cordoned"),
}, {
	Name: "driver-manager-cordon", Summary: "after the boot, driver-manager cordons the node and uncordons it",
	Source:     "https://github.com/NVIDIA/gpu-operator/issues/304",
	Rack:       pair(lab.Driver{Operator: true}, lab.Fault{}),
	AfterReset: cordonAndUncordon("driver-manager"), Holds: workload,
	Want: pass,
}, {
	Name: "no-status", Summary: "a new domain gets its finalizer and never a status",
	Source: driverRepo + "issues/767",
	Rack:   pair(lab.Driver{Defect: lab.NoStatus}, lab.Fault{}),
	Want:   blocked("domain_not_formed"),
}, {
	Name: "address-reused", Summary: "the daemon never returns, and its address goes to another domain's daemon",
	Source: driverRepo + "issues/1447",
	Rack:   pair(lab.Driver{}, lab.Fault{Daemon: lab.CreateError}), Before: []Action{addTenantRack},
	AfterReset: []Action{reuseDaemonAddress},
	Want:       noDaemon,
}}

func leaveDomainLabel(ctx context.Context, r *lab.Rack) error {
	uid, err := r.CreateDomain(ctx, "leftover", 1)
	if err != nil {
		return err
	}
	return r.Target().Label(ctx, "compute-domain-kubelet-plugin", lab.LabelDomain, uid)
}

func reuseDaemonAddress(_ context.Context, r *lab.Rack) error {
	if pod := r.Target().Pod(lab.DaemonPod); pod != nil {
		r.Racks()[1].Target().Inject(lab.Fault{DaemonIP: pod.Status.PodIP})
	}
	return nil
}
