package workflows_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/mock"
	"go.temporal.io/sdk/temporal"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
)

func troubles(byTray map[int]api.Reason) func(string) api.Reason {
	byNode := map[string]api.Reason{}
	for i, reason := range byTray {
		byNode[node(i)] = reason
	}
	return func(name string) api.Reason { return byNode[name] }
}

func TestBlastRadius(t *testing.T) {
	for name, c := range map[string]struct {
		troubles    map[int]api.Reason
		maxFailures int
		want        string
	}{
		"a failure stops nothing": {map[int]api.Reason{0: api.DomainNotReady}, 3,
			"domain_not_ready pass pass pass pass pass pass pass pass"},
		"a tray that stays down stops its rack": {map[int]api.Reason{0: api.RebootNotConfirmed}, 3,
			"reboot_not_confirmed rack_stopped rack_stopped pass pass pass pass pass pass"},
		"failures add up over racks": {map[int]api.Reason{0: api.DomainNotReady, 5: api.DomainNotReady}, 2,
			"domain_not_ready pass pass pass pass domain_not_ready max_failures max_failures max_failures"},
		"a refused password stops its rack, and two the campaign": {map[int]api.Reason{0: api.BMCAuth, 4: api.BMCAuth}, 3,
			"bmc_auth bmc_auth bmc_auth pass bmc_auth bmc_auth bmc_auth bmc_auth bmc_auth"},
		"a tripped breaker stops the campaign": {map[int]api.Reason{1: api.BreakerTripped}, 3,
			"pass" + strings.Repeat(" breaker_tripped", 8)},
		"a miswired BMC blocks one tray": {map[int]api.Reason{1: api.IdentityMismatch}, 1,
			"pass identity_mismatch pass pass pass pass pass pass pass"},
		"a probe that does not form is waited for once": {map[int]api.Reason{0: api.DomainNotFormed}, 1,
			"domain_not_formed domain_not_formed domain_not_formed pass pass pass pass pass pass"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDrill(t, fleetOf(9, 3, 3))
			d.trouble = troubles(c.troubles)
			assert.Equal(t, c.want, strings.Join(outcomes(d.run(api.FleetRequest{Parallel: 1, MaxFailures: c.maxFailures})), " "))
		})
	}
}

func TestHaltReachesRacksThatAreAtWork(t *testing.T) {
	d := newDrill(t, fleetOf(10, 5, 5))
	d.trouble = troubles(map[int]api.Reason{0: api.DomainNotReady, 5: api.IdentityMismatch})
	result := d.run(api.FleetRequest{Parallel: 2, MaxFailures: 1, Canary: new(0)})
	assert.Equal(t, api.Summary{Fail: 1, Blocked: 1, Pass: 1, NotRun: 7}, result.Summary, "the tray under way finishes")
	assert.ElementsMatch(t, []campaign.Event{campaign.FirstFailure, campaign.Halted, campaign.Finished}, d.told)
}

func TestWebhookHearsOfATrayThatStaysDownAndOfItsRack(t *testing.T) {
	d := newDrill(t, fleetOf(9, 3, 3))
	d.trouble = troubles(map[int]api.Reason{0: api.DomainNotReady, 3: api.RebootNotConfirmed, 8: api.RebootNotConfirmed})
	d.run(api.FleetRequest{Parallel: 1, MaxFailures: 5})
	assert.ElementsMatch(t, []campaign.Event{campaign.FirstFailure, campaign.TrayDown, campaign.RackStopped, campaign.TrayDown, campaign.Finished}, d.told,
		"the last rack had no tray left to give up")
}

func TestTrayThatIsNeverSeenAgainStaysDown(t *testing.T) {
	d := newDrill(t, fleetOf(2, 2, 2))
	d.trouble = troubles(map[int]api.Reason{0: api.RebootNotConfirmed})
	for _, name := range []string{"ReadFate", "AwaitReturn"} {
		d.OnActivity(name, mock.Anything, mock.Anything).Return(campaign.Rebooted{}, temporal.NewNonRetryableApplicationError("the cluster is away", "", nil))
	}
	result := d.run(api.FleetRequest{MaxFailures: 3})
	assert.True(t, result.Racks[0].Trays[0].Down)
	assert.Equal(t, []string{node(0)}, d.rebooted)
}

