package api

// Plan is what a run on one node would do, and all that would stop it.
type Plan struct {
	Node string `json:"node"`
	// Verdict is [Pass] if nothing would stop the run.
	Verdict  Verdict   `json:"verdict"`
	Findings []Finding `json:"findings"`
	Warnings []Warning `json:"warnings"`

	Cluster         Cluster       `json:"cluster,omitzero"`
	Rack            string        `json:"rack,omitempty"`
	Clique          string        `json:"clique,omitempty"`
	Members         []string      `json:"members,omitempty"`
	OwnershipMode   OwnershipMode `json:"ownership_mode,omitempty"`
	CliquePublisher Publisher     `json:"clique_publisher,omitempty"`
	BMC             BMC           `json:"bmc,omitzero"`
	// Workload says what must come back: a probe, or an adopted domain's owner.
	Workload string `json:"workload,omitempty"`
	// Pods lists the pods on the node, which the reboot will restart.
	Pods []string `json:"pods,omitempty"`
	// Marks lists what a maintenance window will set on the members.
	Marks    []string `json:"marks,omitempty"`
	Versions Versions `json:"versions,omitzero"`
	Timeouts Timeouts `json:"timeouts,omitzero"`
	// TestVersion and Checks are what a pass will have to prove.
	TestVersion int           `json:"test_version,omitempty"`
	Checks      []CheckResult `json:"checks,omitempty"`
	// Links is the site's setting of that name: auto, required or off.
	Links string `json:"links,omitempty"`
	// CertifiedBy is the run whose pass of the node still holds, if any does.
	CertifiedBy string `json:"certified_by,omitempty"`
	// FormedSeconds is how long the domain took to form under `rejoin check --probe`.
	FormedSeconds float64 `json:"formed_seconds,omitempty"`
}

// Check is the result of `rejoin check`.
type Check struct {
	Success bool   `json:"success"`
	Nodes   []Plan `json:"nodes"`
	// Warnings concern the cluster as a whole.
	Warnings []Warning `json:"warnings"`
}
