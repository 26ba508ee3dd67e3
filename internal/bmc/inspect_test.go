package bmc

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/seq"
)

const (
	gb200, gb300, gb300Neighbour = "gb200-compute-tray", "supermicro-gb300-tray", "supermicro-gb300-tray-2"

	expandQuery  = "?$expand=.($levels=1)"
	firmwarePath = "/redfish/v1/UpdateService/FirmwareInventory"
	eventsPath   = hostPath + "/LogServices/EventLog"
)

func (r *rig) inspect(f *fake) *Inspector {
	r.t.Helper()
	i, err := r.Inspect(f.machine())
	require.NoError(r.t, err)
	return i
}

func inspect(t *testing.T, r resources) *Inspector { return newRig(t).inspect(serve(t, r)) }

// expanding answers $expand for firmware, processors and ports, with what edit makes of each member's path.
func (r resources) expanding(edit func(member string) string) resources {
	for _, path := range slices.Collect(maps.Keys(r)) {
		var list struct{ Members []link }
		if path == firmwarePath || strings.HasSuffix(path, "/Processors") || strings.HasSuffix(path, "/Ports") {
			_ = json.Unmarshal([]byte(r[path]), &list) // the test fails without them
			r[path+expandQuery] = `{"Members": [` + strings.Join(seq.Map(list.Members, func(m link) string { return edit(m.Path) }), ",") + `]}`
		}
	}
	return r
}

// treatments are what BMCs make of $expand. No capture shows it.
var treatments = map[string]func(resources) resources{
	"refused": func(r resources) resources { return r },
	"ignored": func(r resources) resources {
		return r.expanding(func(member string) string { return `{"@odata.id": "` + member + `"}` })
	},
	"honoured, and no member is served alone": func(r resources) resources {
		return r.expanding(func(member string) string {
			defer delete(r, member)
			return r[member]
		})
	},
	"honoured, with fields dropped": func(r resources) resources {
		lose := strings.NewReplacer(`"Version"`, `"a"`, `"LinkStatus"`, `"b"`, `"Ports"`, `"c"`)
		return r.expanding(func(member string) string { return lose.Replace(r[member]) })
	},
}

func TestHardwareOfTheCaptures(t *testing.T) {
	for set, c := range map[string]struct {
		want     api.Hardware
		versions int
	}{
		gb200: {api.Hardware{
			Model: "GB200 NVL", Slot: new(1), TrayIndex: new(0), Topology: new(0),
			Serials: map[string]string{"tray": "1833124000190", "rack": "1782924021114", "HGX_ProcessorModule_0": "1643024000315", "HGX_ProcessorModule_1": "1643024000464"},
			Firmware: map[string]string{
				"FW_BMC_0": "GB200Nvl-24.12-8", "HGX_FW_BMC_0": "GB200Nvl-24.12-8",
				"HGX_FW_GPU_0": "97.00.6C.00.03", "HGX_FW_GPU_1": "97.00.72.00.00", "HGX_FW_GPU_2": "97.00.6C.00.03", "HGX_FW_GPU_3": "97.00.6C.00.03",
			},
		}, 30},
		gb300: {api.Hardware{
			Model: "GB NVL", Slot: new(27), TrayIndex: new(17), Topology: new(128), NVLinks: api.NVLinks{Up: 72, Total: 72}, NVLinkGbps: 400, GPUDriver: "595.71.05",
			Serials: map[string]string{"tray": "S964512X5913271", "rack": "1822825880405", "HGX_ProcessorModule_0": "1653125034241", "HGX_ProcessorModule_1": "1653125033721"},
			Firmware: map[string]string{
				"FW_BMC_0": "70.01.00.09", "HGX_FW_BMC_0": "GB200Nvl-25.07-7",
				"HGX_FW_GPU_0": "97.10.3E.00.05", "HGX_FW_GPU_1": "97.10.3E.00.05", "HGX_FW_GPU_2": "97.10.3E.00.05", "HGX_FW_GPU_3": "97.10.3E.00.05",
			},
		}, 29},
		gb300Neighbour: {api.Hardware{
			Model: "GB NVL", Slot: new(1), TrayIndex: new(0), Topology: new(128),
			Serials: map[string]string{"tray": "S964512X5913278", "rack": "1822825880405"}, Firmware: map[string]string{},
		}, 0},
	} {
		for name, treat := range treatments {
			t.Run(set+", $expand "+name, func(t *testing.T) {
				t.Parallel()
				i := inspect(t, treat(capture(t, set)))
				got, err := i.Hardware(t.Context())
				require.NoError(t, err)
				ports, err := i.NVLinks(t.Context())
				got.NVLinks, got.NVLinkGbps = ports.NVLinks, ports.Gbps
				assert.Equal(t, c.want.NVLinks.Total == 0, err == ErrNotOffered, "not reported, and never 0 of 72: %v", err) //nolint:errorlint // It is not wrapped.
				assert.Len(t, got.Firmware, c.versions)
				maps.DeleteFunc(got.Firmware, func(id, _ string) bool { return c.want.Firmware[id] == "" })
				assert.Equal(t, c.want, got)
			})
		}
	}
}

