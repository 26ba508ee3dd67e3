package lab

import (
	"time"

	"github.com/rejoin/rejoin/internal/lab/redfish"
)

// firmwareShare is the part of Timing.Down that passes before the kernel starts.
const firmwareShare = 0.6

// firmware is the state of a boot that no kubelet has reported yet.
type firmware struct {
	started bool
	cold    bool
	stuckAt redfish.Code
}

// runFirmware lets the BMC see a boot begin, and begin again once what it was stuck on has changed.
func (h *host) runFirmware() {
	boots := !h.halted && h.BMC != nil && h.armed.OnReset != StaysDown && h.armed.OnReset != RestartsKubelet
	if !boots || h.firmware.started && h.firmware.stuckAt == h.armed.StuckAt {
		return
	}
	left := max(0, time.Until(h.offAt.Add(h.timing.Down)))
	h.BMC.Boot(redfish.Boot{Takes: time.Duration(firmwareShare * float64(left)), StopsAt: h.armed.StuckAt, Cold: h.firmware.cold})
	h.firmware = firmware{started: true, stuckAt: h.armed.StuckAt}
}
