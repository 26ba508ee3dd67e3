package api

// Verdict is how a run ended.
type Verdict string

// The verdicts. Only a campaign can be incomplete.
const (
	Pass       Verdict = "pass"
	Fail       Verdict = "fail"       // the platform did not recover unaided
	Blocked    Verdict = "blocked"    // unsafe or not ready; nothing was rebooted
	Skipped    Verdict = "skipped"    // the test does not apply
	Error      Verdict = "error"      // we could not act or observe
	Incomplete Verdict = "incomplete" // no tray failed, and not every tray passed
)

// ExitCode is the status that the CLI exits with for v.
func (v Verdict) ExitCode() int {
	switch v {
	case Pass:
		return 0
	case Fail:
		return 1
	case Blocked, Incomplete:
		return 3
	case Skipped:
		return 4
	default:
		return 5
	}
}

// Reason says why a run did not pass. Scripts can match on it.
type Reason string

// Reasons to fail.
const (
	// RebootNotConfirmed means that no new boot ID came. If the node never went down, try another
	// `bmc.reset_type`; otherwise open its console. It is an error if the request may never have arrived.
	RebootNotConfirmed Reason = "reboot_not_confirmed"
	// NodeNotRegistered means that it booted and is not Ready, or fell silent. Check the kubelet, the
	// runtime and the CNI.
	NodeNotRegistered Reason = "node_not_registered"
	// NodeNotSchedulable means that a cordon or taint stays.
	NodeNotSchedulable Reason = "node_not_schedulable"
	// CliqueLabelNotRepublished means that the label is old or gone. Read its publisher's log, and see
	// Fabric in `nvidia-smi -q`.
	CliqueLabelNotRepublished Reason = "clique_label_not_republished"
	// CliqueChanged means that its peers are in another clique. Check the rack's NVLink partitions.
	CliqueChanged Reason = "clique_changed"
	// DaemonNotRescheduled means that the daemon is not Ready anew. Look at the kubelet plugin, and for a
	// host `nvidia-imex` service. Driver 0.4 mends `CreateContainerError`.
	DaemonNotRescheduled Reason = "daemon_not_rescheduled"
	// DomainNotReady means that the domain has the flaw that the message names. Read the daemon's log for
	// a stale entry, and the controller's for a stale status.
	DomainNotReady Reason = "domain_not_ready"
	// InterventionSeen means that somebody helped. Fix what made that necessary, or name a program in
	// `automatic_managers`.
	InterventionSeen Reason = "intervention"
	// UnexpectedReboot means that the node booted twice or too early, or a member booted. Look for a
	// crash, a watchdog or a remediator.
	UnexpectedReboot Reason = "unexpected_reboot"
	// HostNotQualified means that the host does not vouch for its contract. Run `rejoin verify-host`
	// there. Before the reboot, this blocks.
	HostNotQualified Reason = "host_not_qualified"
	// MachineChanged means that another machine came back under the node's name. Test the new one.
	MachineChanged Reason = "machine_changed"
	// DriverMismatch means that the GPU drivers differ, or the node published none. Bring the clique to
	// one version. Before the reboot, this blocks.
	DriverMismatch Reason = "driver_mismatch"
	// PeersNotConnected means that an IMEX link is missing. Check the pod network between the pairs named,
	// and their daemons' logs.
	PeersNotConnected Reason = "peers_not_connected"
)

