package e2e

import (
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/redfish"
)

type hardware struct {
	Serials, Firmware map[string]string
	Slot              *int
	NVLinks           *nvlinks
}

type nvlinks struct {
	Up, Total int
	Down      []string
}

type bootProgress struct {
	FirmwareSeconds  float64 `json:"firmware_seconds"`
	LastState        string  `json:"last_state"`
	LastCode         string  `json:"last_code"`
	UnchangedSeconds float64 `json:"unchanged_seconds"`
}

// hardwareOf is all that a sound BMC says of a tray.
func hardwareOf(tray *lab.Tray) hardware {
	machine := tray.BMC.Machine()
	serials := machine.Serials()
	serials["tray"], serials["rack"] = tray.Serial, serials["CBC_0"]
	delete(serials, "CBC_0")
	return hardware{serials, redfish.Firmware(), new(machine.Slot()), &nvlinks{Up: redfish.NVLinks, Total: redfish.NVLinks}}
}

// assertGentle checks that no BMC has had two requests at once, nor any but GETs and resets.
func (b *bench) assertGentle() {
	b.t.Helper()
	for _, tray := range b.Trays {
		assert.Zero(b.t, tray.BMC.Counts().Overlaps, "overlapping requests at the BMC of %s", tray.Name)
		assert.Zero(b.t, tray.BMC.Counts().Strays, "stray requests at the BMC of %s", tray.Name)
	}
}

// Each tray of one campaign has a quirk, which costs less than a rack for each.
func TestPoorWitnessesChangeNoVerdict(t *testing.T) {
	t.Parallel()
	fromHMC := func(id, _ string) bool { return strings.HasPrefix(id, "HGX_") }
	type witness struct {
		quirks  redfish.Quirks
		differs func(*hardware) // from what a sound BMC says
		noBoot  bool
		warning string
	}
	onlyTheSystem := func(h *hardware) { *h = hardware{Serials: map[string]string{"tray": h.Serials["tray"]}} }
	for name, witnesses := range map[string][]witness{
		"odd readings": {
			{quirks: redfish.Quirks{WrongClock: true, LongLog: true, Queries: redfish.Ignored}},
			{quirks: redfish.Quirks{StaleProgress: true, NoPorts: true}, noBoot: true, differs: func(h *hardware) { h.NVLinks = nil }},
			{
				quirks: redfish.Quirks{NoBootProgress: true, Queries: redfish.Refused, LinksDown: 1}, noBoot: true, warning: "nvlink_down",
				differs: func(h *hardware) {
					h.NVLinks.Up, h.NVLinks.Down = redfish.NVLinks-1, []string{"GPU_0/NVLink_0: LinkDown"}
				},
			},
		},
		"no readings": {
			{quirks: redfish.Quirks{Evidence: redfish.Withheld}, differs: onlyTheSystem},
			{quirks: redfish.Quirks{Evidence: redfish.Unauthorized}, noBoot: true, differs: func(h *hardware) { *h = hardware{} }},
			{quirks: redfish.Quirks{NoHMC: true}, differs: func(h *hardware) {
				maps.DeleteFunc(h.Serials, fromHMC)
				maps.DeleteFunc(h.Firmware, fromHMC)
				h.NVLinks = nil
			}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBench(t, lab.RackSpec{Trays: len(witnesses), Timing: briskTrays})
			b.config.Settle = time.Second
			for i, w := range witnesses {
				b.Trays[i].BMC.SetQuirks(w.quirks)
			}
			all := b.qualify("--rack", b.Name)
			all.assertFates(t, b.Trays, slices.Repeat([]string{"pass"}, len(witnesses))...)
			for i, w := range witnesses {
				tray := b.Trays[i]
				got, want := all.tray(tray), hardwareOf(tray)
				if w.differs != nil {
					w.differs(&want)
				}
				if want.Serials == nil {
					assert.NotContains(t, got.Evidence, "hardware", tray.Name)
				} else {
					assert.Equal(t, want, evidence[hardware](t, got, "hardware"), tray.Name)
				}
				if w.noBoot {
					assert.NotContains(t, got.Evidence, "boot", tray.Name)
				} else {
					assertHandedOver(t, got)
				}
				assert.Equal(t, w.warning, strings.Join(got.warningCodes(), " "), tray.Name)
				assert.LessOrEqual(t, tray.BMC.Counts().FailedLogins, 1, tray.Name)
			}
			b.assertResets(b.Trays...)
			b.assertGentle()
		})
	}
}

func assertHandedOver(t *testing.T, got report) {
	t.Helper()
	boot := evidence[bootProgress](t, got, "boot")
	assert.Equal(t, "OSRunning", boot.LastState)
	assert.Positive(t, boot.FirmwareSeconds)
	assert.LessOrEqual(t, boot.FirmwareSeconds, got.Stages["reboot_confirmed"].ElapsedSeconds)
}

