package campaign_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/fleet"
	"github.com/rejoin/rejoin/internal/seq"
)

// fleetOf has two racks that share the clique a, and halts at two failures.
func fleetOf() *campaign.Fleet {
	f := new(campaign.Fleet)
	racks := []api.RackResult{{Trays: rackOf("a", "b").Trays}, {Trays: rackOf("a").Trays}}
	f.Follow(campaign.Plan(api.FleetRequest{MaxFailures: 2}, api.Timeouts{}, racks), []campaign.Spare{{Node: "spare", Clique: "b"}})
	return f
}

func on(node string, t api.Tray) api.Tray {
	t.Node = node
	return t
}

func TestWhenAllHalts(t *testing.T) {
	failed, planned := ended(api.Fail, api.DomainNotReady), blocked(api.BMCAuth)
	cancelledWhileDown := blocked(api.Cancelled)
	cancelledWhileDown.Rebooted, cancelledWhileDown.Down, planned.RunID = true, true, ""
	for name, c := range map[string]struct {
		news []api.Tray
		halt api.Reason
		told []campaign.Event
	}{
		"passes":                       {news: []api.Tray{ended(api.Pass, ""), on("n1", ended(api.Pass, ""))}},
		"one failure, heard twice":     {news: []api.Tray{failed, failed}, told: []campaign.Event{campaign.FirstFailure}},
		"the limit, and one beyond it": {news: []api.Tray{failed, on("n1", failed), on("n2", failed)}, halt: api.TooManyFailed, told: []campaign.Event{campaign.FirstFailure, campaign.Halted}},
		"a cancellation is no failure": {news: []api.Tray{cancelledWhileDown, on("n1", cancelledWhileDown)}},
		"one refused login":            {news: []api.Tray{blocked(api.BMCAuth), blocked(api.BMCAuth)}},
		"two refused logins":           {news: []api.Tray{blocked(api.BMCAuth), on("n1", blocked(api.BMCAuth))}, halt: api.BMCAuth, told: []campaign.Event{campaign.Halted}},
		"two that the plan knew of":    {news: []api.Tray{planned, on("n1", planned)}},
		"a tripped breaker":            {news: []api.Tray{blocked(api.BreakerTripped)}, halt: api.BreakerTripped, told: []campaign.Event{campaign.Halted}},
	} {
		f := fleetOf()
		var told []campaign.Event
		for _, tray := range c.news {
			for _, notice := range f.Weigh(tray, midnight) {
				told = append(told, notice.Event)
			}
		}
		assert.Equal(t, c.halt, f.Orders.Halt.Reason, name)
		assert.Equal(t, c.told, told, name)
	}
}

func TestFailedTrayIsShunnedByTheRacksThatShareItsClique(t *testing.T) {
	f, apart := fleetOf(), on("n1", ended(api.Fail, api.DomainNotReady))
	apart.Clique = "b"
	f.Weigh(ended(api.Fail, api.DomainNotReady), midnight)
	f.Weigh(apart, midnight)

	assignment := f.Assign(f.Result.Racks[0])
	assert.Equal(t, api.Packed[string]{"n0"}, assignment.Orders.Shunned)
	assert.Equal(t, api.Packed[string]{"spare"}, assignment.Spared)
	assert.Empty(t, f.Assign(f.Result.Racks[1]).Spared)
}

func TestOrdersAfterAResetOutrankThoseFromBefore(t *testing.T) {
	before, after := fleetOf(), fleetOf()
	before.Pause(true, midnight)
	paused := before.Orders.Serial
	before.Pause(false, midnight)
	after.Pause(true, midnight.Add(time.Second))
	assert.Less(t, paused, before.Orders.Serial)
	assert.Less(t, before.Orders.Serial, after.Orders.Serial)
}

func TestWhyACampaignEndedEarly(t *testing.T) {
	inTime, late := campaign.Moment{Now: midnight, Until: midnight.Add(time.Hour)}, campaign.Moment{Now: midnight, Until: midnight}
	cancelled := late
	cancelled.Cancelled = true
	for want, moment := range map[api.Reason]campaign.Moment{"": inTime, api.Expired: late, api.Cancelled: cancelled} {
		assert.Equal(t, want, fleetOf().Conclude(moment).Halt.Reason)
	}
	passed := campaign.Fleet{Result: resultOf(done(api.Pass))}
	assert.True(t, passed.Conclude(cancelled).Success)
	assert.Empty(t, passed.Conclude(cancelled).Halt, "it came too late to matter")
}

