package site

import (
	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/redact"
)

// Secrets are all that the site has, but of the BMCs' passwords only some.
func (s *Site) Secrets(bmcs ...inventory.Entry) redact.Secrets {
	secrets := s.BMC.Secrets(bmcs...)
	secrets.Certain = append(secrets.Certain, s.Cluster.Secrets()...)
	return secrets
}
