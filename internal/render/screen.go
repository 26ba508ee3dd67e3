package render

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// tone is the parameter of a terminal's "select graphic rendition" sequence.
type tone string

const (
	plain  tone = ""
	bold   tone = "1"
	dim    tone = "2"
	red    tone = "31"
	green  tone = "32"
	yellow tone = "33"
	cyan   tone = "36"
)

func (s state) tone() tone {
	switch s {
	case passed:
		return green
	case failed:
		return red
	case waiting:
		return cyan
	case skipped, excluded, notRun, notReached:
		return dim
	default:
		return yellow
	}
}

// A line is text in tones. It can only be made by [tone.of], which cleans the
// text, so nothing reaches a terminal raw.
type line []span

type span struct {
	text string
	tone tone
}

func (t tone) of(text string) line {
	if text == "" {
		return nil
	}
	return line{{Clean(text), t}}
}

// strong is t in bold.
func (t tone) strong() tone { return bold + ";" + t }

// marked is text behind the mark of s.
func (s state) marked(text string) line { return words(s.tone().of(s.Mark()), plain.of(text)) }

func spaces(n int) line { return plain.of(strings.Repeat(" ", max(n, 0))) }

// words joins the parts that are not empty with a space, and columns with two.
func words(parts ...line) line   { return joinLines(1, parts) }
func columns(parts ...line) line { return joinLines(2, parts) }

func joinLines(gap int, parts []line) (l line) {
	for _, part := range parts {
		if len(l) > 0 && len(part) > 0 {
			l = append(l, spaces(gap)...)
		}
		l = append(l, part...)
	}
	return l
}

func (l line) indent(n int) line { return slices.Concat(spaces(n), l) }

func (l line) width() (cells int) {
	for _, s := range l {
		for _, r := range s.text {
			cells += runeWidth(r)
		}
	}
	return cells
}

// runeWidth errs on the wide side, since a line that wraps breaks a redraw.
func runeWidth(r rune) int {
	if r <= unicode.MaxLatin1 {
		return 1
	}
	const emojiPresentation, firstEmoji = 0xfe0f, 0x1f000
	switch kind := width.LookupRune(r).Kind(); {
	case kind == width.EastAsianWide, kind == width.EastAsianFullwidth, r >= firstEmoji:
		return 2
	case r != emojiPresentation && unicode.In(r, unicode.Mn, unicode.Me):
		return 0
	default:
		return 1
	}
}

// cut shortens l to at most the given number of cells.
func (l line) cut(cells int) line {
	if l.width() <= cells {
		return l
	}
	if cells < 1 {
		return nil
	}
	for i, s := range l {
		for at, r := range s.text {
			if cells -= runeWidth(r); cells < 1 {
				return append(l[:i:i], span{s.text[:at] + "…", s.tone})
			}
		}
	}
	return nil
}

func (l line) render(color bool) string {
	var out strings.Builder
	for _, s := range l {
		if color && s.tone != plain {
			out.WriteString("\x1b[" + string(s.tone) + "m" + s.text + "\x1b[0m")
		} else {
			out.WriteString(s.text)
		}
	}
	return strings.TrimRight(out.String(), " ")
}

// A screen is lines for a terminal.
type screen []line

// add appends the lines that are not empty.
func (s *screen) add(lines ...line) {
	for _, l := range lines {
		if len(l) > 0 {
			*s = append(*s, l)
		}
	}
}

// paragraph appends body after a blank line, if there is a body.
func (s *screen) paragraph(body screen) {
	if len(body) > 0 {
		*s = append(append(*s, nil), body...)
	}
}

// section appends body under a title, if there is a body.
func (s *screen) section(title string, body screen) {
	if len(body) > 0 {
		s.paragraph(append(screen{bold.of(title)}, body.indent(2)...))
	}
}

func (s screen) indent(n int) screen { return each(s, func(l line) line { return l.indent(n) }) }

func (s screen) render(color bool) string {
	var out strings.Builder
	for _, l := range s {
		out.WriteString(l.render(color) + "\n")
	}
	return out.String()
}

// table lines up rows. The columns listed in numeric are flush right, and one
// that is empty in every row takes no room.
func table(rows [][]line, numeric ...int) screen {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], cell.width())
		}
	}
	return each(rows, func(row []line) line {
		cells := make([]line, len(row))
		for i, cell := range row {
			padding := spaces(widths[i] - cell.width())
			if slices.Contains(numeric, i) {
				cells[i] = slices.Concat(padding, cell)
			} else {
				cells[i] = slices.Concat(cell, padding)
			}
		}
		for len(cells) > 0 && len(row[len(cells)-1]) == 0 {
			cells = cells[:len(cells)-1]
		}
		if last := len(cells) - 1; last >= 0 && !slices.Contains(numeric, last) {
			cells[last] = row[last] // padding at the end would count when a line is cut
		}
		return columns(cells...)
	})
}

func heading(titles ...string) []line { return each(titles, dim.of) }
