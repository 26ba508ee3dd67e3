package schedule

import "slices"

// Shows is the event that a fault is logged as, once it has struck. What it
// does to a tray's power is logged from the tray's own account.
func (k Kind) Shows() What {
	switch k {
	case OtherMachine:
		return MachineChanged
	case OtherDriver:
		return DriverChanged
	case StaleDaemon, StaleLabel:
		return Stuck
	case Cordon, LabelOperand, LabelSelected, RestartPlugin:
		return ManualWrite
	case DeletePlugin, DeleteDaemon, DeleteToolkit, DeleteController, DeletePeerPlugin:
		return ManualDeletion
	case EvictPlugin:
		return Eviction
	case TenantOnTarget, TenantOnPeer, TenantByRuntime:
		return TenantArrived
	case ReplyDropped:
		return ReplyLost
	case Kill:
		return Killed
	case Reset:
		return WorkflowReset
	case Cancel:
		return Cancelled
	default:
		return Noted
	}
}

// OnPeer reports whether a fault is done to a peer.
func (k Kind) OnPeer() bool {
	return k == PeerDies || k == PeerPowersOff || k == PeerReboots || k == DeletePeerPlugin || k == TenantOnPeer
}

// OnRun reports whether a fault is done to the run itself, and not to the cluster.
func (k Kind) OnRun() bool { return k == Kill || k == Reset || k == Cancel }

// Inherent reports whether a fault comes with the reboot, so that nothing is left to do when it strikes.
func (k Kind) Inherent() bool {
	return slices.ContainsFunc(rules, func(r rule) bool { return r.kind == k && r.timing == inherent })
}
