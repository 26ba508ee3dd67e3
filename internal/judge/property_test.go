package judge

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/seq"
)

// needs says which steps are each stage's evidence, beside the boot.
func needs(publisher api.Publisher) map[api.Stage][]string {
	label := map[api.Publisher][]string{api.DevicePlugin: {discovery, "stamp"}, api.Driver: {plugin, "slice", daemon}}
	return map[api.Stage][]string{
		api.NodeRegistered:         {"ready"},
		api.CliqueLabelRepublished: label[publisher],
		api.DaemonRescheduled:      {daemon},
		api.DomainReady:            {daemon, "entry", workload},
	}
}

// seeded tries the same cases on every run, unless a flag of rapid's says otherwise.
func seeded(t *testing.T, property func(*rapid.T)) {
	for name, value := range map[string]string{"rapid.seed": "2002", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			require.NoError(t, flag.Set(name, value))
		}
	}
	rapid.Check(t, property)
}

func TestAStagePassesIfAndOnlyIfItsEvidenceCame(t *testing.T) {
	seeded(t, func(t *rapid.T) {
		publisher := rapid.SampledFrom([]api.Publisher{api.DevicePlugin, api.Driver}).Draw(t, "publisher")
		w := rebooting(t, func(w *world) { w.subject.Driver.Publisher = publisher })
		withheld := rapid.SliceOfNDistinct(rapid.SampledFrom(names(recovery)), 0, len(recovery), rapid.ID).Draw(t, "withheld")
		recoverAtRandom(t, w, withheld)
		got := w.verdict()

		var earliest api.Stage
		for _, stage := range api.AllStages() {
			evidence := append(needs(publisher)[stage], "boot")
			complete := !slices.ContainsFunc(evidence, func(name string) bool { return slices.Contains(withheld, name) })
			require.Equal(t, complete, got.Stages.Of(stage).Passed, "%s: %s", stage, got.Stages.Of(stage).Evidence)
			if !complete && earliest == "" {
				earliest = stage
			}
		}
		require.Equal(t, earliest, got.FailedStage)
		require.Equal(t, earliest == "", got.Verdict == api.Pass, got.Message)
		require.Empty(t, got.Interventions)
	})
}

func names(steps []step) (all []string) {
	for _, s := range steps {
		all = append(all, s.name)
	}
	return all
}

// recoverAtRandom has the old boot do any of a recovery's steps first. Then the
// node boots and takes the others in any order, some twice, among stale reads.
func recoverAtRandom(t *rapid.T, w *world, withheld []string) {
	afterBoot := names(recovery[1:])
	order := rapid.SliceOfN(rapid.SampledFrom(afterBoot), 0, 4).Draw(t, "under the old boot")
	due := slices.Concat(afterBoot, rapid.SliceOfN(rapid.SampledFrom(afterBoot), 0, 4).Draw(t, "twice"))
	due = append([]string{"boot"}, rapid.Permutation(due).Draw(t, "order")...)
	// Each start of feature discovery is followed by a stamp of its own.
	if slices.Index(reversed(due), discovery) < slices.Index(reversed(due), "stamp") {
		due = append(due, "stamp")
	}
	order = append(order, seq.Filter(due, func(name string) bool { return !slices.Contains(withheld, name) })...)

	past := []kube.Snapshot{w.frozen()}
	for i, name := range order {
		w.play(recovery[slices.Index(names(recovery), name)].event)
		past = append(past, w.frozen())
		if rapid.Bool().Draw(t, fmt.Sprint("stale read ", i)) {
			w.ledger = w.ledger.Observe(Observation{Snapshot: staleRead(t, past), At: w.now})
		}
	}
	w.play(together())
}

func reversed(items []string) []string {
	items = slices.Clone(items)
	slices.Reverse(items)
	return items
}

// staleRead takes each kind of object from a moment of its own.
func staleRead(t *rapid.T, past []kube.Snapshot) kube.Snapshot {
	from := func(kind string) kube.Snapshot { return past[rapid.IntRange(0, len(past)-1).Draw(t, kind)] }
	s := from("the rest")
	s.Nodes, s.Pods, s.Slices, s.Domains = from("nodes").Nodes, from("pods").Pods, from("slices").Slices, from("domains").Domains
	return s
}

// A truth is what really happened in a world, kept apart from the ledger.
type truth struct {
	boots    int
	meddled  bool
	peerBoot bool
	// None of these is ever undone.
	swapped, upgraded, dead bool
	// done holds the steps that the present boot has taken and not undone.
	done map[string]bool
}

// An accident is an event, and what it does to the truth.
type accident struct {
	event
	mark func(*truth)
}

