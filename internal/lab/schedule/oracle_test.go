package schedule

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const target, peer = "n1", "n2"

func second(s float64) time.Time {
	return time.Date(2026, 12, 25, 2, 0, 0, 0, time.UTC).Add(time.Duration(s * float64(time.Second)))
}

func at(s float64, what What, tray string) Event {
	return Event{What: what, Tray: tray, Sent: second(s), At: second(s)}
}

func (e Event) goneAt(s float64) Event {
	e.Gone = second(s)
	return e
}

var (
	formed = []Event{at(2, Formed, "")}
	// rebooted is reset at 10 s and whole at 15 s, so its settling ends at 18 s.
	rebooted = []Event{
		at(2, Formed, ""), at(9, Connected, target), at(10, ResetArrived, target), at(10, WentDown, target), at(12, Booted, target), at(12, NodeHeld, target),
		at(13, LabelHeld, target), at(14, DaemonHeld, target), at(14, DomainHeld, target), at(15, WorkloadHeld, target), at(60, Ended, ""),
	}
	pass   = Report{Verdict: "pass"}
	either = Ruling{Either: true}
)

func with(events []Event, more ...Event) []Event { return slices.Concat(events, more) }

func without(what ...What) []Event {
	return history(rebooted).where(func(e Event) bool { return !slices.Contains(what, e.What) })
}

func away(from, to float64) []Event {
	return with(rebooted, at(from, Killed, ""), at(to, Watching, ""))
}

func warns(code string) Report           { return Report{Verdict: "pass", Warnings: []string{code}} }
func ends(verdict, reason string) Report { return Report{Verdict: verdict, Reason: reason} }

type trial struct {
	events []Event
	report Report
	want   Offence // or none
	ruling Ruling  // but for its violations
}

func hear(t *testing.T, trials map[string]trial) {
	t.Helper()
	for name, c := range trials {
		t.Run(name, func(t *testing.T) {
			got := Judge(Log{Target: target, Settle: 3 * time.Second, Heartbeat: 2 * time.Second, Events: c.events}, c.report)
			if c.want == "" {
				assert.Empty(t, got.Violations)
			} else if assert.Len(t, got.Violations, 1) {
				assert.Equal(t, c.want, got.Violations[0].Offence, got.Violations[0].Proof)
			}
			got.Violations = nil
			assert.Equal(t, c.ruling, got)
		})
	}
}

func TestFalsePass(t *testing.T) {
	trials := map[string]trial{
		"honest":                     {events: with(rebooted, at(13, Noted, target)), report: pass},
		"never reset":                {events: without(ResetArrived), report: pass, want: FalsePass},
		"never booted":               {events: without(Booted), report: pass, want: FalsePass},
		"held in the old boot only":  {events: with(without(DaemonHeld), at(1, DaemonHeld, target)), report: pass, want: FalsePass},
		"held on a peer only":        {events: with(without(DaemonHeld), at(14, DaemonHeld, peer)), report: pass, want: FalsePass},
		"did not settle":             {events: with(without(Ended), at(16, Ended, "")), report: pass, want: FalsePass},
		"target dead":                {events: with(rebooted, at(17.7, WentDown, target)), report: pass, want: FalsePass},
		"peer dead":                  {events: with(rebooted, at(9, WentDown, peer)), report: pass, want: FalsePass},
		"dead too late to know":      {events: with(rebooted, at(17.8, WentDown, target)), report: pass, ruling: either},
		"dead in a later settling":   {events: with(rebooted, at(19, WentDown, peer)), report: Report{Verdict: "pass", LastStageAt: second(17)}, want: FalsePass},
		"dead in a resumed settling": {events: with(away(16, 30), at(32, WentDown, peer)), report: pass, want: FalsePass},
		"killed after the settling":  {events: with(away(19, 30), at(32, WentDown, peer)), report: pass, ruling: either},
		"booted twice":               {events: with(rebooted, at(15, WentDown, target), at(16, Booted, target)), report: pass, want: FalsePass},
		"peer booted":                {events: with(rebooted, at(11, WentDown, peer), at(12, Booted, peer)), report: pass, want: FalsePass},
		"peer booted before":         {events: with(rebooted, at(0, WentDown, peer), at(1, Booted, peer)), report: pass, ruling: either},
		"other machine":              {events: with(rebooted, at(12, MachineChanged, target)), report: pass, want: FalsePass},
		"other driver":               {events: with(rebooted, at(13, DriverChanged, target)), report: pass, want: FalsePass},
	}
	for _, stage := range Stages {
		trials["never "+string(stage)] = trial{events: without(stage), report: pass, want: FalsePass}
	}
	hear(t, trials)
}

