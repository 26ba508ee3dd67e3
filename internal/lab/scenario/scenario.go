// Package scenario is the catalogue of what can happen around a reboot. Each
// [Scenario] is a value: a rack, what goes wrong in it, and the result that a
// correct certifier reports for the rack's first tray.
package scenario

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rejoin/rejoin/internal/lab"
)

// expiry is the timeout of a stage that is meant to fail.
const expiry = 20 * time.Second

// Scenario is one situation and its right result.
type Scenario struct {
	Name    string
	Summary string
	Source  string // the public report that it comes from, if any

	Rack lab.RackSpec
	// Before is done before the run starts.
	Before []Action
	// AfterReset is done once the target has lost power. The steps in Holds
	// wait until it has ended, so that no run can finish ahead of it.
	AfterReset []Action
	Holds      []lab.Step

	SlowAfter  time.Duration  // overrides the configuration's
	Settings   map[string]any // further keys of the configuration
	Brief      bool           // all four stages get a short timeout: one that lapses has the longest of them
	BriefLinks bool           // so do the links
	OnTenant   bool           // the run adopts the tenant's domain
	Needs      string         // what the test itself must do, beyond one run

	Subtle bool // a simple check would get it wrong

	Want Outcome
}

// Outcome is a right result, in the words of the report.
type Outcome struct {
	Verdict   string
	Reason    string
	Warning   string
	Publisher string
	Unmet     []string // the stages that are false, earliest first
	AnyStages bool     // which stages are false depends on when the run stops
	Check     string   // a check beyond the stages that fails
	Mentions  string   // is in the report's message
	Resets    int
}

// All returns the catalogue.
func All() []Scenario {
	return slices.Concat(recovery, subtle(traps), subtle(life), subtle(identity), subtle(links), intervention, helped, automatic, honest, refusal, replies, field)
}

// Named finds a scenario.
func Named(name string) (Scenario, bool) {
	all := All()
	i := slices.IndexFunc(all, func(s Scenario) bool { return s.Name == name })
	if i < 0 {
		return Scenario{}, false
	}
	return all[i], true
}

// Stage sets the scenario up in a rack that was built from s.Rack.
func (s Scenario) Stage(ctx context.Context, r *lab.Rack) error {
	if err := perform(ctx, r, s.Before); err != nil {
		return fmt.Errorf("set up %s: %w", s.Name, err)
	}
	if len(s.AfterReset) == 0 {
		return nil
	}
	target := r.Target()
	boot := target.Hold(lab.Booted)
	r.Go(func(ctx context.Context) error {
		if err := target.Await(ctx, lab.PowerLost); err != nil {
			return err
		}
		for _, step := range s.Holds {
			defer target.Hold(step)()
		}
		boot()
		return perform(ctx, r, s.AfterReset)
	})
	return nil
}

// Config is the rack's, with a short timeout for what is meant to time out.
func (s Scenario) Config(r *lab.Rack) lab.Config {
	config := r.Config()
	for _, stage := range s.Want.Unmet {
		config.Timeouts[stage] = expiry + s.Rack.Timing.Recovery
	}
	if s.Brief {
		for _, stage := range []string{node, label, daemon, domain} {
			config.Timeouts[stage] = expiry
		}
	}
	if s.BriefLinks {
		config.Timeouts[peers] = expiry / 2
	}
	if s.Rack.Driver.NoTimestamp {
		config.Timeouts[label] += discoveryPeriod
	}
	if s.Rack.Fault.OnReset == lab.RestartsKubelet {
		config.Timeouts[reboot] += lab.DefaultGrace
	}
	if s.Want.Reason == "domain_not_formed" {
		config.Timeouts["domain_forms"] = expiry
	}
	if s.SlowAfter > 0 {
		config.SlowAfter = s.SlowAfter
	}
	maps.Copy(config.Extra, s.Settings)
	return config
}

// Args are the arguments of `rejoin run` that the scenario calls for.
func (s Scenario) Args(r *lab.Rack) []string {
	if s.OnTenant {
		return []string{r.Target().Name, "--domain", r.TenantDomain()}
	}
	return []string{r.Target().Name}
}

// The stages, by their keys in the report and among the timeouts.
const (
	reboot = "reboot_confirmed"
	node   = "node_registered"
	label  = "clique_label_republished"
	daemon = "daemon_rescheduled"
	domain = "domain_ready"
)

var (
	pass         = Outcome{Verdict: "pass", Resets: 1}
	intervened   = fail("intervention")
	notConfirmed = fail("reboot_not_confirmed", reboot, node, label, daemon, domain)
	noLabel      = fail("clique_label_not_republished", label)
	noDaemon     = fail("daemon_not_rescheduled", daemon, domain)
	noDomain     = fail("domain_not_ready", domain)
)

func fail(reason string, unmet ...string) Outcome {
	return Outcome{Verdict: "fail", Reason: reason, Unmet: unmet, Resets: 1}
}

func blocked(reason string) Outcome { return Outcome{Verdict: "blocked", Reason: reason} }

func (o Outcome) warning(code string) Outcome     { o.Warning = code; return o }
func (o Outcome) mentioning(text string) Outcome  { o.Mentions = text; return o }
func (o Outcome) failing(check string) Outcome    { o.Check = check; return o }
func (o Outcome) atAnyStage() Outcome             { o.AnyStages = true; return o }
func (o Outcome) publishedBy(name string) Outcome { o.Publisher = name; return o }

func faulty(fault lab.Fault) lab.RackSpec { return lab.RackSpec{Fault: fault} }

// String is the verdict with its reason or its warning.
func (o Outcome) String() string {
	switch {
	case o.Reason != "":
		return o.Verdict + " " + o.Reason
	case o.Warning != "":
		return o.Verdict + ", warning " + o.Warning
	default:
		return o.Verdict
	}
}
