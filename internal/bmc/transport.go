package bmc

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/textfile"
)

const (
	maxReplyBytes  = 1 << 20
	maxHeaderBytes = 64 << 10
)

// httpClient returns a client that cannot repeat a request on its own. Go
// would do that for a redirect, on a reused connection, and over HTTP/2.
func (d *Driver) httpClient(e inventory.Entry) (*http.Client, *transport) {
	var http1 http.Protocols
	http1.SetHTTP1(true)
	t := &transport{limit: maxReplyBytes, next: &http.Transport{
		Proxy:                  nil, // HTTPS_PROXY would also apply to private addresses
		Protocols:              &http1,
		DisableKeepAlives:      true,
		TLSClientConfig:        d.tlsConfig(e),
		MaxResponseHeaderBytes: maxHeaderBytes,
		// A dial outlives the request that began it, so it needs limits of its own.
		DialContext:         (&net.Dialer{Timeout: d.cfg.BMC.Timeout}).DialContext,
		TLSHandshakeTimeout: d.cfg.BMC.Timeout,
	}}
	return &http.Client{
		Transport:     t,
		Timeout:       d.cfg.BMC.Timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, t
}

// transport bounds replies, which gofish reads whole. It repeats a read, and nothing else.
type transport struct {
	next  *http.Transport
	limit int64 // of a reply's body
	// held, while it is set, carries the request in place of a new connection.
	held *line
	// authorization goes on the request for the service root, which gofish
	// always sends anonymously.
	authorization string
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if t.authorization != "" {
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", t.authorization)
	}
	var next http.RoundTripper = t.next
	if t.held != nil {
		next = t.held
	}
	resp, err := next.RoundTrip(req)
	for try := 1; err == nil && try < readTries && req.Method == http.MethodGet && busy(resp); try++ {
		_ = resp.Body.Close()
		select {
		case <-req.Context().Done():
			return nil, req.Context().Err()
		case <-time.After(retryAfter(resp)):
		}
		resp, err = next.RoundTrip(req)
	}
	if err != nil {
		return nil, err
	}
	resp.Body = http.MaxBytesReader(nil, resp.Body, t.limit)
	if refusesLogin(resp.StatusCode) {
		// gofish drops the status of a reply that is cut short, and a refused
		// login must count whatever became of its body.
		defer resp.Body.Close()
		body, _ := io.ReadAll(resp.Body)
		resp.Body = io.NopCloser(bytes.NewReader(body))
	}
	return resp, nil
}

// readTries bounds the tries of a read that the BMC is too busy for.
const readTries = 3

func busy(resp *http.Response) bool {
	return resp.StatusCode == http.StatusServiceUnavailable || resp.StatusCode == http.StatusTooManyRequests
}

// retryAfter is the pause that a BMC asks for, within what a plan can afford.
func retryAfter(resp *http.Response) time.Duration {
	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
	return max(time.Duration(min(seconds, 5))*time.Second, 200*time.Millisecond)
}

// hold connects now, so that the next request leaves without delay.
func (t *transport) hold(ctx context.Context, bmc *url.URL) (*line, error) {
	conn, err := t.next.NewClientConn(ctx, bmc.Scheme, net.JoinHostPort(bmc.Hostname(), cmp.Or(bmc.Port(), defaultPorts[bmc.Scheme])))
	if err != nil {
		return nil, err
	}
	t.held = &line{conn: conn}
	return t.held, nil
}

func (t *transport) release() {
	_ = t.held.conn.Close() // The BMC may have done so.
	t.held = nil
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// A line is one connection. If the BMC closes it, its request fails: no other is made.
type line struct {
	conn    *http.ClientConn
	written atomic.Bool // set just before the request's first byte
}

func (l *line) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := cmp.Or(req.Context().Err(), l.conn.Err()); err != nil {
		return nil, err
	}
	trace := &httptrace.ClientTrace{WroteHeaderField: func(string, []string) { l.written.Store(true) }}
	return l.conn.RoundTrip(req.WithContext(httptrace.WithClientTrace(req.Context(), trace)))
}

// tlsConfig trusts a pinned fingerprint and nothing else, if there is one.
func (d *Driver) tlsConfig(e inventory.Entry) *tls.Config {
	if e.Fingerprint == "" {
		return &tls.Config{RootCAs: d.roots, InsecureSkipVerify: d.cfg.BMC.Insecure}
	}
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		if got := fingerprint(state.PeerCertificates[0]); got != e.Fingerprint {
			return pinError{got}
		}
		return nil
	}}
}

func (d *Driver) unverified(e inventory.Entry) bool {
	return e.BMC.Scheme == "http" || (d.cfg.BMC.Insecure && e.Fingerprint == "")
}

type pinError struct{ got string }

func (e pinError) Error() string { return "its certificate's fingerprint is " + e.got }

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
