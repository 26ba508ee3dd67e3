package api

// Evidence is what an auditor needs to check a verdict.
type Evidence struct {
	Cluster      Cluster  `json:"cluster,omitzero"`
	Clique       string   `json:"clique,omitempty"`
	Members      []string `json:"members,omitempty"`
	SystemUUID   string   `json:"system_uuid,omitempty"` // the node's, unless that is a placeholder
	BootIDBefore string   `json:"boot_id_before,omitempty"`
	BootIDAfter  string   `json:"boot_id_after,omitempty"`
	// Workload is the top owner of the pod that has to come back.
	Workload string `json:"workload,omitempty"`
	// WorkloadDeclaredIdle records that the operator vouched for a workload
	// that holds GPUs.
	WorkloadDeclaredIdle bool     `json:"workload_declared_idle,omitempty"`
	DomainBefore         Domain   `json:"domain_before,omitzero"`
	DomainAfter          Domain   `json:"domain_after,omitzero"`
	Versions             Versions `json:"versions,omitzero"`
	// VersionsAfter has the kernel and the two drivers as the new boot showed them.
	VersionsAfter Versions `json:"versions_after,omitzero"`
	BMC           BMC      `json:"bmc,omitzero"`
	Reset         Reset    `json:"reset,omitzero"`
	Timeouts      Timeouts `json:"timeouts,omitzero"`
	// HostContract is the digest that the host had to be qualified against.
	HostContract string `json:"host_contract,omitempty"`
	// Links is the last reading of those between the node and its peers. One
	// that could not be read, or that its daemon did not list, is absent.
	Links []Link `json:"links,omitempty"`
	// GPUsBefore and GPUsAfter are what nvidia-smi said in the node's daemon.
	GPUsBefore GPUs `json:"gpus_before,omitzero"`
	GPUsAfter  GPUs `json:"gpus_after,omitzero"`
	// Hardware and Boot are the BMC's word. They decide nothing.
	Hardware Hardware `json:"hardware,omitzero"`
	Boot     Boot     `json:"boot,omitzero"`
	// Kept names the logs and objects that a worker has kept for `rejoin bundle`,
	// and KeptOn that worker's host.
	Kept   string `json:"kept,omitempty"`
	KeptOn string `json:"kept_on,omitempty"`
}

// Cluster names the cluster that a run is bound to.
type Cluster struct {
	Context string `json:"context,omitempty"`
	Server  string `json:"server,omitempty"`
	UID     string `json:"uid,omitempty"` // of the namespace kube-system
}

// Domain is a ComputeDomain at one moment.
type Domain struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
	Status    string `json:"status"`
	Members   int    `json:"members"`
	// TargetAddress is where the domain lists the rebooted node's daemon.
	TargetAddress string `json:"target_address,omitempty"`
}

// Versions are those in force before the reboot, or after it.
type Versions struct {
	Rejoin      string `json:"rejoin,omitempty"`
	Kubernetes  string `json:"kubernetes,omitempty"`
	ResourceAPI string `json:"resource_api,omitempty"`
	DriverImage string `json:"driver_image,omitempty"`
	GPUDriver   string `json:"gpu_driver,omitempty"`
	Kernel      string `json:"kernel,omitempty"`
}

// BMC says how the node is rebooted, and what proved it to be the right machine.
type BMC struct {
	Method           string `json:"method"` // "redfish" or "command"
	Address          string `json:"address,omitempty"`
	System           string `json:"system,omitempty"`
	UUID             string `json:"uuid,omitempty"`
	Serial           string `json:"serial,omitempty"`
	Proof            string `json:"proof"` // "uuid", "serial" or "none"
	ResetType        string `json:"reset_type,omitempty"`
	ResetTypeChecked bool   `json:"reset_type_checked"`
	Insecure         bool   `json:"insecure"`
	// PowerStateAfter is read only when the node did not come back.
	PowerStateAfter string `json:"power_state_after,omitempty"`
}

// Reset is what became of the reboot request.
type Reset struct {
	Outcome ResetOutcome `json:"outcome"`
	Detail  string       `json:"detail,omitempty"`
	// Task is where the BMC tells how the reset goes on, if it has named a place.
	Task string `json:"task,omitempty"`
}

// ResetOutcome says how far a reboot request got.
type ResetOutcome string

// The outcomes of a request. Only one that was not sent is tried again.
const (
	ResetNotSent  ResetOutcome = "not_sent"
	ResetRejected ResetOutcome = "rejected"
	ResetAccepted ResetOutcome = "accepted"
	ResetUnknown  ResetOutcome = "unknown"
)