func TestOtherMakersCaptures(t *testing.T) {
	for set, c := range map[string]struct {
		model, state string
		serials      map[string]string
	}{
		"dell-r750":          {"PowerEdge R750", "OSRunning", map[string]string{"tray": "MXFC40025U031S", "service tag": "CLLV0R3"}},
		"dgx-h100":           {"DGXH100", "", map[string]string{"tray": "1662923610124"}},
		"gh200-compute-tray": {"", "OSRunning", map[string]string{}},
		"hpe-dl385":          {"ProLiant DL385 Gen10 Plus v2", "", map[string]string{"tray": "MXQ302099S"}},
		"lenovo-sr670v2":     {"ThinkSystem SR670 V2", "", map[string]string{"tray": "J105958B"}},
		"supermicro-821ge":   {"SYS-821GE-TNHR", "SystemHardwareInitializationComplete", map[string]string{"tray": "S889914X3710910"}},
	} {
		t.Run(set, func(t *testing.T) {
			i := inspect(t, capture(t, set))
			hardware, err := i.Hardware(t.Context())
			require.NoError(t, err)
			assert.Equal(t, api.Hardware{Model: c.model, Serials: c.serials, Firmware: map[string]string{}}, hardware)
			progress, err := i.Progress(t.Context())
			assert.Equal(t, c.state, progress.State)
			assert.Equal(t, c.state == "", err != nil, "%v", err)
			_, err = i.NVLinks(t.Context())
			assert.ErrorIs(t, err, ErrNotOffered)
			_, err = i.Mark(t.Context(), HostLog)
			assert.ErrorIs(t, err, ErrNotOffered)
		})
	}
}

func TestProgressOfTheCaptures(t *testing.T) {
	for set, at := range map[string]string{
		gb200: "2025-01-09T20:11:07.824083+00:00", gb300: "2026-06-16T05:27:07.066526+00:00", gb300Neighbour: "2026-07-08T19:39:32.200736+00:00",
	} {
		got, err := inspect(t, capture(t, set)).Progress(t.Context())
		require.NoError(t, err, set)
		assert.Equal(t, Progress{State: "OSRunning", Time: at}, got, set)
	}
}

func TestLinkThatIsDownOrUnread(t *testing.T) {
	const port = boardPath + "/Processors/GPU_2/Ports/NVLink_7"
	got, err := inspect(t, capture(t, gb300).with(port, "LinkStatus", "Training")).NVLinks(t.Context())
	require.NoError(t, err)
	assert.Equal(t, api.NVLinks{Up: 71, Total: 72, Down: []string{"GPU_2/NVLink_7: Training"}}, got.NVLinks)

	got, err = newRig(t).inspect(serve(t, capture(t, gb300)).on(port, answer(502, ""))).NVLinks(t.Context())
	require.ErrorContains(t, err, "502")
	assert.Zero(t, got, "a port that was not read is not down")
}

func TestFirmwareAsOtherMakersListIt(t *testing.T) {
	r := tray()
	r[firmwarePath+expandQuery] = strings.ReplaceAll(`{"Members": [
		{"@odata.id": "DIR/Installed-159-1.13.2", "Version": "1.13.2"}, {"@odata.id": "DIR/Previous-159-1.8.2", "Version": "1.8.2"},
		{"@odata.id": "DIR/2", "Name": "System ROM", "Version": "A42 v2.90"}, {"@odata.id": "DIR/BMC-Pending", "Version": "-*"},
		{"@odata.id": "DIR/NIC", "Version": "1\u001b[2J `+password+`"}]}`, "DIR", firmwarePath)
	got, err := inspect(t, r).Hardware(t.Context())
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"Installed-159-1.13.2": "1.13.2", "System ROM": "A42 v2.90", "NIC": "1 [2J [redacted]"}, got.Firmware)
}

func TestHardwareKeepsWhatCameBeforeASilence(t *testing.T) {
	f := serve(t, capture(t, gb200)).on(firmwarePath+expandQuery, hangUp).on(firmwarePath, func(http.ResponseWriter, *http.Request) { t.Error("it was asked again") })
	got, err := newRig(t).inspect(f).Hardware(t.Context())
	require.Error(t, err)
	assert.Len(t, got.Serials, 4)
}

