package campaign

import (
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/seq"
)

// An update that keeps every tray from coming back must not take a tray of each
// rack down before the first timeout. So until the stages of some tray have
// held, a rack needs clearance for each reset, and only a few get it.

// Canary is what a rack, or its tray, tells a wary campaign.
type Canary struct {
	Rack string `json:"rack"`
	// Ticket asks for clearance. Without one, the rack gives back what it had.
	Ticket string `json:"ticket,omitempty"`
	// Down is true if it leaves a tray down, and Held if a tray's stages have held.
	Down bool `json:"down,omitempty"`
	Held bool `json:"held,omitempty"`
}

// Heed takes in word of a canary, and clears the racks that have waited longest.
func (f *Fleet) Heed(c Canary, now time.Time) (notices []Notice) {
	if !f.Orders.Wary {
		return nil
	}
	f.asking = slices.DeleteFunc(f.asking, func(asked Canary) bool { return asked.Rack == c.Rack })
	if c.Ticket != "" {
		f.asking = append(f.asking, c)
	} else if c.Down {
		f.stranded = seq.AppendNew(f.stranded, c.Rack)
	}
	room := max(0, f.Plan.Canary-len(f.stranded))
	cleared := seq.Map(f.asking[:min(room, len(f.asking))], func(asked Canary) string { return asked.Ticket })
	switch {
	case c.Held:
		f.Orders.Wary, f.Orders.Cleared = false, nil
		f.reissue(now)
	case room == 0:
		return f.halt(finding.New(api.TooManyFailed, "", "the campaign halted, since no tray has recovered and its canaries, %d, are all down", f.Plan.Canary), now)
	case !slices.Equal(cleared, f.Orders.Cleared):
		f.Orders.Cleared = cleared
		f.reissue(now)
	}
	return nil
}

// Cleared reports whether a rack with this ticket may reset a tray.
func (r *Rack) Cleared(ticket string) bool {
	return !r.Orders.Wary || slices.Contains(r.Orders.Cleared, ticket)
}

// Parting is the word with which a rack gives back its clearance.
func Parting(rack string, trays []api.Tray) Canary {
	own := seq.Filter(trays, func(t api.Tray) bool { return t.Rebooted })
	return Canary{
		Rack: rack, Down: slices.ContainsFunc(own, func(t api.Tray) bool { return t.Down && t.Finding.Reason != api.Cancelled }),
		Held: slices.ContainsFunc(own, func(t api.Tray) bool { return t.Verdict == api.Pass }),
	}
}
