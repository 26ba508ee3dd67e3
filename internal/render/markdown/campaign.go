package markdown

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/render/view"
	"github.com/rejoin/rejoin/internal/seq"
)

// listBytes keeps a workflow's details within Temporal's limit.
const listBytes = 16_000

// Campaign has each rack, and under it its trays: those that stand alike on one
// line. Unless it is current, it lacks all but bad news of the racks at work.
func Campaign(result api.CampaignResult, current bool) string {
	var lag string
	if result.Running && !current {
		lag = "A campaign of this size hears of passes when their rack ends. Each rack's own workflow is current."
	}
	return view.Join("\n\n", head(result, ""), lag, list(result, result.Racks, "racks", func(rack api.RackResult) string {
		passed := len(seq.Filter(rack.Trays, func(t api.Tray) bool { return t.Verdict == api.Pass }))
		item := fmt.Sprintf("- %s: **%d of %d** passed. %s", clipped(rack.Name), passed, len(rack.Trays), clipped(rack.Message))
		behind := !current && rack.Running
		for _, alike := range seq.Group(rack.Trays, func(t api.Tray) string { return standing(t) + string(t.Finding.Reason) }) {
			if !behind || alike[0].State != api.TrayPlanned {
				item += "\n    " + trays(alike...)
			}
		}
		return item
	}))
}

// Rack has a line for each tray. PausedBy names its campaign, if that is paused.
func Rack(result api.CampaignResult, pausedBy string) string {
	rack := seq.Head(result.Racks)
	return view.Join("\n\n", head(result, pausedBy), clipped(rack.Message), list(result, rack.Trays, "trays", func(t api.Tray) string { return trays(t) }))
}

func head(result api.CampaignResult, pausedBy string) string {
	switch {
	case result.Paused:
		return "**paused** until the signal `resume`" + view.Prefixed(" to its campaign, ", clipped(pausedBy))
	case result.Running:
		return fmt.Sprintf("**running** %d passed, %d failed, %d to go", result.Summary.Pass, result.Summary.Fail, result.Summary.NotRun)
	}
	return fmt.Sprintf("**%s** %s", result.Verdict, Escape(phrase.ClipTo(result.Message, 1000)))
}

func list[T any](result api.CampaignResult, all []T, noun string, item func(T) string) string {
	var text strings.Builder
	for i, one := range all {
		next := item(one) + "\n"
		if text.Len()+len(next) > listBytes {
			fmt.Fprintf(&text, "- and %d more %s. To see them all: %s", len(all)-i, noun, Escape(phrase.Command("status", result.RunID)))
			break
		}
		text.WriteString(next)
	}
	return text.String()
}

// trays is the item of some trays that stand alike, with the first one's message.
func trays(alike ...api.Tray) string {
	message := phrase.Cause(alike[0].Finding.Message)
	names := view.Nodes(seq.Map(alike, func(t api.Tray) string { return t.Node }))
	return fmt.Sprintf("- %s: **%s** %s", Escape(names), Escape(standing(alike[0])), clipped(message))
}

func standing(t api.Tray) string {
	word := cmp.Or(string(t.Verdict), strings.ReplaceAll(string(t.State), "_", " "))
	switch {
	case t.Down:
		word += ", not back"
	case t.Lapsed.Reason != "":
		word += ", which no longer holds"
	}
	return word
}

func clipped(text string) string { return Escape(phrase.ClipTo(text, 160)) }
