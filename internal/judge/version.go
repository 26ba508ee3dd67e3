package judge

import (
	"slices"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

// Test is the list of checks that one run is judged by. Its preflight fixes
// it, so that an upgrade in mid-run changes no rule.
//
// The list can only add to what its version demands. The zero Test is
// therefore version 1, whose runs carry no list.
type Test struct {
	Version int         `json:"version"`
	Checks  []api.Stage `json:"checks"`
}

// CurrentTest is the test for a run that begins now.
func CurrentTest() (t Test) {
	for _, c := range checks() {
		t.Version, t.Checks = max(t.Version, c.since), append(t.Checks, c.name)
	}
	return t
}

func (t Test) version() int { return max(t.Version, 1) }

// known lists the checks of the test that this build has.
func (t Test) known() []check {
	return slices.DeleteFunc(checks(), func(c check) bool { return c.since > t.version() && !slices.Contains(t.Checks, c.name) })
}

func (t Test) lists(name api.Stage) bool { return slices.Contains(t.names(), name) }

func (t Test) names() []api.Stage {
	return seq.AppendNew(seq.Map(t.known(), func(c check) api.Stage { return c.name }), t.Checks...)
}

// unknown lists the checks that this build cannot judge. A newer version may
// ask more of a check of the same name, so there that is all of them.
func (t Test) unknown() []api.Stage {
	own := CurrentTest()
	return seq.Filter(t.names(), func(name api.Stage) bool { return t.Version > own.Version || !slices.Contains(own.Checks, name) })
}

func outdatedWorker(names []api.Stage) api.Finding {
	return finding.New(api.EvidenceUnavailable, "upgrade every worker of the task queue, then start a new run",
		"a worker of this run is too old to judge %s", phrase.List(seq.Map(names, func(name api.Stage) string { return string(name) })))
}

// checks lists those that the run is asked to prove, and that this build has.
func (s Subject) checks() []check {
	return slices.DeleteFunc(s.Test.known(), func(c check) bool { return c.whyOff(s) != "" })
}

// conditions lists the checks that have to hold together after the confirmed reboot.
func (s Subject) conditions() []check {
	return slices.DeleteFunc(s.checks(), func(c check) bool { return c.holds == nil && !c.settles })
}

// Hopeless lists why rebooting the node could not end in a pass.
func (s Subject) Hopeless(in kube.Survey) (all []api.Finding) {
	if unknown := s.Test.unknown(); len(unknown) > 0 {
		all = append(all, outdatedWorker(unknown))
	}
	for _, c := range s.checks() {
		if c.requires != nil {
			all = append(all, c.requires(s, in)...)
		}
	}
	return all
}

// Checks lists what the run will have to prove.
func (s Subject) Checks() []api.CheckResult {
	return seq.Map(Ledger{Baseline: Baseline{Subject: s}}.outcomes(api.Reset{}), outcome.shown)
}

// Under holds a ledger to the test that its run began with. A worker that
// knows no lists drops the ledger's, and has followed version 1 alone.
func (l Ledger) Under(test Test) Ledger {
	followed := l.Baseline.Test
	for _, name := range test.names() {
		if test.version() > followed.version() || !slices.Contains(followed.names(), name) {
			l.Unjudged = seq.AppendNew(l.Unjudged, name)
		}
	}
	l.Baseline.Test = test
	return l
}
