package bmc

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/textfile"
)

// A pin is the one certificate that a BMC may show. It is zero if there is none.
type pin struct {
	fingerprint string
	stored      bool // by `rejoin trust`, and not written in the inventory
}

func (d *Driver) pinFor(e inventory.Entry) (pin, error) {
	if e.Fingerprint != "" || e.BMC.Scheme == "http" {
		return pin{fingerprint: e.Fingerprint}, nil
	}
	known, err := d.known.Load(d.cfg.BMC.KnownFile, inventory.LoadKnown)
	fingerprint, stored := known[e.BMC.Host]
	return pin{fingerprint, stored}, err
}

// tlsConfig trusts a pinned fingerprint and nothing else, if there is one.
func (d *Driver) tlsConfig(p pin) *tls.Config {
	if p.fingerprint == "" {
		return &tls.Config{RootCAs: d.roots, InsecureSkipVerify: d.cfg.BMC.Insecure}
	}
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		if cert := state.PeerCertificates[0]; fingerprint(cert) != p.fingerprint {
			return pinError{cert}
		}
		return nil
	}}
}

func (d *Driver) unverified(c *client) bool {
	return c.entry.BMC.Scheme == "http" || (d.cfg.BMC.Insecure && c.pin.fingerprint == "")
}

type pinError struct{ got *x509.Certificate }

func (e pinError) Error() string { return "its certificate's fingerprint is " + fingerprint(e.got) }

func (c *client) notPinned(err pinError) *Error {
	trust := "`" + phrase.Command("trust", c.entry.Node) + "`"
	if c.pin.stored {
		return c.errorf(Unreachable, "check the address; if the certificate was renewed or the BMC replaced, run "+trust,
			"has another certificate than the one that was trusted: %v", err)
	}
	return c.errorf(Unreachable,
		fmt.Sprintf("check the address; if the certificate was renewed, put %s in the fingerprint column of inventory line %d, or empty that cell and run %s", fingerprint(err.got), c.entry.Line, trust),
		"is not the one pinned in the inventory: %v", err)
}

func (c *client) untrusted(err *tls.CertificateVerificationError) *Error {
	got := fingerprint(err.UnverifiedCertificates[0])
	return c.errorf(Unreachable,
		fmt.Sprintf("run `rejoin trust`, which asks before it stores %s; or set bmc.ca_file, or bmc.insecure to skip the check", got),
		"has an untrusted certificate with fingerprint %s: %s", got, c.credential.quote(err.Err.Error()))
}

// Trust is how a BMC's certificate stands.
type Trust string

// The values of Certificate.Trust.
const (
	Trusted   Trust = "trusted"   // by a pin or a CA
	Untrusted Trust = "untrusted" // and no other is known
	Changed   Trust = "changed"   // since it was stored
)

// Certificate is what a BMC shows of itself.
type Certificate struct {
	Trust       Trust
	Fingerprint string
	Subject     string
	Was         string // the fingerprint that is stored, if it has changed
}

// Certificate shakes hands with an https BMC, whatever bmc.insecure says. It
// reads no password and sends no request. A BMC that gives no certificate, or
// not the inventory's, is an [*Error]; any other error is the known file's.
func (d *Driver) Certificate(ctx context.Context, e inventory.Entry) (Certificate, error) {
	p, err := d.pinFor(e)
	if err != nil {
		return Certificate{}, err
	}
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: d.cfg.BMC.Timeout}, Config: d.tlsConfig(p)}
	dialer.Config.InsecureSkipVerify = p.fingerprint != ""
	conn, err := dialer.DialContext(ctx, "tcp", hostPort(e.BMC))
	if err == nil {
		defer conn.Close()
		return certificate(conn.(*tls.Conn).ConnectionState().PeerCertificates[0], Trusted, ""), nil
	}
	if unknown, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return certificate(unknown.UnverifiedCertificates[0], Untrusted, ""), nil
	}
	if other, ok := errors.AsType[pinError](err); ok && p.stored {
		return certificate(other.got, Changed, p.fingerprint), nil
	}
	if record, ok := errors.AsType[tls.RecordHeaderError](err); ok && string(record.RecordHeader[:]) == "HTTP/" {
		err = http.ErrSchemeMismatch
	}
	anonymous := &client{entry: e, pin: p}
	d.equip(anonymous)
	return Certificate{}, anonymous.noAnswer(err)
}

func certificate(cert *x509.Certificate, trust Trust, was string) Certificate {
	return Certificate{trust, fingerprint(cert), oneLine(cert.Subject.String()), was}
}

func fingerprint(cert *x509.Certificate) string {
	sum := sha256.Sum256(cert.Raw)
	return hex.EncodeToString(sum[:])
}

func readRoots(file string) (*x509.CertPool, error) {
	text, err := textfile.Read(file, 4)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(text)) {
		return nil, errors.New("holds no PEM certificate; convert a DER file with openssl x509 -inform der")
	}
	return roots, nil
}
