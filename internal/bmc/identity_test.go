package bmc

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/config"
)

func TestCapturedBMCsAreResetOnce(t *testing.T) {
	for _, c := range []struct {
		set, uuid, system string
		checked           bool
	}{
		{"gb200-compute-tray", trayUUID, "System_0", true},
		{"gb200-compute-tray", "28291f50-ea84-7985-cf52-dc2dbd2e4656", "System_0", true},
		{"supermicro-gb300-tray", "5f1cf000-643d-11f0-8000-7cc25590513a", "System_0", false},
		{"gh200-compute-tray", otherUUID, "System_0", true},
		{"dgx-h100", "b11dd4f2-bfde-1000-02bc-5cff35fbe6e9", "DGX", true},
		{"dell-r750", "4c4c4544-004c-4c10-8056-c3c04f305233", "System.Embedded.1", true},
		{"hpe-dl385", "34383350-3131-584d-5133-303230393953", "1", true},
		{"lenovo-sr670v2", "6173ecec-6ef5-11ee-834a-0a8fc3a58a71", "1", true},
		{"supermicro-821ge", "00000000-0000-0000-0000-7cc25550a8ff", "1", true},
		{"supermicro-510t-inline", "b11cc600-6d10-11ec-8000-3cecefc846f8", "1", true},
		{"supermicro-510t-no-values", "0032331a-24d7-ec11-8000-3cecefcefeda", "1", false},
		{"supermicro-510t-no-values", "1a333200-d724-11ec-8000-3cecefcefeda", "1", false},
	} {
		t.Run(c.set, func(t *testing.T) {
			f, r := serve(t, capture(t, c.set)), newRig(t)
			m := f.machine()
			m.SystemUUID = c.uuid
			system := r.identify(m)
			assert.Equal(t, c.system, system.ID)
			assert.Equal(t, ProofUUID, system.Proof)
			assert.Equal(t, "On", system.PowerState)
			assert.Equal(t, c.checked, system.ResetTypeChecked)
			require.Empty(t, f.received(), "Identify only reads")

			assert.Equal(t, Accepted, r.Reset(t.Context(), system, allClear).Outcome)
			require.Len(t, f.received(), 1)
			assert.Equal(t, systemsPath+"/"+c.system+"/Actions/ComputerSystem.Reset", f.received()[0].path)
			assert.Equal(t, `{"ResetType":"ForceRestart"}`, f.received()[0].body)
		})
	}
}

func TestCapturedBMCsThatAreRefused(t *testing.T) {
	for _, c := range []struct {
		name, set, uuid, resetType string
		kind                       Kind
		message                    string
	}{
		{"switch tray", "nvlink-switch-tray", trayUUID, "", Mismatch, "System_0 (UUID none"},
		{"two missing UUIDs", "nvlink-switch-tray", "", "", Mismatch, "identifies nothing"},
		{"DPU with no UUID", "bluefield3-no-uuid", trayUUID, "", Mismatch, "Bluefield (UUID none"},
		{"DPU with its own UUID", "bluefield3-with-uuid", trayUUID, "", Mismatch, "90633594"},
		{"another machine", "gh200-compute-tray", trayUUID, "", Mismatch, otherUUID},
		{"the baseboard's UUID", "gh200-compute-tray", "4f7febe5-c196-8dd9-9b67-39769f99c9d2", "", Mismatch, "no reset action"},
		{"the service root's UUID", "gb200-compute-tray", "64f913aa-8e7b-4d75-b3df-d8be0452706e", "", Mismatch, "not proved"},
		{"reset type not allowed", "dgx-h100", "b11dd4f2-bfde-1000-02bc-5cff35fbe6e9", "GracefulRestart", UnsupportedReset, "ForceRestart"},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := serve(t, capture(t, c.set))
			m := f.machine()
			m.SystemUUID = c.uuid
			newRig(t, func(cfg *config.Config) { cfg.BMC.ResetType = cmp.Or(c.resetType, "ForceRestart") }).refuse(m, c.kind, c.message)
			assert.Empty(t, f.received())
		})
	}
}

func TestGB200SerialIsTheTrayAssemblys(t *testing.T) {
	r, m := newRig(t), serve(t, capture(t, "gb200-compute-tray")).machine()
	m.SystemUUID, m.Entry.Serial = "00000000-0000-0000-0000-000000000000", "1833124000190"
	system := r.identify(m)
	assert.Equal(t, []string{"System_0", ProofSerial, "1833124000190"}, []string{system.ID, system.Proof, system.Serial})
	for _, part := range []string{"1643024000315", "1583124820080", "1333024020524"} {
		m.Entry.Serial = part
		r.refuse(m, Mismatch, part)
	}
}

func TestSerialStandsInOnlyForAnUnusableUUID(t *testing.T) {
	for _, c := range []struct {
		name, uuid, serial string
		bmc                resources
		proof              string // empty for a refusal
	}{
		{"Node has no UUID", "", "sn-1", tray(), ProofSerial},
		{"system has no UUID", trayUUID, "SN-1", tray().with(hostPath, "UUID", nil), ProofSerial},
		{"Dell's service tag", "", "MODEL-1", tray().with(hostPath, "Manufacturer", "Dell Inc."), ProofSerial},
		{"UUIDs agree", trayUUID, "stale", tray(), ProofUUID},
		{"UUIDs differ", otherUUID, "SN-1", tray(), ""},
		{"UUID is the baseboard's", otherUUID, "SN-1", tray().with(hostPath, "UUID", "").with(boardPath, "UUID", otherUUID), ""},
		{"wrong serial", "", "SN-2", tray(), ""},
		{"another maker's SKU", "", "MODEL-1", tray(), ""},
		{"the baseboard's serial", "", "BOARD-1", tray(), ""},
		{"placeholder", "", "NA", tray().with(hostPath, "SerialNumber", "NA"), ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := serve(t, c.bmc).machine()
			m.SystemUUID, m.Entry.Serial = c.uuid, c.serial
			if c.proof == "" {
				newRig(t).refuse(m, Mismatch, "n1")
			} else {
				assert.Equal(t, c.proof, newRig(t).identify(m).Proof)
			}
		})
	}
}

