package campaign

import (
	"cmp"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/seq"
)

// DefaultPermission is for how long a campaign may reboot, unless its request says.
const DefaultPermission = 24 * time.Hour

// Spare is an excluded node, which its clique's probe must leave alone.
type Spare struct {
	Node   string `json:"node"`
	Clique string `json:"clique"`
}

// Sift settles the trays of one rack that will not be tested, and returns the
// others. It asks for no objections to a node that is spared.
func Sift(trays []api.Tray, spared map[string]bool, sample int, objections func(*api.Tray) []api.Finding) (fit []*api.Tray) {
	for i := range trays {
		t := &trays[i]
		if spared[t.Node] {
			t.State, t.Finding = api.TrayExcluded, api.Finding{Reason: api.ExcludedByName, Message: "it was excluded by name"}
			continue
		}
		switch findings := objections(t); {
		case len(findings) > 0:
			Refuse(t, findings)
		case sample > 0 && len(fit) == sample:
			t.State, t.Finding = api.TrayExcluded, api.Finding{Reason: api.NotSampled, Message: "it is not in its rack's sample"}
		default:
			fit = append(fit, t)
		}
	}
	return fit
}

// Refuse settles a tray that a guard objects to. One that is outside NVLink,
// or that somebody has cordoned, is set aside and not blamed.
func Refuse(t *api.Tray, findings []api.Finding) {
	lead := finding.Lead(findings)
	switch cordon, cordoned := seq.First(findings, func(f api.Finding) bool { return f.Reason == api.NodeCordoned }); {
	case lead.Reason == api.NotNVLink:
		t.State, t.Finding = api.TrayExcluded, lead
	case cordoned:
		t.State, t.Finding = api.TrayExcluded, cordon
	default:
		t.State, t.Verdict, t.Finding = api.TrayDone, lead.Reason.Verdict(), finding.Sum(findings)
	}
}

// HoldTo leaves out the planned trays that nobody has agreed to, if a plan
// was agreed to at all, and returns those that are still planned.
func HoldTo(confirmed []string, trays []*api.Tray) []*api.Tray {
	agreed := seq.Set(confirmed)
	for _, t := range trays {
		if len(agreed) > 0 && !agreed[t.Node] && t.State == api.TrayPlanned {
			t.State, t.Finding = api.TrayNotRun, api.Finding{Reason: api.NotConfirmed, Message: "the plan that was agreed to did not have it rebooted"}
		}
	}
	return seq.Filter(trays, func(t *api.Tray) bool { return t.State == api.TrayPlanned })
}

// typicalRecovery is what an estimate supposes of a tray.
const typicalRecovery = 10 * time.Minute

// Plan gives sifted racks their limits and an estimate. That supposes that
// the longest rack or clique sets the pace, unless too few racks may run at once.
func Plan(request api.FleetRequest, timeouts api.Timeouts, racks []api.RackResult) api.FleetPlan {
	plan := api.FleetPlan{
		Findings: []api.Finding{}, Warnings: []api.Warning{}, Racks: racks,
		MaxFailures: cmp.Or(request.MaxFailures, api.DefaultMaxFailures), Until: api.At(request.Until), Timeouts: timeouts,
	}
	longest, atWork, inClique := 0, 0, map[string]int{}
	for _, rack := range racks {
		planned := seq.Filter(rack.Trays, isPlanned)
		for _, t := range planned {
			inClique[t.Clique]++
			longest = max(longest, len(planned), inClique[t.Clique])
		}
		plan.Reboots, atWork = plan.Reboots+len(planned), atWork+min(len(planned), 1)
	}
	plan.Parallel = max(1, min(atWork, cmp.Or(request.Parallel, atWork)))
	rounds := max(longest, (plan.Reboots+plan.Parallel-1)/plan.Parallel)
	plan.TraySeconds = min(typicalRecovery+time.Duration(timeouts.Settle), timeouts.WorstCase()).Seconds()
	plan.EstimatedSeconds = float64(rounds) * plan.TraySeconds
	return plan
}

// Unstarted is the result of a campaign that gets no further than its plan.
func Unstarted(plan api.FleetPlan) api.CampaignResult {
	result := api.CampaignResult{Cluster: plan.Cluster, Warnings: plan.Warnings, Racks: plan.Racks}
	if len(plan.Findings) > 0 {
		result.Halt = finding.Lead(plan.Findings)
	}
	return Tally(result)
}
