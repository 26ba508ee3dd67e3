// Package inventory reads the file that says which BMC belongs to which node,
// and those beside it: the BMCs' passwords, and their known certificates.
//
// It takes CSV and YAML as spreadsheets, asset databases and people write
// them. What could mean two things is refused, never guessed. An error names
// the line and the column but does not quote a cell that it rejects: in a row
// that has slipped by one column, any cell may be a password.
package inventory

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rejoin/rejoin/internal/textfile"
)

const fileLimitMiB = 16

// Entry is one node. All but Node and Line are optional.
type Entry struct {
	Node          string
	Rack          string
	BMC           *url.URL // scheme and host only; nil if the cell is empty
	System        string   // Redfish system ID
	Serial        string
	Username      string
	PasswordFile  string // absolute
	PasswordEnv   string
	Fingerprint   string // SHA-256 of the BMC's certificate, in lower-case hex
	OutsideNVLink bool
	Line          int
}

// Inventory is a set of entries in which no node, and no system of a BMC,
// appears twice. It never changes, so it is safe for concurrent use.
type Inventory struct {
	entries  []Entry
	columns  []Column
	warnings []string
	names    index
}

// Load reads a CSV or YAML inventory of at most 16 MiB.
func Load(path string) (*Inventory, error) {
	text, err := textfile.Read(path, fileLimitMiB)
	if err != nil {
		return nil, fmt.Errorf("inventory %s: %w", path, err)
	}
	inv, err := parse(path, text)
	if err != nil {
		return nil, fmt.Errorf("inventory %s: %w", path, err)
	}
	return inv, nil
}

// Entries returns every entry, in file order.
func (inv *Inventory) Entries() []Entry { return slices.Clone(inv.entries) }

// Warnings lists the ignored columns that the user may believe are in use.
func (inv *Inventory) Warnings() []string { return slices.Clone(inv.warnings) }

// Columns says what became of each heading, or of each key in YAML.
func (inv *Inventory) Columns() []Column { return slices.Clone(inv.columns) }

// Lookup finds a node by its name in any letter case. Failing that, a short
// name matches an FQDN, or the reverse, if only one entry has that short name.
func (inv *Inventory) Lookup(node string) (Entry, bool) {
	if i, ok := inv.names.find(node); ok {
		return inv.entries[i], true
	}
	return Entry{}, false
}

func parse(path, text string) (*Inventory, error) {
	b := &builder{
		Inventory: &Inventory{names: newIndex()},
		dir:       filepath.Dir(path),
		racks:     map[string]string{},
		systems:   map[system]int{},
		bmcs:      map[string]int{},
	}
	read := b.readTable
	if isYAML(path, text) {
		read = b.readYAML
	}
	if err := read(text); err != nil {
		return nil, err
	}
	if len(b.entries) == 0 {
		return nil, errors.New("lists no nodes; add one row for each, under a header such as node,bmc,rack")
	}
	return b.Inventory, nil
}

var yamlStart = regexp.MustCompile(`\A(\s*#.*\n)*\s*(---|-\s|\[|\{|(?i:nodes):)`)

func isYAML(path, text string) bool {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".yaml", ".yml", ".json":
		return true
	case ".csv", ".tsv":
		return false
	}
	return yamlStart.MatchString(text)
}

// NamedAsYAML is true of a file that is read as YAML whatever it holds.
func NamedAsYAML(path string) bool { return isYAML(path, "") }

// A builder gathers rows of either format and refuses those that collide.
type builder struct {
	*Inventory
	dir     string
	racks   map[string]string // the first spelling, by lower-case name
	systems map[system]int    // line
	bmcs    map[string]int    // first line, by host
}

type system struct{ host, id string }

func (b *builder) add(r row) error {
	e, err := r.entry(b.dir)
	if err == nil {
		err = b.claimNode(e)
	}
	if err == nil {
		err = b.claimSystem(e)
	}
	if err != nil {
		return fmt.Errorf("line %d: %w", r.line, err)
	}
	// R1 and r1 as two racks would be rebooted side by side.
	if first, ok := b.racks[strings.ToLower(e.Rack)]; ok {
		e.Rack = first
	}
	b.racks[strings.ToLower(e.Rack)] = e.Rack
	b.entries = append(b.entries, e)
	return nil
}

func (b *builder) claimNode(e Entry) error {
	if i, taken := b.names.add(e.Node); taken {
		return fmt.Errorf("node %s is already on line %d; keep one row", e.Node, b.entries[i].Line)
	}
	return nil
}

// claimSystem lets rows share a BMC only if each names a different system.
func (b *builder) claimSystem(e Entry) error {
	if e.BMC == nil {
		return nil
	}
	host := e.BMC.Host
	this := system{host, strings.ToLower(e.System)}
	other := b.systems[this]
	if e.System == "" || b.systems[system{host, ""}] != 0 {
		other = b.bmcs[host]
	}
	if other != 0 {
		return fmt.Errorf("node %s has the same BMC and system as line %d; correct one address, or give each row its own system", e.Node, other)
	}
	b.systems[this] = e.Line
	if b.bmcs[host] == 0 {
		b.bmcs[host] = e.Line
	}
	return nil
}

const maxWarnings, maxColumns = 10, 200

// note keeps what there is to say of some headings.
func (b *builder) note(l layout, names []string) {
	for _, c := range l.columns(names) {
		if (c.ReadAs != "" || len(b.columns) < maxColumns) && !slices.Contains(b.columns, c) {
			b.columns = append(b.columns, c)
		}
	}
	for _, w := range l.ignored(names) {
		if len(b.warnings) < maxWarnings && !slices.Contains(b.warnings, w) {
			b.warnings = append(b.warnings, w)
		}
	}
}
