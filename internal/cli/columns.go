package cli

import (
	"fmt"
	"path/filepath"
	"strconv"

	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/render/view"
)

// sayColumns tells how the user's tables were read. A fault in one is reported where it stops something.
func (a *app) sayColumns() {
	nodes, err := a.site.Inventory()
	if err != nil {
		return
	}
	a.say("%s", columnsOf(a.config.Inventory, nodes.Columns()))
	file := a.config.BMC.PasswordsFile
	passwords, err := inventory.LoadPasswords(file)
	if err != nil {
		return
	}
	a.say("%s", columnsOf(file, passwords.Columns()))
	if lines := strayLines(passwords, nodes); len(lines) > 0 {
		a.say("warning: %s has passwords for nodes that the inventory lacks; see line %s", filepath.Base(file), phrase.List(lines))
	}
}

func columnsOf(file string, columns []inventory.Column) string {
	var read, ignored []string
	for _, c := range columns {
		if heading := strconv.Quote(phrase.ClipTo(c.Heading, 40)); c.ReadAs == "" {
			ignored = append(ignored, heading)
		} else {
			read = append(read, heading+" as "+c.ReadAs)
		}
	}
	if len(read) == 0 { // YAML may list names alone
		read = []string{"each item as node"}
	}
	return fmt.Sprintf("%s: read %s%s", filepath.Base(file), view.Join(", ", read...), view.Prefixed("; ignored ", view.Join(", ", ignored...)))
}

// strayLines are those whose password no node would use.
func strayLines(passwords *inventory.Passwords, nodes *inventory.Inventory) (lines []string) {
	used := map[int]bool{}
	for _, e := range nodes.Entries() {
		login, _ := passwords.Lookup(e.Node)
		used[login.Line] = true
	}
	for _, login := range passwords.Logins() {
		if login.Password.IsSet() && !used[login.Line] {
			lines = append(lines, strconv.Itoa(login.Line))
		}
	}
	return lines
}
