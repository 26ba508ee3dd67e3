package campaign_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/seq"
)

var midnight = time.Date(2026, 12, 25, 0, 0, 0, 0, time.UTC)

// rackOf has a planned tray for each clique that is named: n0, n1 and so on.
func rackOf(cliques ...string) *campaign.Rack {
	r := &campaign.Rack{Assignment: new(api.Assignment), MaxFailures: 2, Until: midnight.Add(time.Hour)}
	for i, clique := range cliques {
		r.Trays = append(r.Trays, api.Tray{Node: fmt.Sprint("n", i), Clique: clique, State: api.TrayPlanned})
	}
	r.BeginTurn()
	return r
}

func ended(verdict api.Verdict, reason api.Reason) api.Tray {
	return api.Tray{
		Node: "n0", Clique: "a", RunID: "run", State: api.TrayDone, Verdict: verdict, Finding: api.Finding{Reason: reason},
		Rebooted: verdict == api.Pass || verdict == api.Fail, Down: reason == api.RebootNotConfirmed,
	}
}

func blocked(reason api.Reason) api.Tray { return ended(reason.Verdict(), reason) }

func states(trays []api.Tray) string {
	return strings.Join(seq.Map(trays, func(t api.Tray) string { return strings.TrimSpace(string(t.State) + " " + string(t.Finding.Reason)) }), ", ")
}

func TestWhatFollowsATray(t *testing.T) {
	first, later := campaign.Attempt{OnNewProbe: true}, campaign.Attempt{}
	for name, c := range map[string]struct {
		tray     api.Tray
		attempt  campaign.Attempt
		want     string
		obstacle api.Reason
	}{
		"a pass":                        {ended(api.Pass, ""), first, "next tray", ""},
		"a failure spoils the probe":    {ended(api.Fail, api.DomainNotReady), first, "new turn", ""},
		"a tray that stays down":        {ended(api.Fail, api.RebootNotConfirmed), first, "new turn", api.RackStopped},
		"a tray without power":          {blocked(api.PoweredOff), campaign.Attempt{OnNewProbe: true, PoweredOff: true}, "new turn", api.RackStopped},
		"somebody's window":             {blocked(api.InMaintenance), first, "again", api.InMaintenance},
		"a miswired BMC":                {blocked(api.IdentityMismatch), first, "next tray", ""},
		"a refused password":            {blocked(api.BMCAuth), first, "new turn", api.BMCAuth},
		"a tripped breaker":             {blocked(api.BreakerTripped), first, "new turn", api.BreakerTripped},
		"a tenant":                      {blocked(api.DomainBusy), first, "again", api.DomainBusy},
		"an outage":                     {blocked(api.ClusterUnreachable), first, "again", api.ClusterUnreachable},
		"an outage of Temporal":         {blocked(api.TemporalUnreachable), first, "again", api.TemporalUnreachable},
		"the permission ran out":        {blocked(api.Expired), first, "again", api.Expired},
		"an old probe lost a member":    {blocked(api.NodeNotReady), later, "again", ""},
		"on a new probe it is the tray": {blocked(api.NodeNotReady), first, "next tray", ""},
		"a new probe that did not form": {blocked(api.DomainNotFormed), first, "new turn", api.DomainNotFormed},
		"cancelled with its rack":       {blocked(api.Cancelled), campaign.Attempt{Cancelled: true}, "again", ""},
		"cancelled by a Reset":          {blocked(api.Cancelled), campaign.Attempt{Adopted: true}, "again", ""},
		"cancelled by itself":           {blocked(api.Cancelled), later, "next tray", ""},
	} {
		r := rackOf("a", "a")
		r.Trays[0] = c.tray
		next := r.After(&r.Trays[0], c.attempt)

		got := map[[2]bool]string{{}: "next tray", {false, true}: "new turn", {true, true}: "again"}[[2]bool{next.Again, next.EndTurn}]
		assert.Equal(t, c.want, got, name)
		assert.Equal(t, c.obstacle, append(next.Obstacle, api.Finding{})[0].Reason, name)
		assert.Equal(t, next.Again, r.Trays[0].State == api.TrayPlanned, name)
	}
}

