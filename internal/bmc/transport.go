package bmc

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"
)

const (
	maxReplyBytes  = 1 << 20
	maxHeaderBytes = 64 << 10
	maxRedirects   = 5
)

// equip gives c an HTTP client that cannot repeat a POST on its own. Go would
// do that for a redirect, on a reused connection, and over HTTP/2.
func (d *Driver) equip(c *client) {
	var http1 http.Protocols
	http1.SetHTTP1(true)
	c.transport = &transport{limit: maxReplyBytes, next: &http.Transport{
		Proxy:                  nil, // HTTPS_PROXY would also apply to private addresses
		Protocols:              &http1,
		DisableKeepAlives:      true,
		TLSClientConfig:        d.tlsConfig(c.pin),
		MaxResponseHeaderBytes: maxHeaderBytes,
		// A dial outlives the request that began it, so it needs limits of its own.
		DialContext:         (&net.Dialer{Timeout: d.cfg.BMC.Timeout}).DialContext,
		TLSHandshakeTimeout: d.cfg.BMC.Timeout,
	}}
	c.http = &http.Client{Transport: c.transport, Timeout: d.cfg.BMC.Timeout, CheckRedirect: c.checkRedirect}
	c.transport.session = &session{c: c, http: &http.Client{Transport: c.transport.next, Timeout: d.cfg.BMC.Timeout, CheckRedirect: c.checkRedirect}}
}

// checkRedirect lets a read move within the BMC's own Redfish service. That
// excludes one from http to https, which the reset could not follow.
func (c *client) checkRedirect(next *http.Request, via []*http.Request) error {
	if _, err := c.localPath(next.URL.String()); err != nil || via[0].Method != http.MethodGet || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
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
	session       *session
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
	resp, err := t.session.send(next, req)
	for try := 1; err == nil && try < readTries && req.Method == http.MethodGet && busy(resp); try++ {
		_ = resp.Body.Close()
		select {
		case <-req.Context().Done():
			return nil, req.Context().Err()
		case <-time.After(retryAfter(resp)):
		}
		resp, err = t.session.send(next, req)
	}
	if err != nil {
		return nil, err
	}
	resp.Body = http.MaxBytesReader(nil, resp.Body, t.limit)
	if refusesLogin(resp.StatusCode) {
		// gofish drops the status of a reply that is cut short, and a refused
		// login must count whatever became of its body.
		buffer(resp)
	}
	return resp, nil
}

// buffer reads as much of a small reply as comes, and frees its connection.
func buffer(resp *http.Response) []byte {
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes))
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return body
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
	conn, err := t.next.NewClientConn(ctx, bmc.Scheme, hostPort(bmc))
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

func hostPort(bmc *url.URL) string {
	return net.JoinHostPort(bmc.Hostname(), cmp.Or(bmc.Port(), defaultPorts[bmc.Scheme]))
}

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