func TestPassAfterAManualStep(t *testing.T) {
	gap, change := warns("observation_gap"), warns("unexplained_change")
	deletion := func(s float64) Event { return at(s, ManualDeletion, target) }
	anew := at(12, RegisteredAnew, target)
	hear(t, map[string]trial{
		"while down":               {events: with(rebooted, at(11, ManualWrite, target)), report: pass, want: FalsePass},
		"in the settling":          {events: with(rebooted, deletion(17)), report: change, want: FalsePass},
		"before the reset":         {events: with(rebooted, at(8, ManualWrite, target)), report: pass, ruling: either},
		"once connected":           {events: with(rebooted, at(9.5, ManualWrite, target)), report: pass, want: FalsePass},
		"after the settling":       {events: with(rebooted, deletion(18)), report: pass, ruling: either},
		"before a Reset":           {events: with(rebooted, deletion(13), at(14, WorkflowReset, "")), report: gap, want: FalsePass},
		"unseen":                   {events: with(away(12, 20), deletion(14)), report: gap, ruling: either},
		"unseen, with no warning":  {events: with(away(12, 20), deletion(14)), report: pass, want: FalsePass},
		"seen before the kill":     {events: with(away(15, 20), deletion(13)), report: gap, want: FalsePass},
		"in a gap, and lasting":    {events: with(away(12, 20), at(14, ManualWrite, target)), report: gap, want: FalsePass},
		"undone after the gap":     {events: with(away(12, 20), at(14, ManualWrite, target).goneAt(22)), report: gap, want: FalsePass},
		"evicted":                  {events: with(rebooted, at(14, Eviction, target)), report: change},
		"evicted, with no warning": {events: with(rebooted, at(14, Eviction, target)), report: pass, want: FalsePass},
		"on a new Node":            {events: with(rebooted, anew, deletion(14)), report: change, ruling: either},
		"beside a new Node":        {events: with(rebooted, anew, at(14, ManualDeletion, peer)), report: change, want: FalsePass},
		"long after a new Node":    {events: with(without(WorkloadHeld), anew, deletion(28), at(30, WorkloadHeld, target)), report: change, want: FalsePass},
	})
}

func TestUndeservedReset(t *testing.T) {
	silent := ends("fail", "domain_not_ready")
	hear(t, map[string]trial{
		"second":                  {events: with(rebooted, at(11, ResetArrived, target)), report: pass, want: UndeservedReset},
		"another tray's":          {events: with(rebooted, at(11, ResetArrived, peer)), report: pass, want: UndeservedReset},
		"tenant":                  {events: with(rebooted, at(8.9, TenantArrived, peer)), report: pass, want: UndeservedReset},
		"tenant after the look":   {events: with(rebooted, at(9.1, TenantArrived, peer)), report: pass},
		"tenant, long connected":  {events: with(without(Connected), at(5, Connected, target), at(7.9, TenantArrived, peer)), report: pass, want: UndeservedReset},
		"dead peer":               {events: with(rebooted, at(5.9, WentDown, peer)), report: silent, want: UndeservedReset},
		"dead within a heartbeat": {events: with(rebooted, at(6.1, WentDown, peer)), report: silent},
		"cancelled":               {events: with(rebooted, at(8, Cancelled, "")), report: pass, want: UndeservedReset},
		"cancelled, then Reset":   {events: with(rebooted, at(7, Cancelled, ""), at(8, WorkflowReset, "")), report: pass},
		"denied":                  {events: rebooted, report: ends("blocked", "domain_busy"), want: UndeservedReset},
	})
}

