package evidence

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/api"
)

func TestOddities(t *testing.T) {
	type parts = map[string]string
	numbered := api.Hardware{Serials: parts{"tray": "SN1", "rack": "R1", "service tag": "TAG1"}}
	for name, c := range map[string]struct {
		hardware api.Hardware
		listed   string
		want     api.Warning
	}{
		"nothing was read":        {listed: "SN1"},
		"no serial is listed":     {hardware: numbered},
		"the serial, in any case": {hardware: numbered, listed: "sn1"},
		"its service tag":         {hardware: numbered, listed: "TAG1"},
		"another serial":          {numbered, "SN2", api.Warning{Code: api.WarnSerialDiffers, Message: "n1 has the serial SN1 by its BMC, and the serial SN2 in the inventory"}},
		"the rack's serial":       {numbered, "R1", api.Warning{Code: api.WarnSerialDiffers, Message: "n1 has the serial SN1 by its BMC, and the serial R1 in the inventory"}},
		"unlike parts": {hardware: api.Hardware{Firmware: parts{
			"FW_CPLD_0": "a", "FW_CPLD_2": "b", "HGX_FW_CPU_0": "c", "HGX_FW_CPU_1": "c", "HGX_FW_ERoT_CPU_0": "d", "HGX_FW_GPU_0": "e",
		}}},
		"one GPU's firmware": {api.Hardware{Firmware: parts{"HGX_FW_CPU_0": "c", "HGX_FW_GPU_0": "a", "HGX_FW_GPU_1": "b"}}, "",
			api.Warning{Code: api.WarnFirmwareDiffers, Message: "n1 has like parts on different firmware: HGX_FW_GPU_0 a, HGX_FW_GPU_1 b"}},
		"all links up": {hardware: api.Hardware{NVLinks: api.NVLinks{Up: 72, Total: 72}}},
		"a link down": {api.Hardware{NVLinks: api.NVLinks{Up: 71, Total: 72, Down: []string{"GPU_0/NVLink_3: LinkDown"}}}, "",
			api.Warning{Code: api.WarnNVLinkDown, Message: "the BMC of n1 has 71 of 72 NVLink ports up: GPU_0/NVLink_3: LinkDown"}},
		"a GPU without ports": {api.Hardware{NVLinks: api.NVLinks{Up: 54, Total: 72}}, "",
			api.Warning{Code: api.WarnNVLinkDown, Message: "the BMC of n1 has 54 of 72 NVLink ports up"}},
	} {
		if got := oddities("n1", c.hardware, c.listed); c.want == (api.Warning{}) {
			assert.Empty(t, got, name)
		} else {
			assert.Equal(t, []api.Warning{c.want}, got, name)
		}
	}
}
