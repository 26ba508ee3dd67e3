package campaign

import (
	"cmp"
	"math"
	"slices"

	"github.com/rejoin/rejoin/api"
)

// StageTimes spreads each stage's times over the trays that passed that stage.
func StageTimes(reports []api.Report) (all []api.StageTimes) {
	for _, stage := range api.AllStages() {
		var times []float64
		for i := range reports {
			if result := reports[i].Stages.Of(stage); result.Passed {
				times = append(times, result.ElapsedSeconds)
			}
		}
		slices.Sort(times)
		all = append(all, api.StageTimes{Stage: stage, Count: len(times), P50: percentile(times, 50), P95: percentile(times, 95), Max: percentile(times, 100)})
	}
	return all
}

// percentile goes by nearest rank, so that it is always a time that some tray took.
func percentile(sorted []float64, p float64) float64 {
	if len(sorted) == 0 {
		return 0
	}
	return sorted[int(math.Ceil(p*float64(len(sorted))/100))-1]
}

// A tray is much slower than its rack if it takes half as long again as the
// median of three or more, and the difference is more than noise.
const (
	slowFactor  = 1.5
	slowSeconds = 5
	fewestPeers = 3
)

// Outliers names each tray that was much slower than its rack, at the first
// stage where it was.
func Outliers(reports []api.Report) []api.Outlier {
	type key struct {
		rack  string
		stage api.Stage
	}
	times := map[key][]float64{}
	for i := range reports {
		for _, stage := range api.AllStages() {
			if k, result := (key{reports[i].Rack, stage}), reports[i].Stages.Of(stage); result.Passed {
				times[k] = append(times[k], result.ElapsedSeconds)
			}
		}
	}
	for _, rack := range times {
		slices.Sort(rack)
	}
	all := []api.Outlier{}
	for i := range reports {
		r := &reports[i]
		for _, stage := range api.AllStages() {
			rack, own := times[key{r.Rack, stage}], r.Stages.Of(stage)
			median := percentile(rack, 50)
			if own.Passed && len(rack) >= fewestPeers && own.ElapsedSeconds > max(slowFactor*median, median+slowSeconds) {
				all = append(all, api.Outlier{Node: r.NodeID, Rack: r.Rack, Stage: stage, ElapsedSeconds: own.ElapsedSeconds, RackMedianSeconds: median})
				break
			}
		}
	}
	return all
}

// Failures groups the trays that did not pass by their cause: failures of the
// platform first, then the largest group.
func Failures(reports []api.Report) []api.FailureGroup {
	type cause struct {
		verdict   api.Verdict
		reason    api.Reason
		component string
	}
	groups, at := []api.FailureGroup{}, map[cause]int{}
	for _, r := range reports {
		if r.Verdict == api.Pass || r.Running() {
			continue
		}
		c := cause{verdict: r.Verdict, reason: r.Reason}
		if i := slices.IndexFunc(r.Diagnoses, func(d api.Diagnosis) bool { return d.Stage == r.FailedStage }); i >= 0 {
			c.component = r.Diagnoses[i].Component
		}
		if _, known := at[c]; !known {
			at[c], groups = len(groups), append(groups, api.FailureGroup{Verdict: c.verdict, Reason: c.reason, Component: c.component, Message: r.Message})
		}
		groups[at[c]].Nodes = append(groups[at[c]].Nodes, r.NodeID)
	}
	slices.SortStableFunc(groups, func(a, b api.FailureGroup) int {
		return cmp.Or(a.Verdict.ExitCode()-b.Verdict.ExitCode(), len(b.Nodes)-len(a.Nodes))
	})
	return groups
}
