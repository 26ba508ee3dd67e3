package scenario

import (
	"context"

	"github.com/rejoin/rejoin/internal/lab"
)

const otherDriver = "590.44.01"

var (
	machineChanged = fail("machine_changed").failing("same_machine").atAnyStage()
	driverMismatch = fail("driver_mismatch").failing("driver_matches_peers").mentioning(otherDriver)
	recovered      = await(lab.NodeSchedulable, lab.LabelPublished, lab.DomainReady, lab.WorkloadReady)
)

// life holds recoveries that are whole, until a member dies and everything goes on reading Ready.
var life = []Scenario{{
	Name: "dies-recovered", Summary: "the target dies silently just after its last stage holds",
	Source: "https://github.com/NVIDIA/dcgm-exporter/issues/137",
	Rack:   trap(lab.Driver{}, lab.Fault{}), AfterReset: []Action{recovered, die((*lab.Rack).Target)}, Brief: true,
	Want: fail("node_not_registered").atAnyStage(),
}, {
	Name: "dies-recovered-peer", Summary: "a peer dies silently just after the last stage holds",
	Rack: trap(lab.Driver{}, lab.Fault{}), AfterReset: []Action{recovered, die(lastPeer)}, Brief: true,
	Want: fail("domain_not_ready").atAnyStage(),
}}

// identity holds returns of something other than what left.
var identity = []Scenario{{
	Name: "machine-changed", Summary: "the Node returns with another system UUID",
	Source: "https://github.com/kubernetes/cloud-provider-gcp/pull/368",
	Rack:   trap(lab.Driver{}, lab.Fault{OtherMachine: true}),
	Want:   machineChanged,
}, {
	Name: "machine-replaced", Summary: "the Node is deleted, and another machine registers under its name",
	Rack: trap(lab.Driver{}, lab.Fault{OtherMachine: true, RecreatesNode: true}),
	Want: machineChanged,
}, {
	Name: "renamed", Summary: "the host returns as a second Node, under another name",
	Rack: trap(lab.Driver{}, lab.Fault{Renamed: true}),
	Want: notConfirmed.mentioning("-01-new"),
}, {
	Name: "gpu-driver-changed", Summary: "the target returns on another GPU driver than its peers",
	Rack: trap(lab.Driver{}, lab.Fault{GPUDriver: otherDriver}), Brief: true,
	Want: driverMismatch,
}, {
	Name: "gpu-driver-changed-slices", Summary: "the same, where only the ResourceSlices tell the version",
	Rack: trap(lab.Driver{Publisher: lab.DriverPlugin, Operator: true, GPUs: true}, lab.Fault{GPUDriver: otherDriver}), Brief: true,
	Want: driverMismatch.mentioning("590.44.1"),
}, {
	Name: "gpu-driver-differs", Summary: "the target runs another GPU driver than its peers already",
	Rack:   trap(lab.Driver{}, lab.Fault{}),
	Before: []Action{func(ctx context.Context, r *lab.Rack) error { return r.Target().LoadGPUDriver(ctx, otherDriver) }},
	Want:   blocked("driver_mismatch").mentioning(otherDriver),
}, {
	Name: "index-taken", Summary: "the target's entry returns with a peer's index",
	Source: driverRepo + "issues/561",
	Rack:   trap(lab.Driver{}, lab.Fault{Entry: lab.EntryPeersIndex}),
	Want:   noDomain.mentioning("index"),
}, {
	Name: "index-outside", Summary: "driver 25.8: the target's entry returns with the index -1",
	Rack: trap(lab.Driver{Generation: lab.V25_8, KeepsCDI: true}, lab.Fault{Entry: lab.EntryOutside}),
	Want: noDomain,
}}

func die(which func(*lab.Rack) *lab.Tray) Action {
	return func(ctx context.Context, r *lab.Rack) error { return which(r).Die(ctx) }
}
