package judge

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/seq"
)

// An outcome is a check of the run's test, with its result.
type outcome struct {
	check
	result
}

func (o outcome) shown() api.CheckResult {
	return api.CheckResult{
		Name: string(o.name), Status: cmp.Or(o.status, api.CheckUnproven), Evidence: o.evidence, ElapsedSeconds: o.elapsed, TimeoutSeconds: o.timeout,
	}
}

// cleared reports whether a pass can do with this outcome.
func (o outcome) cleared() bool {
	return (o.status == api.CheckPass || o.status == api.CheckOff || o.excused) && o.evidence != ""
}

func (l Ledger) outcomes(reset api.Reset) (all []outcome) {
	known, unjudged := l.Baseline.Test.known(), l.unjudged()
	for _, name := range l.Baseline.Test.names() {
		c, _ := seq.First(known, func(c check) bool { return c.name == name })
		c.name = name
		o := outcome{check: c}
		switch why := c.whyOff(l.Baseline.Subject); {
		case slices.Contains(unjudged, name):
			o.result = unproven("a worker of this run is too old to judge it")
		case why != "":
			o.result = result{status: api.CheckOff, evidence: why}
		case c.holds != nil:
			o.result = l.standingResult(name)
		case c.decide != nil:
			o.result = c.decide(l, reset)
		}
		all = append(all, o)
	}
	return all
}

func (l Ledger) unjudged() []api.Stage {
	return seq.AppendNew(l.Unjudged, l.Baseline.Test.unknown()...)
}

// Conclude writes the verdict into a report, with all that [Ledger.Describe]
// writes. It is a pass only if every check is proved, off or excused.
func (l Ledger) Conclude(r api.Report) api.Report {
	r = l.Describe(r)
	r.FailedStage, _ = seq.First(api.AllStages(), func(stage api.Stage) bool { return l.Stages[stage].missed() })
	verdict := func(v api.Verdict, reason api.Reason, message string) api.Report {
		r.Success, r.Verdict, r.Reason, r.Message = v == api.Pass, v, reason, message
		return r
	}
	open := seq.Filter(l.outcomes(r.Evidence.Reset), func(o outcome) bool { return !o.cleared() })
	failed := seq.Filter(open, func(o outcome) bool { return o.status == api.CheckFail })
	fail := func(o outcome) api.Report {
		return verdict(api.Fail, cmp.Or(o.result.reason, o.check.reason), cmp.Or(o.message, o.evidence))
	}
	switch voiding, void := seq.First(failed, func(o outcome) bool { return o.voids }); {
	case len(l.unjudged()) > 0:
		return finding.Stopped(r, []api.Finding{outdatedWorker(l.unjudged())})
	case void:
		return fail(voiding)
	case !l.Decided():
		return verdict(api.Error, api.EvidenceUnavailable, "the stages were not followed to their end")
	case len(failed) > 0:
		return fail(failed[0])
	case len(open) > 0:
		o, givenUp := seq.First(open, func(o outcome) bool { return l.Stages[o.name].closed() }) // the others only waited for it
		if !givenUp {
			o = open[0]
		}
		return verdict(api.Error, cmp.Or(o.result.reason, api.EvidenceUnavailable), cmp.Or(o.evidence, "nothing proves "+string(o.name)))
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
	took, slow := max(r.PostReboot.ElapsedSeconds, l.elapsed(l.Stages[api.PeersConnected].Since.At)), l.Baseline.Timeouts.SlowAfter
	if slow > 0 && took > time.Duration(slow).Seconds() {
		r.Warnings = append(r.Warnings, api.Warning{Code: api.WarnSlow, Message: fmt.Sprintf("the recovery took %s; slow_after is %s", seconds(took), slow)})
	}
}

func seconds(s float64) time.Duration {
	return time.Duration(s * float64(time.Second)).Round(100 * time.Millisecond)
}
