package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/config"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/site"
	"github.com/rejoin/rejoin/starter"
)

// A run keeps the request that it was started with. So a command that would
// attach to it compares that with its own, term by term.

// A term is one thing that a request fixes, as the command and the run have it.
type term struct {
	name       string // the flag or the key
	asked, has string
	// A limit does not change what a pass means. It counts while the run goes
	// on, and only if the command gives it.
	limit bool
}

func nodeTerms(asked, has api.NodeRequest, until deadline, run *starter.Run) []term {
	return append([]term{
		{name: "--domain", asked: asked.Domain, has: has.Domain},
		{name: "--members", asked: set(asked.Members), has: set(has.Members)},
		{name: "--workload-is-idle", asked: strconv.FormatBool(asked.WorkloadIsIdle), has: strconv.FormatBool(has.WorkloadIsIdle)},
		untilTerm(until, has.Until, run, time.Now()),
	}, timeoutTerms(asked.Timeouts, has.Timeouts)...)
}

func fleetTerms(asked, has api.FleetRequest, until deadline, run *starter.Run) []term {
	failures := func(r api.FleetRequest) string {
		if r.MaxFailuresPercent > 0 {
			return fmt.Sprint(r.MaxFailuresPercent, "%")
		}
		return count(cmp.Or(r.MaxFailures, api.DefaultMaxFailures*max(1, r.MaxRackFailures)))
	}
	canary := func(r api.FleetRequest) string {
		if r.Canary == nil {
			return "the default"
		}
		return strconv.Itoa(*r.Canary)
	}
	return append([]term{
		{name: "--exclude", asked: set(asked.Exclude), has: set(has.Exclude)},
		{name: "--sample", asked: count(asked.Sample), has: count(has.Sample)},
		{name: "--stale", asked: strconv.FormatBool(asked.Stale), has: strconv.FormatBool(has.Stale)},
		{name: "--canary", asked: canary(asked), has: canary(has), limit: true},
		{name: "--max-rack-failures", asked: count(asked.MaxRackFailures), has: count(has.MaxRackFailures), limit: true},
		{name: "--parallel", asked: count(asked.Parallel), has: count(has.Parallel), limit: true},
		{name: "--max-failures", asked: failures(asked), has: failures(has), limit: true},
		untilTerm(until, has.Until, run, time.Now()),
	}, timeoutTerms(asked.Timeouts, has.Timeouts)...)
}

func untilTerm(until deadline, has time.Time, run *starter.Run, now time.Time) term {
	if has.IsZero() {
		has = run.StartedAt.Add(until.byDefault)
	}
	t := term{name: "--until", asked: fmt.Sprintf("%s, which is %s", until.text, phrase.Time(until.from(now))), has: phrase.Time(has), limit: true}
	if until.admits(has, run.StartedAt, now) {
		t.asked = t.has
	}
	return t
}

// settingTerms are those of a command's configuration. What a worker service
// is still working on is compared with that worker instead.
func settingTerms(c *config.Config, first setup, run *starter.Run) (terms []term) {
	if run.TaskQueue != ownQueue(run.ID) {
		if terms = []term{{name: "temporal.task_queue", asked: c.Temporal.TaskQueue, has: run.TaskQueue}}; run.Running {
			return terms
		}
	}
	values := c.Values()
	for _, key := range slices.Sorted(maps.Keys(first.Settings)) {
		if value, known := values[key]; known && config.ScopeOf(key) != config.Live && !travels(key, value) {
			terms = append(terms, term{name: key, asked: value, has: first.Settings[key]})
		}
	}
	return terms
}

// timeoutTerms leave out the timeouts that the command has not chosen.
func timeoutTerms(asked, has api.Timeouts) (terms []term) {
	has = has.Or(site.Timeouts(config.Defaults()))
	theirs := timeoutsByKey(&has)
	for i, t := range timeoutsByKey(&asked) {
		if *t.value != 0 {
			terms = append(terms, term{name: t.key, asked: t.value.String(), has: theirs[i].value.String()})
		}
	}
	return terms
}

type keyedTimeout struct {
	key   string
	value *api.Duration
}

func timeoutsByKey(t *api.Timeouts) []keyedTimeout {
	return []keyedTimeout{
		{"timeouts.domain_forms", &t.DomainForms},
		{"timeouts.reboot_confirmed", &t.RebootConfirmed},
		{"timeouts.node_registered", &t.NodeRegistered},
		{"timeouts.clique_label_republished", &t.CliqueLabelRepublished},
		{"timeouts.daemon_rescheduled", &t.DaemonRescheduled},
		{"timeouts.domain_ready", &t.DomainReady},
		{"timeouts.peers_connected", &t.PeersConnected},
		{"settle", &t.Settle},
		{"slow_after", &t.SlowAfter},
	}
}

// chosenTimeouts are those that this command's configuration sets. The rest
// are left to the worker's.
func (a *app) chosenTimeouts() api.Timeouts {
	timeouts := site.Timeouts(a.config)
	for _, t := range timeoutsByKey(&timeouts) {
		if _, chosen := a.config.Choice(t.key); !chosen {
			*t.value = 0
		}
	}
	return timeouts
}

// unmet lists the terms that a run would not honour.
func unmet(terms []term, running bool, given func(flag string) bool) []term {
	return slices.DeleteFunc(terms, func(t term) bool {
		return t.asked == t.has || t.limit && (!running || !given(strings.TrimPrefix(t.name, "--")))
	})
}

func (t term) String() string {
	return fmt.Sprintf("another %s (it has %s, and this command %s)", t.name, orNone(t.has), orNone(t.asked))
}

func set(names []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ",")
}

func count(n int) string {
	if n == 0 {
		return "all"
	}
	return strconv.Itoa(n)
}
