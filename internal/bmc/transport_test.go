package bmc

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/config"
)

func TestTrust(t *testing.T) {
	f := serve(t, tray())
	pinned, unpinned, mispinned := f.machine(), f.machine(), f.machine()
	unpinned.Entry.Fingerprint, mispinned.Entry.Fingerprint = "", strings.Repeat("0", 64)
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: f.Certificate().Raw}), 0o600))
	plain := newRig(t)
	withCA := newRig(t, func(c *config.Config) { c.BMC.CAFile = caFile })
	insecure := newRig(t, func(c *config.Config) { c.BMC.Insecure = true })

	assert.Contains(t, plain.refuse(unpinned, Unreachable, "untrusted certificate").Fix, pinned.Entry.Fingerprint)
	assert.False(t, plain.identify(pinned).Insecure)
	assert.False(t, withCA.identify(unpinned).Insecure)
	assert.True(t, insecure.identify(unpinned).Insecure)
	for _, r := range []*rig{plain, withCA, insecure} {
		r.refuse(mispinned, Unreachable, pinned.Entry.Fingerprint)
	}

	_, err := New(&config.Config{BMC: config.BMC{CAFile: plain.cfg.BMC.PasswordFile}})
	assert.ErrorContains(t, err, "no PEM certificate")
}

func TestPlainHTTPOnlyWhenAskedFor(t *testing.T) {
	f := serve(t, tray())
	server := httptest.NewServer(f)
	defer server.Close()
	r, m := newRig(t), f.machine()
	m.Entry.BMC.Host, m.Entry.Fingerprint = server.Listener.Addr().String(), ""
	r.refuse(m, Unreachable, "speaks plain HTTP")
	m.Entry.BMC.Scheme = "http"
	assert.True(t, r.identify(m).Insecure)
}

func TestCredentialStaysOnItsBMC(t *testing.T) {
	elsewhere := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another server was asked") }))
	defer elsewhere.Close()
	host, r := elsewhere.Listener.Addr().String(), newRig(t)

	r.refuse(serve(t, tray()).on(systemsPath, answer(302, "", "Location", elsewhere.URL)).machine(), Unreachable, "never followed")
	for _, away := range []string{elsewhere.URL + resetPath, "//" + host + resetPath, "@" + host + resetPath, "/redfish/../login", "/login"} {
		r.refuse(serve(t, tray().with(systemsPath, "Members", []link{{away}})).machine(), Unreachable, "outside its own")
		r.refuse(serve(t, tray().withAction(map[string]any{"target": away})).machine(), Unreachable, "outside its own")
	}

	f := serve(t, tray())
	f.change(func() { f.resources.withAction(map[string]any{"target": f.URL + resetPath}) })
	assert.Equal(t, Accepted, r.reboot(f.machine()).Outcome, "an absolute link to itself")
}

func TestRepliesAreBounded(t *testing.T) {
	endless := func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, strings.Repeat(" ", 1<<16))
		}
	}
	stalled := func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		hang(w, r)
	}
	newRig(t).refuse(serve(t, tray()).on(systemsPath, endless).machine(), Unreachable, "more than 1 MiB")

	brisk := newRig(t, func(c *config.Config) { c.BMC.Timeout = 50 * time.Millisecond })
	brisk.refuse(serve(t, tray()).on("/redfish/v1", hang).machine(), Unreachable, "within 50ms")
	brisk.refuse(serve(t, tray()).on("/redfish/v1", stalled).machine(), Unreachable, "within 50ms")
}

func TestTextFromABMCIsPrintable(t *testing.T) {
	system := newRig(t).identify(serve(t, tray().with(hostPath, "Model", "GB200\x1b[2J\n"+strings.Repeat("x", 9999))).machine())
	assert.Equal(t, "GB200 [2J "+strings.Repeat("x", maxQuote-10)+"…", system.Model)
}

func TestReadsFollowRedirectsWithinTheBMC(t *testing.T) {
	f, r := serve(t, tray()), newRig(t)
	for from, status := range map[string]int{infoPath: 301, systemsPath: 302, hostPath: 308} {
		f.on(from, answer(status, "", "Location", f.URL+from+"?moved")).on(from+"?moved", answer(200, tray()[from]))
	}
	assert.Equal(t, Accepted, r.reboot(f.machine()).Outcome)
	assert.Len(t, f.received(), 1)

	for _, to := range []string{systemsPath, "/login", "http://" + f.Listener.Addr().String() + systemsPath} {
		r.refuse(f.on(systemsPath, answer(302, "", "Location", to)).machine(), Unreachable, "never followed")
	}
}
