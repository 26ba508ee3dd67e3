// Package finding says why a run stops: it makes findings, ranks them, and
// carries them as errors.
package finding

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/seq"
)

// New makes a finding from its reason, its fix and its message.
func New(reason api.Reason, fix, format string, args ...any) api.Finding {
	return api.Finding{Reason: reason, Message: fmt.Sprintf(format, args...), Fix: fix}
}

// One is [New] for a caller that returns a list.
func One(reason api.Reason, fix, format string, args ...any) []api.Finding {
	return []api.Finding{New(reason, fix, format, args...)}
}

// Unexpected is the finding for an error of no known kind. It names no cause
// but the error's own.
func Unexpected(err error) api.Finding {
	return api.Finding{Reason: api.EvidenceUnavailable, Message: err.Error(), Fix: "see the worker's log"}
}

// Lead picks the finding that gives a stopped run its reason. A reboot that
// has happened comes first; then a skip, since nothing else matters; then
// another run's lock, which explains whatever else looks wrong; then anything
// that blocks.
func Lead(findings []api.Finding) api.Finding {
	rank := func(f api.Finding) int {
		return slices.Index([]bool{
			f.Reason == api.AlreadyRebooted,
			f.Reason.Verdict() == api.Skipped,
			f.Reason == api.CliqueLocked,
			f.Reason.Verdict() == api.Blocked,
			true,
		}, true)
	}
	return slices.MinFunc(findings, func(a, b api.Finding) int { return cmp.Compare(rank(a), rank(b)) })
}

// Relevant drops all that a skip makes pointless.
func Relevant(findings []api.Finding) []api.Finding {
	if len(findings) > 0 && Lead(findings).Reason.Verdict() == api.Skipped {
		return []api.Finding{Lead(findings)}
	}
	return findings
}

// Sum is the lead, with the messages of all.
func Sum(findings []api.Finding) api.Finding {
	sum := Lead(findings)
	messages := []string{sum.Message}
	for _, f := range Relevant(findings) {
		messages = seq.AppendNew(messages, f.Message)
	}
	sum.Message = strings.Join(messages, "; ")
	return sum
}

// Stopped writes into a report that these findings ended the run.
func Stopped(r api.Report, findings []api.Finding) api.Report {
	sum := Sum(findings)
	r.Success, r.Verdict, r.Reason, r.Message, r.Findings = false, sum.Reason.Verdict(), sum.Reason, sum.Message, Relevant(findings)
	return r
}

// JudgedPlan gives a plan its findings and its verdict, which is a pass if there are none.
func JudgedPlan(p api.Plan, findings []api.Finding) api.Plan {
	if p.Findings, p.Verdict = findings, api.Pass; len(findings) > 0 {
		p.Verdict = Lead(findings).Reason.Verdict()
	}
	return p
}

// StoppedWindow writes into a window that these findings stop it.
func StoppedWindow(w api.Window, state api.WindowState, findings []api.Finding) api.Window {
	sum := Sum(findings)
	w.Findings = findings
	return w.In(state, sum.Reason, sum.Message)
}

type stop []api.Finding

func (s stop) Error() string { return Lead(s).Message }

// Stop is the error with which a step ends its run. It is never retried, and
// it is nil if there is no finding.
func Stop(findings ...api.Finding) error {
	if len(findings) == 0 {
		return nil
	}
	return stop(findings)
}

// Stopf is [Stop] with one new finding.
func Stopf(reason api.Reason, fix, format string, args ...any) error {
	return Stop(New(reason, fix, format, args...))
}

// Of returns what an error made by [Stop] carries, or else nil.
func Of(err error) []api.Finding {
	findings, _ := errors.AsType[stop](err)
	return findings
}

// Passing is an error that another try may not meet. If it lasts, the run
// stops with this finding.
type Passing api.Finding

func (p Passing) Error() string { return p.Message }