// Reasons to be blocked.
const (
	// DomainBusy means that some pod may be using a GPU. Let it finish, leave its node out with
	// `--members`, or adopt its domain.
	DomainBusy Reason = "domain_busy"
	// NodeNotFound means that the cluster has no such Node. Check the name and `--context`.
	NodeNotFound Reason = "node_not_found"
	// NodeNotReady means that the node or a member is not Ready, or has no heartbeat.
	NodeNotReady Reason = "node_not_ready"
	// NodeCordoned means that it is cordoned, or a remediator holds it.
	NodeCordoned Reason = "node_cordoned"
	// NotInInventory means that the inventory has no row for it.
	NotInInventory Reason = "not_in_inventory"
	// IdentityMismatch means that the BMC is another machine's. Correct the inventory.
	IdentityMismatch Reason = "identity_mismatch"
	// ProtectedNode means that it runs the control plane or the worker.
	ProtectedNode Reason = "protected_node"
	// CliqueLocked means that another run has the clique. Wait, cancel that run, or use `rejoin clean` if
	// it is dead.
	CliqueLocked Reason = "clique_locked"
	// TooFewMembers means that its clique lacks a second Ready, schedulable node.
	TooFewMembers Reason = "too_few_members"
	// DomainNotFormed means that the domain or its links were not whole before any reboot.
	DomainNotFormed Reason = "domain_not_formed"
	// DriverNotFound means that NVIDIA's DRA driver is absent, or its plugin leaves the node out.
	DriverNotFound Reason = "driver_not_found"
	// OwnershipUnknown means that the controller and the plugin lack one literal `IMEX_MODE`.
	OwnershipUnknown Reason = "ownership_unknown"
	// BreakerTripped means that a remediator's circuit breaker is not closed.
	BreakerTripped Reason = "breaker_tripped"
	// Expired means that `--until` has passed, or the run has lost its window. Start a new run.
	Expired Reason = "expired"
	// PoweredOff means that the BMC says that the node or a member is not on.
	PoweredOff Reason = "powered_off"
	// ResetTypeUnsupported means that the BMC does not offer `bmc.reset_type`.
	ResetTypeUnsupported Reason = "reset_type_unsupported"
	// NoCliqueLabel means that the node has no clique. Repair the fabric or the publisher, or set `nvlink`
	// to `false` in the inventory.
	NoCliqueLabel Reason = "no_clique_label"
	// WorkloadNotPinned means that an adopted workload might not come back to the node.
	WorkloadNotPinned Reason = "workload_not_pinned"
	// InMaintenance means that a window or a remediator has the clique. Wait; a campaign does.
	InMaintenance Reason = "in_maintenance"
	// LinksUnproven means that `links` is `required`, and the daemons cannot be asked.
	LinksUnproven Reason = "links_unproven"
	// DriverUnhealthy means that the driver's controller is stopped or not ready, or a member lacks a
	// ready plugin or its ResourceSlice.
	DriverUnhealthy Reason = "driver_unhealthy"
	// ProbeRefused means that admission or a quota would refuse the probe's pods. The message quotes it.
	ProbeRefused Reason = "probe_refused"
)

// Reasons to skip.
const (
	// HostManaged means that the driver declares a host-managed IMEX daemon.
	HostManaged Reason = "host_managed"
	// NotNVLink means that the inventory puts the node outside NVLink.
	NotNVLink Reason = "not_nvlink"
)

// Reasons for an error.
const (
	// ClusterUnreachable means that the API server did not answer the worker.
	ClusterUnreachable Reason = "cluster_unreachable"
	// Forbidden means that a login has expired, or a right is missing. `rejoin check` names it.
	Forbidden Reason = "forbidden"
	// WrongCluster means that the run began in another cluster.
	WrongCluster Reason = "wrong_cluster"
	// BMCUnreachable means that the BMC did not answer, or its certificate is not trusted.
	BMCUnreachable Reason = "bmc_unreachable"
	// BMCAuth means that the BMC refused the password. Correct it before you try again.
	BMCAuth Reason = "bmc_auth"
	// BMCRejected means that the BMC refused the reset, or its task failed.
	BMCRejected Reason = "bmc_rejected"
	// CommandFailed means that `reboot_command` failed. The message has its output.
	CommandFailed Reason = "command_failed"
	// EvidenceUnavailable means that a gap or a silent daemon hides the answer, a worker is too old, or
	// something failed that the message quotes. Start a new run.
	EvidenceUnavailable Reason = "evidence_unavailable"
	// AlreadyRebooted means that the workflow was Reset after its reboot. Start a new run.
	AlreadyRebooted Reason = "already_rebooted"
	// Cancelled means that the run was cancelled. The message says whether the node was rebooted.
	Cancelled Reason = "cancelled"
	// StillRunning means that it has not ended. Repeat the command to attach.
	StillRunning Reason = "still_running"
	// InvalidRequest means that the usage, configuration or workflow input is wrong.
	InvalidRequest Reason = "invalid_request"
	// TemporalUnreachable means that the command could not reach its run.
	TemporalUnreachable Reason = "temporal_unreachable"
)

