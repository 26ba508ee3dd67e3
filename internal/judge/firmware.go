package judge

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/rejoin/rejoin/api"
)

// HandedOver is the state of a boot whose firmware has started the kernel. It
// says nothing of what the kernel did next.
const HandedOver = "OSRunning"

// notStarted is the state of a host that is off, or has just been.
const notStarted = "None"

// postCodes are the UEFI status codes at which a boot spends its time.
var postCodes = map[string]string{
	"0x010000000110040300": "UEFI drivers start",
	"0x010000000010010200": "PCI enumeration",
	"0x010000000110050300": "ready to boot",
	"0x010000000700050300": "the setup menu",
}

// BootInWords says how far the BMC has seen a boot come. Over is true once it has had its time.
func BootInWords(b api.Boot, over bool) string {
	at := cmp.Or(b.LastCode, b.LastState)
	if meaning := postCodes[strings.ToLower(b.LastCode)]; meaning != "" {
		at += " (" + meaning + ")"
	}
	switch {
	case b.LastState == "":
		return ""
	case b.Unanswered:
		return "its firmware was last seen at " + at + ", and its BMC has not answered since"
	case b.LastState == HandedOver && over:
		return fmt.Sprintf("it was handed to the kernel, no kubelet has reported since (firmware took %s)", seconds(b.FirmwareSeconds))
	case b.LastState == HandedOver:
		return "handed to the kernel, no kubelet yet"
	case b.LastState == notStarted && over:
		return "its firmware has sent no POST code"
	case b.LastState == notStarted:
		return "no POST code yet"
	case over && b.UnchangedSeconds < 1:
		return "it was still in firmware at " + at
	case over:
		return fmt.Sprintf("it is stuck in firmware at %s, unchanged for %s", at, seconds(b.UnchangedSeconds).Round(time.Second))
	}
	return "in firmware at " + at
}

// bootStory leaves out the codes of a boot that moves on, which are new at every look.
func (l Ledger) bootStory() string {
	if l.Confirmed() {
		return ""
	} else if l.Boot.UnchangedSeconds == 0 {
		return l.Boot.LastState
	}
	return l.Boot.LastState + l.Boot.LastCode
}
