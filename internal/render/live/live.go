// Package live follows a run while it goes on. In a terminal it redraws one
// view in place; anywhere else it prints a timestamped line for each change.
package live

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
	"github.com/rejoin/rejoin/internal/render/term"
	"github.com/rejoin/rejoin/internal/render/view"
)

// Display shows progress, and is safe for concurrent use. Progress is a
// courtesy, so a write that fails is ignored, except by [Display.Write].
type Display struct {
	w     io.Writer
	size  func() (cols, rows int) // nil where w is not a terminal
	color bool

	mu      sync.Mutex
	frame   frame // the latest
	frameAt func(now time.Time) frame
	notice  string
	drawn   term.Screen // what the terminal shows, just above the cursor
	partial []byte      // a log line whose end has not come yet
	journal journal
	closed  bool
}

// New returns a display that writes to w. The function size measures the
// terminal, and is nil if w is none. NO_COLOR and TERM=dumb are honoured.
func New(w io.Writer, size func() (cols, rows int)) *Display {
	if os.Getenv("TERM") == "dumb" {
		size = nil
	}
	return &Display{w: w, size: size, color: os.Getenv("NO_COLOR") == "", journal: journal{said: map[topic]string{}}}
}

// Run shows the steps of a run on one node as they stand at now.
func (d *Display) Run(r api.Report, now time.Time) {
	d.update(now, func() { d.journal.run(r) }, func() { d.frameAt = func(now time.Time) frame { return runFrame(r, now) } })
}

// Campaign shows the racks of a campaign as they stand at now.
func (d *Display) Campaign(report api.Campaign, now time.Time) {
	c := view.OfCampaign(report)
	d.update(now, func() { d.journal.campaign(c) }, func() { d.frameAt = func(now time.Time) frame { return campaignFrame(c, now) } })
}

// Tick moves the times on, in what was shown last.
func (d *Display) Tick(now time.Time) { d.update(now, func() {}, func() {}) }

// Notice sets a standing line, such as "no worker is polling". The empty text
// clears it.
func (d *Display) Notice(text string) {
	d.update(time.Now(), func() { d.journal.notice(text) }, func() { d.notice = text })
}

func (d *Display) update(now time.Time, inPipe, inTerminal func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.closed:
	case d.size == nil:
		d.journal.now = now
		inPipe()
		d.journal.flush(d.w)
	default:
		if inTerminal(); d.frameAt != nil {
			d.frame = d.frameAt(now)
		}
		_ = d.redraw(nil)
	}
}

// Write passes log lines through, above the view.
func (d *Display) Write(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed || d.size == nil {
		return d.w.Write(p)
	}
	logs := append(d.partial, p...)
	whole := bytes.LastIndexByte(logs, '\n') + 1
	d.partial = logs[whole:]
	return len(p), d.redraw(logs[:whole])
}

// Close erases the view. From then on only [Display.Write] has an effect.
func (d *Display) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.closed && d.size != nil {
		d.frame, d.notice = frame{}, ""
		if len(d.partial) > 0 {
			d.partial = append(d.partial, '\n')
		}
		_ = d.redraw(d.partial)
	}
	d.closed = true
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
func (d *Display) redraw(logs []byte) error {
	cols, rows := d.size()
	if cols <= 0 || rows <= 0 {
		cols, rows = 80, 24 // a terminal that does not know its size
	}
	// The last row is the cursor's, and some terminals wrap on reaching the last column.
	next := d.frame.fitted(rows-1, d.notice)
	for i, l := range next {
		next[i] = l.Cut(cols - 1)
	}
	if len(logs) == 0 && slices.Equal(next, d.drawn) {
		return nil
	}
	out, up := "", 0
	for _, l := range d.drawn {
		up += max(1, (l.Width()+cols-1)/cols) // a terminal wraps its lines on being narrowed
	}
	if up > 0 {
		out = fmt.Sprintf("\r\x1b[%dA", up)
	}
	if len(logs) > 0 {
		out += eraseBelow + string(logs)
	}
	d.drawn = next
	_, err := io.WriteString(d.w, out+strings.ReplaceAll(next.Render(d.color), "\n", eraseLine+"\n")+eraseBelow)
	return err
}
