package inventory

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/rejoin/rejoin/internal/textfile"
)

type column int

const (
	colNode column = iota
	colBMC
	colRack
	colSystem
	colSerial
	colUsername
	colPasswordFile
	colPasswordEnv
	colFingerprint
	colNVLink
	columnCount

	// colPassword is of the passwords file alone: an inventory holds no secret.
	colPassword = columnCount
)

// headings lists what each column is called: our name, then other tools',
// best first. "ip" and "address" are left out, since they are usually the
// host's own.
var headings = [...][]string{
	colNode: {"node", "node_name", "k8s_node", "kubernetes_node", "hostname", "host", "fqdn", "name",
		"device", "device_name", "server", "server_name", "machine", "nodes"},
	colBMC: {"bmc", "bmc_url", "bmc_address", "bmc_addr", "bmc_endpoint", "bmc_ip", "bmc_ip_address", "bmc_host", "bmc_hostname",
		"redfish", "redfish_url", "redfish_address", "baseuri", "oob_ip", "oob", "oob_address",
		"ipmi", "ipmi_ip", "ipmi_address", "idrac", "idrac_ip", "ilo", "ilo_ip"},
	colRack:         {"rack", "rack_name", "rack_id", "cabinet", "rack_no", "rack_nr", "rack_number"},
	colSystem:       {"system", "system_id", "bmc_system", "redfish_system", "redfish_system_id", "redfish_device_id", "resource_id"},
	colSerial:       {"serial", "serial_number", "serial_no", "chassis_serial_number", "service_tag", "sn"},
	colUsername:     {"username", "bmc_username", "bmc_user", "redfish_username", "user"},
	colPasswordFile: {"password_file", "bmc_password_file"},
	colPasswordEnv:  {"password_env", "bmc_password_env"},
	colFingerprint:  {"fingerprint", "bmc_fingerprint", "cert_fingerprint", "certificate_fingerprint", "tls_fingerprint"},
	colNVLink:       {"nvlink"},
	colPassword:     {"password", "bmc_password", "redfish_password", "ipmi_password", "passwd", "pass", "pwd", "pw"},
}

func (c column) String() string { return headings[c][0] }

type meaning struct {
	column column
	rank   int // lower is better
	name   string
}

// A form is one kind of table.
type form struct {
	meanings map[string]meaning // by bare heading
	subject  column             // what it is there to say of each node
}

func newForm(subject column, columns map[column][]string) form {
	f := form{map[string]meaning{}, subject}
	for c, names := range columns {
		for rank, name := range names {
			f.meanings[bare(name)] = meaning{c, rank, name}
		}
	}
	return f
}

var inventoryForm = func() form {
	columns := map[column][]string{}
	for c := range columnCount {
		columns[c] = headings[c]
	}
	return newForm(colBMC, columns)
}()

// slotHeading matches "Node #" and "Node (slot)", which tend to number the nodes and not to name them.
var slotHeading = regexp.MustCompile(`(?i)\w.*(#|\b(slot|position|number)\b|\bno\W*$)`)

func (f form) meaningOf(heading string) (meaning, bool) {
	m, known := f.meanings[bare(heading)]
	if known && m.column == colNode && slotHeading.MatchString(heading) {
		m.rank += len(headings[colNode])
	}
	return m, known
}

// bare reduces a heading to its letters and digits, less any remark in
// brackets: "BMC IP (IPv4)" is bmcip.
func bare(heading string) string {
	heading, _, _ = strings.Cut(norm.NFKC.String(heading), "(")
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, heading)
}

// A layout says where each column is among a row's cells.
type layout map[column]int

// layout reads headings. Where two name the same column, as hostname and
// name do, the better one wins.
func (f form) layout(names []string) (layout, error) {
	l := layout{}
	var seen []meaning
	var err error
	for i, name := range names {
		m, known := f.meaningOf(name)
		switch {
		case !known:
			continue
		case slices.Contains(seen, m):
			err = fmt.Errorf("%s appears twice; keep one", m.name)
			continue
		case !slices.ContainsFunc(seen, func(o meaning) bool { return o.column == m.column && o.rank < m.rank }):
			l[m.column] = i
		}
		seen = append(seen, m)
	}
	return l, err
}

func (l layout) has(c column) bool {
	_, ok := l[c]
	return ok
}

// A Column is a heading of a file, and what it was read as.
type Column struct {
	Heading string
	ReadAs  string // empty if it is ignored
}

func (l layout) columns(names []string) []Column {
	all := make([]Column, len(names))
	for i, name := range names {
		all[i].Heading = tidy(name)
	}
	for c, i := range l {
		all[i].ReadAs = c.String()
	}
	return slices.DeleteFunc(all, func(c Column) bool { return c.Heading == "" })
}

var managementHeading = regexp.MustCompile(`^(mgmt|mgt|management)(ip|ipv[46]|ipaddress|addr|address)?$`)

// ignored warns of the headings that look meant for us but are not read.
func (l layout) ignored(names []string) []string {
	var warnings []string
	for _, heading := range names {
		name := bare(heading)
		if _, known := inventoryForm.meanings[name]; known || len(name) > 32 {
			continue
		}
		if strings.HasSuffix(name, "password") {
			warnings = append(warnings, "passwords in the inventory are ignored; use password_file or password_env")
		}
		if !l.has(colBMC) && managementHeading.MatchString(name) {
			warnings = append(warnings, fmt.Sprintf(`column %q is ignored, since it may be the host's own address; if it is the BMC's, rename it "bmc"`, tidy(heading)))
		}
		for c := range columnCount {
			if !l.has(c) && textfile.Distance(name, bare(c.String())) == 1 {
				warnings = append(warnings, fmt.Sprintf("column %q is ignored; did you mean %q?", name, c))
			}
		}
	}
	return warnings
}

func (l layout) row(line int, cells []string) row {
	r := row{line: line}
	for c, i := range l {
		if c < columnCount && i < len(cells) {
			r.cells[c] = tidy(cells[i])
		}
	}
	return r
}

// tidy removes what pasting adds to a cell, and empties one that only stands
// for "nothing".
func tidy(cell string) string {
	cell = strings.TrimFunc(cell, isPadding)
	switch strings.ToLower(cell) {
	case "-", "–", "—", "n/a", "null":
		return ""
	}
	return norm.NFC.String(strings.ReplaceAll(cell, "\u00a0", " "))
}

func isPadding(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }
