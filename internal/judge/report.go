package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/seq"
)

// Describe writes into a report what has been seen so far, and no verdict.
func (l Ledger) Describe(r api.Report) api.Report {
	b := l.Baseline
	r.RebootRequestedAt = api.At(l.RequestedAt)
	r.RebootConfirmed, r.BootIDChanged = l.Confirmed(), l.Rebooted()
	r.TestVersion, r.Checks = b.Test.version(), seq.Map(l.outcomes(r.Evidence.Reset), outcome.shown)
	for _, stage := range api.AllStages() {
		*r.Stages.Of(stage) = l.stageResult(stage)
	}
	r.Diagnoses = append(slices.Clip(r.Diagnoses), l.diagnoses()...)
	r.Interventions, r.Warnings = l.interventions(), seq.AppendNew(append(slices.Clip(r.Warnings), l.warnings()...), b.LinkWarnings()...)
	r.PostReboot = api.PostReboot{
		NodeRegistered:         r.Stages.NodeRegistered.Passed,
		CliqueLabelRepublished: r.Stages.CliqueLabelRepublished.Passed,
		DaemonRescheduled:      r.Stages.DaemonRescheduled.Passed,
		DomainReady:            r.Stages.DomainReady.Passed,
		ElapsedSeconds:         l.elapsed(l.SeenAt),
		InterventionRequired:   len(r.Interventions) > 0,
	}
	r.Evidence.SystemUUID, r.Evidence.BootIDBefore, r.Evidence.DomainBefore = b.SystemUUID, b.BootID, b.DomainBefore
	r.Evidence.Workload, r.Evidence.HostContract = b.Workload().String(), b.HostDigest
	r.Evidence.Boot = cmp.Or(r.Evidence.Boot, l.Boot)
	r.Evidence.Links, r.Evidence.GPUsBefore, r.Evidence.GPUsAfter = l.Links.all(b), b.GPUs, l.GPUs
	if l.Rebooted() {
		r.Evidence.BootIDAfter, r.Evidence.DomainAfter, r.Evidence.VersionsAfter = l.CurrentBoot, l.DomainAfter, l.Runs
	}
	return r
}

func (l Ledger) stageResult(stage api.Stage) api.StageResult {
	st := l.Stages[stage]
	result := api.StageResult{Passed: st.Holds, TimeoutSeconds: l.Baseline.Timeouts.Of(stage).Seconds(), Evidence: st.Evidence}
	switch {
	case !l.reached(stage):
		result.Passed, result.Evidence = false, notReached
	case st.Holds:
		result.At, result.ElapsedSeconds = api.At(st.Since.At), l.elapsed(st.Since.At)
	case st.closed():
		result.ElapsedSeconds = l.elapsed(st.GivenUp)
	default:
		result.ElapsedSeconds = l.elapsed(l.SeenAt)
	}
	return result
}

// elapsed counts from the reboot request, to the millisecond.
func (l Ledger) elapsed(t time.Time) float64 {
	if l.RequestedAt.IsZero() {
		return 0
	}
	return float64(max(0, t.Sub(l.RequestedAt).Milliseconds())) / 1000
}

func (l Ledger) diagnoses() (all []api.Diagnosis) {
	stagesHold := !slices.ContainsFunc(api.AllStages(), func(stage api.Stage) bool { return !l.Stages[stage].Holds })
	for _, c := range l.Baseline.checks() {
		// While a stage is missing, the other checks mostly wait for the same thing.
		telling := slices.Contains(api.AllStages(), c.name) || l.Stages[c.name].closed() && c.voids || stagesHold
		if st := l.Stages[c.name]; !st.Holds && l.reached(c.name) && telling {
			if c.name == api.RebootConfirmed && !st.closed() {
				st.LastState = cmp.Or(BootInWords(l.Boot, false), st.LastState)
			}
			all = append(all, api.Diagnosis{
				Stage: c.name, Component: st.Component, Message: st.Evidence,
				LastState: st.LastState, Events: append([]string{}, st.Events...), Command: st.Command,
			})
		}
	}
	return all
}

func (l Ledger) warnings() (all []api.Warning) {
	warn := func(code api.WarningCode, format string, args ...any) {
		all = append(all, api.Warning{Code: code, Message: fmt.Sprintf(format, args...)})
	}
	for _, c := range l.Baseline.conditions() {
		if st := l.Stages[c.name]; st.Regressions > 0 && st.Holds {
			warn(api.WarnRegressed, "%s held, lapsed and returned; its time is that of its return", c.name)
		}
	}
	if len(l.Gaps) > 0 {
		var total time.Duration
		for _, gap := range l.Gaps {
			total += gap.To.Sub(gap.From)
		}
		warn(api.WarnObservationGap, "nobody watched for up to %s; times within that come from the objects' own timestamps, and an intervention may have gone unseen", total.Round(time.Second))
	}
	for _, change := range l.unexplained() {
		warn(api.WarnUnexplainedChange, "%s", change)
	}
	if lost := nvlinksLost(l.Baseline.GPUs, l.GPUs); len(lost) > 0 {
		warn(api.WarnNVLinkDown, "%s", strings.Join(lost, "; "))
	}
	return append(all, l.Changes...)
}
