package e2e

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// The types below restate the documented output. They are not the product's
// own, so that a change to its JSON breaks a test.

type report struct {
	Success         bool   `json:"success"`
	Platform        string `json:"platform"`
	NodeID          string `json:"node_id"`
	RebootConfirmed bool   `json:"reboot_confirmed"`
	BootIDChanged   bool   `json:"boot_id_changed"`
	PostReboot      struct {
		NodeRegistered         bool    `json:"node_registered"`
		CliqueLabelRepublished bool    `json:"clique_label_republished"`
		DaemonRescheduled      bool    `json:"daemon_rescheduled"`
		DomainReady            bool    `json:"domain_ready"`
		ElapsedSeconds         float64 `json:"elapsed_seconds"`
		InterventionRequired   bool    `json:"intervention_required"`
	} `json:"post_reboot"`

	Schema            string                     `json:"schema"`
	TestID            string                     `json:"test_id"`
	RunID             string                     `json:"run_id"`
	Verdict           string                     `json:"verdict"`
	Reason            string                     `json:"reason"`
	FailedStage       string                     `json:"failed_stage"`
	Message           string                     `json:"message"`
	OwnershipMode     string                     `json:"ownership_mode"`
	CliquePublisher   string                     `json:"clique_publisher"`
	RebootRequestedAt *time.Time                 `json:"reboot_requested_at"`
	TestVersion       int                        `json:"test_version"`
	Checks            []checkResult              `json:"checks"`
	Stages            map[string]stageResult     `json:"stages"`
	Interventions     []intervention             `json:"interventions"`
	Diagnoses         []diagnosis                `json:"diagnoses"`
	Warnings          []warning                  `json:"warnings"`
	Evidence          map[string]json.RawMessage `json:"evidence"`
}

type checkResult struct {
	Name           string  `json:"name"`
	Status         string  `json:"status"`
	Evidence       string  `json:"evidence"`
	ElapsedSeconds float64 `json:"elapsed_seconds"`
}

type stageResult struct {
	Passed         bool       `json:"passed"`
	ElapsedSeconds float64    `json:"elapsed_seconds"`
	At             *time.Time `json:"at"`
	TimeoutSeconds float64    `json:"timeout_seconds"`
	Evidence       string     `json:"evidence"`
}

type intervention struct {
	What    string    `json:"what"`
	Object  string    `json:"object"`
	Manager string    `json:"manager"`
	At      time.Time `json:"at"`
}

type diagnosis struct {
	Stage     string   `json:"stage"`
	Component string   `json:"component"`
	Message   string   `json:"message"`
	LastState string   `json:"last_state"`
	Events    []string `json:"events"`
	Command   string   `json:"command"`
	Log       []string `json:"log"`
}

type warning struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

type campaign struct {
	Schema   string         `json:"schema"`
	RunID    string         `json:"run_id"`
	Success  bool           `json:"success"`
	Verdict  string         `json:"verdict"`
	Summary  map[string]int `json:"summary"`
	Nodes    []report       `json:"nodes"`
	Excluded []leftOut      `json:"excluded"`
	NotRun   []leftOut      `json:"not_run"`
}

type leftOut struct {
	Node   string `json:"node"`
	Reason string `json:"reason"`
}

var exitCodes = map[string]int{"pass": 0, "fail": 1, "blocked": 3, "incomplete": 3, "skipped": 4, "error": 5}

// decode requires standard output to be one JSON value and nothing else.
func (r result) decode(into any) {
	r.t.Helper()
	require.NoError(r.t, json.Unmarshal([]byte(r.stdout), into), "standard output is not one JSON object")
}

// report decodes a node's report, and requires the exit code that its verdict calls for.
func (r result) report() (decoded report) {
	r.t.Helper()
	r.decode(&decoded)
	require.Equal(r.t, "rejoin.report/v1", decoded.Schema)
	assertMeetsSchema(r.t, "report", r.stdout)
	r.requireExitFor(decoded.Verdict)
	return decoded
}

// campaign is report for `rejoin qualify`.
func (r result) campaign() (decoded campaign) {
	r.t.Helper()
	r.decode(&decoded)
	require.Equal(r.t, "rejoin.campaign/v1", decoded.Schema)
	assertMeetsSchema(r.t, "campaign", r.stdout)
	r.requireExitFor(decoded.Verdict)
	return decoded
}

func (r result) requireExitFor(verdict string) {
	r.t.Helper()
	require.Contains(r.t, exitCodes, verdict)
	require.Equal(r.t, exitCodes[verdict], r.code, "exit code of the verdict %s", verdict)
}

func (r report) diagnosis(stage string) diagnosis {
	for _, d := range r.Diagnoses {
		if d.Stage == stage {
			return d
		}
	}
	return diagnosis{}
}

// statuses gives the status of each check, by its name.
func (r report) statuses() map[string]string {
	statuses := map[string]string{}
	for _, c := range r.Checks {
		statuses[c.Name] = c.Status
	}
	return statuses
}

func evidence[T any](t *testing.T, r report, key string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal(r.Evidence[key], &value), "evidence.%s", key)
	return value
}

func (r report) warningCodes() (codes []string) {
	for _, w := range r.Warnings {
		codes = append(codes, w.Code)
	}
	return codes
}
