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

const freePort = "127.0.0.1:0"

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
		return addr, &SetupError{fmt.Errorf("%s cannot listen on %q: it knows only the users of this host, so %s must be a loopback address and port, such as 127.0.0.1:8233; from another machine, use an SSH tunnel", r.owner, address, r.setting)}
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

// ports are where the server's three services and its UI listen. Only
// [ports.open] makes one, so none is without its guard.
type ports struct {
	frontend, history, matching net.Listener
	ui                          net.Listener // nil if there is no UI
}

func (p *ports) open(o Options, a access) (err error) {
	open := func(role portRole, address string, optional bool) net.Listener {
		if err != nil || address == "" {
			return nil
		}
		var l net.Listener
		if l, err = role.listen(address, optional); err != nil {
			return nil
		}
		return guarded{l, a}
	}
	// The chosen ports come first, so that a free one is never one of them.
	p.ui = open(uiPort, o.UIListen, o.UIOptional)
	p.frontend = open(serverPort, o.Listen, o.ListenOptional)
	p.history = open(serverPort, freePort, false)
	p.matching = open(serverPort, freePort, false)
	if err != nil {
		return err
	}
	return a.check(p.frontend)
}

func (p *ports) close() {
	for _, l := range []net.Listener{p.ui, p.frontend, p.history, p.matching} {
		if l != nil {
			_ = l.Close()
		}
	}
}
