package redfish

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	host      = systems + "/System_0"
	codeLog   = host + "/LogServices/PostCodes/Entries"
	hgxEvents = baseboard + "/LogServices/EventLog/Entries"
	gpuPorts  = processors + "/GPU_0/Ports"
	expand    = "?$expand=.($levels=1)"
)

func get[T any](t *testing.T, bmc *BMC, path string) (value T) {
	t.Helper()
	status, body := call(t.Context(), t, bmc, "secret", path, "")
	require.Equal(t, http.StatusOK, status, path)
	require.NoError(t, json.Unmarshal([]byte(body), &value))
	return value
}

type progress struct{ LastState, OemLastState, LastStateTime string }

func progressOf(t *testing.T, bmc *BMC) progress {
	return get[struct{ BootProgress progress }](t, bmc, host).BootProgress
}

func ids(t *testing.T, bmc *BMC, path string) (all []string) {
	for _, m := range get[struct{ Members []struct{ ID string } }](t, bmc, path).Members {
		all = append(all, m.ID)
	}
	return all
}

func TestBootProgress(t *testing.T) {
	const unknown = "0x020000000700010200"
	for name, c := range map[string]struct {
		boot        Boot
		quirks      Quirks
		state, code string
		moves       bool
	}{
		"a whole boot":            {Boot{}, Quirks{}, "OSRunning", "", true},
		"before its first code":   {Boot{Takes: time.Hour}, Quirks{}, "OSRunning", "", false},
		"the same, from Off":      {Boot{Takes: time.Hour, Cold: true}, Quirks{}, "None", "", true},
		"a stop at a named code":  {Boot{StopsAt: DriversStart}, Quirks{}, "SystemHardwareInitializationComplete", "", true},
		"a stop at another":       {Boot{StopsAt: PCIEnumeration}, Quirks{}, "OEM", string(PCIEnumeration), true},
		"a stop at an error":      {Boot{StopsAt: unknown}, Quirks{}, "OEM", unknown, true},
		"a kernel that hangs":     {Boot{StopsAt: HandedToKernel}, Quirks{}, "OSRunning", "", true},
		"a BMC that has lost it":  {Boot{StopsAt: PCIEnumeration}, Quirks{StaleProgress: true}, "OSRunning", "", false},
		"a BMC that never had it": {Boot{}, Quirks{NoBootProgress: true}, "", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			bmc := start(t, Machine{})
			bmc.SetQuirks(c.quirks)
			before := progressOf(t, bmc)
			bmc.Boot(c.boot)
			after := progressOf(t, bmc)
			assert.Equal(t, []string{c.state, c.code}, []string{after.LastState, after.OemLastState})
			assert.Equal(t, c.moves, after.LastStateTime != before.LastStateTime)
		})
	}
}

func TestOnlyAColdBootBeginsACycleOfCodes(t *testing.T) {
	bmc := start(t, Machine{})
	bmc.Boot(Boot{StopsAt: FirstCPU})
	assert.Equal(t, []string{"B1-16", "B1-17"}, ids(t, bmc, codeLog)[len(realBoot):])
	bmc.Boot(Boot{StopsAt: FirstCPU, Cold: true})
	assert.Equal(t, []string{"B1-1", "B1-2", "B2-1"}, ids(t, bmc, codeLog+"?$top=3"))
}

func TestEventLogs(t *testing.T) {
	bmc := start(t, Machine{})
	bmc.Boot(Boot{})
	bmc.Log(HGXLog, "Critical", "XID 79")
	assert.Equal(t, []string{"10000", "9996", "9997", "9998", "9999"}, ids(t, bmc, hgxEvents))

	bmc.SetQuirks(Quirks{LongLog: true})
	_, body := call(t.Context(), t, bmc, "secret", hgxEvents, "")
	assert.Greater(t, len(body), 1<<20)

	bmc.SetQuirks(Quirks{ClearsLogs: true, WrongClock: true})
	bmc.Boot(Boot{})
	assert.Equal(t, []string{"1"}, ids(t, bmc, hgxEvents))
	_, body = call(t.Context(), t, bmc, "secret", hgxEvents, "")
	assert.Contains(t, body, `"Created":"2024-02-27`)
}

func TestQuirksOfACollection(t *testing.T) {
	for name, c := range map[string]struct {
		quirks       Quirks
		path, text   string
		status, want int
	}{
		"plain":                {Quirks{}, gpuPorts, "LinkUp", 200, 0},
		"expanded":             {Quirks{}, gpuPorts + expand, "LinkUp", 200, 19},
		"links down":           {Quirks{LinksDown: 2}, gpuPorts + expand, "LinkDown", 200, 2},
		"no ports":             {Quirks{NoPorts: true}, gpuPorts + expand, `"Members":[]`, 200, 1},
		"queries ignored":      {Quirks{Queries: Ignored}, gpuPorts + expand, "LinkUp", 200, 0},
		"queries refused":      {Quirks{Queries: Refused}, gpuPorts + expand, "LinkUp", 501, 0},
		"all firmware":         {Quirks{}, updates + "/FirmwareInventory" + expand, "Version", 200, 30},
		"one odd version":      {Quirks{Firmware: map[string]string{"UEFI": "odd"}}, updates + "/FirmwareInventory" + expand, "odd", 200, 1},
		"no HMC, in a list":    {Quirks{NoHMC: true}, updates + "/FirmwareInventory", "HGX_", 200, 0},
		"no HMC, asked itself": {Quirks{NoHMC: true}, baseboard, "HGX_", 502, 0},
		"unauthorized":         {Quirks{Evidence: Unauthorized}, gpuPorts, "NVLink", 401, 0},
		"but not for a reset":  {Quirks{Evidence: Unauthorized}, host, "ComputerSystem.Reset\":", 200, 1},
	} {
		t.Run(name, func(t *testing.T) {
			bmc := start(t, Machine{})
			bmc.SetQuirks(c.quirks)
			status, body := call(t.Context(), t, bmc, "secret", c.path, "")
			assert.Equal(t, c.status, status)
			assert.Equal(t, c.want, strings.Count(body, c.text), body)
		})
	}
}

func TestOverlapsAndStraysAreCounted(t *testing.T) {
	bmc := start(t, Machine{})
	bmc.SetQuirks(Quirks{Evidence: Withheld})
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	progressOf(t, bmc)
	go call(ctx, t, bmc, "secret", codeLog, "")
	require.Eventually(t, func() bool { return bmc.Counts().Evidence == 1 }, time.Minute, time.Millisecond)
	call(t.Context(), t, bmc, "secret", host+"/LogServices/EventLog/Actions/LogService.ClearLog", "{}")
	assert.Equal(t, Counts{Reads: 1, Evidence: 1, Overlaps: 1, Strays: 1}, bmc.Counts())
}