func TestRebootedTrayIsNeverPutBack(t *testing.T) {
	for _, reason := range []api.Reason{api.ClusterUnreachable, api.Cancelled, api.DomainBusy, api.Expired, api.NodeNotReady} {
		r := rackOf("a", "a")
		r.Trays[0] = blocked(reason)
		r.Trays[0].Rebooted = true
		assert.False(t, r.After(&r.Trays[0], campaign.Attempt{Cancelled: true}).Again, reason)
		assert.Equal(t, []string{"n0"}, r.Shunned(), reason)
	}
}

func TestRackStopsAtTheLimitWithoutWaitingForOrders(t *testing.T) {
	r := rackOf("a", "a", "a")
	r.Trays[0], r.Trays[1] = ended(api.Fail, api.DomainNotReady), ended(api.Fail, api.DomainNotReady)
	assert.Equal(t, api.TooManyFailed, r.Damage(r.Trays[1])[0].Reason)
}

func TestOvercome(t *testing.T) {
	for reason, want := range map[api.Reason]struct {
		trays      string
		wait, news bool
	}{
		api.DomainBusy:      {trays: "planned domain_busy, planned, planned domain_busy", wait: true},
		api.DomainNotFormed: {trays: "not_run domain_not_formed, planned, not_run domain_not_formed"},
		api.BreakerTripped:  {trays: "not_run breaker_tripped, not_run breaker_tripped, not_run breaker_tripped", news: true},
	} {
		r := rackOf("a", "b", "a")
		wait, news := r.Overcome(api.Finding{Reason: reason, Message: "why"})
		assert.Equal(t, want.trays, states(r.Trays))
		assert.Equal(t, want.wait, wait, reason)
		assert.Equal(t, want.news, news != nil && campaign.Grave(*news), reason)
		assert.Contains(t, r.Message, "why")
	}
}

func TestCliqueThatWaitsYieldsItsTurn(t *testing.T) {
	r := rackOf("a", "b", "a")
	assert.Equal(t, []string{"n0", "n2"}, r.Due())
	assert.Equal(t, midnight.Add(10*time.Second), r.Yield(midnight))
	r.BeginTurn()
	assert.Equal(t, []string{"n1"}, r.Due())

	alone := rackOf("a")
	assert.Equal(t, alone.Until, alone.Yield(midnight), "with nothing else to do, it waits to the end")
}

func TestTrayThatWaitedUntilTheEndKeepsItsReason(t *testing.T) {
	r := rackOf("a", "b")
	r.Await(api.Finding{Reason: api.DomainBusy})
	r.Stop(api.Finding{Reason: api.Expired})
	assert.Equal(t, "not_run domain_busy, not_run expired", states(r.Trays))
	assert.True(t, r.Finished())
}

func TestOlderOrdersAreIgnored(t *testing.T) {
	r := rackOf("a")
	r.Obey(api.Orders{Serial: 2, Paused: true})
	r.Obey(api.Orders{Serial: 1})
	assert.True(t, r.Orders.Paused)
}

func TestTheRecordKnowsBetterThanAReport(t *testing.T) {
	requested := api.Report{Verdict: api.Fail, RebootRequestedAt: api.At(midnight)}
	for name, c := range map[string]struct {
		report       api.Report
		record, want campaign.Rebooted
	}{
		"terminated after its reset": {api.Report{}, campaign.Rebooted{Rebooted: true, Down: true}, campaign.Rebooted{Rebooted: true, Down: true}},
		"terminated before":          {api.Report{}, campaign.Rebooted{}, campaign.Rebooted{}},
		"back after its verdict":     {requested, campaign.Rebooted{Rebooted: true}, campaign.Rebooted{Rebooted: true}},
		"the record is unread":       {requested, campaign.Rebooted{}, campaign.Rebooted{Rebooted: true, Down: true}},
	} {
		var tray api.Tray
		campaign.Enter(&tray, c.report, func() campaign.Rebooted { return c.record })
		assert.Equal(t, c.want, campaign.Rebooted{Rebooted: tray.Rebooted, Down: tray.Down}, name)
		assert.Equal(t, cmp.Or(c.report.Verdict, api.Error), tray.Verdict, name)
	}
}
