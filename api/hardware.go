package api

// Hardware is a tray as its BMC reports it. What the BMC did not report is absent.
type Hardware struct {
	Model string `json:"model,omitempty"`
	// Serials go by part: "tray", a processor module's name, and "rack" for the
	// cable cartridge, which all trays of a rack share.
	Serials map[string]string `json:"serials,omitempty"`
	Slot    *int              `json:"slot,omitempty"`
	// TrayIndex counts the rack's compute trays from 0. It does not follow from Slot.
	TrayIndex *int              `json:"tray_index,omitempty"`
	Topology  *int              `json:"topology,omitempty"`
	Firmware  map[string]string `json:"firmware,omitempty"` // versions, by the BMC's name for each
	// GPUDriver is the host's, as the GPUs have told their BMC.
	GPUDriver string  `json:"gpu_driver,omitempty"`
	NVLinks   NVLinks `json:"nvlinks,omitzero"`
	// NVLinkGbps is the speed of the slowest port that is up.
	NVLinkGbps float64 `json:"nvlink_gbps,omitempty"`
}

// NVLinks counts the GPUs' NVLink ports.
type NVLinks struct {
	Up    int `json:"up"`
	Total int `json:"total"`
	// Down names the others, each with its status.
	Down []string `json:"down,omitempty"`
}

// Boot is how far the BMC has seen the new boot come. A state that is left
// from the old boot gives none of these.
type Boot struct {
	// FirmwareSeconds counts from the reboot request until firmware was seen to
	// have handed over to the kernel.
	FirmwareSeconds float64 `json:"firmware_seconds,omitempty"`
	LastState       string  `json:"last_state,omitempty"`
	// LastCode is the POST code, where the state is only "OEM".
	LastCode string `json:"last_code,omitempty"`
	// UnchangedSeconds is for how long firmware has been seen to stay there.
	UnchangedSeconds float64 `json:"unchanged_seconds,omitempty"`
	// Unanswered is true if the BMC could not be read since, so that the boot may have gone on.
	Unanswered bool `json:"unanswered,omitempty"`
}
