// Package term lays out coloured text for a terminal. Text gets in through
// [Tone.Of], which cleans it, so nothing reaches a terminal raw.
package term

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/rejoin/rejoin/internal/render/view"
	"github.com/rejoin/rejoin/internal/seq"
)

// Tone is the parameter of a terminal's "select graphic rendition" sequence.
type Tone string

// The tones.
const (
	Plain  Tone = ""
	Bold   Tone = "1"
	Dim    Tone = "2"
	Red    Tone = "31"
	Green  Tone = "32"
	Yellow Tone = "33"
	Cyan   Tone = "36"
)

// ToneOf is the colour of a state.
func ToneOf(s view.State) Tone {
	switch s {
	case view.Passed, view.Certified:
		return Green
	case view.Failed, view.HasFailed:
		return Red
	case view.Running:
		return Cyan
	case view.Skipped, view.Excluded, view.NotRun, view.NotReached, view.Off, view.NeverTested:
		return Dim
	default:
		return Yellow
	}
}

// A Line is clean text, with the sequences that colour it.
type Line string

// Of is text in the tone t.
func (t Tone) Of(text string) Line {
	if text == "" || t == Plain {
		return Line(view.Clean(text))
	}
	return Line("\x1b[" + string(t) + "m" + view.Clean(text) + "\x1b[0m")
}

// Each is a line, or a cell of a table, for each text.
func (t Tone) Each(texts ...string) []Line { return seq.Map(texts, t.Of) }

// Headline is a word in the colour of s, and bold.
func Headline(s view.State, word string) Line { return (Bold + ";" + ToneOf(s)).Of(word) }

// Marked is text behind the mark of s.
func Marked(s view.State, text string) Line { return Words(ToneOf(s).Of(s.Mark()), Plain.Of(text)) }

// Marks is a mark for each tray, up to twice those of an NVL72 rack.
func Marks(trays []view.Run) (l Line) {
	for _, t := range trays {
		l += ToneOf(t.State).Of(t.State.Mark())
	}
	return l.Cut(36)
}

// Words joins the parts that are not empty with a space.
func Words(parts ...Line) Line { return view.Join(" ", parts...) }

// Columns joins the parts that are not empty with two spaces.
func Columns(parts ...Line) Line { return view.Join("  ", parts...) }

// Indent moves l to the right.
func (l Line) Indent(n int) Line { return Line(strings.Repeat(" ", n)) + l }

// Width is the number of cells that l takes.
func (l Line) Width() int { return ansi.StringWidth(string(l)) }

// Cut shortens l to at most the given number of cells.
func (l Line) Cut(cells int) Line { return Line(ansi.Truncate(string(l), cells, "…")) }

// A Screen is lines for a terminal.
type Screen []Line

// Add appends the lines that are not empty.
func (s *Screen) Add(lines ...Line) {
	for _, l := range lines {
		if l != "" {
			*s = append(*s, l)
		}
	}
}

// Section appends a blank line, the title if there is one, and the body,
// indented. Without a body it does nothing.
func (s *Screen) Section(title string, body Screen) {
	if len(body) > 0 {
		*s = append(*s, "")
		s.Add(Bold.Of(title))
		s.Add(body.Indent(2)...)
	}
}

// Indent moves every line to the right.
func (s Screen) Indent(n int) Screen { return seq.Map(s, func(l Line) Line { return l.Indent(n) }) }

// Render is s as it is written out.
func (s Screen) Render(color bool) string {
	var out strings.Builder
	for _, l := range s {
		out.WriteString(strings.TrimRight(string(l), " ") + "\n")
	}
	if !color {
		return ansi.Strip(out.String())
	}
	return out.String()
}

// Table lines up rows. The columns listed in numeric are flush right, and one
// that is empty in every row takes no room.
func Table(rows [][]Line, numeric ...int) Screen {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], cell.Width())
		}
	}
	return seq.Map(rows, func(row []Line) (l Line) {
		for i, cell := range row {
			if padding := widths[i] - cell.Width(); slices.Contains(numeric, i) {
				l = Columns(l, cell.Indent(padding))
			} else {
				l = Columns(l, cell+Line("").Indent(padding))
			}
		}
		return Line(strings.TrimRight(string(l), " ")) // padding at the end would count when a line is cut
	})
}