func TestUntilATrayHasRecoveredOnlyTheCanariesGoDown(t *testing.T) {
	for name, c := range map[string]struct {
		request api.FleetRequest
		down    int
	}{
		"as many as may fail": {api.FleetRequest{MaxFailures: 2}, 2},
		"fewer":               {api.FleetRequest{MaxFailures: 5, Canary: new(1)}, 1},
		"switched off":        {api.FleetRequest{MaxFailures: 2, Canary: new(0)}, 6},
	} {
		d := newDrill(t, fleetOf(12, 2, 2))
		d.trouble = func(string) api.Reason { return api.RebootNotConfirmed }
		assert.Equal(t, api.TooManyFailed, d.run(c.request).Halt.Reason, name)
		assert.Len(t, d.rebooted, c.down, name)
	}
}

func TestCanaryThatRecoversFreesEveryRack(t *testing.T) {
	d := newDrill(t, fleetOf(12, 2, 2))
	d.trouble = func(string) api.Reason { return map[int]api.Reason{0: api.DomainNotReady}[len(d.rebooted)] }
	began := d.Now()
	d.SetStartTime(began)
	result := d.run(api.FleetRequest{Canary: new(1)})
	assert.Equal(t, api.Summary{Pass: 11, Fail: 1}, result.Summary)
	assert.WithinDuration(t, began.Add(4*trayTime), result.FinishedAt.Time, time.Minute, "one that fails, one that passes, then all at once")
}

func TestRackStopsAtItsOwnLimit(t *testing.T) {
	d := newDrill(t, fleetOf(8, 4, 4))
	d.trouble = troubles(map[int]api.Reason{0: api.DomainNotReady, 1: api.DomainNotReady, 2: api.DomainNotReady})
	assert.Equal(t, "domain_not_ready domain_not_ready domain_not_ready rack_stopped pass pass pass pass",
		strings.Join(outcomes(d.run(api.FleetRequest{Parallel: 1, MaxRackFailures: 3})), " "))
}

func TestFailedTrayIsLeftOutOfEveryLaterProbeOfItsClique(t *testing.T) {
	d := newDrill(t, fleetOf(4, 2, 4))
	d.trouble = troubles(map[int]api.Reason{0: api.DomainNotReady})
	d.run(api.FleetRequest{Parallel: 1, MaxFailures: 3})
	assert.Equal(t, []string{node(2), node(3), "without", node(0)}, d.members[node(2)])
}

func TestBusyCliqueHoldsUpNoOtherOfItsRack(t *testing.T) {
	racks := fleetOf(4, 4, 2)
	d := newDrill(t, racks)
	d.obstacle = func(clique string) api.Reason {
		if clique == racks[0].Trays[0].Clique && len(d.rebooted) < 2 {
			return api.DomainBusy
		}
		return ""
	}
	assert.True(t, d.run(api.FleetRequest{Parallel: 1, MaxFailures: 3}).Success)
	assert.Equal(t, []string{node(2), node(3), node(0), node(1)}, d.rebooted)
}

func TestSteering(t *testing.T) {
	type signals map[time.Duration]string
	for name, c := range map[string]struct {
		signals signals
		want    string
		takes   time.Duration
	}{
		"pause and resume": {signals{time.Minute: "pause", time.Hour: "resume"}, "pass pass pass pass", time.Hour + 3*trayTime},
		"paused for good":  {signals{time.Minute: "pause"}, "pass expired expired expired", 24 * time.Hour},
		"cancel":           {signals{trayTime + time.Minute: "cancel"}, "pass cancelled cancelled cancelled", trayTime + time.Minute},
		"cancel a pause":   {signals{time.Minute: "pause", time.Hour: "cancel"}, "pass cancelled cancelled cancelled", time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDrill(t, fleetOf(4, 2, 2))
			for after, name := range c.signals {
				d.RegisterDelayedCallback(func() { d.SignalWorkflow(name, "anything") }, after)
			}
			began := d.Now()
			d.SetStartTime(began)
			result := d.run(api.FleetRequest{Parallel: 1, MaxFailures: 3, Until: began.Add(24 * time.Hour)})
			assert.Equal(t, c.want, strings.Join(outcomes(result), " "))
			assert.WithinDuration(t, began.Add(c.takes), result.FinishedAt.Time, time.Minute)
		})
	}
}

