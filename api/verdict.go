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
	RebootNotConfirmed        Reason = "reboot_not_confirmed" // an error if the request may never have arrived
	NodeNotRegistered         Reason = "node_not_registered"
	NodeNotSchedulable        Reason = "node_not_schedulable"
	CliqueLabelNotRepublished Reason = "clique_label_not_republished"
	CliqueChanged             Reason = "clique_changed"
	DaemonNotRescheduled      Reason = "daemon_not_rescheduled"
	DomainNotReady            Reason = "domain_not_ready"
	InterventionSeen          Reason = "intervention"
	UnexpectedReboot          Reason = "unexpected_reboot"
	HostNotQualified          Reason = "host_not_qualified" // blocks if seen before the reboot
	MachineChanged            Reason = "machine_changed"
	DriverMismatch            Reason = "driver_mismatch" // blocks if seen before the reboot
	PeersNotConnected         Reason = "peers_not_connected"
)

// Reasons to be blocked.
const (
	DomainBusy           Reason = "domain_busy"
	NodeNotFound         Reason = "node_not_found"
	NodeNotReady         Reason = "node_not_ready"
	NodeCordoned         Reason = "node_cordoned"
	NotInInventory       Reason = "not_in_inventory"
	IdentityMismatch     Reason = "identity_mismatch"
	ProtectedNode        Reason = "protected_node"
	CliqueLocked         Reason = "clique_locked"
	TooFewMembers        Reason = "too_few_members"
	DomainNotFormed      Reason = "domain_not_formed"
	DriverNotFound       Reason = "driver_not_found"
	OwnershipUnknown     Reason = "ownership_unknown"
	BreakerTripped       Reason = "breaker_tripped"
	Expired              Reason = "expired"
	PoweredOff           Reason = "powered_off"
	ResetTypeUnsupported Reason = "reset_type_unsupported"
	NoCliqueLabel        Reason = "no_clique_label"
	WorkloadNotPinned    Reason = "workload_not_pinned"
	InMaintenance        Reason = "in_maintenance"
	LinksUnproven        Reason = "links_unproven"
	DriverUnhealthy      Reason = "driver_unhealthy"
	ProbeRefused         Reason = "probe_refused"
)

// Reasons to skip.
const (
	HostManaged Reason = "host_managed"
	NotNVLink   Reason = "not_nvlink"
)

// Reasons for an error.
const (
	ClusterUnreachable  Reason = "cluster_unreachable"
	Forbidden           Reason = "forbidden"
	WrongCluster        Reason = "wrong_cluster"
	BMCUnreachable      Reason = "bmc_unreachable"
	BMCAuth             Reason = "bmc_auth"
	BMCRejected         Reason = "bmc_rejected"
	CommandFailed       Reason = "command_failed"
	EvidenceUnavailable Reason = "evidence_unavailable"
	AlreadyRebooted     Reason = "already_rebooted"
	Cancelled           Reason = "cancelled"
	StillRunning        Reason = "still_running"
	InvalidRequest      Reason = "invalid_request"      // bad usage, configuration or workflow input
	TemporalUnreachable Reason = "temporal_unreachable" // the command could not reach its run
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

// The kinds of warning.
const (
	WarnSlow              WarningCode = "slow"
	WarnRegressed         WarningCode = "regressed"
	WarnObservationGap    WarningCode = "observation_gap"
	WarnIndirectEvidence  WarningCode = "indirect_evidence"
	WarnUnexplainedChange WarningCode = "unexplained_change"
	WarnNodeChanged       WarningCode = "node_changed" // kernel, driver or devices differ after the reboot
	WarnRestarts          WarningCode = "restarts"     // a component crashed before it recovered
	WarnInsecureBMC       WarningCode = "insecure_bmc"
	WarnOldDriver         WarningCode = "old_driver"
	WarnNoPullSecret      WarningCode = "no_pull_secret"
	WarnProbeUntried      WarningCode = "probe_untried" // `rejoin check` could not ask whether the probe would be admitted
	WarnHarnessProbe      WarningCode = "harness_probe"
	WarnCleanUpFailed     WarningCode = "cleanup_failed"
	WarnLinksUnproven     WarningCode = "links_unproven"
	WarnNVLinkDown        WarningCode = "nvlink_down"
	WarnFirmwareDiffers   WarningCode = "firmware_differs"
	WarnSerialDiffers     WarningCode = "serial_differs"
)
