package bmc

import (
	"os"
	"slices"

	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/redact"
)

// Secrets are those of the configuration and the environment, with the passwords of some BMCs.
func (d *Driver) Secrets(entries ...inventory.Entry) redact.Secrets {
	s := redact.Secrets{Certain: []string{d.cfg.Webhook.URL.Reveal(), d.cfg.BMC.Password.Reveal()}}
	for _, name := range ownVariables {
		s.Certain = append(s.Certain, os.Getenv(name))
	}
	for _, e := range entries {
		if c, err := d.credentialFor(e); err == nil && !slices.Contains(s.Certain, c.password.Reveal()) {
			s.Certain = append(s.Certain, c.password.Reveal())
		}
	}
	return s
}
