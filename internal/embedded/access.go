//go:build !slim

package embedded

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
)

// refusalTimeout is how long a connection that was refused may stay to hear why.
const refusalTimeout = 10 * time.Second

// access says who is served: root, the user who started the server, and those allowed.
type access struct {
	kernel  kernel
	starter int
	allowed func() []int
}

func newAccess(allowed func() []int) access { return access{thisKernel, os.Geteuid(), allowed} }

// check fails on a host where everybody would be refused, the server itself included.
func (a access) check(l net.Listener) error {
	conn, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := a.kernel.ownerOf(conn.LocalAddr(), conn.RemoteAddr()); err != nil {
		return &SetupError{fmt.Errorf("the embedded Temporal server cannot tell this host's users apart, so it would refuse them all: %w; run rejoin on Linux with /proc mounted, or name another server with --temporal-address", err)}
	}
	return nil
}

// refuses is nil for a connection that may be served.
func (a access) refuses(conn net.Conn) *refusal {
	uid, err := a.kernel.peerOf(conn)
	switch {
	case err != nil:
		return &refusal{codes.Unavailable, fmt.Sprintf("rejoin serves only some users of this host, and cannot tell who you are: %v; connect from this host, or through an SSH tunnel", err)}
	case uid == 0, uid == a.starter, a.allowed != nil && slices.Contains(a.allowed(), uid):
		return nil
	}
	return &refusal{codes.PermissionDenied, fmt.Sprintf("this Temporal server can reboot nodes, so rejoin does not serve the user %[1]s; ask the user %[2]s, who started it, to add %[1]s to temporal.allow_users and to start it again", userName(uid), userName(a.starter))}
}

// userName falls back on the ID, which temporal.allow_users takes too.
func userName(uid int) string {
	if u, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		return u.Username
	}
	return strconv.Itoa(uid)
}

// A guarded listener yields only the connections of users who have access. Not
// a byte from anybody else reaches what is served on it.
type guarded struct {
	net.Listener
	access access
}

func (g guarded) Accept() (net.Conn, error) {
	for {
		conn, err := g.Listener.Accept()
		if err != nil {
			return nil, err
		}
		refused := g.access.refuses(conn)
		if refused == nil {
			return conn, nil
		}
		refused.tell(conn)
	}
}

// A refusal is the answer to any request, of a browser or a gRPC client.
type refusal struct {
	code    codes.Code
	message string
}

// tell answers conn in the background, and closes it.
func (r *refusal) tell(conn net.Conn) {
	server := &http.Server{Handler: r, Protocols: new(http.Protocols), ReadHeaderTimeout: refusalTimeout}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	time.AfterFunc(refusalTimeout, func() { _ = conn.Close() })
	_ = server.Serve(&single{conn, conn.LocalAddr()})
}

func (r *refusal) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	w.Header().Set("Connection", "close")
	if !strings.HasPrefix(request.Header.Get("Content-Type"), "application/grpc") {
		http.Error(w, r.message, http.StatusForbidden)
		return
	}
	w.Header().Set("Content-Type", "application/grpc")
	w.Header().Set("Grpc-Status", strconv.Itoa(int(r.code)))
	w.Header().Set("Grpc-Message", url.PathEscape(r.message))
}

// single is a listener of one connection.
type single struct {
	conn net.Conn
	addr net.Addr
}

func (s *single) Accept() (conn net.Conn, err error) {
	if conn, s.conn = s.conn, nil; conn == nil {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (s *single) Addr() net.Addr { return s.addr }
func (s *single) Close() error   { return nil }