func TestSteeringOneRack(t *testing.T) {
	const root = ""
	type signal struct {
		after    time.Duration
		to, name string
	}
	pause := signal{time.Minute, "r0", "pause"}
	for name, c := range map[string]struct {
		signals []signal
		want    string
		takes   time.Duration
	}{
		"paused for good":         {[]signal{pause}, "pass expired pass pass", 24 * time.Hour},
		"resumed":                 {[]signal{pause, {time.Hour, "r0", "resume"}}, "pass pass pass pass", time.Hour + trayTime},
		"resumed by its campaign": {[]signal{pause, {time.Hour, root, "resume"}}, "pass pass pass pass", time.Hour + trayTime},
		"paused again":            {[]signal{pause, {2 * time.Minute, "r0", "resume"}, {3 * time.Minute, "r0", "pause"}}, "pass expired pass pass", 24 * time.Hour},
		"cancelled":               {[]signal{{time.Minute, "r0", "cancel"}}, "cancelled cancelled pass pass", 2 * trayTime},
		"held by its campaign":    {[]signal{{time.Minute, root, "pause"}, {time.Hour, "r0", "resume"}}, "pass expired pass expired", 24 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDrill(t, fleetOf(4, 2, 2))
			for _, s := range c.signals {
				d.RegisterDelayedCallback(func() {
					if s.to == root {
						d.SignalWorkflow(s.name, nil)
					} else {
						assert.NoError(t, d.SignalWorkflowByID(d.ids[s.to], s.name, nil))
					}
				}, s.after)
			}
			began := d.Now()
			d.SetStartTime(began)
			result := d.run(api.FleetRequest{Parallel: 2, MaxFailures: 3, Until: began.Add(24 * time.Hour)})
			assert.Equal(t, c.want, strings.Join(outcomes(result), " "))
			assert.WithinDuration(t, began.Add(c.takes), result.FinishedAt.Time, time.Minute)
		})
	}
}

// The limits are Temporal's own, less a margin for what a drill cannot see.
func TestTenThousandNodesStayWithinTemporalsLimits(t *testing.T) {
	const nodes = 10_000
	for name, c := range map[string]struct {
		nodes, perRack int
		// To save time, only each rack's last trays are left to run.
		toRun, busyTurns int
	}{
		"racks of 18":                 {nodes, 18, 1, 0},
		"one huge rack":               {nodes, nodes, 800, 0},
		"busy and free by the minute": {18, 18, 18, 1000},
	} {
		t.Run(name, func(t *testing.T) {
			racks := fleetOf(c.nodes, c.perRack, 18)
			for _, rack := range racks {
				for i := range len(rack.Trays) - c.toRun {
					tray := &rack.Trays[i]
					tray.State, tray.Verdict, tray.Attempts, tray.Rebooted = api.TrayDone, api.Pass, 1, true
					tray.RunID = "qualify-all-20261225T180000Z/b6fc46/" + tray.Node
				}
			}
			d := newDrill(t, racks)
			d.obstacle = func(string) api.Reason {
				if c.busyTurns--; c.busyTurns >= 0 {
					return api.DomainBusy
				}
				return ""
			}
			// The test suite has room for only so many callbacks at once.
			result := d.run(api.FleetRequest{Parallel: 40, MaxFailures: 3, Until: d.Now().Add(nodes * trayTime)})
			t.Logf("largest payload %d bytes; longest history %+v", d.payload, d.longest)
			assert.Equal(t, api.Summary{Pass: c.nodes}, result.Summary)
			assert.Len(t, d.rebooted, len(racks)*c.toRun)
			assert.Less(t, d.payload, 1<<20)
			assert.Less(t, d.longest.events, 10_000)
			assert.Less(t, d.longest.bytes, 20<<20)
		})
	}
}
