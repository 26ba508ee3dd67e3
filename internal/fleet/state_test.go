package fleet_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/fleet"
	"github.com/rejoin/rejoin/internal/seq"
)

const uuid, otherUUID = "4c4c4544-0037-3510-8052-b4c04f565031", "9d1f3a52-77c4-4e0b-a1d8-5be2c6f0e913"

var (
	monday   = time.Date(2026, 12, 21, 0, 0, 0, 0, time.UTC)
	software = fleet.Software{Kernel: "6.8.0", GPUDriver: "580.95.05", DriverImage: "dra:v0.5.0"}
	machine  = fleet.Machine{Exists: true, Ready: true, SystemUUID: uuid, BootID: "now", Software: software}
)

func day(n int) api.Time { return api.At(monday.AddDate(0, 0, n)) }

// week has an attempt a day, oldest first: p is a pass, f a fail and e an error.
func week(results string, edit ...func(day int, a *fleet.Attempt)) (h fleet.History) {
	for i, result := range results {
		a := fleet.Attempt{
			RunID: fmt.Sprint("run", i), At: day(i), RebootedAt: day(i), ElapsedSeconds: 100, SystemUUID: uuid, Software: software,
			BootIDBefore: fmt.Sprint("boot", i), Verdict: map[rune]api.Verdict{'p': api.Pass, 'f': api.Fail, 'e': api.Error}[result],
			Reason: map[rune]api.Reason{'f': api.DomainNotReady, 'e': api.Cancelled}[result],
		}
		for _, change := range edit {
			change(i, &a)
		}
		h.Attempts = h.With(a).Short()
	}
	return h
}

func TestState(t *testing.T) {
	silent := week("p")
	silent.Reboots = []fleet.Reboot{{RunID: "run0", BootID: "boot0", At: day(0).Time}, {RunID: "lost", BootID: "boot1", At: day(1).Time}}
	sameBoot := week("pe")
	sameBoot.Reboots = []fleet.Reboot{{RunID: "run1", BootID: "boot1", At: day(1).Time}, {RunID: "lost", BootID: "boot1", At: day(2).Time}}
	for name, c := range map[string]struct {
		history fleet.History
		change  func(*fleet.Machine)
		want    fleet.State
		why     string
	}{
		"never tested":               {week(""), nil, fleet.Untested, "never"},
		"only errors":                {week("ee"), nil, fleet.Untested, "cancelled"},
		"a pass":                     {week("p"), nil, fleet.Certified, ""},
		"an error after a pass":      {week("pe"), nil, fleet.Certified, ""},
		"repaired":                   {week("fp"), nil, fleet.Certified, ""},
		"a fail after a pass":        {week("pf"), nil, fleet.Failed, "domain_not_ready"},
		"a fail behind many errors":  {week("pf" + strings.Repeat("e", 30)), nil, fleet.Failed, "domain_not_ready"},
		"a fail outlasts an update":  {week("f"), func(m *fleet.Machine) { m.Kernel = "6.14.0" }, fleet.Failed, "domain_not_ready"},
		"another kernel":             {week("p"), func(m *fleet.Machine) { m.Kernel = "6.14.0" }, fleet.Stale, "kernel was 6.8.0 and is now 6.14.0"},
		"another GPU driver":         {week("p"), func(m *fleet.Machine) { m.GPUDriver = "590.44.01" }, fleet.Stale, "590.44.01"},
		"the same one, spelt anew":   {week("p"), func(m *fleet.Machine) { m.GPUDriver = "580.95.5" }, fleet.Certified, ""},
		"no DRA driver now":          {week("p"), func(m *fleet.Machine) { m.DriverImage = "" }, fleet.Stale, "is now unknown"},
		"a tray swapped in":          {week("pf"), func(m *fleet.Machine) { m.SystemUUID = otherUUID }, fleet.Untested, "another machine"},
		"a tray without an identity": {week("p"), func(m *fleet.Machine) { m.SystemUUID = "" }, fleet.Stale, "nothing shows"},
		"the Node is gone":           {week("p"), func(m *fleet.Machine) { *m = fleet.Machine{} }, fleet.Stale, "no longer"},
		"a test that left no result": {silent, nil, fleet.Stale, "the run lost"},
		"after one that did nothing": {sameBoot, nil, fleet.Stale, "the run lost"},
	} {
		m := machine
		if c.change != nil {
			c.change(&m)
		}
		got := c.history.Standing(m, fleet.Demands{})
		assert.Equal(t, c.want, got.State, name)
		assert.Contains(t, strings.Join(got.Why, "; "), c.why, name)
		assert.Equal(t, c.want == fleet.Certified, len(got.Why) == 0, name)
	}
}