func TestPassHasItsHardwareAndShowsItsBootLive(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	target := b.Target()
	target.Arm(lab.Fault{StuckAt: redfish.PCIEnumeration})
	target.BMC.SetDelays(redfish.Delays{Read: 20 * time.Millisecond}) // so that requests could overlap
	target.BMC.SetReply(redfish.TaskCompletes)
	boot := target.Hold(lab.Booted)
	var lastRead atomic.Pointer[string]
	target.BMC.OnRead(func(path string) { lastRead.Store(&path) })
	target.BMC.OnReset(func() {
		assert.Contains(t, *lastRead.Load(), "ResetActionInfo", "evidence was read after the BMC had been identified")
	})

	p := b.startCertify()
	p.awaitOutput("in firmware at " + string(redfish.PCIEnumeration) + " (PCI enumeration)")
	target.Arm(lab.Fault{})
	p.awaitOutput("handed to the kernel, no kubelet yet")
	boot()

	got := p.wait().report()
	b.assertOutcome(got, passes)
	assert.Empty(t, got.Warnings)
	assert.Equal(t, hardwareOf(target), evidence[hardware](t, got, "hardware"))
	assertHandedOver(t, got)
	assert.Contains(t, b.run("report", got.RunID).stdout, target.Serial)
	assert.Zero(t, b.Trays[1].BMC.Counts(), "the peer's BMC")
	b.assertGentle()
}

func TestFailureHasTheEventsSinceItsReset(t *testing.T) {
	t.Parallel()
	for name, quirks := range map[string]redfish.Quirks{
		"a long log and a wrong clock": {LongLog: true, WrongClock: true},
		"a log that was cleared":       {ClearsLogs: true, Queries: redfish.Refused},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBench(t, briskRack)
			b.Target().BMC.SetQuirks(quirks)
			b.meddleWith(b.Target())
			got := b.certify()
			assert.Equal(t, "intervention", got.Reason)
			files := b.asTold(got)
			for file, event := range map[string]string{"bmc/events-host.json": redfish.PowerEvent, "bmc/events-hgx.json": redfish.HMCEvent} {
				assert.Contains(t, files[file], event, file)
				assert.NotContains(t, files[file], redfish.OldEvent, file)
				assert.Equal(t, quirks.ClearsLogs, strings.Contains(files[file], `"cleared"`), file)
			}
			assert.LessOrEqual(t, strings.Count(files["bmc/post-codes.json"], string(redfish.EarlyFirmware)), 1, "the old boot's codes")
			b.assertGentle()
		})
	}
}

func TestEvidenceOffReadsNothing(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	b.config.NoEvidence = true
	var atReset redfish.Counts
	reset := make(chan struct{})
	b.Target().BMC.OnReset(func() {
		atReset = b.Target().BMC.Counts()
		close(reset)
	})
	got := b.certify()
	b.assertOutcome(got, passes)
	require.True(t, isClosed(reset))
	assert.Zero(t, atReset.Evidence)
	assert.Equal(t, atReset, b.Target().BMC.Counts(), "the reset is the last request")
	assert.NotContains(t, got.Evidence, "hardware")
	assert.NotContains(t, got.Evidence, "boot")
}

func TestCampaignNamesOddFirmwareAndSerials(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 3, Timing: briskTrays})
	b.config.Settle = time.Second
	odd, swapped := b.Trays[1], b.Trays[2]
	odd.BMC.SetQuirks(redfish.Quirks{Firmware: map[string]string{"UEFI": "02.04.01"}})
	b.config.Inventory[0].Serial, b.config.Inventory[2].Serial = b.Trays[0].Serial, "1833124000190"

	got := b.qualify("--rack", b.Name)
	got.assertFates(t, b.Trays, "pass", "pass", "pass")
	assert.Equal(t, []warning{
		{"firmware_differs", odd.Name + " differs from its rack in firmware: UEFI is 02.04.01, and " + redfish.Firmware()["UEFI"] + " on 2"},
		{"serial_differs", swapped.Name + " has the serial " + swapped.Serial + " by its BMC, and the serial 1833124000190 in the inventory"},
	}, got.Warnings)
	assert.Contains(t, b.run("report", got.RunID).stdout, odd.Name+" differs from its rack")
	b.assertGentle()
}

// neverBack checks what the BMC told of a tray that did not return. No state means that it saw no boot.
func neverBack(state string, code redfish.Code) func(*bench, report) {
	return func(b *bench, got report) {
		assert.Equal(b.t, hardwareOf(b.Target()), evidence[hardware](b.t, got, "hardware"))
		b.assertGentle()
		if state == "" {
			assert.NotContains(b.t, got.Evidence, "boot")
			assert.NotRegexp(b.t, "firmware|kernel", got.Message)
			return
		}
		boot := evidence[bootProgress](b.t, got, "boot")
		assert.Equal(b.t, []string{state, string(code)}, []string{boot.LastState, boot.LastCode})
		assert.Equal(b.t, code == "", boot.FirmwareSeconds > 0)
	}
}