func TestLogsOfTheCaptures(t *testing.T) {
	for _, c := range []struct {
		set                    string
		log                    Log
		since, latest, highest int64
		entries, critical, xid int
	}{
		{gb200, HostLog, 0, 1196, 1010, 10, 1, 0},
		{gb200, GPULog, 0, 43987, 43924, 10, 4, 0},
		{gb300Neighbour, HostLog, 0, 2445, 2445, 29, 6, 0},
		{gb300Neighbour, HostLog, 2434, 2445, 2445, 11, 3, 0},
		{gb300Neighbour, GPULog, 0, 3522, 3522, 16, 8, 8},
		{gb300Neighbour, GPULog, 3511, 3522, 3522, 11, 8, 8},
	} {
		t.Run(fmt.Sprint(c.set, " ", c.log, " since ", c.since), func(t *testing.T) {
			i := inspect(t, capture(t, c.set))
			mark, err := i.Mark(t.Context(), c.log)
			require.NoError(t, err)
			assert.Equal(t, c.latest, mark.Latest)
			assert.NotEmpty(t, mark.Clock)

			got, err := i.Since(t.Context(), c.log, Mark{Latest: c.since})
			require.NoError(t, err)
			require.Len(t, got.Entries, c.entries)
			assert.IsIncreasing(t, seq.Map(got.Entries, Entry.number))
			assert.Equal(t, c.highest, got.Entries[c.entries-1].number())
			assert.Len(t, seq.Filter(got.Entries, func(e Entry) bool { return e.Severity == "Critical" }), c.critical)
			assert.Len(t, seq.Filter(got.Entries, func(e Entry) bool { return strings.Contains(e.Message, "XID 149 NETIR_LINK_DOWN Nonfatal XC0 i0 Link") }), c.xid)

			got, err = i.Since(t.Context(), c.log, mark)
			require.NoError(t, err)
			assert.Equal(t, Extract{Since: mark, Entries: []Entry{}}, got)

			got, err = i.Since(t.Context(), c.log, Mark{Latest: c.latest + 1})
			require.NoError(t, err)
			assert.True(t, got.Cleared)
			assert.GreaterOrEqual(t, len(got.Entries), c.entries)
		})
	}
	for _, log := range []Log{HostLog, GPULog} {
		_, err := inspect(t, capture(t, gb300)).Mark(t.Context(), log)
		assert.ErrorIs(t, err, ErrNotOffered, "listed, and 404")
	}
}

func TestLogOfAManagerNewestFirstAndInPages(t *testing.T) {
	const manager = "/redfish/v1/Managers/iDRAC.Embedded.1"
	const sel = manager + "/LogServices/Sel"
	r := tray()
	maps.Copy(r, resources{
		"/redfish/v1/Managers":   `{"Members": [{"@odata.id": "` + manager + `"}]}`,
		manager + "/LogServices": `{"Members": [{"@odata.id": "` + manager + `/LogServices/Lclog"}, {"@odata.id": "` + sel + `"}]}`,
		sel:                      `{"Entries": {"@odata.id": "` + sel + `/Entries"}}`,
		sel + "/Entries":         `{"Members": [{"Id": "11"}, {"Id": "10"}], "Members@odata.nextLink": "` + sel + `/Entries?$skip=2"}`,
		sel + "/Entries?$skip=2": `{"Members": [{"Id": "9"}, {"Id": "8"}]}`,
	})
	got, err := inspect(t, r).Since(t.Context(), HostLog, Mark{Latest: 8})
	require.NoError(t, err)
	assert.Equal(t, []Entry{{ID: "9"}, {ID: "10"}, {ID: "11"}}, got.Entries)
}

func TestLongLogKeepsItsGraveEntries(t *testing.T) {
	entries := []Entry{{ID: "1", Severity: "Critical"}}
	for id := range 3000 {
		entries = append(entries, Entry{ID: fmt.Sprint(id + 2), Severity: "OK", Message: strings.Repeat("x", 400)})
	}
	r := tray()
	r[eventsPath], r[eventsPath+"/Entries"] = `{"Entries": {"@odata.id": "`+eventsPath+`/Entries"}}`, "{}"
	require.Greater(t, len(r.with(eventsPath+"/Entries", "Members", entries)[eventsPath+"/Entries"]), maxReplyBytes)

	got, err := inspect(t, r).Since(t.Context(), HostLog, Mark{})
	require.NoError(t, err)
	require.Len(t, got.Entries, entriesKept)
	assert.Equal(t, len(entries)-entriesKept, got.Dropped)
	assert.Equal(t, []string{"1", "3001"}, []string{got.Entries[0].ID, got.Entries[entriesKept-1].ID})
}

