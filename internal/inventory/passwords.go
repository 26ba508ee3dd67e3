package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/rejoin/rejoin/internal/config"
	"github.com/rejoin/rejoin/internal/textfile"
)

// Login is one row of a passwords file.
type Login struct {
	Username string        // may be empty
	Password config.Secret // not set while the cell is empty
	Line     int
}

// Passwords is a table of each node's BMC password. No error about it quotes a
// cell: under swapped headings, a node or a user name is a password too.
type Passwords struct {
	logins  []Login
	names   index
	columns []Column
}

var passwordsForm = newForm(colPassword, map[column][]string{
	colNode: headings[colNode], colUsername: headings[colUsername], colPassword: headings[colPassword],
})

// LoadPasswords reads a CSV file of at most 16 MiB.
func LoadPasswords(path string) (*Passwords, error) {
	p := &Passwords{names: newIndex()}
	text, err := textfile.Read(path, fileLimitMiB)
	if err == nil {
		err = p.read(text)
	}
	if err != nil {
		return nil, fmt.Errorf("bmc.passwords_file %s: %w", path, err)
	}
	return p, nil
}

// Lookup finds a node's row as [Inventory.Lookup] does.
func (p *Passwords) Lookup(node string) (Login, bool) {
	if i, ok := p.names.find(node); ok {
		return p.logins[i], true
	}
	return Login{}, false
}

// Logins returns every row, in file order.
func (p *Passwords) Logins() []Login { return slices.Clone(p.logins) }

// Columns says what became of each heading.
func (p *Passwords) Columns() []Column { return slices.Clone(p.columns) }

func (p *Passwords) read(text string) error {
	h, ok := passwordsForm.findHeader(text)
	switch {
	case !ok || !h.layout.has(colPassword):
		return errors.New("has no header row with a node and a password column; start it with node,password")
	case h.fault != nil:
		return fmt.Errorf("line %d: column %w", h.index+1, h.fault)
	}
	p.columns = h.layout.columns(h.names)
	for rows := newRowReader(text, h); ; {
		line, cells, err := rows.next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := p.add(h, line, cells, rows.record); err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
}

func (p *Passwords) add(h header, line int, cells []string, record string) error {
	r, password := h.layout.row(line, cells), ""
	if at := h.layout[colPassword]; at < len(cells) {
		password = unpadded(cells[at], record)
	}
	node := r.cells[colNode]
	switch again, _ := passwordsForm.layout(cells); {
	case node == "" && password == "", totalLabel.MatchString(node), r == h.layout.row(line, h.names):
		return nil
	case again.has(colNode) && again.has(colPassword):
		return fmt.Errorf("this is a second header, unlike the one on line %d; give all rows the same columns", h.index+1)
	case len(cells) > len(h.names): // even an empty one, since a password may end in a comma
		return fmt.Errorf("there are more cells than in the header on line %d; put a password that holds %q in double quotes, and end no row with one", h.index+1, h.separator)
	}
	if err := checkLogin(r, password); err != nil {
		return err
	}
	if i, taken := p.names.add(node); taken {
		return fmt.Errorf("its node is already on line %d; keep one row", p.logins[i].Line)
	}
	p.logins = append(p.logins, Login{r.cells[colUsername], config.NewSecret(password), line})
	return nil
}

// unpadded drops the spaces around a cell, unless its record has them in quotes.
func unpadded(cell, record string) string {
	if strings.TrimSpace(cell) != "" && strings.Contains(record, `"`+strings.ReplaceAll(cell, `"`, `""`)+`"`) {
		return cell
	}
	return strings.TrimFunc(cell, isPadding)
}

// spoiltPassword is what a spreadsheet makes of a long number, or of a text that starts with =, + or -.
var spoiltPassword = regexp.MustCompile(`^(\d[.,]\d+E\+\d+|#(N/A|NAME\?|(REF|VALUE|NUM|NULL|DIV/0|ERROR)!))$`)

func checkLogin(r row, password string) error {
	switch {
	case strings.ContainsFunc(password, func(r rune) bool { return !unicode.IsGraphic(r) }):
		return errors.New("password holds a line break, a tab or another invisible character; retype it")
	case spoiltPassword.MatchString(password):
		return errors.New("password was rewritten by a spreadsheet; format the column as text and enter it again")
	case strings.Contains(r.cells[colUsername], ":"):
		return errors.New("username holds a colon; give the user name alone")
	}
	return cmp.Or(r.checkText(), checkNames(Entry{Node: strings.TrimSuffix(r.cells[colNode], ".")}))
}
