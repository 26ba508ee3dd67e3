package campaign

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/api"
)

func TestOddFirmwareIsNamed(t *testing.T) {
	const differs = " differs from its rack in firmware: UEFI is "
	for name, c := range map[string]struct {
		trays []string // each a rack, a model and a version, which is "-" if it was not read
		want  []string
	}{
		"all alike":     {[]string{"r1 GB200 a", "r1 GB200 a"}, nil},
		"one of three":  {[]string{"r1 GB200 a", "r1 GB200 b", "r1 GB200 a"}, []string{"n2" + differs + "b, and a on 2"}},
		"no majority":   {[]string{"r1 GB200 a", "r1 GB200 b"}, []string{"n1" + differs + "a, and b on 1", "n2" + differs + "b, and a on 1"}},
		"two odd ones":  {[]string{"r1 GB200 a", "r1 GB200 b", "r1 GB200 c", "r1 GB200 c"}, []string{"n1" + differs + "a, and c on 2", "n2" + differs + "b, and c on 2"}},
		"others unread": {[]string{"r1 GB200 a", "r1 GB200 -", "r1 GB200 -"}, nil},
		"another rack":  {[]string{"r1 GB200 a", "r1 GB200 a", "r2 GB200 b"}, nil},
		"another model": {[]string{"r1 GB200 a", "r1 GB200 a", "r1 GB300 b"}, nil},
	} {
		reports := make([]api.Report, len(c.trays))
		for i, tray := range c.trays {
			r, words := &reports[i], strings.Fields(tray)
			r.NodeID, r.Rack, r.Evidence.Hardware.Model = fmt.Sprint("n", i+1), words[0], words[1]
			if words[2] != "-" {
				r.Evidence.Hardware.Firmware = map[string]string{"FW_BMC_0": "same", "UEFI": words[2]}
			}
		}
		var want []api.Warning
		for _, message := range c.want {
			want = append(want, api.Warning{Code: api.WarnFirmwareDiffers, Message: message})
		}
		assert.Equal(t, want, oddHardware(reports), name)
	}
}