func TestPassOfATrayWithoutAUUIDNeedsItsSerialOrItsBoot(t *testing.T) {
	for _, c := range []struct {
		proved, listed, boot string
		want                 fleet.State
	}{
		{"SN1", "SN1", "later", fleet.Certified},
		{"SN1", "SN2", "later", fleet.Untested},
		{"SN1", "", "later", fleet.Stale},
		{"", "SN2", "later", fleet.Stale},
		{"", "", "tested", fleet.Certified},
	} {
		h := week("p", func(_ int, a *fleet.Attempt) { a.SystemUUID, a.Serial, a.BootIDAfter = "", c.proved, "tested" })
		m := fleet.Machine{Exists: true, Ready: true, Serial: c.listed, BootID: c.boot, Software: software}
		assert.Equal(t, c.want, h.Standing(m, fleet.Demands{}).State, c)
	}
}

func TestResetThatDidNothingLeavesANodeUp(t *testing.T) {
	h, m := week("pe"), machine
	h.Reboots, m.BootID = []fleet.Reboot{{BootID: "boot1", At: day(1).Time, Until: day(2).Time}}, "boot1"
	m.At = day(1).Add(time.Minute)
	assert.True(t, h.Standing(m, fleet.Demands{}).Down, "it may be rebooting")
	m.At = day(3).Time
	assert.False(t, h.Standing(m, fleet.Demands{}).Down)
}

func TestPassRunsOut(t *testing.T) {
	assert.Equal(t, fleet.Certified, week("pp").Standing(machine, fleet.Demands{Oldest: day(1).Time}).State)
	assert.Equal(t, fleet.Stale, week("ppe").Standing(machine, fleet.Demands{Oldest: day(2).Time}).State)
}

func TestResetAddsToAHistoryAndReplacesNothing(t *testing.T) {
	h := week("pf")
	again := h.Attempts[1]
	again.At = day(9)
	assert.Equal(t, h, h.With(again), "an old pass, said again")

	turned := h.Attempts[0]
	turned.At, turned.Verdict = day(9), api.Pass
	assert.Len(t, h.With(turned).Attempts, 3)
	assert.Equal(t, fleet.Failed, h.With(turned).Standing(machine, fleet.Demands{}).State, "a second verdict on the reboot that failed")
}

func TestFlags(t *testing.T) {
	last := func(seconds float64) func(int, *fleet.Attempt) {
		return func(day int, a *fleet.Attempt) {
			if day == 2 {
				a.ElapsedSeconds = seconds
			}
		}
	}
	updated := func(day int, a *fleet.Attempt) { a.Kernel = fmt.Sprint("6.8.", day) }
	for name, c := range map[string]struct {
		history fleet.History
		want    string
	}{
		"steady":                      {week("ppp", last(140)), ""},
		"slower":                      {week("ppp", last(160)), "slower"},
		"broken":                      {week("ppff"), ""},
		"mended by an update":         {week("ffp", updated), ""},
		"passed with nothing changed": {week("fp"), "flaky"},
		"to and fro":                  {week("pfp", updated), "flaky"},
	} {
		report := fleet.NewReport([]api.RackResult{{Trays: []api.Tray{{Node: "n"}}}}, func(string) (fleet.History, fleet.Machine) { return c.history, machine }, monday, fleet.Demands{})
		assert.Equal(t, c.want, strings.Join(seq.Map(report.Nodes[0].Flags, func(f fleet.Flag) string { return f.Name }), " "), name)
	}
}

func TestRackThatLacksTraysIsNotCertified(t *testing.T) {
	for missing, want := range map[int]api.Verdict{0: api.Pass, 1: api.Incomplete} {
		racks := []api.RackResult{{Trays: []api.Tray{{Node: "n"}}, Missing: missing}}
		report := fleet.NewReport(racks, func(string) (fleet.History, fleet.Machine) { return week("p"), machine }, monday, fleet.Demands{})
		assert.Equal(t, want, report.Verdict())
		assert.Equal(t, want, report.Racks[0].Verdict)
	}
}

func TestOnlyAFinishedTestThatRebootedIsAnAttempt(t *testing.T) {
	report := api.NewReport("run", "n")
	report.RebootRequestedAt = day(0)
	_, counts := fleet.AttemptOf(report)
	assert.False(t, counts, "it is running")

	report.Verdict, report.Reason = api.Pass, ""
	report.Evidence.Versions.Kernel = "6.8.0"
	report.Warnings = []api.Warning{{Code: api.WarnNodeChanged, Message: "the kernel was 6.8.0 and is now 6.14.0"}}
	attempt, counts := fleet.AttemptOf(report)
	require.True(t, counts)
	assert.Equal(t, "6.14.0", attempt.Kernel, "the first release told of the new boot in a warning alone")

	report.Verdict, report.RebootRequestedAt = api.Blocked, api.Time{}
	_, counts = fleet.AttemptOf(report)
	assert.False(t, counts, "it rebooted nothing")
}

func TestPassWithoutLinksIsStaleWhereTheyAreRequired(t *testing.T) {
	h := week("p")
	assert.Equal(t, []string{"its pass did not prove the IMEX links, and links is required"}, h.Standing(machine, fleet.Demands{Links: true}).Why)
	h.Attempts[0].LinksProved = true
	assert.Equal(t, fleet.Certified, h.Standing(machine, fleet.Demands{Links: true}).State)
}
