package step

import (
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/judge"
)

// Intent is a run that is about to be planned.
type Intent struct {
	Request api.NodeRequest `json:"request"`
	// Holder is zero for a plan that no run follows yet.
	Holder api.Holder `json:"holder,omitzero"`
	// RebootOnly is true for the reboot alone, without workload or verdict.
	RebootOnly bool `json:"reboot_only,omitempty"`
	// Delayable is true if the request's Until was counted from the workflow's start.
	Delayable bool `json:"delayable,omitempty"`
}

// NodePlan is a plan, and what a run needs to follow it.
type NodePlan struct {
	Plan   api.Plan  `json:"plan"`
	Spec   gate.Spec `json:"run"`
	BootID string    `json:"boot_id"`
	// Searchable says whether the run may set search attributes.
	Searchable bool `json:"searchable"`
	// StartDelay is how long the workflow was told to wait before it began.
	StartDelay time.Duration `json:"start_delay,omitempty"`
}

// Forming is a run whose workload has until a deadline to be ready.
type Forming struct {
	Spec     gate.Spec `json:"run"`
	Deadline time.Time `json:"deadline"`
}

// Watch is a run that has its baseline. The ledger lets a worker that has not
// seen the run before take it up.
type Watch struct {
	Holder     api.Holder   `json:"holder"`
	ClusterUID string       `json:"cluster_uid"`
	Ledger     judge.Ledger `json:"ledger"`
	// TakesMisses is true of a workflow that knows what to do with a [Miss].
	TakesMisses bool `json:"takes_misses,omitempty"`
	// Announce is true of a tray whose campaign wants a [RebootedSignal].
	Announce bool `json:"announce,omitempty"`
}

// Order is a run that is ready for its reboot.
type Order struct {
	Spec   gate.Spec `json:"run"`
	BootID string    `json:"boot_id"` // the only boot that it may end
	// Ledger is nil for the reboot alone.
	Ledger *judge.Ledger `json:"ledger,omitempty"`
}

// Receipt is a reboot request that was sent, or may have been.
type Receipt struct {
	At     time.Time     `json:"at"`
	Reset  api.Reset     `json:"reset"`
	BMC    api.BMC       `json:"bmc,omitzero"`
	Ledger *judge.Ledger `json:"ledger,omitempty"`
}

// Ending is a run whose evidence is to be collected, before its clean-up removes it.
type Ending struct {
	Spec gate.Spec `json:"run"`
	// Keep is false if only the BMC's word is wanted, for the report.
	Keep        bool      `json:"keep,omitempty"`
	RequestedAt time.Time `json:"requested_at,omitzero"`
	Boot        api.Boot  `json:"boot,omitzero"`
	// Down is true if the node has not reported since, so that no kubelet serves its logs.
	Down bool `json:"down,omitempty"`
	// Over is true after a Reset of a finished run, when there is nothing new to see.
	Over bool `json:"over,omitempty"`
	// Peer is the member to look at beside the target, if any stands out.
	Peer string `json:"peer,omitempty"`
}

// Collected is the little of the evidence that goes into a report.
type Collected struct {
	Hardware api.Hardware  `json:"hardware,omitzero"`
	Boot     api.Boot      `json:"boot,omitzero"`
	Warnings []api.Warning `json:"warnings,omitempty"`
	// Quotes has the last lines that matter of each log, by its component.
	Quotes map[string][]string `json:"quotes,omitempty"`
	Kept   string              `json:"kept,omitempty"`
	KeptOn string              `json:"kept_on,omitempty"`
}

// Departure is a run that has its verdict, or will get none.
type Departure struct {
	Holder     api.Holder `json:"holder"`
	ClusterUID string     `json:"cluster_uid"`
	// Node is empty for a rack, which reboots nothing itself.
	Node string `json:"node,omitempty"`
	// Borrowed is true for a tray, whose rack removes what it lent.
	Borrowed bool `json:"borrowed,omitempty"`
	// Ending asks for the evidence first. That is no activity of its own, so
	// that a worker of the first release can still finish the run.
	Ending *Ending `json:"ending,omitempty"`
}

// Remains is what a run leaves in the cluster.
type Remains struct {
	Leftovers []string `json:"leftovers,omitempty"`
	// Recorded is the run's reboot, if the record has one. The workflow may not
	// know of it, after a Reset or a cancellation.
	Recorded  *Receipt  `json:"recorded,omitempty"`
	Collected Collected `json:"collected,omitzero"`
}
