// Package tally adds up a campaign: its verdict, its statistics and its report.
//
// It reads no clock, file or network. A tray that was not tested never counts
// as passed, and every selected node is counted exactly once.
package tally

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rejoin/rejoin/api"
)

// A count is some trays added up.
type count struct {
	api.Summary
	// gaps are the trays that keep the others from being a pass.
	gaps     int
	firstGap api.Tray
}

func (c *count) add(trays ...api.Tray) {
	for _, t := range trays {
		*c.column(t)++
		if t.Verdict != api.Pass && !Excused(t) {
			if c.gaps++; c.gaps == 1 || t.Verdict == api.Fail && c.Fail == 1 {
				c.firstGap = t
			}
		}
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

// Excused reports whether a campaign can pass without this tray.
func Excused(t api.Tray) bool {
	return t.State == api.TrayExcluded && slices.Contains([]api.Reason{api.ExcludedByName, api.NotSampled, api.NotNVLink}, t.Finding.Reason)
}

// Setback reports whether a tray counts towards a campaign's limit on failures.
func Setback(t api.Tray) bool { return t.Verdict == api.Fail || t.Down }

func (c count) verdict() api.Verdict {
	switch {
	case c.Fail > 0:
		return api.Fail
	case c.Pass > 0 && c.gaps == 0:
		return api.Pass
	default:
		return api.Incomplete
	}
}

func (c count) message() string {
	if c.Pass+c.gaps == 0 {
		return "no tray was left to test"
	}
	text := fmt.Sprintf("%d of %d passed", c.Pass, c.Pass+c.gaps)
	if t := c.firstGap; c.gaps > 0 {
		how := cmp.Or(string(t.Verdict), strings.ReplaceAll(string(t.State), "_", " "))
		text += strings.TrimSuffix(fmt.Sprintf("; %s: %s, %s", t.Node, how, t.Finding.Reason), ", ")
	}
	if c.gaps > 1 {
		text += fmt.Sprintf("; and %d more", c.gaps-1)
	}
	return text
}

// Judge gives a roll its summary, verdict and message.
func Judge(roll api.Roll) api.Roll {
	var c count
	for _, rack := range roll.Racks {
		c.add(rack.Trays...)
	}
	roll.Summary, roll.Verdict, roll.Message = c.Summary, c.verdict(), c.message()
	switch halt := roll.Halt; {
	case roll.Running:
		roll.Verdict, roll.Message = api.Error, strings.TrimSuffix("the campaign has not finished; "+halt.Message, "; ")
	case len(roll.Racks) == 0 && halt.Reason != "":
		roll.Verdict, roll.Message = halt.Reason.Verdict(), strings.TrimSuffix(halt.Message+"; "+halt.Fix, "; ")
	case roll.Verdict == api.Pass:
		roll.Halt = api.Finding{} // it came too late to matter
	case halt.Reason != "":
		roll.Message = halt.Message + "; " + roll.Message
	}
	roll.Success = roll.Verdict == api.Pass
	return roll
}

// LeaveOut gives up every tray that is still planned. One that was waiting
// for something when the time ran out keeps that as its reason.
func LeaveOut(trays []api.Tray, why api.Finding) {
	for i := range trays {
		t := &trays[i]
		if t.State != api.TrayPlanned {
			continue
		}
		if t.State = api.TrayNotRun; why.Reason == api.Expired && t.Finding.Reason != "" {
			t.Finding.Message += "; " + why.Message
		} else {
			t.Finding = why
		}
	}
}
