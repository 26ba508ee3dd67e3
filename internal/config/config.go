// Package config turns flags, REJOIN_* variables and a YAML file, in that
// order of precedence, into one validated [Config].
//
// A Config that [Load] returns needs no further checks: its paths are
// absolute, its durations had units, and no key in the file went unread. An
// error names the flag, variable or line at fault and never quotes a secret.
package config

import "time"

// Config is everything that a command or a worker can be told.
type Config struct {
	File       string // the file that was read; empty if there was none
	Kubeconfig string // empty for kubectl's rules
	Context    string
	Inventory  string
	StateDir   string
	Namespace  string // of the probe
	NodeName   string // the node that this worker runs on, and never reboots

	Temporal Temporal
	UI       UI
	Metrics  Metrics

	BMC                  BMC
	RebootCommand        []string // argv with {node}, in place of Redfish
	RebootCommandTimeout time.Duration

	Probe     Probe
	Links     string // auto, required or off: whether a pass has to prove the IMEX links
	Timeouts  Timeouts
	Settle    time.Duration // how long all four stages must hold together
	SlowAfter time.Duration // a pass that took longer carries a warning

	CertifiedFor time.Duration // after which a pass is stale; 0 is for ever
	TraysPerRack int           // a rack with fewer is incomplete; 0 does not count

	Maintenance       Maintenance
	AutomaticManagers []string // this site's field managers that are not people
	GPUResources      []string // further resource names that mean GPU work
	HostContract      HostContract
	Webhook           Webhook
	LogLevel          string // debug, info, warn or error

	choices map[string]Choice // by key
}

// Temporal says where workflows run.
type Temporal struct {
	Address   string // empty for the embedded server
	Namespace string
	TaskQueue string
	Listen    string // of the embedded server; always loopback
	UIURL     string // base link of an external UI, with no trailing slash

	AllowUsers []string // names or IDs of the other users whom the embedded server and its UI serve
}

// UI is the embedded server's web UI.
type UI struct {
	Listen string // always loopback
	Chosen bool   // the user set Listen, so no other port will do
}

// Metrics is the worker's health and Prometheus endpoint.
type Metrics struct {
	Listen string // empty for none
}

// BMC holds what inventory rows do not say for themselves.
type BMC struct {
	Username     string
	PasswordFile string
	Password     Secret // from REJOIN_BMC_PASSWORD; wins over PasswordFile
	CAFile       string
	Insecure     bool
	ResetType    string
	Timeout      time.Duration // of one request
	Evidence     bool          // read hardware, boot progress and logs

	PasswordsFile string // a password for each node, which wins over any other
	KnownFile     string // the certificates that `rejoin trust` has stored
}

// Probe is the workload that a run creates.
type Probe struct {
	Image            string   // empty for the driver's own image
	ImagePullSecrets []string // in the probe's namespace
	RunAsUser        int64    // zero for what the namespace allows
}

// Timeouts bounds each wait of a run.
type Timeouts struct {
	DomainForms     time.Duration // before the reboot
	RebootConfirmed time.Duration // from the reboot request

	// The four stages count from the confirmed reboot.
	NodeRegistered         time.Duration
	CliqueLabelRepublished time.Duration
	DaemonRescheduled      time.Duration
	DomainReady            time.Duration

	PeersConnected time.Duration // from when the daemon's stage holds
}

// Maintenance shapes a maintenance window.
type Maintenance struct {
	Skip           bool // runs open no window
	Labels         map[string]string
	Annotations    map[string]string
	HealthyTimeout time.Duration // longest wait for healthy nodes before it closes
	Quiet          time.Duration // how long they must have been healthy
}

// HostContract is what a qualified host must prove. Either all of its fields
// are set or none is.
type HostContract struct {
	Profile         string
	ProfileVersion  string
	ContractVersion string
	Artifact        string // a path on the host, not on this machine
	Digest          string
}

// IsSet reports whether runs require the contract.
func (h HostContract) IsSet() bool { return h != HostContract{} }

// Webhook is where results are announced.
type Webhook struct {
	URL Secret // chat services put their token in it
}
