package live

import (
	"slices"

	"github.com/rejoin/rejoin/internal/render/term"
	"github.com/rejoin/rejoin/internal/render/view"
)

// A frame is a view that can do with fewer rows than it has.
type frame struct {
	title term.Screen
	rows  []row
	noun  string // if set, the rows that find no room are counted by it
}

// A row gives way to those of a higher rank when room is short.
type row struct {
	line term.Line
	rank int
}

const (
	rankFiller = iota
	rankPending
	rankDone
	rankDetail
	rankActive
)

// fitted is f in at most height lines, of which the last is the notice, if any.
func (f frame) fitted(height int, notice string) term.Screen {
	var foot term.Screen
	foot.Add(term.Yellow.Of(view.Prefixed("! ", notice)))
	if height -= len(foot); height < 0 {
		return nil
	}
	room, rows := max(height-len(f.title), 0), slices.Clone(f.rows)
	counted := len(rows) > room && f.noun != ""
	if counted {
		room = max(room-1, 0)
	}
	for rank := rankFiller; len(rows) > room; rank++ {
		for i := len(rows) - 1; i >= 0 && len(rows) > room; i-- {
			if rows[i].rank == rank {
				rows = slices.Delete(rows, i, i+1)
			}
		}
	}
	s := slices.Clone(f.title)
	for _, r := range rows {
		s.Add(r.line.Indent(2))
	}
	if counted {
		s.Add(term.Dim.Of("and " + view.Plural(len(f.rows)-len(rows), "more "+f.noun)).Indent(2))
	}
	return append(s[:min(len(s), height)], foot...)
}
