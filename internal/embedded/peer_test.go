//go:build !slim

package embedded

import (
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func accept(t *testing.T, l net.Listener) net.Conn {
	t.Helper()
	conn, err := l.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func dial(t *testing.T, from net.Addr, l net.Listener) *net.TCPConn {
	t.Helper()
	conn, err := (&net.Dialer{LocalAddr: from}).Dial("tcp", l.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn.(*net.TCPConn)
}

func assertOurs(t *testing.T, conn net.Conn) {
	t.Helper()
	uid, err := thisKernel.peerOf(conn)
	require.NoError(t, err)
	assert.Equal(t, os.Geteuid(), uid)
}

func TestAPeerIsKnownUntilItCloses(t *testing.T) {
	l := listen(t, anyPort)
	client, conn := dial(t, nil, l), accept(t, l)
	assertOurs(t, conn)

	require.NoError(t, client.CloseWrite())
	_, err := io.ReadAll(conn)
	require.NoError(t, err)
	assertOurs(t, conn)

	require.NoError(t, client.Close())
	_, err = thisKernel.peerOf(conn)
	assert.ErrorIs(t, err, errNoOwner, "what lingers reads as root's")
}

func TestAResetConnectionIsNotItsSuccessor(t *testing.T) {
	l := listen(t, anyPort)
	client, old := dial(t, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 77)}, l), accept(t, l)
	require.NoError(t, client.SetLinger(0))
	require.NoError(t, client.Close())

	dial(t, client.LocalAddr(), l)
	assertOurs(t, accept(t, l))
	_, err := thisKernel.peerOf(old)
	assert.ErrorIs(t, err, errNoOwner)
}

func TestAPeerWithAnIPv6Socket(t *testing.T) {
	v6, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skipf("this host has no IPv6: %v", err)
	}
	defer v6.Close()
	dial(t, nil, v6)
	assertOurs(t, accept(t, v6))

	// Java reaches 127.0.0.1 so, as does gRPC's C core. Package net never does.
	v4 := listen(t, anyPort)
	fd, err := syscall.Socket(syscall.AF_INET6, syscall.SOCK_STREAM, 0)
	require.NoError(t, err)
	defer syscall.Close(fd)
	to := endpoint(v4.Addr())
	require.NoError(t, syscall.Connect(fd, &syscall.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())}))
	assertOurs(t, accept(t, v4))
}

func TestWhatTheTablesSay(t *testing.T) {
	// This address reads the same in either byte order.
	ip := net.IPv4(127, 0, 0, 127)
	client, server := &net.TCPAddr{IP: ip, Port: 0xC001}, &net.TCPAddr{IP: ip, Port: 0x2029}
	const (
		clientsEnd = "7F00007F:C001 7F00007F:2029"
		serversEnd = "7F00007F:2029 7F00007F:C001"
		wholeHost  = "         0          0 4294967295\n"
		container  = "         0     100000      65536\n"
		unknown    = -1
	)
	row := func(ends, state string, uid, inode int) string {
		return fmt.Sprintf("   7: %s %s 00000000:00000000 00:00000000 00000000 %5d        0 %d 1 0000000000000000 20 4 30 10 -1\n", ends, state, uid, inode)
	}
	for name, c := range map[string]struct {
		rows   []string
		uidMap string
		want   int
	}{
		"both ends":             {[]string{row(serversEnd, "01", 0, 8), row(clientsEnd, "01", 1000, 9)}, wholeHost, 1000},
		"listed twice":          {[]string{row(clientsEnd, "01", 1000, 9), row(clientsEnd, "01", 1000, 9)}, wholeHost, 1000},
		"the user nobody":       {[]string{row(clientsEnd, "01", 65534, 9)}, wholeHost, 65534},
		"a container's user":    {[]string{row(clientsEnd, "01", 1000, 9)}, container, 1000},
		"outside the container": {[]string{row(clientsEnd, "01", 65534, 9)}, container, unknown},
		"only our end":          {[]string{row(serversEnd, "01", 0, 8)}, wholeHost, unknown},
		"closed":                {[]string{row(clientsEnd, "05", 0, 0)}, wholeHost, unknown},
		"TIME_WAIT":             {[]string{row(clientsEnd, "06", 0, 0)}, wholeHost, unknown},
		"not connected yet":     {[]string{row(clientsEnd, "02", 0, 9)}, wholeHost, unknown},
		"two owners":            {[]string{row(clientsEnd, "01", 0, 8), row(clientsEnd, "01", 1000, 9)}, wholeHost, unknown},
		"a row that is cut":     {[]string{row(clientsEnd, "01", 0, 9)[:60]}, wholeHost, unknown},
	} {
		k := kernel{fstest.MapFS{"self/net/tcp": {Data: []byte(strings.Join(c.rows, ""))}, "self/uid_map": {Data: []byte(c.uidMap)}}}
		uid, err := k.ownerOf(client, server)
		if err != nil {
			uid = unknown
		}
		assert.Equal(t, c.want, uid, name)
	}
}
