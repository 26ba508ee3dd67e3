package bmc

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/config"
	"github.com/rejoin/rejoin/internal/inventory"
)

func TestStoredCertificates(t *testing.T) {
	f, file := serve(t, tray()), filepath.Join(t.TempDir(), "known-bmcs")
	r := newRig(t, func(c *config.Config) { c.BMC.KnownFile = file })
	m, right, wrong := f.machine(), fingerprint(f.Certificate()), strings.Repeat("0", 64)
	m.Entry.Fingerprint = ""
	assert.Contains(t, r.refuse(m, Unreachable, "untrusted certificate").Fix, "`rejoin trust`")

	require.NoError(t, inventory.Known{m.Entry.BMC.Host: right}.Store(file))
	assert.False(t, r.identify(m).Insecure, "with no restart")

	require.NoError(t, inventory.Known{m.Entry.BMC.Host: wrong}.Store(file))
	r.cfg.BMC.Insecure = true
	assert.Contains(t, r.refuse(m, Unreachable, "another certificate").Fix, "`rejoin trust n1`")
	r.identify(f.machine()) // the inventory's pin wins

	require.NoError(t, os.WriteFile(file, []byte("damaged"), 0o600))
	r.refuse(m, Unreachable, "known-bmcs: line 1")
}

func TestCertificateSendsNoRequest(t *testing.T) {
	unasked := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the BMC was sent a request") })
	server, plain := httptest.NewTLSServer(unasked), httptest.NewServer(unasked)
	defer server.Close()
	defer plain.Close()
	e, dir := (&fake{Server: server}).machine().Entry, t.TempDir()
	e.Fingerprint = ""
	caFile, knownFile := filepath.Join(dir, "ca.pem"), filepath.Join(dir, "known-bmcs")
	require.NoError(t, os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	standing := func(edit func(*config.Config)) Trust {
		cert, err := newRig(t, edit).Certificate(t.Context(), e)
		require.NoError(t, err)
		assert.Equal(t, fingerprint(server.Certificate()), cert.Fingerprint)
		return cert.Trust
	}
	assert.Equal(t, Untrusted, standing(func(c *config.Config) { c.BMC.Insecure = true }))
	assert.Equal(t, Trusted, standing(func(c *config.Config) { c.BMC.CAFile = caFile }))
	for stored, want := range map[string]Trust{fingerprint(server.Certificate()): Trusted, strings.Repeat("0", 64): Changed} {
		require.NoError(t, inventory.Known{e.BMC.Host: stored}.Store(knownFile))
		assert.Equal(t, want, standing(func(c *config.Config) { c.BMC.KnownFile = knownFile }))
	}

	e.Fingerprint = strings.Repeat("0", 64)
	_, err := newRig(t).Certificate(t.Context(), e)
	assert.ErrorContains(t, err, "not the one pinned in the inventory")
	e.BMC.Host = plain.Listener.Addr().String()
	_, err = newRig(t).Certificate(t.Context(), e)
	assert.ErrorContains(t, err, "speaks plain HTTP")
}
