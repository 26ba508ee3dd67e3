package judge

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rejoin/rejoin/api"
)

// Describe writes into a report what has been seen so far, and no verdict.
func (l Ledger) Describe(r api.Report) api.Report {
	b := l.Baseline
	r.RebootRequestedAt = api.At(l.RequestedAt)
	r.RebootConfirmed, r.BootIDChanged = l.Confirmed(), l.Rebooted()
	r.Diagnoses = slices.Clip(r.Diagnoses)
	for _, stage := range l.stages() {
		st := l.Stages[stage]
		if result := r.Stages.Of(stage); result != nil {
			*result = l.result(stage)
		}
		if !st.Holds && st.Evidence != "" && !l.RequestedAt.IsZero() {
			r.Diagnoses = append(r.Diagnoses, api.Diagnosis{
				Stage: stage, Component: st.Component, Message: st.Evidence,
				LastState: st.LastState, Events: append([]string{}, st.Events...), Command: st.Command,
			})
		}
	}
	deleted, doubtful := l.deletions()
	r.Interventions = append(append([]api.Intervention{}, l.Writes...), deleted...)
	slices.SortStableFunc(r.Interventions, func(a, b api.Intervention) int { return a.At.Compare(b.At.Time) })
	r.Warnings = append(slices.Clip(r.Warnings), l.warnings(doubtful)...)
	r.PostReboot = api.PostReboot{
		NodeRegistered:         r.Stages.NodeRegistered.Passed,
		CliqueLabelRepublished: r.Stages.CliqueLabelRepublished.Passed,
		DaemonRescheduled:      r.Stages.DaemonRescheduled.Passed,
		DomainReady:            r.Stages.DomainReady.Passed,
		ElapsedSeconds:         l.elapsed(l.SeenAt),
		InterventionRequired:   len(r.Interventions) > 0,
	}
	r.Evidence.BootIDBefore, r.Evidence.DomainBefore = b.BootID, b.DomainBefore
	r.Evidence.Workload, r.Evidence.HostContract = b.Workload().String(), b.HostDigest
	if l.Rebooted() {
		r.Evidence.BootIDAfter, r.Evidence.DomainAfter = l.CurrentBoot, l.DomainAfter
	}
	return r
}

// Conclude writes the verdict into a report, with all that [Ledger.Describe]
// writes. A ledger that is not decided gives an error, never a pass.
func (l Ledger) Conclude(r api.Report) api.Report {
	r = l.Describe(r)
	stage, failed := first(l.stages(), func(s api.Stage) bool { return l.Stages[s].closed() && !l.Stages[s].Unsure })
	unsure, undecidable := first(l.stages(), func(s api.Stage) bool { return l.Stages[s].Unsure })
	if failed && stage != hostQualified {
		r.FailedStage = stage
	}
	st := l.Stages[stage]
	verdict := func(v api.Verdict, reason api.Reason, message string) api.Report {
		r.Success, r.Verdict, r.Reason, r.Message = v == api.Pass, v, reason, message
		return r
	}
	switch {
	case len(r.Interventions) > 0:
		return verdict(api.Fail, api.InterventionSeen, interventionMessage(r.Interventions))
	case len(l.Reboots) > 0:
		return verdict(api.Fail, api.UnexpectedReboot, strings.Join(l.Reboots, "; "))
	case l.Confirmed() && l.Stages[api.RebootConfirmed].Since.Latest.Before(l.RequestedAt):
		return verdict(api.Fail, api.UnexpectedReboot, l.Baseline.Node+" had booted before we asked it to")
	case !l.Decided():
		return verdict(api.Error, api.EvidenceUnavailable, "the stages were not followed to their end")
	case failed && l.Murky:
		return verdict(api.Error, api.EvidenceUnavailable, "nobody was watching, and the API does not show which boot the node's containers belong to")
	case failed && !l.Rebooted() && !l.WentDown && r.Evidence.Reset.Outcome != api.ResetAccepted:
		return verdict(api.Error, api.RebootNotConfirmed, fmt.Sprintf("%s never went down, and the reboot request may not have been sent or received: %s", l.Baseline.Node, r.Evidence.Reset.Detail))
	case failed:
		return verdict(api.Fail, st.Reason, st.message())
	case undecidable:
		return verdict(api.Error, api.EvidenceUnavailable, l.Stages[unsure].Evidence)
	}
	l.timePass(&r)
	return verdict(api.Pass, "", fmt.Sprintf("%s rejoined %s/%s unaided, %s after the reboot request",
		l.Baseline.Node, l.DomainAfter.Namespace, l.DomainAfter.Name, seconds(r.PostReboot.ElapsedSeconds)))
}

// timePass sets the time of a pass, which leaves out the settling.
func (l Ledger) timePass(r *api.Report) {
	r.PostReboot.ElapsedSeconds = 0
	for _, stage := range api.AllStages() {
		r.PostReboot.ElapsedSeconds = max(r.PostReboot.ElapsedSeconds, r.Stages.Of(stage).ElapsedSeconds)
	}
	took, slow := r.PostReboot.ElapsedSeconds, l.Baseline.Timeouts.SlowAfter
	if slow > 0 && took > time.Duration(slow).Seconds() {
		r.Warnings = append(r.Warnings, api.Warning{Code: api.WarnSlow, Message: fmt.Sprintf("the recovery took %s; slow_after is %s", seconds(took), slow)})
	}
}

func interventionMessage(all []api.Intervention) string {
	var parts []string
	for _, i := range all {
		parts = append(parts, fmt.Sprintf("%s: %s, by %s", i.Object, i.What, i.Manager))
	}
	return "the node was not left to recover unaided: " + strings.Join(parts, "; ")
}

func (l Ledger) stages() []api.Stage {
	all := []api.Stage{api.RebootConfirmed}
	for _, r := range l.Baseline.rules() {
		all = append(all, r.stage)
	}
	return all
}

func (l Ledger) result(stage api.Stage) api.StageResult {
	st := l.Stages[stage]
	result := api.StageResult{Passed: st.Holds, TimeoutSeconds: l.Baseline.Timeouts.Of(stage).Seconds(), Evidence: st.Evidence}
	switch {
	case l.RequestedAt.IsZero() || st.Evidence == "":
		result.Passed, result.Evidence = false, "not reached"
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

func seconds(s float64) time.Duration {
	return time.Duration(s * float64(time.Second)).Round(100 * time.Millisecond)
}

func (l Ledger) warnings(doubtful []string) (all []api.Warning) {
	warn := func(code api.WarningCode, format string, args ...any) {
		all = append(all, api.Warning{Code: code, Message: fmt.Sprintf(format, args...)})
	}
	for _, stage := range l.stages() {
		if st := l.Stages[stage]; st.Regressions > 0 && st.Holds {
			warn(api.WarnRegressed, "%s held, lapsed and returned; its time is that of its return", stage)
		}
	}
	if len(l.Gaps) > 0 {
		var total time.Duration
		for _, gap := range l.Gaps {
			total += gap.To.Sub(gap.From)
		}
		warn(api.WarnObservationGap, "nobody watched for up to %s; times within that come from the objects' own timestamps, and an intervention may have gone unseen", total.Round(time.Second))
	}
	for _, change := range slices.Concat(l.Unexplained, doubtful) {
		warn(api.WarnUnexplainedChange, "%s", change)
	}
	return append(all, l.Changes...)
}
