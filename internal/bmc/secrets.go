package bmc

import (
	"os"
	"slices"

	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/redact"
	"github.com/rejoin/rejoin/internal/seq"
)

// Secrets are those of the configuration and the environment, with all of
// the passwords file and the other passwords of some BMCs.
func (d *Driver) Secrets(entries ...inventory.Entry) redact.Secrets {
	s := redact.Secrets{Certain: []string{d.cfg.Webhook.URL.Reveal(), d.cfg.BMC.Password.Reveal()}}
	for _, name := range ownVariables {
		s.Certain = append(s.Certain, os.Getenv(name))
	}
	for _, e := range entries {
		if c, err := d.otherCredential(e); err == nil && !slices.Contains(s.Certain, c.password.Reveal()) {
			s.Certain = append(s.Certain, c.password.Reveal())
		}
	}
	s.Certain = append(s.Certain, d.listedPasswords()...)
	return s
}

// listedPasswords are those of the passwords file, as it last could be read.
func (d *Driver) listedPasswords() []string {
	if d.cfg.BMC.PasswordsFile == "" {
		return nil
	}
	passwords, _ := d.passwords.Load(d.cfg.BMC.PasswordsFile, inventory.LoadPasswords)
	if passwords == nil {
		return nil
	}
	all := seq.Map(passwords.Logins(), func(l inventory.Login) string { return l.Password.Reveal() })
	slices.Sort(all)
	return slices.Compact(all)
}
