package judge

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rejoin/rejoin/api"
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

func TestAStagePassesIfAndOnlyIfItsEvidenceCame(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "2002", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			require.NoError(t, flag.Set(name, value))
		}
	}
	rapid.Check(t, func(t *rapid.T) {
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
	order = append(order, filter(due, func(name string) bool { return !slices.Contains(withheld, name) })...)

	past := []Snapshot{w.frozen()}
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
func staleRead(t *rapid.T, past []Snapshot) Snapshot {
	from := func(kind string) Snapshot { return past[rapid.IntRange(0, len(past)-1).Draw(t, kind)] }
	s := from("the rest")
	s.Nodes, s.Pods, s.Slices, s.Domains = from("nodes").Nodes, from("pods").Pods, from("slices").Slices, from("domains").Domains
	return s
}
