package backend

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rejoin/rejoin/internal/embedded"
	"github.com/rejoin/rejoin/internal/telemetry"
)

const (
	// handOverTimeout is how long a call waits for some process to serve the folder again.
	handOverTimeout = 30 * time.Second
	redialInterval  = 50 * time.Millisecond
)

var errNoHost = errors.New("no process hosts the state folder's Temporal server")

func connectEmbedded(ctx context.Context, o Options) (*Backend, error) {
	if o.State == nil {
		return nil, &ConfigError{errors.New("the embedded Temporal server needs a state folder; name one with --state-dir")}
	}
	s, err := join(ctx, o)
	if err != nil {
		return nil, err
	}
	b := &Backend{namespace: embedded.Namespace, shared: s, log: o.Log}
	b.Client, err = client.DialContext(ctx, client.Options{
		HostPort:       "passthrough:///embedded", // s.dial finds the real one
		Namespace:      embedded.Namespace,
		Logger:         telemetry.TemporalLogger(o.Log),
		MetricsHandler: o.Metrics,
		ConnectionOptions: client.ConnectionOptions{
			GrpcCompression:      &client.GrpcCompressionNone{},
			GetSystemInfoTimeout: handOverTimeout,
			DialOptions: []grpc.DialOption{
				grpc.WithContextDialer(s.dial),
				grpc.WithChainUnaryInterceptor(b.overhear, outlastHandOver),
				grpc.WithConnectParams(grpc.ConnectParams{
					Backoff:           backoff.Config{BaseDelay: redialInterval, Multiplier: 1, MaxDelay: redialInterval},
					MinConnectTimeout: handOverTimeout,
				}),
			},
		},
	})
	if err != nil {
		host := s.lastSeen()
		s.leave()
		return nil, fmt.Errorf("the Temporal server of %s, hosted by process %d, does not answer: %w; resume or end that process", o.State.Path(), host.PID, err)
	}
	return b, nil
}

// dial connects to whichever process hosts the folder now. A dead host's port
// may since have gone to another folder's server, so the host has to be up both
// before and after: then the port was its own all along.
func (s *shared) dial(ctx context.Context, _ string) (net.Conn, error) {
	host, up := s.look()
	if !up {
		return nil, errNoHost
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", host.Address)
	if err != nil {
		return nil, err
	}
	if !s.dir.Present(host.Instance) {
		_ = conn.Close()
		return nil, errNoHost
	}
	return conn, nil
}

// outlastHandOver repeats a call that finds no server. The SDK would repeat
// most calls too, but it backs off for seconds and logs each failed poll.
func outlastHandOver(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	err := invoke(ctx, method, req, reply, cc, opts...)
	deadline := time.Now().Add(handOverTimeout)
	for status.Code(err) == codes.Unavailable && time.Now().Before(deadline) && pause(ctx, redialInterval) {
		err = invoke(ctx, method, req, reply, cc, opts...)
	}
	return err
}
