package lab

import (
	"time"

	"github.com/rejoin/rejoin/internal/lab/redfish"
)

// RackSpec describes a rack. The zero value is three healthy trays under the
// newest driver, installed by Helm, with GPU feature discovery.
type RackSpec struct {
	Trays      int // default 3
	PlainNodes int // further nodes, with a BMC but outside NVLink
	// Namespace is the one whose ComputeDomains this rack's driver serves,
	// beside the tenants'. The default is "rejoin-" and the rack's name.
	Namespace string
	Driver    Driver
	Timing    Timing
	Fault     Fault         // what the first tray, the target, does once it is reset
	ClockSkew time.Duration // how far every tray's clock is ahead
	Tenant    *Tenant       // a workload to start on all trays
}

// Timing is how long a tray takes to reboot.
type Timing struct {
	// Down is the least time without a kubelet; default 1s. Unless Quick, the
	// tray also stays down until the control plane has tainted it unreachable.
	Down  time.Duration
	Quick bool
	// Recovery is the time from the kubelet's return to the workload's; default 3s.
	Recovery time.Duration
}

// Generation is a release series of NVIDIA's DRA driver.
type Generation string

// The generations, oldest first.
const (
	V25_3  Generation = "25.3"
	V25_8  Generation = "25.8"
	V25_12 Generation = "25.12" //nolint:revive // The underscore stands for the dot.
	V0_4   Generation = "0.4"
	V0_5   Generation = "0.5"
)

// Generations lists every [Generation], oldest first.
var Generations = []Generation{V25_3, V25_8, V25_12, V0_4, V0_5}

// Driver describes an installation of the DRA driver and of feature discovery.
type Driver struct {
	Generation Generation // default V0_5
	Operator   bool       // installed by GPU Operator, not by Helm
	Namespace  string     // default: the usual one, with the rack's name added after the first rack
	Mode       string     // IMEX_MODE, such as "hostManaged"
	NoCliques  bool       // the feature gate ComputeDomainCliques is off
	GPUs       bool       // GPUs are also published as DRA devices
	Toolkit    bool       // the container toolkit runs on each tray; the plugin and feature discovery wait for it
	Defect     Defect
	PeerNames  PeerNames
	// MixesVersions lets IMEX connect across versions of the GPU driver.
	MixesVersions bool
	// KeepsCDI puts /var/run/cdi on a disk. Without it, a driver before 0.4
	// cannot start a claim's container again after a reboot.
	KeepsCDI bool

	Publisher   Publisher
	FeatureFile bool // feature discovery writes a host file, not a NodeFeature
	NoTimestamp bool
}

// PeerNames is how IMEX's list of nodes names them.
type PeerNames int

// The forms of a peer's name.
const (
	UsualNames  PeerNames = iota // addresses under driver 25.3, and compute-domain-daemon-0007 since
	ShortNames                   // compute-domain-daemon-7, as in 25.8.0
	HashedNames                  // with a hash of the domain in the middle
	Addresses                    // the feature gate IMEXDaemonsWithDNSNames is off
)

// Publisher is who writes the clique label.
type Publisher int

// The publishers.
const (
	FeatureDiscovery Publisher = iota
	DriverPlugin               // no feature discovery runs; its last timestamp stays on the Node
	BothPublishers
)

// Defect is a fault of the driver's controller.
type Defect int

// The defects.
const (
	NoDefect      Defect = iota
	NoDaemons            // it never creates a domain's DaemonSet
	NoStatus             // a domain gets its finalizer and nothing else
	StaysReady           // a Ready domain stays Ready, whatever happens to its members
	StaysNotReady        // a domain never reads Ready again once a daemon has restarted
	FreezesStatus        // a Ready domain's status is never written again
	NeedsRestart         // as StaysNotReady, until the controller's pod is deleted
)

