//go:build !slim

package embedded

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// A kernel is Linux's /proc, whose tables name the owner of every socket.
type kernel struct{ fs.FS }

var thisKernel = kernel{os.DirFS("/proc")}

var errNoOwner = errors.New("no process of this host holds the connection")

// peerOf returns the user ID at the other end of a loopback connection.
func (k kernel) peerOf(conn net.Conn) (uid int, err error) {
	uid, err = k.ownerOf(conn.RemoteAddr(), conn.LocalAddr())
	// Once a connection is reset, its addresses may be those of somebody else's.
	if _, reset := conn.Write(nil); reset != nil {
		return 0, errNoOwner
	}
	return uid, err
}

// ownerOf returns the user ID of the open socket that leads from local to remote.
func (k kernel) ownerOf(local, remote net.Addr) (uid int, err error) {
	// A table is read in pieces, and can skip a row when it changes in between.
	for range 3 {
		if uid, err = k.search(endpoint(local), endpoint(remote)); !errors.Is(err, errNoOwner) {
			break
		}
	}
	return uid, err
}

func (k kernel) search(local, remote netip.AddrPort) (uid int, err error) {
	v4, err := fs.ReadFile(k, "self/net/tcp")
	if err != nil {
		return 0, fmt.Errorf("/proc cannot be read: %w", err)
	}
	v6, err := fs.ReadFile(k, "self/net/tcp6")
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // IPv6 may be off
		return 0, fmt.Errorf("/proc cannot be read: %w", err)
	}
	var owners []int
	for row := range strings.Lines(string(v4) + string(v6)) {
		if s, ok := parseSocket(row); ok && s.local == local && s.remote == remote && s.isHeld() {
			owners = append(owners, s.uid)
		}
	}
	switch owners = slices.Compact(owners); {
	case len(owners) != 1:
		return 0, errNoOwner
	case k.standsForUnmapped(owners[0]):
		return 0, fmt.Errorf("all users from outside this user namespace have the ID %d", owners[0])
	}
	return owners[0], nil
}

// standsForUnmapped reports whether uid is also what the tables say for a user
// who has no ID in our user namespace.
func (k kernel) standsForUnmapped(uid int) bool {
	overflow := "65534"
	if set, err := fs.ReadFile(k, "sys/kernel/overflowuid"); err == nil {
		overflow = strings.TrimSpace(string(set))
	}
	if strconv.Itoa(uid) != overflow {
		return false
	}
	mapped, err := fs.ReadFile(k, "self/uid_map")
	return err == nil && !slices.Equal(strings.Fields(string(mapped)), []string{"0", "0", "4294967295"})
}

// A socket is a row of /proc/net/tcp or tcp6.
type socket struct {
	local, remote netip.AddrPort
	state         tcpState
	uid           int
	inode         uint64
}

type tcpState string

const (
	established tcpState = "01"
	finWait1    tcpState = "04"
	finWait2    tcpState = "05"
)

// isHeld is true while a process has the socket open and connected, if only for
// reading. One that was closed lingers with no inode, and may read as root's.
func (s socket) isHeld() bool {
	return s.inode != 0 && (s.state == established || s.state == finWait1 || s.state == finWait2)
}

func parseSocket(row string) (s socket, ok bool) {
	fields := strings.Fields(row)
	if len(fields) < 10 {
		return s, false
	}
	s = socket{local: parseEndpoint(fields[1]), remote: parseEndpoint(fields[2]), state: tcpState(fields[3])}
	uid, badUID := strconv.Atoi(fields[7])
	inode, badInode := strconv.ParseUint(fields[9], 10, 64)
	s.uid, s.inode = uid, inode
	return s, badUID == nil && badInode == nil && s.local.IsValid() && s.remote.IsValid()
}

// parseEndpoint reads ADDRESS:PORT in hex. The address is in words of the host's byte order.
func parseEndpoint(text string) netip.AddrPort {
	words, digits, _ := strings.Cut(text, ":")
	var raw []byte
	for ; len(words) >= 8; words = words[8:] {
		word, err := strconv.ParseUint(words[:8], 16, 32)
		if err != nil {
			return netip.AddrPort{}
		}
		raw = binary.NativeEndian.AppendUint32(raw, uint32(word))
	}
	addr, ok := netip.AddrFromSlice(raw)
	port, err := strconv.ParseUint(digits, 16, 16)
	if !ok || err != nil {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(addr.Unmap(), uint16(port))
}

// endpoint spells an IPv4 address one way, though an IPv6 socket may be using it.
func endpoint(a net.Addr) netip.AddrPort {
	p := a.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(p.Addr().Unmap(), p.Port())
}
