package campaign

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/fleet"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

// DefaultPermission is for how long a campaign may reboot, unless its request says.
const DefaultPermission = 24 * time.Hour

// Spare is an excluded node, which its clique's probe must leave alone.
type Spare struct {
	Node   string `json:"node"`
	Clique string `json:"clique"`
}

// Sieve is what decides which of the selected trays are tested.
type Sieve struct {
	// Spared are excluded by name. Bystanders were not selected, and a rack that was needs them.
	Spared, Bystanders map[string]bool
	Sample             int
	// Unsampled has the trays that are left out, if the sample has been drawn already.
	Unsampled map[string]bool
	// Holds returns the pass of a node, if that is to stand in place of a new test.
	Holds func(node string) (fleet.Attempt, bool)
	// LastTested is zero for a node that never was.
	LastTested func(node string) time.Time
	// Objections is asked only about a node that may be rebooted.
	Objections func(*api.Tray) []api.Finding
}

// Sift settles the trays of one rack that will not be tested, and returns the
// others. A sample takes those that have gone untested for longest.
func (s Sieve) Sift(trays []api.Tray) (fit []*api.Tray) {
	for i := range trays {
		t := &trays[i]
		t.Spared = s.Spared[t.Node]
		if pass, holds := s.Holds(t.Node); holds {
			*t = Carried(*t, pass)
		} else if t.Spared {
			t.State, t.Finding = api.TrayExcluded, api.Finding{Reason: api.ExcludedByName, Message: "it was excluded by name"}
		} else if s.Bystanders[t.Node] {
			t.State, t.Finding = api.TrayNotRun, api.Finding{
				Reason: api.NotSelected, Message: "it is not certified, and shares a rack or clique with the selected trays",
				Fix: "qualify its rack with --stale, or correct its row in the inventory",
			}
		} else if s.Unsampled[t.Node] {
			leaveUnsampled(t)
		} else if findings := s.Objections(t); len(findings) > 0 {
			Refuse(t, findings)
		} else {
			fit = append(fit, t)
		}
	}
	if s.Sample == 0 || len(s.Unsampled) > 0 || len(fit) <= s.Sample {
		return fit
	}
	byAge := slices.SortedStableFunc(slices.Values(fit), func(a, b *api.Tray) int { return s.LastTested(a.Node).Compare(s.LastTested(b.Node)) })
	for _, t := range byAge[s.Sample:] {
		leaveUnsampled(t)
	}
	return slices.DeleteFunc(fit, func(t *api.Tray) bool { return !isPlanned(*t) })
}

func leaveUnsampled(t *api.Tray) {
	t.State, t.Finding = api.TrayExcluded, api.Finding{Reason: api.NotSampled, Message: "it is not in its rack's sample"}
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
		MaxRackFailures: request.MaxRackFailures, Until: api.At(request.Until), Timeouts: timeouts,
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
	plan.MaxFailures, plan.Canary = limits(request, plan.Reboots)
	if plan.Canary >= atWork {
		plan.Canary = 0 // a rack has one tray down at most
	}
	rounds := max(longest, (plan.Reboots+plan.Parallel-1)/plan.Parallel)
	if plan.Canary > 0 && plan.Canary < plan.Parallel {
		rounds++
	}
	plan.TraySeconds = min(typicalRecovery+time.Duration(timeouts.Settle), timeouts.WorstCase()).Seconds()
	plan.EstimatedSeconds = float64(rounds) * plan.TraySeconds
	return plan
}

// Overrun warns if a plan's estimate, from now, ends after its permission to reboot.
func Overrun(plan api.FleetPlan, now time.Time) []api.Warning {
	estimate, left := time.Duration(plan.EstimatedSeconds)*time.Second, max(0, plan.Until.Sub(now))
	if plan.Until.IsZero() || estimate <= left {
		return nil
	}
	outcome := "the last trays may still be recovering then"
	if lastReboot := estimate - time.Duration(plan.TraySeconds)*time.Second; lastReboot >= left {
		outcome = "trays whose turn comes later stay untested, for --retry-failed or --stale to take up"
	}
	return []api.Warning{{Code: api.WarnUntilTooSoon, Message: fmt.Sprintf("the plan's estimate is %s, and --until leaves %s, until %s: %s",
		api.Duration(estimate), api.Duration(left.Round(time.Second)), phrase.Time(plan.Until.Time), outcome)}}
}

// limits lets a campaign that stops racks by themselves lose a few before it halts.
func limits(request api.FleetRequest, reboots int) (maxFailures, canary int) {
	chosen := cmp.Or(request.MaxFailures, (request.MaxFailuresPercent*reboots+99)/100)
	if canary = cmp.Or(chosen, api.DefaultMaxFailures); request.Canary != nil {
		canary = *request.Canary
	}
	return cmp.Or(chosen, api.DefaultMaxFailures*max(1, request.MaxRackFailures)), canary
}

// Unstarted is the result of a campaign that gets no further than its plan.
func Unstarted(plan api.FleetPlan) api.CampaignResult {
	result := api.CampaignResult{Cluster: plan.Cluster, Warnings: plan.Warnings, Racks: plan.Racks}
	if len(plan.Findings) > 0 {
		result.Halt = finding.Lead(plan.Findings)
	}
	return Tally(result)
}
