package campaign

import (
	"fmt"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/phrase"
)

// WithFate ends the message of a campaign that is over, and no pass, with how
// many trays it rebooted and whether they are back.
func WithFate(result api.CampaignResult) api.CampaignResult {
	if !result.Running && !result.Success {
		result.Message += "; " + fateOf(result.Racks...).String()
	}
	return result
}

// A fate is what became of some trays.
type fate struct {
	rebooted      int
	down, unknown []string
}

func fateOf(racks ...api.RackResult) (f fate) {
	for _, rack := range racks {
		for _, t := range rack.Trays {
			if t.Rebooted && !isCarried(t) {
				f.rebooted++
			}
			// A rack that could not clean up may not have read the reboot record either.
			unread := t.Verdict == api.Error && t.RunID != "" && !t.Rebooted && len(rack.Leftovers) > 0
			if t.Down {
				f.down = append(f.down, t.Node)
			} else if t.State == api.TrayRunning || unread {
				f.unknown = append(f.unknown, t.Node)
			}
		}
	}
	return f
}

func (f fate) String() string {
	text := fmt.Sprintf("%d trays were rebooted", f.rebooted)
	if f.rebooted < 2 {
		text = []string{"no tray was rebooted", "1 tray was rebooted"}[f.rebooted]
	}
	switch {
	case len(f.down) > 0:
		text += ", and " + f.notBack()
	case f.rebooted > 0:
		text += " and came back"
	}
	if len(f.unknown) > 0 {
		text += ", apart from " + phrase.List(f.unknown) + ", which may have been and may be down"
	}
	return text
}

func (f fate) notBack() string {
	if len(f.down) == 1 {
		return f.down[0] + " is not back"
	}
	return phrase.List(f.down) + " are not back"
}