// Verdict is the verdict of a run that stops for r before it reboots anything.
func (r Reason) Verdict() Verdict {
	switch r {
	case HostManaged, NotNVLink:
		return Skipped
	case DomainBusy, NodeNotFound, NodeNotReady, NodeCordoned, NotInInventory, IdentityMismatch,
		ProtectedNode, CliqueLocked, TooFewMembers, DomainNotFormed, DriverNotFound, OwnershipUnknown,
		HostNotQualified, BreakerTripped, Expired, PoweredOff, ResetTypeUnsupported, NoCliqueLabel,
		WorkloadNotPinned, DriverMismatch, InMaintenance, LinksUnproven, DriverUnhealthy, ProbeRefused:
		return Blocked
	default:
		return Error
	}
}

// Finding is one thing that stops a run, and what to do about it.
type Finding struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

// Warning is something that a reader of the verdict should know.
type Warning struct {
	Code    WarningCode `json:"code"`
	Message string      `json:"message"`
}

// WarningCode is the kind of a [Warning].
type WarningCode string

// The warnings of a run.
const (
	// WarnSlow means that the recovery took longer than `slow_after`.
	WarnSlow WarningCode = "slow"
	// WarnRegressed means that a stage held, lapsed and returned.
	WarnRegressed WarningCode = "regressed"
	// WarnObservationGap means that nobody watched for a time, so an intervention may have gone unseen.
	WarnObservationGap WarningCode = "observation_gap"
	// WarnIndirectEvidence means that feature discovery runs without its timestamp. Remove
	// `GFD_NO_TIMESTAMP` or `--no-timestamp`.
	WarnIndirectEvidence WarningCode = "indirect_evidence"
	// WarnUnexplainedChange means that something happened that may have been a person's doing.
	WarnUnexplainedChange WarningCode = "unexplained_change"
	// WarnNodeChanged means that the kernel, a driver or the number of devices differs after the reboot.
	WarnNodeChanged WarningCode = "node_changed"
	// WarnRestarts means that a container restarted more often than the reboot explains.
	WarnRestarts WarningCode = "restarts"
	// WarnInsecureBMC means that the BMC's certificate was not verified.
	WarnInsecureBMC WarningCode = "insecure_bmc"
	// WarnOldDriver means that the DRA driver is 25.12 or older, and may not recover from a reboot.
	WarnOldDriver WarningCode = "old_driver"
	// WarnNoPullSecret means that the driver has image pull secrets, and the probe none. Set
	// `probe.image_pull_secrets`.
	WarnNoPullSecret WarningCode = "no_pull_secret"
	// WarnProbeUntried means that the probe's pod could not be dry-run. Use `rejoin check --probe`.
	WarnProbeUntried WarningCode = "probe_untried"
	// WarnHarnessProbe means that the probe of NVIDIA's harness was excused.
	WarnHarnessProbe WarningCode = "harness_probe"
	// WarnCleanUpFailed means that something is left in the cluster. Run `rejoin clean`.
	WarnCleanUpFailed WarningCode = "cleanup_failed"
	// WarnLinksUnproven means that a pass shows that the daemons are Ready, and not that they are
	// connected.
	WarnLinksUnproven WarningCode = "links_unproven"
	// WarnNVLinkDown means that a GPU or NVLink was lost in the reboot, or the BMC reports a port down.
	WarnNVLinkDown WarningCode = "nvlink_down"
	// WarnFirmwareDiffers means that a tray's firmware is not its rack's, or its like parts differ.
	WarnFirmwareDiffers WarningCode = "firmware_differs"
	// WarnSerialDiffers means that the BMC's serial is not the inventory's.
	WarnSerialDiffers WarningCode = "serial_differs"
)
