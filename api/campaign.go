package api

// Campaign is the result of qualifying one rack or many. Every node that was
// selected is in exactly one of Nodes, Excluded and NotRun.
type Campaign struct {
	Schema   string    `json:"schema"`
	RunID    string    `json:"run_id"`
	Success  bool      `json:"success"`
	Platform string    `json:"platform"`
	Verdict  Verdict   `json:"verdict"`
	Reason   Reason    `json:"reason,omitempty"` // why it ended early
	Message  string    `json:"message"`
	Summary  Summary   `json:"summary"`
	Nodes    []Report  `json:"nodes"`
	Excluded []LeftOut `json:"excluded"`
	NotRun   []LeftOut `json:"not_run"`

	// Running is true in a partial report.
	Running    bool    `json:"running"`
	Paused     bool    `json:"paused"`
	StartedAt  Time    `json:"started_at"`
	FinishedAt Time    `json:"finished_at"`
	Cluster    Cluster `json:"cluster,omitzero"`
	Racks      []Rack  `json:"racks"`
	// RetryOf names the campaign that this one repeats in part, and
	// EarlierAttempts holds the reports that a newer attempt in Nodes replaced.
	RetryOf         string   `json:"retry_of,omitempty"`
	EarlierAttempts []Report `json:"earlier_attempts"`
	// CarriedOver names the nodes whose result is that of an earlier run.
	CarriedOver []string `json:"carried_over,omitempty"`
	// Lapsed has the nodes whose pass no longer held when the campaign ended.
	Lapsed []LeftOut `json:"lapsed,omitempty"`
	// Sample is how many trays of each rack were to be tested, if not all.
	Sample int `json:"sample,omitempty"`

	// These are as in a [Report].
	StartedBy string `json:"started_by,omitempty"`
	Note      string `json:"note,omitempty"`
	Replayed  bool   `json:"replayed,omitempty"`

	StageTimes []StageTimes   `json:"stage_times"`
	Outliers   []Outlier      `json:"outliers"`
	Failures   []FailureGroup `json:"failures"`
	Warnings   []Warning      `json:"warnings"`
	// NodesDown and Leftovers are the state that the cluster is left in.
	NodesDown []string `json:"nodes_down"`
	Leftovers []string `json:"leftovers"`
}

// Summary counts a campaign's nodes. The counts add up to the selection.
type Summary struct {
	Pass     int `json:"pass"`
	Fail     int `json:"fail"`
	Blocked  int `json:"blocked"`
	Skipped  int `json:"skipped"`
	Error    int `json:"error"`
	Excluded int `json:"excluded"`
	NotRun   int `json:"not_run"`
}

// LeftOut is a node that a campaign did not test.
type LeftOut struct {
	Node    string `json:"node"`
	Reason  Reason `json:"reason"`
	Rack    string `json:"rack"`
	Message string `json:"message"`
}

// Rack is one rack's part in a campaign.
type Rack struct {
	Name    string   `json:"name"`
	Verdict Verdict  `json:"verdict"`
	Message string   `json:"message"`
	Summary Summary  `json:"summary"`
	Trays   []string `json:"trays"` // every selected node, in order
	// Whole is true if those were all that it had, and Spared has those that
	// were excluded by name, whatever their verdicts.
	Whole  bool     `json:"whole,omitempty"`
	Spared []string `json:"spared,omitempty"`
}

// StageTimes spreads one stage's elapsed seconds over the trays that passed it.
type StageTimes struct {
	Stage Stage   `json:"stage"`
	Count int     `json:"count"`
	P50   float64 `json:"p50_seconds"`
	P95   float64 `json:"p95_seconds"`
	Max   float64 `json:"max_seconds"`
}

// Outlier is a tray that was much slower than its rack.
type Outlier struct {
	Node              string  `json:"node"`
	Rack              string  `json:"rack"`
	Stage             Stage   `json:"stage"`
	ElapsedSeconds    float64 `json:"elapsed_seconds"`
	RackMedianSeconds float64 `json:"rack_median_seconds"`
}

// FailureGroup gathers the trays that did not pass for one and the same cause.
type FailureGroup struct {
	Verdict   Verdict  `json:"verdict"`
	Reason    Reason   `json:"reason"`
	Component string   `json:"component"`
	Message   string   `json:"message"` // the first tray's
	Nodes     []string `json:"nodes"`
}
