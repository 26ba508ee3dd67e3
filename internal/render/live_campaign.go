package render

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
)

func campaignView(c api.Campaign, now time.Time) func(rows int) screen {
	racks, total := racksOf(c), trayCounts(traysOf(c))
	head := screen{campaignTitle(c, racks, now), words(plain.of(plural(total.total(), "tray")+":"), countLegend(total))}
	rows := table(each(racks, func(k rack) []line { return rackRow(k, now) }), 2)
	lines := make([]ranked, len(racks))
	for i, k := range racks {
		lines[i] = ranked{rows[i].indent(2), rackRank(k)}
	}
	return func(height int) screen {
		room := height - len(head)
		if len(lines) <= room {
			return slices.Concat(head, keep(lines, room))
		}
		shown := keep(lines, room-1)
		return slices.Concat(head, shown, screen{dim.of("and " + plural(len(lines)-len(shown), "more rack")).indent(2)})
	}
}

func campaignTitle(c api.Campaign, racks []rack, now time.Time) line {
	title := bold.of(c.RunID)
	if !c.StartedAt.IsZero() {
		title = columns(title, plain.of(rough(now.Sub(c.StartedAt.Time))))
	}
	if c.Paused {
		return columns(yellow.strong().of("PAUSED"), title, dim.of("no further tray starts until `rejoin resume`"))
	}
	if left := timeLeft(c, racks, now); left > 0 {
		return columns(title, plain.of("about "+rough(left)+" left"))
	}
	return title
}

// countLegend counts the trays, and explains their marks on the way.
func countLegend(n counts) (l line) {
	for _, s := range trayStates {
		if n[s] > 0 {
			l = columns(l, s.marked(fmt.Sprintf("%d %s", n[s], s)))
		}
	}
	return l
}

func rackRow(k rack, now time.Time) []line {
	due := len(k.Trays) - k.Counts[excluded]
	progress := fmt.Sprintf("%d/%d", due-k.Counts[waiting]-k.Counts[notRun], due)
	row := []line{plain.of(k.Name), trayCells(k.Trays), dim.of(progress)}
	if i := slices.IndexFunc(k.Trays, func(t tray) bool { return t.State == waiting }); i >= 0 {
		return append(row, trayProgress(*k.Trays[i].Report, now))
	}
	if k.Counts[notRun] > 0 {
		return append(row, dim.of(k.Message))
	}
	return append(row, k.State.tone().of(string(k.State)))
}

func trayProgress(r api.Report, now time.Time) line {
	step, found := currentStep(r)
	if !found {
		return plain.of(r.NodeID)
	}
	wait := rough(stepTime(step, now)) + labelled("/", limit(step.TimeoutSeconds))
	d, _ := diagnosisOf(r, step)
	return columns(words(plain.of(r.NodeID), plain.of(wait), cyan.of(step.Name)), dim.of(cmp.Or(d.Message, step.Detail)))
}

// rackRank puts trouble before work, and work before what is over or yet to come.
func rackRank(k rack) int {
	switch {
	case k.Counts[failed]+k.Counts[errored] > 0:
		return rankActive
	case k.Counts[waiting] > 0:
		return rankDetail
	case k.Counts[blocked] > 0:
		return rankDone
	case k.Counts[notRun] > 0:
		return rankPending
	default:
		return rankFiller
	}
}

// timeLeft supposes that every tray to come takes as long as the finished ones
// did on average, and that as many racks run side by side as do now. It is 0
// until a rebooted tray has finished.
func timeLeft(c api.Campaign, racks []rack, now time.Time) time.Duration {
	perTray := meanTrayTime(c.Nodes)
	var longest, sum, active time.Duration
	for _, k := range racks {
		left := rackTimeLeft(k, c.NodesDown, perTray, now)
		longest, sum = max(longest, left), sum+left
		if k.Counts[waiting] > 0 {
			active++
		}
	}
	if active == 0 {
		return longest
	}
	return max(longest, sum/active)
}

func rackTimeLeft(k rack, down []string, perTray time.Duration, now time.Time) (left time.Duration) {
	for _, t := range k.Trays {
		switch {
		case t.State == waiting:
			left += max(perTray-took(t.Report.StartedAt, api.At(now)), 0)
		case t.State == notRun:
			left += perTray
		case slices.Contains(down, t.Name):
			return 0 // a tray that stays down stops its rack
		}
	}
	return left
}

func meanTrayTime(reports []api.Report) time.Duration {
	var sum, n time.Duration
	for _, r := range reports {
		if d := took(r.StartedAt, r.FinishedAt); d > 0 && !r.Running() && !r.RebootRequestedAt.IsZero() {
			sum, n = sum+d, n+1
		}
	}
	return sum / max(n, 1)
}
