package starter

import (
	"github.com/rejoin/rejoin/api"
)

// Result is a run's report: the one so far, or the last.
type Result struct {
	// Report is set for a run on one node.
	Report *api.Report
	// Campaign is set in its place for a run on racks.
	Campaign *api.Campaign
	// Window is set in its place for a maintenance window.
	Window *api.Window
	// Unserved is true if no worker answered, and the history was read instead.
	Unserved bool
}

// A gist is what every kind of report has.
type gist struct {
	running   bool
	verdict   api.Verdict
	reason    api.Reason
	startedAt api.Time
}

func (r Result) gist() gist {
	if w := r.Window; w != nil {
		return gist{w.Running(), w.Verdict, w.Reason, w.StartedAt}
	}
	if c := r.Campaign; c != nil {
		return gist{c.Running, c.Verdict, c.Reason, c.StartedAt}
	}
	return gist{r.Report.Running(), r.Report.Verdict, r.Report.Reason, r.Report.StartedAt}
}

// Running reports whether the run has yet to finish.
func (r Result) Running() bool { return r.gist().running }

// Verdict is the run's verdict, which is [api.Error] while it goes on.
func (r Result) Verdict() api.Verdict { return r.gist().verdict }

// Reason says why the run did not pass, or why a campaign ended early.
func (r Result) Reason() api.Reason { return r.gist().reason }

// StartedAt is when the run began.
func (r Result) StartedAt() api.Time { return r.gist().startedAt }