func TestPostCodesOfTheCaptures(t *testing.T) {
	codes, err := inspect(t, capture(t, gb200)).PostCodes(t.Context(), time.Time{})
	require.NoError(t, err)
	assert.Len(t, codes, 10)

	_, err = inspect(t, capture(t, gb300)).PostCodes(t.Context(), time.Time{})
	require.ErrorIs(t, err, ErrNotOffered)

	i := inspect(t, capture(t, gb300Neighbour))
	codes, err = i.PostCodes(t.Context(), time.Time{})
	require.NoError(t, err)
	require.Len(t, codes, 186)
	assert.Regexp(t, `^172\.1[67]`, codes[185].Seconds)
	assert.Equal(t, "0x010000001910100300", codes[185].Code)
	later, err := i.PostCodes(t.Context(), codes[99].Created)
	require.NoError(t, err)
	assert.Equal(t, codes[100:], later)
}

// readAll asks for everything, whatever comes of it.
func readAll(t *testing.T, i *Inspector) {
	_, _ = i.Progress(t.Context())
	_, _ = i.Mark(t.Context(), HostLog)
	_, _ = i.Since(t.Context(), GPULog, Mark{})
	_, _ = i.PostCodes(t.Context(), time.Time{})
	_, _ = i.Hardware(t.Context())
	_, _ = i.NVLinks(t.Context())
}

func TestRefusedInspectionLocksNobodyOut(t *testing.T) {
	for name, c := range map[string]struct {
		beforeReset, answeredFirst bool
		pause                      time.Duration
	}{
		"its first request, which stands for the reset's own": {true, false, secondChanceAfter},
		"a later request": {true, true, 0},
		"after a reset":   {false, false, 0},
	} {
		t.Run(name, func(t *testing.T) {
			f, r := serve(t, tray()), newRig(t)
			r.identify(f.machine())
			i := r.inspect(f)
			if i.BeforeReset = c.beforeReset; c.answeredFirst {
				_, err := i.Hardware(t.Context())
				require.NoError(t, err)
			}
			f.refuseNext(1)
			readAll(t, i)
			_, err := r.inspect(f).Hardware(t.Context())
			require.ErrorContains(t, err, "refused the login", "another run's inspection")
			assert.NotContains(t, err.Error(), password)

			assert.Equal(t, Accepted, r.reboot(f.machine()).Outcome)
			assert.Equal(t, c.pause, r.advance(0))
			assert.Equal(t, 1, f.failedLogins())

			r.advance(stopLapsesAfter)
			_, err = r.inspect(f).Hardware(t.Context())
			assert.NoError(t, err)
		})
	}
}

func TestChangedPasswordCostsNoMoreLoginsWithEvidence(t *testing.T) {
	failedLogins := func(evidence bool) int {
		f, r := serve(t, tray()), newRig(t)
		r.identify(f.machine())
		f.refuseNext(100)
		if evidence {
			i := r.inspect(f)
			i.BeforeReset = true
			readAll(t, i)
		}
		r.refuse(f.machine(), Auth, "refused the login")
		readAll(t, r.inspect(f))
		return f.failedLogins()
	}
	assert.Equal(t, failedLogins(false), failedLogins(true))
}

func TestInspectionsOfOneBMCTakeTurns(t *testing.T) {
	var underWay, overlaps atomic.Int32
	f, r := serve(t, tray()), newRig(t)
	f.on(hostPath, func(w http.ResponseWriter, req *http.Request) {
		if underWay.Add(1) > 1 {
			overlaps.Add(1)
		}
		defer underWay.Add(-1)
		time.Sleep(10 * time.Millisecond) // a slow BMC
		answer(200, tray()[hostPath])(w, req)
	})
	var callers sync.WaitGroup
	for range 4 {
		i := r.inspect(f)
		callers.Go(func() { readAll(t, i) })
		callers.Go(func() { _, _ = r.PowerState(t.Context(), f.machine()) })
	}
	callers.Wait()
	assert.Zero(t, overlaps.Load())
	assert.Empty(t, f.received(), "anything but a GET")
}

func TestPasswordChangedWhileTheNodeIsDown(t *testing.T) {
	f, r := serve(t, tray()), newRig(t)
	r.identify(f.machine())
	f.refuseNext(100)
	i := r.inspect(f)
	readAll(t, i)
	_, _ = r.Task(t.Context(), f.machine(), "/redfish/v1/TaskService/Tasks/1")
	_, err := r.PowerState(t.Context(), f.machine())
	require.Error(t, err)
	assert.Equal(t, 2, f.failedLogins(), "three would lock the account")

	r.advance(stopLapsesAfter)
	readAll(t, i)
	assert.Equal(t, 2, f.failedLogins())
}
