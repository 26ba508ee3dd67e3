package evidence

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/bmc"
)

func TestBootBelievesOnlyWhatHasChanged(t *testing.T) {
	const pci = "0x010000000010010200"
	running := func(at string) bmc.Progress { return bmc.Progress{State: "OSRunning", Time: at} }
	posting := func(at string) bmc.Progress { return bmc.Progress{State: "OEM", Code: pci, Time: at} }
	inPCI := func(unchanged float64) api.Boot {
		return api.Boot{LastState: "OEM", LastCode: pci, UnchangedSeconds: unchanged}
	}
	handedOver := func(after float64) api.Boot { return api.Boot{LastState: "OSRunning", FirmwareSeconds: after} }
	for name, c := range map[string]struct {
		from  boot
		polls []bmc.Progress // ten seconds apart
		want  api.Boot
	}{
		"the old boot's state":             {boot{last: running("1")}, []bmc.Progress{running("1"), running("1")}, api.Boot{}},
		"a whole boot":                     {boot{last: running("1")}, []bmc.Progress{running("1"), posting("2"), running("3")}, handedOver(30)},
		"a boot between two polls":         {boot{last: running("1")}, []bmc.Progress{running("1"), running("2")}, handedOver(20)},
		"a clock that went back":           {boot{last: running("9")}, []bmc.Progress{running("1")}, handedOver(10)},
		"no times, and another state":      {boot{last: running("")}, []bmc.Progress{posting(""), running("")}, handedOver(20)},
		"no times, and no other state":     {boot{last: running("")}, []bmc.Progress{running(""), running("")}, api.Boot{}},
		"stuck":                            {boot{last: running("1")}, []bmc.Progress{posting("2"), posting("2"), posting("2")}, inPCI(20)},
		"one code, sent again":             {boot{last: running("1")}, []bmc.Progress{posting("2"), posting("2"), posting("3")}, inPCI(0)},
		"the old boot unread":              {boot{}, []bmc.Progress{running("1"), running("1")}, api.Boot{}},
		"the old boot unread, then a move": {boot{}, []bmc.Progress{running("1"), posting("2")}, inPCI(0)},
		"a later worker":                   {boot{last: running("1"), Boot: inPCI(50)}, []bmc.Progress{posting("2"), posting("2")}, inPCI(10)},
		"a later worker, without the mark": {boot{Boot: inPCI(50)}, []bmc.Progress{running("3")}, handedOver(10)},
	} {
		for i, now := range c.polls {
			c.from.see(now, time.Duration(i+1)*10*time.Second)
		}
		assert.Equal(t, c.want, c.from.Boot, name)
	}
}

func TestBootKeepsItsLastSteps(t *testing.T) {
	b := boot{last: bmc.Progress{State: "OSRunning"}}
	for i := range 2 * stepsKept {
		b.see(bmc.Progress{State: "OEM", Time: fmt.Sprint(i)}, time.Duration(i)*time.Second)
	}
	assert.Len(t, b.steps, stepsKept)
	assert.EqualValues(t, 2*stepsKept-1, b.steps[stepsKept-1].Seconds)
}
