package api

// Further reasons of a tray in a campaign.
const (
	// ExcludedByName means that `--exclude` left it out.
	ExcludedByName Reason = "excluded"
	// NotSampled means that `--sample` left it out.
	NotSampled Reason = "not_sampled"
	// NotConfirmed means that it became fit only after the plan was agreed to.
	NotConfirmed Reason = "not_confirmed"
	// NotSelected means that a selected rack cannot be certified without it.
	NotSelected Reason = "not_selected"
	// InventoryUnreadable means that the inventory could not be read before `--until`.
	InventoryUnreadable Reason = "inventory_unreadable"
	// RackStopped means that its rack stopped before its turn.
	RackStopped Reason = "rack_stopped"
	// TooManyFailed means that the campaign halted at `--max-failures`.
	TooManyFailed Reason = "max_failures"
	// Stale means that its pass no longer speaks for its machine or software.
	Stale Reason = "stale"
)

// The warnings of a campaign.
const (
	// WarnWebhookFailed means that the webhook missed an event.
	WarnWebhookFailed WarningCode = "webhook_failed"
	// WarnNotInInventory means that the cluster has cliques of which the inventory has no node.
	WarnNotInInventory WarningCode = "not_in_inventory"
	// WarnReportMissing means that a report is on another host, or gone.
	WarnReportMissing WarningCode = "report_missing"
	// WarnPartOfRack means that only some trays of a rack were selected.
	WarnPartOfRack WarningCode = "part_of_rack"
	// WarnUntilTooSoon means that the plan's estimate ends after `--until`.
	WarnUntilTooSoon WarningCode = "until_too_soon"
	// WarnEarlierResult means that an earlier run's result was owed and is not this one, or a tray's fail
	// is an earlier run's.
	WarnEarlierResult WarningCode = "earlier_result"
)

// CampaignResult is a campaign, or one rack of it, in brief: a line for each
// tray, and the workflow that has its report. A campaign's workflows return
// this, since a [Campaign] can be larger than Temporal allows. Package starter
// turns one into the other.
type CampaignResult struct {
	RunID   string  `json:"run_id"`
	Success bool    `json:"success"`
	Verdict Verdict `json:"verdict"`
	Message string  `json:"message"`
	Summary Summary `json:"summary"`
	// Halt is what ended the campaign early, if anything did.
	Halt Finding `json:"halt,omitzero"`

	Running    bool               `json:"running"`
	Paused     bool               `json:"paused"`
	StartedAt  Time               `json:"started_at"`
	FinishedAt Time               `json:"finished_at"`
	Cluster    Cluster            `json:"cluster,omitzero"`
	RetryOf    string             `json:"retry_of,omitempty"`
	Sample     int                `json:"sample,omitempty"`
	StartedBy  string             `json:"started_by,omitempty"`
	Note       string             `json:"note,omitempty"`
	Warnings   []Warning          `json:"warnings,omitempty"`
	Racks      Packed[RackResult] `json:"racks"`
}

// RackResult is one rack of a [CampaignResult] or a [FleetPlan].
type RackResult struct {
	Name string `json:"name"`
	// RunID names its workflow, once it has one.
	RunID   string `json:"run_id,omitempty"`
	Running bool   `json:"running,omitempty"`
	// Message says what it is waiting for, or why it stopped.
	Message   string    `json:"message,omitempty"`
	Trays     []Tray    `json:"trays"`
	Warnings  []Warning `json:"warnings,omitempty"`
	Leftovers []string  `json:"leftovers,omitempty"`
	// Unselected counts its trays that are no part of the campaign, and Missing
	// those by which it falls short of trays_per_rack.
	Unselected int `json:"unselected,omitempty"`
	Missing    int `json:"missing,omitempty"`
}

// Tray is one selected node of a campaign.
type Tray struct {
	Node    string    `json:"node"`
	Clique  string    `json:"clique,omitempty"`
	State   TrayState `json:"state"`
	Verdict Verdict   `json:"verdict,omitempty"` // of a tray that is done
	// Finding says why it did not pass, was left out or has to wait.
	Finding Finding `json:"finding,omitzero"`
	// RunID names the workflow that has its report. A tray that its plan
	// blocked has none.
	RunID    string `json:"run_id,omitempty"`
	Attempts int    `json:"attempts,omitempty"` // all but the last rebooted nothing
	Rebooted bool   `json:"rebooted,omitempty"`
	// Down is true if it was sent a reset and has not been seen back.
	Down       bool `json:"down,omitempty"`
	SharedUUID bool `json:"shared_uuid,omitempty"`
	// Spared is true if it was excluded by name, even if an earlier verdict stands.
	Spared bool `json:"spared,omitempty"`
	// CarriedFrom is when it was rebooted, if its verdict is an earlier run's.
	CarriedFrom Time `json:"carried_from,omitzero"`
	// Lapsed says why its pass no longer holds.
	Lapsed Finding `json:"lapsed,omitzero"`
	// SavedOn is as in its [Report].
	SavedOn string `json:"saved_on,omitempty"`
	// Kept is as in a report's [Evidence], for a tray that was set aside and has no report.
	Kept string `json:"kept,omitempty"`
}

// TrayState is how far a campaign has come with a [Tray].
type TrayState string

// The states of a tray.
const (
	TrayPlanned  TrayState = "planned"
	TrayRunning  TrayState = "running"
	TrayDone     TrayState = "done"
	TrayExcluded TrayState = "excluded"
	TrayNotRun   TrayState = "not_run"
)

// FleetPlan is what a campaign would do.
type FleetPlan struct {
	// Findings are what keeps the whole campaign from starting.
	Findings []Finding `json:"findings"`
	Warnings []Warning `json:"warnings"`

	Cluster Cluster `json:"cluster,omitzero"`
	// Reboots counts the planned trays.
	Reboots     int `json:"reboots"`
	Parallel    int `json:"parallel"`
	MaxFailures int `json:"max_failures"`
	// These are 0 where they would limit nothing.
	MaxRackFailures int `json:"max_rack_failures,omitempty"`
	Canary          int `json:"canary,omitempty"`
	// CertifiedBy lists the runs whose passes of the selected nodes still hold.
	CertifiedBy Packed[string] `json:"certified_by,omitempty"`
	// EstimatedSeconds supposes that each tray takes TraySeconds, and that no
	// rack has to wait for a tenant.
	EstimatedSeconds float64  `json:"estimated_seconds"`
	TraySeconds      float64  `json:"tray_seconds"`
	Until            Time     `json:"until"`
	Timeouts         Timeouts `json:"timeouts,omitzero"`
	// Example is the plan of the first planned tray, for what they all share.
	Example Plan               `json:"example,omitzero"`
	Racks   Packed[RackResult] `json:"racks"`
}

// Planned lists the trays that would be rebooted.
func (p FleetPlan) Planned() (nodes []string) {
	for _, rack := range p.Racks {
		for _, tray := range rack.Trays {
			if tray.State == TrayPlanned {
				nodes = append(nodes, tray.Node)
			}
		}
	}
	return nodes
}
