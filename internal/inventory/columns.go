package inventory

import (
	"fmt"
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
)

// headings lists what each column is called: our name, then other tools',
// best first. "ip" and "address" are left out, since they are usually the
// host's own.
var headings = [columnCount][]string{
	colNode: {"node", "node_name", "k8s_node", "kubernetes_node", "hostname", "host", "fqdn", "name",
		"device", "device_name", "server", "server_name", "machine", "nodes"},
	colBMC: {"bmc", "bmc_url", "bmc_address", "bmc_addr", "bmc_endpoint", "bmc_ip", "bmc_ip_address", "bmc_host", "bmc_hostname",
		"redfish", "redfish_url", "redfish_address", "baseuri", "oob_ip", "oob", "oob_address",
		"ipmi", "ipmi_ip", "ipmi_address", "idrac", "idrac_ip", "ilo", "ilo_ip"},
	colRack:         {"rack", "rack_name", "rack_id", "cabinet"},
	colSystem:       {"system", "system_id", "bmc_system", "redfish_system", "redfish_system_id", "redfish_device_id", "resource_id"},
	colSerial:       {"serial", "serial_number", "serial_no", "chassis_serial_number", "service_tag", "sn"},
	colUsername:     {"username", "bmc_username", "bmc_user", "redfish_username", "user"},
	colPasswordFile: {"password_file", "bmc_password_file"},
	colPasswordEnv:  {"password_env", "bmc_password_env"},
	colFingerprint:  {"fingerprint", "bmc_fingerprint", "cert_fingerprint", "certificate_fingerprint", "tls_fingerprint"},
	colNVLink:       {"nvlink"},
}

func (c column) String() string { return headings[c][0] }

type meaning struct {
	column column
	rank   int // lower is better
}

var meanings = func() map[string]meaning {
	m := map[string]meaning{}
	for c, names := range headings {
		for rank, name := range names {
			m[bare(name)] = meaning{column(c), rank}
		}
	}
	return m
}()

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

// newLayout reads headings. Where two name the same column, as hostname and
// name do, the better one wins.
func newLayout(names []string) (layout, error) {
	l := layout{}
	var seen []meaning
	var err error
	for i, name := range names {
		m, known := meanings[bare(name)]
		switch {
		case !known:
			continue
		case slices.Contains(seen, m):
			err = fmt.Errorf("%s appears twice; keep one", headings[m.column][m.rank])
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

// ignored warns of the headings that look meant for us but are not read.
func (l layout) ignored(names []string) []string {
	var warnings []string
	for _, name := range names {
		name = bare(name)
		if _, known := meanings[name]; known || len(name) > 32 {
			continue
		}
		if strings.HasSuffix(name, "password") {
			warnings = append(warnings, "passwords in the inventory are ignored; use password_file or password_env")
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
		if i < len(cells) {
			r.cells[c] = tidy(cells[i])
		}
	}
	return r
}

// tidy removes what pasting adds to a cell, and empties one that only stands
// for "nothing".
func tidy(cell string) string {
	cell = strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
	switch strings.ToLower(cell) {
	case "-", "–", "—", "n/a", "null":
		return ""
	}
	return norm.NFC.String(strings.ReplaceAll(cell, "\u00a0", " "))
}