func accidents() map[string]accident {
	takes := func(name string) func(*truth) { return func(tr *truth) { tr.done[name] = true } }
	undoes := func(name string) func(*truth) { return func(tr *truth) { tr.done[name] = false } }
	all := map[string]accident{
		"qualify":      {qualifies, takes("qualify")},
		"down":         {goesDown, undoes("ready")},
		"daemon dies":  {crashes(daemon), undoes(daemon)},
		"tenant dies":  {crashes(workload), undoes(workload)},
		"label goes":   {unlabelled(kube.CliqueLabel), takes("unlabelled")},
		"rollout":      {rolledOut("kubectl-rollout", plugin), func(tr *truth) { tr.meddled = true }},
		"peer reboots": {func(w *world) { w.peer().BootID = "other" }, func(tr *truth) { tr.peerBoot = true }},
		"swap":         {swapped, func(tr *truth) { tr.swapped = true }},
		"upgrade":      {runsDriver(otherDriver), func(tr *truth) { tr.upgraded = true }},
		"a while":      {after(20 * time.Second), func(*truth) {}},
		"an age":       {after(11 * time.Minute), func(*truth) {}},
	}
	for _, s := range recovery {
		all[s.name] = accident{s.event, takes(s.name)}
	}
	all["boot"] = accident{boots, func(tr *truth) { tr.boots, tr.done = tr.boots+1, map[string]bool{"unlabelled": tr.done["unlabelled"]} }}
	return all
}

// deserves says, from the truth alone, which checks could be proved.
func (tr truth) deserves(contract bool) map[string]bool {
	booted := tr.boots > 0
	return map[string]bool{
		"reboot_confirmed":         booted,
		"node_registered":          booted && tr.done["ready"],
		"clique_label_republished": booted && tr.done[discovery] && tr.done["stamp"] && !tr.done["unlabelled"],
		"daemon_rescheduled":       booted && tr.done[daemon],
		"domain_ready":             booted && tr.done[daemon] && tr.done["entry"] && tr.done[workload],
		"peers_connected":          booted && tr.done[daemon] && tr.done["entry"],
		"host_qualified":           !contract || booted && tr.done["qualify"],
		"same_machine":             booted && !tr.swapped,
		"driver_matches_peers":     booted && tr.done[discovery] && tr.done["stamp"] && !tr.upgraded,
		"node_alive":               booted && !tr.dead,
		"settled":                  booted,
		"unaided":                  !tr.meddled,
		"single_reboot":            tr.boots == 1 && !tr.peerBoot,
	}
}

// The verdict is asked for after every observation, since a workflow may stop anywhere.
func TestNoSequenceOfObservationsPassesWithACheckUnproved(t *testing.T) {
	all, passes := accidents(), 0
	seeded(t, func(t *rapid.T) {
		contract, future := rapid.Bool().Draw(t, "host contract"), rapid.IntRange(0, 9).Draw(t, "future") == 9
		w, tr := rebooting(t, map[bool]event{true: hostContract}[contract], listing(map[bool]Test{false: CurrentTest(), true: withFutureCheck()}[future])), truth{done: map[string]bool{}}

		if dies := rapid.SampledFrom([]string{"", "", "", "", target, peer}).Draw(t, "has no heartbeat"); dies != "" {
			w.diedAt[dies], tr.dead = w.now, true
		}

		// A healthy recovery, with steps left out and anything at all put in.
		script := append(names(recovery), "qualify")
		for range rapid.IntRange(0, 1).Draw(t, "left out") {
			i := rapid.IntRange(0, len(script)-1).Draw(t, "which")
			script = slices.Delete(script, i, i+1)
		}
		for _, name := range rapid.SliceOfN(rapid.SampledFrom(slices.Sorted(maps.Keys(all))), 0, 5).Draw(t, "put in") {
			script = slices.Insert(script, rapid.IntRange(0, len(script)).Draw(t, "where"), name)
		}
		for _, name := range append(script, "a while", "a while") {
			if all[name].mark(&tr); rapid.IntRange(0, 7).Draw(t, "unwatched") == 7 {
				w.miss(all[name].event)
			} else {
				w.play(all[name].event)
			}
			got, deserved := w.ledger.Conclude(api.Report{}), tr.deserves(contract)
			require.Len(t, got.Checks, len(w.subject.Test.Checks))
			proved := !slices.ContainsFunc(got.Checks, func(c api.CheckResult) bool { return c.Status != api.CheckPass && c.Status != api.CheckOff })
			require.Equal(t, proved, got.Verdict == api.Pass, "%s: %s", got.Message, statuses(got))
			require.Equal(t, proved, got.Success)
			for _, c := range got.Checks {
				require.False(t, c.Status == api.CheckPass && !deserved[c.Name], "%s passed after %q: %s", c.Name, name, c.Evidence)
				require.False(t, c.Status == api.CheckOff && (contract || c.Name != "host_qualified"), "%s is off", c.Name)
			}
			if proved {
				passes++
			}
		}
	})
	assert.Greater(t, passes, 50, "the property would hold for a judge that passes nothing")
}
