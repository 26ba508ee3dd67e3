package campaign

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/fleet"
)

// A count is some trays added up.
type count struct {
	api.Summary
	// gaps are the trays that keep the others from being a pass.
	gaps     int
	firstGap api.Tray
	// lapsed are the passes among the gaps, and carried the verdicts of earlier runs.
	lapsed, carried int
	// shortfall says so if a rack lacks trays.
	shortfall string
}

// gap reports whether a tray keeps a campaign from being a pass.
func gap(t api.Tray) bool { return t.Verdict != api.Pass && !excused(t) || t.Lapsed.Reason != "" }

func (c *count) add(rack api.RackResult) {
	for _, t := range rack.Trays {
		*c.column(t)++
		if isCarried(t) {
			c.carried++
		}
		if !gap(t) {
			continue
		}
		if c.gaps++; c.gaps == 1 || t.Verdict == api.Fail && c.Fail == 1 {
			c.firstGap = t
		}
		if t.Verdict == api.Pass {
			c.lapsed++
		}
	}
	if rack.Missing > 0 {
		c.shortfall = cmp.Or(c.shortfall, fleet.Extent(rack))
	}
}

func (c *count) column(t api.Tray) *int {
	switch {
	case t.State == api.TrayExcluded:
		return &c.Excluded
	case t.State != api.TrayDone:
		return &c.NotRun
	case t.Verdict == api.Pass:
		return &c.Pass
	case t.Verdict == api.Fail:
		return &c.Fail
	case t.Verdict == api.Blocked:
		return &c.Blocked
	case t.Verdict == api.Skipped:
		return &c.Skipped
	default:
		return &c.Error
	}
}

func (c count) verdict() api.Verdict {
	switch {
	case c.Fail > 0:
		return api.Fail
	case c.Pass > 0 && c.gaps == 0 && c.shortfall == "":
		return api.Pass
	default:
		return api.Incomplete
	}
}

func (c count) message() string {
	if c.Pass+c.gaps == 0 {
		return "no tray was left to test"
	}
	text := fmt.Sprintf("%d of %d passed", c.Pass, c.Pass+c.gaps-c.lapsed)
	if c.carried > 0 {
		text += fmt.Sprintf(" (%d carried over)", c.carried)
	}
	if t := c.firstGap; t.Verdict == api.Pass {
		text += fmt.Sprintf("; %s: %s", t.Node, t.Lapsed.Message)
	} else if c.gaps > 0 {
		how := cmp.Or(string(t.Verdict), strings.ReplaceAll(string(t.State), "_", " "))
		text += strings.TrimSuffix(fmt.Sprintf("; %s: %s, %s", t.Node, how, t.Finding.Reason), ", ")
	}
	if c.gaps > 1 {
		text += fmt.Sprintf("; and %d more", c.gaps-1)
	}
	return strings.TrimSuffix(text+"; "+c.shortfall, "; ")
}

// Tally gives a result its summary, verdict and message. It is the only
// place where trays add up to a verdict.
func Tally(result api.CampaignResult) api.CampaignResult {
	var c count
	for _, rack := range result.Racks {
		c.add(rack)
	}
	result.Summary, result.Verdict, result.Message = c.Summary, c.verdict(), c.message()
	if result.Sample > 0 {
		result.Message = fmt.Sprintf("a sample of %d a rack: %s", result.Sample, result.Message)
	}
	switch halt := result.Halt; {
	case result.Running:
		result.Verdict, result.Message = api.Error, strings.TrimSuffix("the campaign has not finished; "+halt.Message, "; ")
	case len(result.Racks) == 0 && halt.Reason != "":
		result.Verdict, result.Message = halt.Reason.Verdict(), strings.TrimSuffix(halt.Message+"; "+halt.Fix, "; ")
	case result.Verdict == api.Pass:
		result.Halt = api.Finding{} // it came too late to matter
	case halt.Reason != "":
		result.Message = halt.Message + "; " + result.Message
	}
	result.Success = result.Verdict == api.Pass
	return result
}
