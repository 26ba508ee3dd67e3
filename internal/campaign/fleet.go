package campaign

import (
	"cmp"
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/phrase"
)

// tellAllUpTo is the most trays whose every verdict a campaign's history has
// room for. A larger one hears of passes when their rack ends.
const tellAllUpTo = 1000

// Fleet is a whole campaign: its result so far, and its orders to its racks.
type Fleet struct {
	Result api.CampaignResult
	Orders api.Orders
	Plan   api.FleetPlan

	spared  map[string][]string // nodes, by clique
	racksIn map[string]int      // how many racks have trays in each clique
	// These hold nodes, so that news which comes twice counts once.
	setbacks, refusedLogins map[string]bool

	asking   []Canary // in the order in which they came; the first are cleared
	stranded []string // racks whose canary is down

	toldDown, toldStopped []string // the nodes and racks that the webhook has heard of
}

// Follow takes up a plan.
func (f *Fleet) Follow(plan api.FleetPlan, spared []Spare) {
	f.Plan, f.Result.Cluster, f.Result.Racks, f.Result.Warnings = plan, plan.Cluster, plan.Racks, plan.Warnings
	f.spared, f.racksIn, f.setbacks, f.refusedLogins = map[string][]string{}, map[string]int{}, map[string]bool{}, map[string]bool{}
	f.Orders.Wary = plan.Canary > 0
	for _, spare := range spared {
		f.spared[spare.Clique] = append(f.spared[spare.Clique], spare.Node)
	}
	for _, rack := range plan.Racks {
		for _, clique := range Cliques(rack.Trays) {
			f.racksIn[clique]++
		}
	}
}

// Assign gives a rack its share, and the windows that the campaign works in.
func (f *Fleet) Assign(rack api.RackResult, windows ...string) *api.Assignment {
	a := &api.Assignment{Trays: rack.Trays, Orders: f.Orders, MaxRackFailures: f.Plan.MaxRackFailures, Windows: windows, TellAll: f.TellsAll()}
	for _, clique := range Cliques(rack.Trays) {
		a.Spared = append(a.Spared, f.spared[clique]...)
	}
	return a
}

// TellsAll reports whether the campaign hears of each tray as it goes.
func (f *Fleet) TellsAll() bool { return f.Plan.Reboots <= tellAllUpTo }

// Progress is the result so far.
func (f *Fleet) Progress() api.CampaignResult {
	result := f.Result
	result.Paused = result.Running && f.Orders.Paused
	return Tally(result)
}

// Take replaces a rack with its own word of itself, which lacks what only the plan knows.
func Take(rack *api.RackResult, own api.RackResult) {
	own.Unselected, own.Missing = rack.Unselected, rack.Missing
	*rack = own
}

// Pause holds the racks between trays, or lets them go on.
func (f *Fleet) Pause(paused bool, now time.Time) {
	f.Orders.Paused = paused
	f.reissue(now)
}

// reissue numbers changed orders by the clock. A count would start again after
// a Reset, and the racks would take new orders for old.
func (f *Fleet) reissue(now time.Time) {
	f.Orders.Serial = max(f.Orders.Serial+1, int(now.UnixMilli()))
}

// Weigh decides what one tray's result means for the whole campaign, and
// returns what the webhook should hear of it.
func (f *Fleet) Weigh(t api.Tray, now time.Time) (notices []Notice) {
	if suspect(t) && f.racksIn[t.Clique] > 1 && !slices.Contains(f.Orders.Shunned, t.Node) {
		f.Orders.Shunned = append(f.Orders.Shunned, t.Node)
		f.reissue(now)
	}
	switch {
	case t.Finding.Reason == api.BreakerTripped:
		return f.halt(t.Finding, now)
	case t.Finding.Reason == api.BMCAuth && t.RunID != "":
		// One BMC may be at fault. Two mean that the password is.
		if f.refusedLogins[t.Node] = true; len(f.refusedLogins) > 1 {
			return f.halt(api.Finding{Reason: api.BMCAuth, Message: "the BMCs of two racks refused the password, so it is tried on no more"}, now)
		}
	case setback(t) && t.Finding.Reason != api.Cancelled && !f.setbacks[t.Node]:
		if f.setbacks[t.Node] = true; len(f.setbacks) == 1 {
			notices = append(notices, f.firstFailure(t))
		}
		if len(f.setbacks) >= f.Plan.MaxFailures {
			notices = append(notices, f.halt(tooManyFailed(f.Plan.MaxFailures), now)...)
		}
	}
	return notices
}

func tooManyFailed(limit int) api.Finding {
	return finding.New(api.TooManyFailed, "", "the campaign halted at its limit on failed trays, which is %d", limit)
}

// halt lets the trays that are under way finish, and no other start.
func (f *Fleet) halt(why api.Finding, now time.Time) []Notice {
	if f.Orders.Halt.Reason != "" {
		return nil
	}
	f.Orders.Halt, f.Result.Halt = why, why
	f.reissue(now)
	return []Notice{f.halted(why)}
}

// Moment is what decides, beside its orders, whether a campaign can go on.
type Moment struct {
	Now, Until time.Time
	Cancelled  bool
}

// Over says why no further tray may start, if none may.
func Over(orders api.Orders, m Moment) (why api.Finding, over bool) {
	switch {
	case orders.Halt.Reason != "":
		return orders.Halt, true
	case m.Cancelled:
		return api.Finding{Reason: api.Cancelled, Message: "the campaign was cancelled"}, true
	case !m.Now.Before(m.Until):
		return api.Finding{Reason: api.Expired, Message: "the permission to reboot expired at " + phrase.Time(m.Until)}, true
	}
	return why, false
}

// Conclude is the result once every rack has ended.
func (f *Fleet) Conclude(m Moment) api.CampaignResult {
	final := f.Result
	if why, over := Over(f.Orders, m); over && Tally(final).Summary.NotRun > 0 || m.Cancelled {
		final.Halt = cmp.Or(final.Halt, why)
	}
	final.Running = false
	return Tally(final)
}
