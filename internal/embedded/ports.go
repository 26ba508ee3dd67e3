//go:build !slim

package embedded

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"time"
)

// A portRole words the errors about one of the two ports that users choose.
type portRole struct{ owner, setting string }

var (
	serverPort = portRole{"the embedded Temporal server", "temporal.listen"}
	uiPort     = portRole{"the Temporal UI", "ui.listen"}
)

// parse accepts only a loopback address, and looks up no name.
func (r portRole) parse(address string) (netip.AddrPort, error) {
	literal := address
	if port, ok := strings.CutPrefix(address, "localhost:"); ok {
		literal = "127.0.0.1:" + port
	}
	addr, err := netip.ParseAddrPort(literal)
	if err != nil || !addr.Addr().IsLoopback() {
		return addr, &SetupError{fmt.Errorf("%s cannot listen on %q: it has no login, so %s must be a loopback address and port, such as 127.0.0.1:8233; from another machine, use an SSH tunnel", r.owner, address, r.setting)}
	}
	return addr, nil
}

func (r portRole) listen(address string, optional bool) (net.Listener, error) {
	addr, err := r.parse(address)
	if err != nil {
		return nil, err
	}
	l, err := net.Listen("tcp", addr.String())
	// A killed server's ports can outlast its lock by a moment.
	for tries := 0; tries < 10 && errors.Is(err, syscall.EADDRINUSE); tries++ {
		time.Sleep(10 * time.Millisecond)
		l, err = net.Listen("tcp", addr.String())
	}
	if errors.Is(err, syscall.EADDRINUSE) && optional {
		l, err = net.Listen("tcp", netip.AddrPortFrom(addr.Addr(), 0).String())
	}
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, &SetupError{fmt.Errorf("%s cannot listen on %s: the port is already in use; stop what listens there, or set %s to another port (0 picks a free one)", r.owner, addr, r.setting)}
	}
	if err != nil {
		return nil, &SetupError{fmt.Errorf("%s cannot listen: %w; set %s to another address", r.owner, err, r.setting)}
	}
	return l, nil
}

// ports are where the server's three services listen.
type ports struct{ frontend, history, matching netip.AddrPort }

func reservePorts(frontend string, optional bool) (p ports, err error) {
	if p.frontend, err = reserve(frontend, optional); err != nil {
		return p, err
	}
	if p.history, err = reserve("127.0.0.1:0", false); err != nil {
		return p, err
	}
	p.matching, err = reserve("127.0.0.1:0", false)
	return p, err
}

// reserve finds a free port for a service, which insists on opening it itself.
// It leaves a connection in TIME_WAIT there: for a minute the kernel then gives
// the port to nobody who asks for any, yet lets the service bind it by number.
func reserve(address string, optional bool) (netip.AddrPort, error) {
	l, err := serverPort.listen(address, optional)
	if err != nil {
		return netip.AddrPort{}, err
	}
	defer l.Close()
	near, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		return netip.AddrPort{}, err
	}
	defer near.Close()
	far, err := l.Accept()
	if err != nil {
		return netip.AddrPort{}, err
	}
	_ = far.Close() // the end that closes first is the one that lingers
	return netip.ParseAddrPort(l.Addr().String())
}
