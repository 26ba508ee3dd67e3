package judge

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/seq"
)

// statuses names the checks of a report that have not passed.
func statuses(r api.Report) string {
	open := seq.Filter(r.Checks, func(c api.CheckResult) bool { return c.Status != api.CheckPass && c.Name != "host_qualified" })
	return strings.Join(seq.Map(open, func(c api.CheckResult) string { return c.Name + ":" + string(c.Status) }), " ")
}

func listing(test Test) event { return func(w *world) { w.subject.Test = test } }

func withFutureCheck() Test {
	test := CurrentTest()
	test.Checks = append(test.Checks, "from_the_future")
	return test
}

func TestEveryCheckIsWellFormed(t *testing.T) {
	names := CurrentTest().Checks
	assert.Equal(t, api.AllStages(), names[:5])
	assert.Len(t, seq.Set(names), len(names), "a name is used twice")
	for _, c := range checks() {
		assert.Positive(t, c.since, c.name)
		assert.True(t, (c.holds == nil) != (c.decide == nil), "%s must be a condition or decide for itself", c.name)
		assert.True(t, c.holds == nil || c.reason != "", "the condition %s has no reason to fail with", c.name)
	}
}

// Runs in flight, and saved reports, rest on what a version means.
func TestVersionOneIsWhatWasReleased(t *testing.T) {
	assert.Equal(t, []api.Stage{
		"reboot_confirmed", "node_registered", "clique_label_republished", "daemon_rescheduled", "domain_ready",
		"host_qualified", "settled", "unaided", "single_reboot",
	}, Test{}.names())
}

func TestReportShowsEachCheck(t *testing.T) {
	passed := rebooting(t).play(recovers()...).verdict()
	assert.Equal(t, 3, passed.TestVersion)
	assert.Equal(t, []api.CheckResult{
		{Name: "same_machine", Status: api.CheckPass, Evidence: "the new boot reports the same system UUID, machine-n1"},
		{Name: "peers_connected", Status: api.CheckPass, Evidence: "n1 and its peer each say CONNECTED of the other, from the new boot's daemon", ElapsedSeconds: 8, TimeoutSeconds: 600},
		{Name: "driver_matches_peers", Status: api.CheckPass, Evidence: "the new boot runs the GPU driver 580.95.05, as its peers do"},
		{Name: "host_qualified", Status: api.CheckOff, Evidence: "no host_contract is configured"},
		{Name: "settled", Status: api.CheckPass, Evidence: "the stages held together for 30s"},
		{Name: "node_alive", Status: api.CheckPass, Evidence: "all 2 members renewed their Leases after the settling"},
		{Name: "unaided", Status: api.CheckPass, Evidence: "no manual step was seen in the 39s from the baseline to the verdict"},
		{Name: "single_reboot", Status: api.CheckPass, Evidence: "n1 booted once, and every other member kept its boot ID"},
	}, passed.Checks[5:])
	for i, stage := range api.AllStages() {
		assert.Equal(t, api.CheckResult{Name: string(stage), Status: api.CheckPass, Evidence: passed.Stages.Of(stage).Evidence}, passed.Checks[i])
	}

	for want, events := range map[string][]event{
		"daemon_rescheduled:fail domain_ready:fail peers_connected:unproven settled:unproven node_alive:unproven": recovers(daemon),
		"unaided:fail":       amid(cordoned("kubectl"), uncordoned),
		"single_reboot:fail": amid(func(w *world) { w.peer().BootID = "other" }),
	} {
		assert.Equal(t, want, statuses(rebooting(t).play(events...).verdict()))
	}
	settling := rebooting(t).play(recovers()...).ledger.Describe(api.NewReport("run", target))
	assert.Equal(t, "settled:unproven node_alive:unproven unaided:unproven single_reboot:unproven", statuses(settling))
}

func TestNothingIsProvedBeforeTheRun(t *testing.T) {
	for _, c := range healthy().subject.Checks() {
		assert.Contains(t, []api.CheckStatus{api.CheckUnproven, api.CheckOff}, c.Status, c.Name)
	}
	assert.Equal(t, api.Error, Ledger{}.Conclude(api.Report{}).Verdict)

	unasked := rebooting(t)
	unasked.ledger.RequestedAt = time.Time{}
	assert.Equal(t, api.Error, unasked.play(recovers()...).verdict().Verdict, "a recovery from a reboot that nobody requested")
}

