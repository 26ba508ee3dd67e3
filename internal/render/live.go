package render

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rejoin/rejoin/api"
)

// Live follows a run. In a terminal it redraws one view in place; anywhere else
// it prints a timestamped line for each change. It is safe for concurrent use.
//
// Progress is a courtesy, so a write that fails is ignored, except by
// [Live.Write].
type Live struct {
	w     io.Writer
	size  func() (cols, rows int) // nil where w is not a terminal
	color bool

	mu      sync.Mutex
	view    func(rows int) screen // the latest, fitted to a height
	notice  string
	drawn   screen // what the terminal shows, just above the cursor
	partial []byte // a log line whose end has not come yet
	journal journal
	closed  bool
}

// NewLive returns a view that writes to w. The function width gives the size of
// the terminal, and is nil if w is none. NO_COLOR and TERM=dumb are honoured.
func NewLive(w io.Writer, width func() (cols, rows int)) *Live {
	if os.Getenv("TERM") == "dumb" {
		width = nil
	}
	return &Live{w: w, size: width, color: os.Getenv("NO_COLOR") == "", journal: journal{said: map[topic]string{}}}
}

// Run shows the steps of a run on one node as they stand at now.
func (l *Live) Run(r api.Report, now time.Time) {
	l.update(func() { l.print(l.journal.run(r, now)) }, func() { l.view = runView(r, now) })
}

// Campaign shows the racks of a campaign as they stand at now.
func (l *Live) Campaign(c api.Campaign, now time.Time) {
	l.update(func() { l.print(l.journal.campaign(c, now)) }, func() { l.view = campaignView(c, now) })
}

// Notice sets a standing line, such as "no worker is polling". The empty text
// clears it.
func (l *Live) Notice(text string) {
	l.update(func() { l.print(l.journal.notice(text, time.Now())) }, func() { l.notice = text })
}

func (l *Live) update(inPipe, inTerminal func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.closed:
	case l.size == nil:
		inPipe()
	default:
		inTerminal()
		_ = l.redraw(nil)
	}
}

// Write passes log lines through, above the view.
func (l *Live) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || l.size == nil {
		return l.w.Write(p)
	}
	l.partial = append(l.partial, p...)
	whole := bytes.LastIndexByte(l.partial, '\n') + 1
	err := l.redraw(l.partial[:whole])
	l.partial = slices.Delete(l.partial, 0, whole)
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

// Close erases the view. From then on only [Live.Write] has an effect.
func (l *Live) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed && l.size != nil {
		l.view, l.notice = nil, ""
		if len(l.partial) > 0 {
			l.partial = append(l.partial, '\n')
		}
		_ = l.redraw(l.partial)
	}
	l.closed = true
}

func (l *Live) print(entries []entry) {
	for _, e := range entries {
		_, _ = fmt.Fprintln(l.w, e)
	}
}

const (
	eraseLine = "\x1b[K" // from the cursor to the end of the line
	// eraseBelow clears the screen from the cursor's row on. It steps aside
	// first: tmux takes an erase from the top left corner for a "clear", and
	// would copy the view into its scroll-back.
	eraseBelow = " \x1b[J\r"
)

// redraw replaces the view with logs and the current view, in one write that
// overwrites line by line, so that nothing flickers. It never hides the cursor,
// which a killed process could not bring back.
func (l *Live) redraw(logs []byte) error {
	cols, rows := l.size()
	if cols <= 0 || rows <= 0 {
		cols, rows = 80, 24 // a terminal that does not know its size
	}
	next := l.fitted(cols, rows)
	if len(logs) == 0 && slices.EqualFunc(next, l.drawn, slices.Equal) {
		return nil
	}
	var out strings.Builder
	if up := rowsTaken(l.drawn, cols); up > 0 {
		fmt.Fprintf(&out, "\r\x1b[%dA", up)
	}
	if len(logs) > 0 {
		out.WriteString(eraseBelow + string(logs))
	}
	for _, row := range next {
		out.WriteString(row.render(l.color) + eraseLine + "\n")
	}
	out.WriteString(eraseBelow)
	l.drawn = next
	_, err := io.WriteString(l.w, out.String())
	return err
}

// fitted leaves the last row to the cursor, and the last column empty, since
// some terminals wrap on reaching it.
func (l *Live) fitted(cols, rows int) screen {
	var notice, view screen
	notice.add(yellow.of(labelled("! ", l.notice)))
	if l.view != nil {
		view = l.view(rows - 1 - len(notice))
	}
	view = append(view[:max(min(len(view), rows-1-len(notice)), 0)], notice...)
	return each(view[:min(len(view), rows-1)], func(row line) line { return row.cut(cols - 1) })
}

// rowsTaken allows for a terminal that has wrapped s since, on being narrowed.
func rowsTaken(s screen, cols int) (rows int) {
	for _, row := range s {
		rows += max(1, (row.width()+cols-1)/cols)
	}
	return rows
}

// A ranked line gives way to those of a higher rank when rows are short.
type ranked struct {
	line line
	rank int
}

// keep returns the rows lines of the highest rank, in their order.
func keep(lines []ranked, rows int) (s screen) {
	order := make([]int, len(lines))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return lines[b].rank - lines[a].rank })
	order = order[:max(min(rows, len(order)), 0)]
	slices.Sort(order)
	return each(order, func(i int) line { return lines[i].line })
}