func TestDeclaredSystemNarrowsButProvesNothing(t *testing.T) {
	twins := tray()
	twins[boardPath] = strings.ReplaceAll(twins[hostPath], "System_0/Actions", "HGX_Baseboard_0/Actions")
	r, m := newRig(t), serve(t, twins).machine()
	r.refuse(m, Mismatch, "several systems")
	m.Entry.System = "System_0"
	assert.Equal(t, "System_0", r.identify(m).ID)
	m.SystemUUID = otherUUID
	r.refuse(m, Mismatch, "not proved")
	m.Entry.System = "1"
	r.refuse(m, Mismatch, "has no system 1, only HGX_Baseboard_0, System_0")
}

func TestUnreadableIsNotAMismatch(t *testing.T) {
	r := newRig(t)
	r.refuse(serve(t, tray()).on(hostPath, answer(500, "")).machine(), Unreachable, "500")
	r.refuse(serve(t, tray()).on(hostPath, answer(200, "<html>")).machine(), Unreachable, "Redfish JSON")
	r.refuse(serve(t, tray()).on(infoPath, answer(503, "")).machine(), Unreachable, "503")
	r.refuse(serve(t, tray().with(systemsPath, "Members", nil)).machine(), Unreachable, "no systems")
	assert.Equal(t, "System_0", r.identify(serve(t, tray()).on(boardPath, answer(500, "")).machine()).ID)
}

func TestPagedSystems(t *testing.T) {
	paged := tray().with(systemsPath, "Members", []link{{boardPath}}).with(systemsPath, "Members@odata.nextLink", systemsPath+"?$skip=1")
	paged[systemsPath+"?$skip=1"] = tray()[systemsPath]
	assert.Equal(t, "System_0", newRig(t).identify(serve(t, paged).machine()).ID)

	endless := tray().with(systemsPath, "Members@odata.nextLink", systemsPath)
	newRig(t).refuse(serve(t, endless).machine(), Unreachable, "pages")
}

func TestPowerState(t *testing.T) {
	for _, state := range []string{"Off", "PoweringOn", "PoweringOff"} {
		r, m := newRig(t), serve(t, tray().with(hostPath, "PowerState", state)).machine()
		r.refuse(m, PoweredOff, state)
		got, err := r.PowerState(t.Context(), m)
		require.NoError(t, err)
		assert.Equal(t, state, got)
	}
}

func TestResetTypes(t *testing.T) {
	inline := func(values ...string) Machine {
		return serve(t, tray().withAction(map[string]any{"target": resetPath, "ResetType@Redfish.AllowableValues": values})).machine()
	}
	r := newRig(t)
	assert.True(t, r.identify(inline("Odd", "ForceRestart")).ResetTypeChecked)
	assert.False(t, r.identify(inline()).ResetTypeChecked)
	r.refuse(inline("On", "ForceOffForceRestart"), UnsupportedReset, "only On, ForceOffForceRestart")

	f := serve(t, tray())
	newRig(t, func(c *config.Config) { c.BMC.ResetType = "GracefulRestart" }).reboot(f.machine())
	assert.Equal(t, `{"ResetType":"GracefulRestart"}`, f.received()[0].body)
}

func TestNoAddress(t *testing.T) {
	newRig(t).refuse(Machine{Node: "n1"}, NoAddress, "no BMC address for n1")
}

func TestBMCWithManySystems(t *testing.T) {
	many := func(systems, perPage int) *fake {
		r, page := tray(), systemsPath
		for first := 0; first < systems; first += perPage {
			var members []link
			for i := first; i < min(first+perPage, systems); i++ {
				members = append(members, link{fmt.Sprint(systemsPath, "/", i)})
				r[members[len(members)-1].Path] = `{"UUID": "` + otherUUID + `"}`
			}
			next := fmt.Sprint(systemsPath, "?$skip=", first+perPage)
			r[page] = "{}"
			r.with(page, "Members", members).with(page, "Members@odata.nextLink", next)
			page = next
		}
		r[page] = `{"Members": [{"@odata.id": "` + hostPath + `"}]}`
		return serve(t, r.with(hostPath, "BootProgress", Progress{State: "OSRunning"}))
	}
	r := newRig(t)
	assert.Equal(t, "System_0", r.identify(many(71, 4).machine()).ID)

	m := many(maxSystems, 100).machine()
	assert.Contains(t, r.refuse(m, Mismatch, "lists 257 systems").Fix, "system column")
	m.Entry.System = "System_0"
	assert.Equal(t, Accepted, r.reboot(m).Outcome)
	inspector, err := r.Inspect(m)
	require.NoError(t, err)
	_, err = inspector.Progress(t.Context())
	assert.NoError(t, err)
}
