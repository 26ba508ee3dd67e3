package live

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/render/term"
	"github.com/rejoin/rejoin/internal/render/view"
	"github.com/rejoin/rejoin/internal/seq"
)

const untilResumed = "no further tray starts until it is resumed"

func campaignFrame(c view.Campaign, now time.Time) frame {
	title := term.Columns(term.Bold.Of(c.RunID), age(c.StartedAt, now))
	if c.Paused {
		title = term.Columns(term.Headline(view.Blocked, "PAUSED"), title, term.Dim.Of(untilResumed))
	} else {
		title = term.Columns(title, term.Plain.Of(timeLeft(c, now)))
	}
	counts := seq.Map(c.Counts.States(), func(s view.State) term.Line { return term.Marked(s, fmt.Sprint(c.Counts[s], " ", s)) })
	f := frame{title: term.Screen{title, term.Words(term.Plain.Of(view.Plural(len(c.Trays), "tray")+":"), term.Columns(counts...))}, noun: "rack"}
	for i, line := range term.Table(seq.Map(c.Racks, func(k view.Rack) []term.Line { return rackCells(k, now) }), 2) {
		f.rows = append(f.rows, row{line, rackRank(c.Racks[i].Counts)})
	}
	return f
}

func rackCells(k view.Rack, now time.Time) []term.Line {
	status := term.ToneOf(k.State).Of(string(k.State))
	if i := slices.IndexFunc(k.Trays, func(t view.Run) bool { return t.State == view.Running }); i >= 0 {
		status = trayStatus(k.Trays[i].Report, now)
	} else if k.Counts[view.NotRun] > 0 {
		status = term.Dim.Of(k.Message)
	}
	done, due := k.Counts.Progress()
	return []term.Line{term.Plain.Of(k.Name), term.Marks(k.Trays), term.Dim.Of(fmt.Sprintf("%d/%d", done, due)), status}
}

func trayStatus(r api.Report, now time.Time) term.Line {
	step := currentStep(r)
	if step.Name == "" {
		return term.Plain.Of(r.NodeID)
	}
	wait := r.NodeID + " " + view.Join("/", view.Rough(stepTime(step, now)), view.Limit(step.TimeoutSeconds))
	return term.Columns(term.Words(term.Plain.Of(wait), term.Cyan.Of(step.Name)), term.Dim.Of(cmp.Or(diagnosisOf(r, step).Message, step.Detail)))
}

// rackRank puts trouble before work, and work before what is over or yet to come.
func rackRank(n view.Counts) int {
	switch {
	case n[view.Failed]+n[view.Errored] > 0:
		return rankActive
	case n[view.Running] > 0:
		return rankDetail
	case n[view.Blocked] > 0:
		return rankDone
	case n[view.NotRun] > 0:
		return rankPending
	default:
		return rankFiller
	}
}

// timeLeft supposes that every tray to come takes as long as the finished ones
// did on average, and that as many racks run side by side as do now. It says
// nothing until a rebooted tray has finished.
func timeLeft(c view.Campaign, now time.Time) string {
	perTray := meanTrayTime(c.Nodes)
	var longest, sum, active time.Duration
	for _, k := range c.Racks {
		left := rackTimeLeft(k, c.NodesDown, perTray, now)
		longest, sum, active = max(longest, left), sum+left, active+time.Duration(min(k.Counts[view.Running], 1))
	}
	if active > 0 {
		longest = max(longest, sum/active)
	}
	if longest == 0 || !c.Running {
		return ""
	}
	return "about " + view.Rough(longest) + " left"
}

func rackTimeLeft(k view.Rack, down []string, perTray time.Duration, now time.Time) (left time.Duration) {
	for _, t := range k.Trays {
		if t.State.Is(view.Running, view.NotRun) {
			left += max(perTray-view.Took(t.StartedAt, api.At(now)), 0)
		} else if slices.Contains(down, t.NodeID) {
			return 0 // a tray that stays down stops its rack
		}
	}
	return left
}

func meanTrayTime(reports []api.Report) time.Duration {
	var sum, n time.Duration
	for _, r := range reports {
		if d := view.Took(r.StartedAt, r.FinishedAt); d > 0 && !r.Running() && !r.RebootRequestedAt.IsZero() {
			sum, n = sum+d, n+1
		}
	}
	return sum / max(n, 1)
}
