package judge

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/api"
)

func TestBootInWords(t *testing.T) {
	for _, c := range []struct {
		boot       api.Boot
		live, over string
	}{
		{api.Boot{}, "", ""},
		{api.Boot{LastState: "None", UnchangedSeconds: 60}, "no POST code yet", "its firmware has sent no POST code"},
		{
			api.Boot{LastState: "OEM", LastCode: "0x010000000010010200", UnchangedSeconds: 90.4},
			"in firmware at 0x010000000010010200 (PCI enumeration)", "it is stuck in firmware at 0x010000000010010200 (PCI enumeration), unchanged for 1m30s",
		},
		{api.Boot{LastState: "OEM", LastCode: "0xC1"}, "in firmware at 0xC1", "it was still in firmware at 0xC1"},
		{api.Boot{LastState: "SetupEntered", UnchangedSeconds: 5}, "in firmware at SetupEntered", "it is stuck in firmware at SetupEntered, unchanged for 5s"},
		{
			api.Boot{LastState: HandedOver, FirmwareSeconds: 172},
			"handed to the kernel, no kubelet yet", "it was handed to the kernel, no kubelet has reported since (firmware took 2m52s)",
		},
	} {
		assert.Equal(t, c.live, BootInWords(c.boot, false))
		assert.Equal(t, c.over, BootInWords(c.boot, true))
	}
}