// Fault is what goes wrong on a tray. The zero value is a healthy reboot.
type Fault struct {
	OnReset       ResetEffect
	StuckAt       redfish.Code  // it never returns, and this is its last POST code; HandedToKernel is a kernel that hangs
	Graceful      bool          // the kubelet ends its pods first, so they are replaced
	NeverReady    bool          // the Node reads NotReady
	WhyNotReady   string        // the kubelet's message, if it does
	RecreatesNode bool          // the Node is deleted while the tray is down
	Unselected    bool          // a Node that registers anew lacks the label that the driver's DaemonSets select
	OtherMachine  bool          // it comes back with another system UUID
	Renamed       bool          // it comes back as a second Node, named Tray.SecondName
	SameIPs       bool          // pods keep their addresses
	ClockJump     time.Duration // the clock comes back this far ahead
	ClockSteps    bool          // the jump is undone between feature discovery's start and its stamp
	Kernel        string        // it boots another kernel
	GPUDriver     string        // it loads another version of the GPU driver
	LostGPUs      int           // it comes back with fewer GPUs

	Clique         string // it comes back in this clique of its rack: "2" for "<cluster UUID>.2"
	NoCliqueLabel  bool   // feature discovery finds no fabric
	NFDStalls      bool   // nfd-master applies nothing that feature discovery puts out
	NoSlices       bool   // the plugin runs and publishes no ResourceSlice
	NoDaemonClique bool   // the daemon finds no fabric
	DaemonIP       string // the daemon's pod has this address
	Entry          EntryFault
	IMEX           IMEXFault

	Toolkit, Plugin, Discovery, Daemon, Workload ContainerFault
	// SurvivorsOnly limits container faults to pods from before the reboot, so
	// that deleting the pod cures them.
	SurvivorsOnly bool
}

// ResetEffect is what a BMC's reset does to its tray.
type ResetEffect int

// The effects.
const (
	Reboots ResetEffect = iota
	IgnoresReset
	RestartsKubelet // the node goes Unknown and returns in the same boot, without its slices
	StaysDown       // its firmware never starts, so its BMC goes on reporting the old boot
)

// ContainerFault is what happens to the containers of one kind of pod.
type ContainerFault int

// The container faults.
const (
	Runs          ContainerFault = iota
	Stale                        // never restarted, yet reported Ready as in the old boot
	CreateError                  // waits in CreateContainerError
	CrashLoop                    // starts and dies, for good
	CrashesThrice                // dies three times, then runs
	Unready                      // runs and fails its probe
)

// EntryFault is what a running daemon writes of itself into its domain.
type EntryFault int

// The entry faults.
const (
	EntryTrue EntryFault = iota
	EntryNotReady
	EntryAbsent
	EntryStale      // it writes nothing, so the last boot's entry stays
	EntryPeersIndex // it takes the index of a peer
	EntryOutside    // its index is -1
	EntryNewIndex   // it takes a free index other than its old one
)

// IMEXFault is what goes wrong behind a daemon that is Ready.
type IMEXFault struct {
	ConnectsAfter time.Duration // from its start
	// Says is its word for each of its links, and Hears that of each peer for the link to it.
	Says, Hears  string
	ListsNoPeers bool // its own row has no cell but its own
	// Flatters has it print every other row as connected, whatever those daemons say themselves.
	Flatters           bool
	CommandPortBlocked bool // its links work, and other daemons cannot ask it for its row
	Control            ControlFault

	NVLinksDown int    // of its first GPU
	Fabric      string // the state of its first GPU, if that is not Completed
	OddSMI      bool   // nvidia-smi prints an error in place of its tables
}

// ControlFault is how nvidia-imex-ctl fails.
type ControlFault int

// The faults of nvidia-imex-ctl.
const (
	Answers ControlFault = iota
	Hangs
	Exits255
	PrintsText // and no JSON
	Floods
	SeesNobody // not even its own daemon, as under driver 25.3.1
)
