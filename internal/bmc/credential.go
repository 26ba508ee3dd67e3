package bmc

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"strings"

	"github.com/rejoin/rejoin/internal/config"
	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/redact"
	"github.com/rejoin/rejoin/internal/textfile"
)

type credential struct {
	username string
	password config.Secret
	source   string        // the file or variable to correct
	user     string        // how a message speaks of username
	token    config.Secret // of the latest session
}

// credentialFor reads the password afresh, so that a corrected file takes
// effect at once.
func (d *Driver) credentialFor(e inventory.Entry) (credential, error) {
	file := d.cfg.BMC.PasswordsFile
	if file == "" {
		return d.otherCredential(e)
	}
	passwords, err := d.passwords.Load(file, inventory.LoadPasswords)
	if err != nil {
		return credential{}, &Error{Auth, "no BMC password: " + err.Error(), "correct that file"}
	}
	c, err := d.otherCredential(e)
	row, _ := passwords.Lookup(e.Node)
	place := fmt.Sprintf("line %d of %s", row.Line, file)
	if row.Username != "" {
		// The name stays out of messages: it may be a password, or the part of one after a comma.
		c.username, c.user = row.Username, "the user on "+place
	}
	switch {
	case row.Password.IsSet():
		c.password, c.source, err = row.Password, place, nil
	case err != nil && e.PasswordEnv+e.PasswordFile == "":
		err = &Error{Auth, fmt.Sprintf("no BMC password: %s has none for %s", file, e.Node), "put it there, in a row with the node's name"}
	default:
		c.source += fmt.Sprintf(" (%s has none for %s)", file, e.Node)
	}
	return c, err
}

// otherCredential is what holds without a passwords file.
func (d *Driver) otherCredential(e inventory.Entry) (credential, error) {
	username := cmp.Or(e.Username, d.cfg.BMC.Username)
	c := credential{username: username, user: username}
	switch {
	case e.PasswordEnv != "":
		// The name stays out of messages: it may be a password in the wrong column.
		c.source = fmt.Sprintf("the variable that password_env names on inventory line %d", e.Line)
		c.password = config.NewSecret(strings.TrimRight(os.Getenv(e.PasswordEnv), "\r\n"))
		if !c.password.IsSet() {
			return c, &Error{Auth, "no BMC password: " + c.source + " is not set", "export it where the worker runs"}
		}
	case e.PasswordFile == "" && d.cfg.BMC.Password.IsSet():
		c.source, c.password = config.PasswordVariable, d.cfg.BMC.Password
	default:
		c.source = d.cfg.BMC.PasswordFile
		fix := "put the password alone in that file, name another in bmc.password_file, list each node's in bmc.passwords_file, or set " + config.PasswordVariable
		if e.PasswordFile != "" {
			c.source = fmt.Sprintf("the password_file of inventory line %d", e.Line)
			fix = "put the password alone in that file; a relative path starts at the inventory's folder"
		}
		password, err := textfile.ReadLine(cmp.Or(e.PasswordFile, d.cfg.BMC.PasswordFile))
		if err != nil {
			return c, &Error{Auth, fmt.Sprintf("no BMC password: %s: %v", c.source, err), fix}
		}
		c.password = config.NewSecret(password)
	}
	return c, nil
}

// basic is the credential as an Authorization header carries it.
func (c credential) basic() string {
	return base64.StdEncoding.EncodeToString([]byte(c.username + ":" + c.password.Reveal()))
}

type credentialID [sha256.Size]byte

func (c credential) id() credentialID { return sha256.Sum256([]byte(c.basic())) }

// quote makes a BMC's text safe to print, even if it echoes our request.
func (c credential) quote(text string) string {
	return oneLine(redact.Secrets{Certain: []string{c.basic(), c.password.Reveal(), c.token.Reveal()}}.Text(text))
}

func (c credential) fix() string {
	fix := "correct the user name, or the password in " + c.source
	if password := c.password.Reveal(); password != strings.TrimSpace(password) {
		fix += ", which begins or ends with a space"
	}
	if strings.ContainsAny(c.password.Reveal(), "‘’“”–—") {
		fix += "; a word processor may have changed its quotes or dashes"
	}
	return fix
}
