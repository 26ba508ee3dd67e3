package inventory

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

const (
	separators  = ",;\t|"
	headerLines = 100      // how far down the header may be
	headerBytes = 16 << 10 // and how long
)

// A header is the line of a table that names its columns.
type header struct {
	index     int // among the file's lines
	separator rune
	names     []string
	layout    layout
	fault     error
}

func (b *builder) readTable(text string) error {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	h, ok := inventoryForm.findHeader(text)
	switch {
	case !ok:
		return errors.New("has no header row with a node column; start it with node,bmc,rack, separated by commas, semicolons or tabs")
	case h.fault != nil:
		return fmt.Errorf("line %d: column %w", h.index+1, h.fault)
	}
	b.note(h.layout, h.names)

	rows := newRowReader(text, h)
	for {
		line, cells, err := rows.next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case slices.ContainsFunc(cells[min(len(cells), len(h.names)):], func(c string) bool { return tidy(c) != "" }):
			return fmt.Errorf("line %d has more cells than the header on line %d; put a cell that holds %q in double quotes", line, h.index+1, h.separator)
		}
		r := h.layout.row(line, cells)
		if h.isFiller(r) {
			continue
		}
		if l, _ := inventoryForm.layout(cells); l.has(colNode) && l.has(colBMC) {
			return fmt.Errorf("line %d is a second header, unlike the one on line %d; give all rows the same columns", line, h.index+1)
		}
		if err := b.add(r); err != nil {
			return err
		}
	}
}

// findHeader tries each separator on each of the first lines. A title may
// well say "Nodes", so the line that looks most like a header wins.
func (f form) findHeader(text string) (best header, found bool) {
	index, bestScore := 0, 0
	for line := range strings.Lines(text) {
		for _, separator := range separators {
			if h, score := f.asHeader(line, separator); score > bestScore {
				h.index = index
				best, bestScore = h, score
			}
		}
		if index++; index == headerLines || bestScore > certainScore {
			break
		}
	}
	return best, bestScore > 0
}

// certainScore is passed by a line that has the two weightiest traits.
const certainScore = 0b11000

func (f form) asHeader(line string, separator rune) (h header, score int) {
	if len(line) > headerBytes {
		return h, 0
	}
	h = header{separator: separator, names: splitLine(line, separator)}
	if h.layout, h.fault = f.layout(h.names); !h.layout.has(colNode) {
		return h, 0
	}
	for _, trait := range []bool{ // weightiest first
		h.layout.has(f.subject),
		!strings.HasPrefix(strings.TrimSpace(line), "#"),
		len(h.layout) > 1,
		bare(h.names[h.layout[colNode]]) == colNode.String(),
		len(h.names) > 1,
	} {
		if score *= 2; trait {
			score++
		}
	}
	return h, 1 + score
}

var totalLabel = regexp.MustCompile(`(?i)^(grand |sub)?totals?:?$`)

// isFiller recognises rows that describe no node: blanks, a rack's caption,
// totals, and the header again where two exports were joined.
func (h header) isFiller(r row) bool {
	node, bmc := r.cells[colNode], r.cells[colBMC]
	if node == "" || totalLabel.MatchString(node) {
		return strings.Trim(bmc, "0123456789") == "" || totalLabel.MatchString(bmc)
	}
	return r.cells == h.layout.row(r.line, h.names).cells
}

func newCSV(text string, separator rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord = separator, -1
	r.TrimLeadingSpace = separator != '\t' // or it would swallow empty cells
	return r
}

// splitLine reads one line alone, forgiving stray quotes.
func splitLine(line string, separator rune) []string {
	r := newCSV(strings.TrimRight(line, " \n"), separator)
	r.LazyQuotes = true
	cells, _ := r.Read() // with lazy quotes, only a blank line fails
	return cells
}

// A rowReader yields the records below the header, with their line numbers.
type rowReader struct {
	csv    *csv.Reader
	text   string
	offset int    // lines above text
	record string // the last one, as it was written
}

func newRowReader(text string, h header) *rowReader {
	for range h.index + 1 {
		_, text, _ = strings.Cut(text, "\n")
	}
	var body strings.Builder
	for line := range strings.Lines(text) {
		if !h.isComment(line) {
			body.WriteString(strings.TrimRight(line, " \n"))
		}
		body.WriteByte('\n')
	}
	return &rowReader{csv: newCSV(body.String(), h.separator), text: body.String(), offset: h.index + 1}
}

// isComment reports whether a line is a Markdown fence or starts with #. The #
// may also be a cell's own: #REF!, a row's number in a column headed #, or a password's.
func (h header) isComment(line string) bool {
	if h.layout.has(colPassword) && h.layout[colPassword] == 0 {
		cells := splitLine(line, h.separator)
		if at := h.layout[colNode]; at < len(cells) && nodeName.MatchString(tidy(cells[at])) {
			return false
		}
	}
	first, _, _ := strings.Cut(strings.TrimLeft(line, " "), string(h.separator))
	first = strings.TrimSpace(first)
	numbered := h.names[0] == "#" && len(first) > 1 && strings.Trim(first[1:], "0123456789") == ""
	return strings.HasPrefix(first, "```") || (strings.HasPrefix(first, "#") && !numbered && !formulaError.MatchString(first))
}

// next is strict about quotes, because a lazy reader lets one that is never
// closed swallow the rows below it. Only a quote inside a plain cell, as in
// 19" rack, is forgiven.
func (r *rowReader) next() (line int, cells []string, err error) {
	start := r.csv.InputOffset()
	cells, err = r.csv.Read()
	r.record = r.text[start:r.csv.InputOffset()]
	bad, malformed := errors.AsType[*csv.ParseError](err)
	switch {
	case err == nil:
		line, _ = r.csv.FieldPos(0)
		return r.offset + line, cells, nil
	case !malformed:
		return 0, nil, err
	case errors.Is(bad.Err, csv.ErrBareQuote) && bad.StartLine == bad.Line:
		read := strings.TrimSuffix(r.text[:r.csv.InputOffset()], "\n")
		return r.offset + bad.Line, splitLine(read[strings.LastIndexByte(read, '\n')+1:], r.csv.Comma), nil
	}
	return 0, nil, fmt.Errorf(`line %d: a quoted cell does not end at its closing quote; close it, and write a quote inside it as ""`, r.offset+bad.StartLine)
}
