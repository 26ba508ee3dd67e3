package api

import (
	"cmp"
	"slices"
)

// The schemas that a report names.
const (
	ReportSchema   = "rejoin.report/v1"
	CampaignSchema = "rejoin.campaign/v1"
	RebootSchema   = "rejoin.reboot/v1" // a [Report] of the reboot alone, which certifies nothing
)

// Report is the result of a run on one node. Its first six fields are the
// SDN20-02 step contract. While the run goes on, the verdict is [Error] and
// the reason [StillRunning], so that no partial report reads as a pass.
type Report struct {
	Success         bool       `json:"success"`
	Platform        string     `json:"platform"`
	NodeID          string     `json:"node_id"`
	RebootConfirmed bool       `json:"reboot_confirmed"`
	BootIDChanged   bool       `json:"boot_id_changed"`
	PostReboot      PostReboot `json:"post_reboot"`

	Schema      string  `json:"schema"`
	TestID      string  `json:"test_id"`
	RunID       string  `json:"run_id"`
	Rack        string  `json:"rack"`
	Verdict     Verdict `json:"verdict"`
	Reason      Reason  `json:"reason"`
	FailedStage Stage   `json:"failed_stage"`
	Message     string  `json:"message"`

	OwnershipMode     OwnershipMode `json:"ownership_mode"`
	CliquePublisher   Publisher     `json:"clique_publisher"`
	StartedAt         Time          `json:"started_at"`
	RebootRequestedAt Time          `json:"reboot_requested_at"`
	FinishedAt        Time          `json:"finished_at"`

	StartedBy string `json:"started_by,omitempty"`
	Note      string `json:"note,omitempty"`
	// Campaign is the ID of the one that the node was tested in, if any.
	Campaign string `json:"campaign,omitempty"`
	// SavedOn is the host of the worker that has a tray's report in its state folder.
	SavedOn string `json:"saved_on,omitempty"`
	// Replayed is true of an earlier run's result that a repeated command prints.
	Replayed bool `json:"replayed,omitempty"`

	// TestVersion and Checks are the test that the preflight fixed. A run that
	// stopped before it had a plan has neither, nor has the reboot alone.
	TestVersion int           `json:"test_version,omitempty"`
	Checks      []CheckResult `json:"checks,omitempty"`

	Stages        Stages         `json:"stages"`
	Interventions []Intervention `json:"interventions"`
	Warnings      []Warning      `json:"warnings"`
	// Findings lists everything that blocked the run or ended it in error.
	Findings []Finding `json:"findings"`
	// Diagnoses explains each stage that failed or is still waiting.
	Diagnoses []Diagnosis `json:"diagnoses"`
	// Leftovers lists what the run could not remove from the cluster.
	Leftovers []string `json:"leftovers"`
	Steps     []Step   `json:"steps"`
	Evidence  Evidence `json:"evidence"`
}

// NewReport returns the report of a run that has only just begun.
func NewReport(runID, node string) Report {
	return Report{
		Platform:        "kubernetes",
		NodeID:          node,
		Schema:          ReportSchema,
		TestID:          "SDN20-02",
		RunID:           runID,
		Verdict:         Error,
		Reason:          StillRunning,
		Message:         "the run has not finished",
		CliquePublisher: UnknownPublisher,
		Interventions:   []Intervention{},
		Warnings:        []Warning{},
		Findings:        []Finding{},
		Diagnoses:       []Diagnosis{},
		Leftovers:       []string{},
		Steps:           []Step{},
	}
}

// Following returns r with what its plan says of the node and the cluster.
func (r Report) Following(p Plan) Report {
	r.Rack, r.OwnershipMode, r.CliquePublisher = p.Rack, p.OwnershipMode, cmp.Or(p.CliquePublisher, UnknownPublisher)
	r.Warnings = append(slices.Clip(r.Warnings), p.Warnings...)
	r.TestVersion, r.Checks = p.TestVersion, p.Checks
	e := &r.Evidence
	e.Cluster, e.Clique, e.Members, e.BMC, e.Versions, e.Timeouts = p.Cluster, p.Clique, p.Members, p.BMC, p.Versions, p.Timeouts
	for _, stage := range AllStages() {
		*r.Stages.Of(stage) = StageResult{TimeoutSeconds: p.Timeouts.Of(stage).Seconds(), Evidence: "not reached"}
	}
	return r
}

// Running reports whether r is the report so far of an unfinished run.
func (r Report) Running() bool { return r.Reason == StillRunning }

// PostReboot is the recovery as the SDN20-02 step contract states it.
type PostReboot struct {
	NodeRegistered         bool `json:"node_registered"`
	CliqueLabelRepublished bool `json:"clique_label_republished"`
	DaemonRescheduled      bool `json:"daemon_rescheduled"`
	DomainReady            bool `json:"domain_ready"`
	// ElapsedSeconds counts from the reboot request to the last stage, or to
	// the verdict if the run did not pass.
	ElapsedSeconds       float64 `json:"elapsed_seconds"`
	InterventionRequired bool    `json:"intervention_required"`
}

// OwnershipMode says who runs the IMEX daemon. It is empty until it has been read.
type OwnershipMode string

// The modes that the driver can declare.
const (
	DriverManagedMode OwnershipMode = "driverManaged"
	HostManagedMode   OwnershipMode = "hostManaged"
)

// Publisher is the component that writes the clique label.
type Publisher string

// The publishers of the clique label.
const (
	DevicePlugin     Publisher = "device-plugin" // GPU feature discovery, through NFD
	Driver           Publisher = "driver"        // the DRA driver's kubelet plugin
	UnknownPublisher Publisher = "unknown"
)

// Intervention is a change that a person or a remediator made during the run.
type Intervention struct {
	What    string `json:"what"`
	Object  string `json:"object"`
	Manager string `json:"manager"` // the field manager, or "unknown"
	At      Time   `json:"at"`
}

// Diagnosis explains why a stage does not hold.
type Diagnosis struct {
	Stage     Stage    `json:"stage"`
	Component string   `json:"component"` // what the evidence points at
	Message   string   `json:"message"`
	LastState string   `json:"last_state"`
	Events    []string `json:"events"`
	Command   string   `json:"command"` // where to look next
	// Log has the last lines that matter, of the component's own.
	Log []string `json:"log,omitempty"`
}

// Step is one step of a run, for following it live. The five stages are steps
// too, under their own names.
type Step struct {
	Name           string    `json:"name"`
	State          StepState `json:"state"`
	StartedAt      Time      `json:"started_at"` // when its timeout began to count
	EndedAt        Time      `json:"ended_at"`
	TimeoutSeconds float64   `json:"timeout_seconds"` // 0 if it has none
	Detail         string    `json:"detail"`
}

// StepState is how far a [Step] has come.
type StepState string

// The states of a step. One that a finished run never reached stays pending.
const (
	StepPending StepState = "pending"
	StepRunning StepState = "running"
	StepDone    StepState = "done"
	StepFailed  StepState = "failed"
)
