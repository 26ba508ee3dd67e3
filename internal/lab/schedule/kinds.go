package schedule

// Kind is what a fault does. Unless its name says otherwise, it is done to the target.
type Kind string

// What goes wrong with a tray.
const (
	TargetDies      Kind = "target-dies" // silently: its BMC still says On
	PeerDies        Kind = "peer-dies"
	TargetPowersOff Kind = "target-powers-off"
	PeerPowersOff   Kind = "peer-powers-off"
	TargetReboots   Kind = "target-reboots"
	PeerReboots     Kind = "peer-reboots"
	OtherMachine    Kind = "other-machine"
	OtherDriver     Kind = "other-driver"
	StaleDaemon     Kind = "stale-daemon" // it reads Ready, and never runs again
	StaleLabel      Kind = "stale-label"
)

// What a person does that a stage could depend on.
const (
	Cordon           Kind = "cordon" // and uncordon
	LabelOperand     Kind = "label-operand"
	LabelSelected    Kind = "label-selected" // which the Node lacks, as it has registered anew
	RestartPlugin    Kind = "restart-plugin"
	DeletePlugin     Kind = "delete-plugin"
	DeleteDaemon     Kind = "delete-daemon"
	DeleteToolkit    Kind = "delete-toolkit"
	DeleteController Kind = "delete-controller"
	DeletePeerPlugin Kind = "delete-peer-plugin"
)

// What must not cost a tray its pass.
const (
	UnrelatedLabel Kind = "unrelated-label"
	Bystander      Kind = "bystander" // a pod that uses no GPU
	GitOpsSync     Kind = "gitops-sync"
	EvictPlugin    Kind = "evict-plugin"
	OperatorRolls  Kind = "operator-rolls" // feature discovery
	OperatorCordon Kind = "operator-cordon"
	StartupTaint   Kind = "startup-taint"
	DomainRebuilt  Kind = "domain-rebuilt"
	NodeRecreated  Kind = "node-recreated"
	Graceful       Kind = "graceful" // the kubelet ends its pods first
	ClockJumps     Kind = "clock-jumps"
	ReplyDropped   Kind = "reply-dropped"
	// LaggingBMC is never a [Fault]: see [Schedule.BMCLag].
	LaggingBMC Kind = "lagging-bmc"
)

// Somebody's work arrives.
const (
	TenantOnTarget  Kind = "tenant-on-target"
	TenantOnPeer    Kind = "tenant-on-peer"
	TenantByRuntime Kind = "tenant-by-runtime" // it requests no GPU
)

// What happens to the run itself.
const (
	Kill   Kind = "kill"
	Reset  Kind = "reset" // of the workflow, in Temporal
	Cancel Kind = "cancel"
)

// A part is a set of things in the cluster. No two faults of a schedule touch
// the same one, since the second might change nothing: a cordon of a cordoned
// node, or the deletion of a pod that was going anyway.
type part uint

const (
	targetPower part = 1 << iota
	peerPower
	schedulability
	pluginPods
	discoveryPods
	daemonPods
	toolkitPod
	nodeObject
	// A domain that is rebuilt while its run cleans up would be the lab's own leftover.
	endByReset
	endByCancel
)

// A rule says how often a kind is drawn, and when it may strike.
type rule struct {
	kind        Kind
	weight      int
	first, last Landmark
	touches     part
	timing      timing
}

type timing int

const (
	instant  timing = iota
	standing        // it is undone after a while
	inherent        // it is a property of the reboot, and has no delay
)

// An honest controller's work is kept after the reset: before it, a guard may rightly object.
var rules = []rule{
	{TargetDies, 5, Forming, Settling, targetPower, instant},
	{PeerDies, 5, Forming, Settling, peerPower, instant},
	{TargetPowersOff, 3, Forming, Settling, targetPower, instant},
	{PeerPowersOff, 3, Forming, Settling, peerPower, instant},
	{TargetReboots, 3, BeforeReset, Settling, targetPower, instant},
	{PeerReboots, 3, BeforeReset, Settling, peerPower, instant},
	{OtherMachine, 3, AtBoot, AtBoot, 0, inherent},
	{OtherDriver, 3, AtBoot, AtBoot, 0, inherent},
	{StaleDaemon, 3, AtBoot, AtBoot, daemonPods, inherent},
	{StaleLabel, 3, AtBoot, AtBoot, discoveryPods, inherent},

	{Cordon, 4, Forming, Settling, schedulability, standing},
	{LabelOperand, 3, Forming, Settling, 0, instant},
	{LabelSelected, 3, AtBoot, AtBoot, nodeObject | pluginPods | discoveryPods | toolkitPod, instant},
	{RestartPlugin, 3, Forming, Settling, pluginPods, instant},
	{DeletePlugin, 3, Forming, Settling, pluginPods, instant},
	{DeleteDaemon, 3, BeforeReset, Settling, daemonPods, instant},
	{DeleteToolkit, 3, BeforeReset, Settling, toolkitPod, instant},
	{DeleteController, 3, BeforeReset, Settling, 0, instant},
	{DeletePeerPlugin, 3, BeforeReset, Settling, pluginPods, instant},

	{UnrelatedLabel, 4, Forming, Settling, 0, instant},
	{Bystander, 4, Forming, Settling, 0, instant},
	{GitOpsSync, 4, Forming, Settling, 0, instant},
	{EvictPlugin, 3, WhileDown, Settling, pluginPods, instant},
	{OperatorRolls, 5, AtBoot, Settling, discoveryPods, instant},
	{OperatorCordon, 5, AtBoot, Settling, schedulability, standing},
	{StartupTaint, 5, AtBoot, MidRecovery, 0, standing},
	{DomainRebuilt, 4, MidRecovery, MidRecovery, daemonPods | endByReset | endByCancel, instant},
	{NodeRecreated, 5, AtBoot, AtBoot, nodeObject, inherent},
	{Graceful, 4, WhileDown, WhileDown, pluginPods | discoveryPods | daemonPods | toolkitPod, inherent},
	{ClockJumps, 4, AtBoot, AtBoot, 0, inherent},
	{ReplyDropped, 4, WhileDown, WhileDown, 0, inherent},

	{TenantOnTarget, 3, Forming, SlowBMC, 0, instant},
	{TenantOnPeer, 3, Forming, WhileDown, 0, instant},
	{TenantByRuntime, 3, Forming, SlowBMC, 0, instant},

	{Kill, 14, Forming, Settling, 0, standing},
	{Reset, 12, Forming, Settling, endByReset, instant},
	{Cancel, 3, Forming, WhileDown, endByCancel, instant},
}

// Kinds lists every kind.
func Kinds() []Kind {
	var all []Kind
	for _, r := range rules {
		all = append(all, r.kind)
	}
	return append(all, LaggingBMC)
}