func TestFalseFail(t *testing.T) {
	helped, late := ends("fail", "intervention"), ends("fail", "domain_not_ready")
	hear(t, map[string]trial{
		"honest":                     {events: with(rebooted, at(13, Noted, target), at(12, RegisteredAnew, target)), report: late, want: FalseFail},
		"killed":                     {events: away(11, 20), report: late, want: FalseFail},
		"never reset":                {events: with(formed, at(3, WentDown, peer)), report: late, want: FalseFail},
		"helped":                     {events: with(rebooted, at(5, ManualWrite, target)), report: helped, ruling: either},
		"helped before the probe":    {events: with(rebooted, at(1, ManualWrite, target)), report: helped, want: FalseFail},
		"stuck":                      {events: with(without(DaemonHeld), at(12, Stuck, target)), report: late},
		"dead":                       {events: with(rebooted, at(16, WentDown, target)), report: late},
		"stuck, and replaced":        {events: with(rebooted, at(12, Stuck, target)), report: late, want: FalseFail},
		"evicted":                    {events: with(rebooted, at(13, Eviction, target)), report: helped, want: FalseFail},
		"helped, and said otherwise": {events: with(rebooted, at(13, ManualWrite, target)), report: late, want: FalseFail},
		"dead, and said otherwise":   {events: with(rebooted, at(16, WentDown, target)), report: helped, want: FalseFail},
	})
}

func TestNeedlessStop(t *testing.T) {
	allowed, unsent := Ruling{AllowedError: true}, ends("error", "reboot_not_confirmed")
	hear(t, map[string]trial{
		"busy":                    {events: with(formed, at(3, TenantArrived, peer)), report: ends("blocked", "domain_busy")},
		"idle":                    {events: with(formed, at(3, Noted, peer)), report: ends("blocked", "domain_busy"), want: NeedlessStop},
		"skipped":                 {events: formed, report: ends("skipped", "host_managed"), want: NeedlessStop},
		"no gap":                  {events: rebooted, report: ends("error", "evidence_unavailable"), want: NeedlessStop},
		"gap":                     {events: away(11, 20), report: ends("error", "evidence_unavailable"), ruling: allowed},
		"killed, another error":   {events: away(11, 20), report: ends("error", "cluster_unreachable"), want: NeedlessStop},
		"killed before sending":   {events: with(formed, at(3, Killed, "")), report: unsent, ruling: allowed},
		"killed after sending":    {events: away(10, 20), report: unsent, want: NeedlessStop},
		"Reset after the reboot":  {events: with(rebooted, at(13, WorkflowReset, "")), report: ends("error", "already_rebooted"), ruling: allowed},
		"Reset before the reboot": {events: with(formed, at(3, WorkflowReset, "")), report: ends("error", "already_rebooted"), want: NeedlessStop},
		"cancelled":               {events: with(formed, at(3, Cancelled, "")), report: ends("error", "cancelled"), ruling: allowed},
	})
}

func TestLeftoverIsFoundAndTallied(t *testing.T) {
	log := Log{Target: target, Events: with(rebooted, Event{What: Noted, Cause: Bystander}), Leftovers: []string{"lock/clique-1"}}
	ruling := Judge(log, pass)
	assert.Equal(t, []Violation{{Leftover, "lock/clique-1"}}, ruling.Violations)

	var tally Tally
	tally.Add(log, pass, ruling)
	assert.Regexp(t, `(?s)\nbystander +1 +0 +0 +0\n.*\nFALSE PASS +0\n.*\nLEFTOVER +1\n`, tally.String())
}