// sieveOf knows of no earlier test, and objects to nothing.
func sieveOf(spared ...string) campaign.Sieve {
	return campaign.Sieve{
		Spared:     seq.Set(spared),
		Holds:      func(string) (_ fleet.Attempt, _ bool) { return },
		LastTested: func(string) (_ time.Time) { return },
		Objections: func(*api.Tray) []api.Finding { return nil },
	}
}

func TestSampleTakesTheLongestUntested(t *testing.T) {
	tested, sieve := map[string]time.Time{}, sieveOf()
	sieve.Sample, sieve.LastTested = 1, func(node string) time.Time { return tested[node] }
	var nights []string
	for night := range 4 {
		node := sieve.Sift(rackOf("a", "a", "a").Trays)[0].Node
		nights, tested[node] = append(nights, node), midnight.AddDate(0, 0, night)
	}
	assert.Equal(t, []string{"n0", "n1", "n2", "n0"}, nights)
}

func TestLimits(t *testing.T) {
	racks := slices.Repeat([]api.RackResult{{Trays: rackOf("a", "a", "a").Trays}}, 10)
	for want, request := range map[[2]int]api.FleetRequest{
		{3, 3}: {}, {2, 2}: {MaxFailures: 2}, {5, 5}: {MaxFailuresPercent: 15}, {6, 3}: {MaxRackFailures: 2},
		{3, 0}: {Canary: new(0)}, {3, 1}: {Canary: new(1)}, {10, 0}: {MaxFailures: 10},
	} {
		plan := campaign.Plan(request, api.Timeouts{}, racks)
		assert.Equal(t, want, [2]int{plan.MaxFailures, plan.Canary}, "%+v", request)
	}
}

func TestWhoIsTested(t *testing.T) {
	trays := rackOf("a", "a", "a", "a", "a", "a", "a").Trays
	objections := map[string][]api.Finding{
		"n1": {{Reason: api.NodeNotReady}, {Reason: api.NodeCordoned}}, "n2": {{Reason: api.NodeCordoned}, {Reason: api.NotNVLink}}, "n3": {{Reason: api.NodeNotReady}},
	}
	sieve := sieveOf("n0")
	sieve.Sample, sieve.Objections = 2, func(tray *api.Tray) []api.Finding {
		assert.NotEqual(t, "n0", tray.Node, "nothing is asked about a node that is spared")
		return objections[tray.Node]
	}
	fit := sieve.Sift(trays)
	assert.Equal(t, []*api.Tray{&trays[4]}, campaign.HoldTo([]string{"n4", "n6"}, fit))
	assert.Equal(t, "excluded excluded, excluded node_cordoned, excluded not_nvlink, done node_not_ready, planned, not_run not_confirmed, excluded not_sampled", states(trays))
}

func TestEstimate(t *testing.T) {
	for name, c := range map[string]struct {
		racks            [][]string
		parallel, rounds int
	}{
		"the longest rack":      {racks: [][]string{{"a", "a", "a"}, {"b"}}, rounds: 3},
		"a clique in two":       {racks: [][]string{{"a", "a"}, {"a", "a"}}, rounds: 4},
		"too few racks at once": {racks: [][]string{{"a", "a"}, {"b", "b"}, {"c", "c"}}, parallel: 2, rounds: 3},
	} {
		racks := seq.Map(c.racks, func(cliques []string) api.RackResult { return api.RackResult{Trays: rackOf(cliques...).Trays} })
		plan := campaign.Plan(api.FleetRequest{Parallel: c.parallel}, api.Timeouts{RebootConfirmed: api.Duration(time.Hour)}, racks)
		assert.InDelta(t, c.rounds*600, plan.EstimatedSeconds, 0, name)
	}
}

func TestEstimateBeyondUntilWarns(t *testing.T) {
	racks := []api.RackResult{{Trays: rackOf("a", "a", "a").Trays}}
	planFor := func(until time.Time) api.FleetPlan {
		return campaign.Plan(api.FleetRequest{Until: until}, api.Timeouts{RebootConfirmed: api.Duration(time.Hour)}, racks)
	}
	for left, says := range map[time.Duration]string{
		15 * time.Minute: "estimate is 30m, and --until leaves 15m.*stay untested",
		25 * time.Minute: "may still be recovering",
	} {
		if warnings := campaign.Overrun(planFor(midnight.Add(left)), midnight); assert.Len(t, warnings, 1, left) {
			assert.Regexp(t, says, warnings[0].Message)
		}
	}
	assert.Empty(t, campaign.Overrun(planFor(midnight.Add(30*time.Minute)), midnight))
	assert.Empty(t, campaign.Overrun(planFor(time.Time{}), midnight))
}
