package controlplane

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

var errWatchExpired = errors.New("watch expired")

// Proxy stands between one client and the API server. It can fail for that
// client alone, and it records what the client asks. Credentials pass through.
type Proxy struct {
	access  Access
	hidden  Hidden
	server  *http.Server
	forward *httputil.ReverseProxy
	upgrade *httputil.ReverseProxy // for exec, which HTTP/2 cannot carry

	mu       sync.Mutex
	cut      bool
	conns    map[net.Conn]struct{}
	watches  map[*http.Request]context.CancelCauseFunc
	expired  map[string]int // by watchKey: resumptions still to be refused
	requests []Request
	hook     func(Request)
}

// NewProxy starts a proxy that conceals what hidden names.
func (p *Plane) NewProxy(hidden Hidden) (*Proxy, error) {
	upstream, err := url.Parse(p.Admin().Server)
	if err != nil {
		return nil, err
	}
	anonymous := rest.AnonymousClientConfig(p.RESTConfig())
	transport, err := rest.TransportFor(anonymous)
	if err != nil {
		return nil, err
	}
	anonymous.NextProtos = []string{"http/1.1"}
	upgrades, err := rest.TransportFor(anonymous)
	if err != nil {
		return nil, err
	}
	cert, err := p.Certificate()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	x := &Proxy{
		access: p.Admin(), hidden: hidden,
		conns:   map[net.Conn]struct{}{},
		watches: map[*http.Request]context.CancelCauseFunc{},
		expired: map[string]int{},
	}
	x.access.Server = "https://" + listener.Addr().String()
	quiet := log.New(io.Discard, "", 0)
	x.forward = &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(upstream) },
		Transport: transport, FlushInterval: -1, ErrorLog: quiet, ModifyResponse: x.modify,
	}
	x.upgrade = &httputil.ReverseProxy{Rewrite: x.forward.Rewrite, Transport: upgrades, ErrorLog: quiet}
	x.server = &http.Server{
		Handler: http.HandlerFunc(x.serve), ConnState: x.track, ErrorLog: quiet,
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{cert}},
	}
	go func() { _ = x.server.ServeTLS(listener, "", "") }() // Ends with Close.
	return x, nil
}

// Admin is access through the proxy as a cluster administrator.
func (x *Proxy) Admin() Access { return x.access }

// Close stops the proxy.
func (x *Proxy) Close() { _ = x.server.Close() }

// Cut drops every connection, and each new one until [Proxy.Restore].
func (x *Proxy) Cut() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.cut = true
	for conn := range x.conns {
		drop(conn)
	}
}

// Restore ends a [Proxy.Cut].
func (x *Proxy) Restore() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.cut = false
}

// ExpireWatches ends every open watch and answers its resumption with
// 410 Gone, so that the client must list again. It returns how many it ended.
func (x *Proxy) ExpireWatches() int {
	x.mu.Lock()
	defer x.mu.Unlock()
	for r, cancel := range x.watches {
		x.expired[watchKey(r)]++
		cancel(errWatchExpired)
	}
	return len(x.watches)
}

// OnRequest has f called with each request, which is passed on when f returns.
// A write then lands even if its client has died meanwhile.
func (x *Proxy) OnRequest(f func(Request)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.hook = f
}

// detain calls the hook, if there is one, and returns the request to pass on.
func (x *Proxy) detain(r *http.Request, request Request) (_ *http.Request, done func()) {
	x.mu.Lock()
	hook := x.hook
	x.mu.Unlock()
	if hook == nil {
		return r, func() {}
	}
	defer hook(request)
	if r.Method == http.MethodGet {
		return r, func() {}
	}
	body, _ := io.ReadAll(r.Body) // If it is cut short, the API server says so.
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
	r = r.WithContext(ctx)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return r, cancel
}

// Requests lists what has been asked so far, oldest first.
func (x *Proxy) Requests() []Request {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.Clone(x.requests)
}

func (x *Proxy) track(conn net.Conn, state http.ConnState) {
	x.mu.Lock()
	defer x.mu.Unlock()
	switch {
	case state == http.StateClosed || state == http.StateHijacked:
		delete(x.conns, conn)
	case x.cut:
		drop(conn)
	default:
		x.conns[conn] = struct{}{}
	}
}

// drop closes a connection without the goodbye of TLS.
func drop(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	_ = conn.Close()
}

func (x *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	request := describe(r)
	expired := x.record(r, request)
	r, done := x.detain(r, request)
	defer done()
	switch {
	case x.hidden.conceals(request):
		http.NotFound(w, r)
	case expired:
		writeExpired(w)
	case r.Header.Get("Upgrade") != "":
		x.upgrade.ServeHTTP(w, r)
	case request.Verb == "watch":
		x.watch(w, r)
	default:
		if isDiscovery(r) {
			// The reply is edited, so it must come whole and as JSON.
			r.Header.Del("Accept-Encoding")
			r.Header.Del("If-None-Match")
		}
		x.forward.ServeHTTP(w, r)
	}
}

// record notes a request and reports whether it resumes an expired watch.
func (x *Proxy) record(r *http.Request, request Request) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.requests = append(x.requests, request)
	key, query := watchKey(r), r.URL.Query()
	if x.expired[key] == 0 || r.Method != http.MethodGet {
		return false
	}
	x.expired[key]--
	return request.Verb == "watch" && query.Get("resourceVersion") != "" && query.Get("sendInitialEvents") != "true"
}

func watchKey(r *http.Request) string {
	query := r.URL.Query()
	return r.URL.Path + "?" + query.Get("fieldSelector") + "&" + query.Get("labelSelector")
}

func (x *Proxy) watch(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	x.mu.Lock()
	x.watches[r] = cancel
	x.mu.Unlock()
	defer func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		delete(x.watches, r)
	}()
	x.forward.ServeHTTP(w, r.WithContext(ctx))
}

func (x *Proxy) modify(resp *http.Response) error {
	if isDiscovery(resp.Request) && resp.StatusCode == http.StatusOK {
		return x.hidden.editDiscovery(resp)
	}
	resp.Body = expiringBody{resp.Body, resp.Request.Context()}
	return nil
}

// expiringBody ends an expired watch as cleanly as the API server would.
type expiringBody struct {
	io.ReadCloser
	ctx context.Context
}

func (b expiringBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && errors.Is(context.Cause(b.ctx), errWatchExpired) {
		err = io.EOF
	}
	return n, err
}

func writeExpired(w http.ResponseWriter) {
	status := apierrors.NewResourceExpired("too old resource version").Status()
	status.TypeMeta = metav1.TypeMeta{Kind: "Status", APIVersion: "v1"}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(struct {
		Type   string        `json:"type"`
		Object metav1.Status `json:"object"`
	}{"ERROR", status})
}
