package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/rejoin/rejoin/internal/textfile"
)

// A row is one node's cells, from either format.
type row struct {
	line  int
	cells [columnCount]string
}

var (
	nodeName       = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?$`)
	variableName   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	styledNumber   = regexp.MustCompile(`^(\d([.,]\d+)?[Ee]\+\d+|\d+[.,]0+|\d{1,3}([., ]\d{3}){2,})$`)
	formulaError   = regexp.MustCompile(`^#(N/A|[A-Z/0]+[!?])$`)
	fingerprintTag = regexp.MustCompile(`^sha-?256( fingerprint)?\s*[:=]|[: ]`)
	sha256Hex      = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// entry checks the row. A relative password file is relative to dir.
func (r row) entry(dir string) (e Entry, err error) {
	e = Entry{
		Node:        strings.TrimSuffix(r.cells[colNode], "."),
		Rack:        r.cells[colRack],
		Serial:      r.cells[colSerial],
		Username:    r.cells[colUsername],
		PasswordEnv: r.cells[colPasswordEnv],
		Line:        r.line,
	}
	if file := r.cells[colPasswordFile]; file != "" {
		e.PasswordFile, err = textfile.Resolve(dir, file)
	}
	return e, cmp.Or(r.checkText(), checkNames(e), err, r.readBMC(&e), r.readFingerprint(&e), r.readNVLink(&e))
}

func (r row) checkText() error {
	for c, cell := range r.cells {
		switch {
		case strings.ContainsFunc(cell, func(r rune) bool { return !unicode.IsGraphic(r) }):
			return fmt.Errorf("%s holds a line break, a tab or another invisible character; retype it", column(c))
		case formulaError.MatchString(cell):
			return fmt.Errorf("%s holds a spreadsheet error; repair the formula and export again", column(c))
		}
	}
	return nil
}

func checkNames(e Entry) error {
	switch {
	case e.Node == "":
		return errors.New("node is empty; name the node, or remove the row")
	case len(e.Node) > 253 || !nodeName.MatchString(e.Node):
		return errors.New("node is not a node name (ASCII letters, digits, '-' and '.'); write it as kubectl get nodes does, or start a remark with #")
	case styledNumber.MatchString(e.Serial):
		return errors.New("serial was rewritten as a number by a spreadsheet; format the column as text and enter it again")
	case strings.Contains(e.Username, ":"):
		return errors.New("username holds a colon; give the user name alone, and the password by password_file or password_env")
	case e.PasswordEnv != "" && !variableName.MatchString(e.PasswordEnv):
		return errors.New("password_env must be the name of an environment variable, with no $, and not the password itself")
	case e.PasswordEnv != "" && e.PasswordFile != "":
		return errors.New("password_file and password_env are both set; keep one")
	}
	return nil
}

func (r row) readBMC(e *Entry) (err error) {
	if cell := r.cells[colBMC]; cell != "" {
		if e.BMC, e.System, err = parseAddress(cell); err != nil {
			return fmt.Errorf("bmc %w", err)
		}
	}
	declared, ok := systemID(r.cells[colSystem])
	if !ok {
		return errors.New("system is not a Redfish system ID; write it like System_0")
	}
	if declared != "" && e.System != "" && !strings.EqualFold(declared, e.System) {
		return errors.New("system differs from the one in the bmc address; keep one")
	}
	e.System = cmp.Or(e.System, declared)
	return nil
}

func (r row) readFingerprint(e *Entry) error {
	if r.cells[colFingerprint] == "" {
		return nil
	}
	var ok bool
	switch e.Fingerprint, ok = parseFingerprint(r.cells[colFingerprint]); {
	case !ok:
		return errors.New("fingerprint is not a SHA-256 hash (64 hex digits); empty the cell and run `rejoin trust`")
	case e.BMC != nil && e.BMC.Scheme == "http":
		return errors.New("fingerprint cannot protect a plain http address; use https")
	}
	return nil
}

func parseFingerprint(text string) (string, bool) {
	digits := fingerprintTag.ReplaceAllString(strings.ToLower(text), "")
	return digits, sha256Hex.MatchString(digits)
}

func (r row) readNVLink(e *Entry) error {
	inside, ok := textfile.Bool(cmp.Or(r.cells[colNVLink], "true"))
	if !ok {
		return errors.New("nvlink must be true, false or empty")
	}
	e.OutsideNVLink = !inside
	return nil
}