func TestOnlyAProofOrASwitchClearsACheck(t *testing.T) {
	for r, want := range map[result]bool{
		proved("seen"): true, {status: api.CheckOff, evidence: "not asked for"}: true,
		{}: false, proved(""): false, unproven("open"): false, broken("seen"): false, {status: "maybe", evidence: "seen"}: false,
	} {
		assert.Equal(t, want, outcome{result: r}.cleared(), "%+v", r)
	}
}

func TestRunWithACheckThatThisWorkerLacksEndsAsAnError(t *testing.T) {
	for says, test := range map[string]Test{
		"too old to judge from_the_future":  withFutureCheck(),
		"too old to judge reboot_confirmed": {Version: CurrentTest().Version + 1, Checks: CurrentTest().Checks},
	} {
		w := rebooting(t, listing(test))
		assert.Contains(t, w.subject.Hopeless(w.survey())[0].Message, says, "it is not even rebooted")

		got := w.play(recovers()...).verdict()
		assert.Equal(t, "error evidence_unavailable", gist(got))
		assert.Contains(t, got.Message, says)
		assert.Equal(t, api.CheckUnproven, got.Checks[len(got.Checks)-1].Status)
		assert.NotEmpty(t, w.ledger.Unjudged, "a newer worker that takes the run up must learn of it")
	}
}

func TestCheckStaysUnjudgedOnceAnyWorkerCouldNotFollowIt(t *testing.T) {
	older := rebooting(t).play(boots).ledger
	older.Unjudged = []api.Stage{"unaided"}
	w := rebooting(t).play(recovers()...)
	w.ledger = w.ledger.Absorb(older)
	got := w.verdict()
	assert.Equal(t, "error evidence_unavailable", gist(got))
	assert.Equal(t, "unaided:unproven", statuses(got))
}

func TestLedgerThatLostItsListIsHeldToThePreflights(t *testing.T) {
	verdictUnder := func(test Test) string {
		w := rebooting(t, listing(Test{})).play(recovers()...)
		w.ledger = w.ledger.Under(test)
		return gist(w.verdict())
	}
	assert.Equal(t, pass, verdictUnder(Test{Version: 1, Checks: Test{}.names()}), "the released worker follows all of version 1")
	assert.Equal(t, "error evidence_unavailable", verdictUnder(CurrentTest()))
	assert.Equal(t, "error evidence_unavailable", verdictUnder(withFutureCheck()))
	assert.Equal(t, []api.Stage{"from_the_future"}, Ledger{Baseline: Baseline{Subject: Subject{Test: CurrentTest()}}}.Under(withFutureCheck()).Unjudged)
}

func TestShortListAsksNoLessThanItsVersion(t *testing.T) {
	short := listing(Test{Version: 1, Checks: []api.Stage{api.RebootConfirmed}})
	assert.Equal(t, noLabel, gist(rebooting(t, short).play(recovers("stamp")...).verdict()))
}

func TestHarmlessDeletionsNeverCrowdOutOneThatCounts(t *testing.T) {
	evicted := together(func(w *world) { w.pod(workload).Disruption = evictedOnRequest }, deleted(workload))
	evictions := slices.Repeat([]event{evicted, replaced(workload), after(time.Minute / 10)}, 2*maxNotes)
	assert.Equal(t, pass, gist(rebooting(t).play(amid(evictions...)...).verdict()))
	assert.Equal(t, "fail intervention", gist(rebooting(t).play(amid(append(evictions, deleted(daemon), replaced(daemon))...)...).verdict()))
}

func TestDeletionThatThereWasNoRoomForIsNoPass(t *testing.T) {
	explainedLater := []event{deleted(plugin), rolledOut("gpu-operator", plugin), replaced(plugin)}
	verdictAfter := func(n int) api.Report {
		return rebooting(t).play(amid(slices.Repeat(explainedLater, n)...)...).verdict()
	}
	assert.Equal(t, pass, gist(verdictAfter(maxNotes+maxSuspects)))
	got := verdictAfter(maxNotes + maxSuspects + 1)
	assert.Equal(t, "error evidence_unavailable", gist(got))
	assert.Equal(t, "unaided:unproven", statuses(got))
}
