//go:build !slim

package embedded

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/gofrs/flock"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/server/temporal"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

const (
	defaultRetention = 90 * 24 * time.Hour
	startTimeout     = time.Minute
	stopTimeout      = 5 * time.Second
)

// Start runs a server, and returns once it answers. ctx bounds only the start.
// The error is [ErrInUse], a [*SetupError], or something unforeseen.
func Start(ctx context.Context, o Options) (*Server, error) {
	o.Listen = cmp.Or(o.Listen, freePort)
	o.Retention = cmp.Or(o.Retention, defaultRetention)
	o.Log = cmp.Or(o.Log, zap.NewNop())

	h := &host{Options: o, log: newServerLog(o.Log), gate: newGate(), lock: flock.New(o.Database + ".lock")}
	if err := h.takeLock(); err != nil {
		return nil, err
	}
	if err := h.start(ctx); err != nil {
		h.stop()
		return nil, err
	}
	s := &Server{address: h.address(), failed: h.log.fatal, stop: h.stop}
	if h.ports.ui != nil {
		s.ui = "http://" + h.ports.ui.Addr().String()
	}
	return s, nil
}

// host holds what a server is made of. stop undoes as much as start has done.
type host struct {
	Options
	log  serverLog
	lock *flock.Flock
	gate *gate

	ports    ports
	stopUI   func()
	services temporal.Server
}

func (h *host) address() string { return h.ports.frontend.Addr().String() }

// takeLock first refuses addresses that could never work, so that the mistake
// shows whether or not another server is up.
func (h *host) takeLock() error {
	if _, err := serverPort.parse(h.Listen); err != nil {
		return err
	}
	if _, err := uiPort.parse(h.UIListen); err != nil && h.UIListen != "" {
		return err
	}
	switch ok, err := h.lock.TryLock(); {
	case err != nil:
		return &SetupError{fmt.Errorf("cannot lock the database: %w; keep the state folder on a local disk that you can write to", err)}
	case !ok:
		return ErrInUse
	}
	return nil
}

func (h *host) start(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()

	if err := h.ports.open(h.Options, newAccess(h.AllowUsers)); err != nil {
		return err
	}
	if err := prepareDatabase(h.Database); err != nil {
		return &SetupError{err}
	}
	if err := h.startServices(); err != nil {
		return fmt.Errorf("the embedded Temporal server did not start: %w", err)
	}
	if err := awaitNamespace(ctx, h.address()); err != nil {
		return fmt.Errorf("the embedded Temporal server does not answer: %w", err)
	}
	if h.ports.ui != nil {
		h.stopUI, err = serveUI(h.ports.ui, h.address())
	}
	return err
}

func (h *host) startServices() error {
	store := storeConfig(h.Database)
	if err := createNamespace(store, h.Keywords, h.Retention); err != nil {
		return err
	}
	options := append(serverOptions(store, h.ports), temporal.WithLogger(h.log))

	var services temporal.Server
	done := make(chan error, 1)
	go func() { // of its own, since a fatal log entry never returns
		var err error
		if services, err = newServer(h.ports, h.gate.intercept, options...); err == nil {
			err = services.Start()
		}
		done <- err
	}()
	select {
	case err := <-done:
		h.services = services
		return err
	case err := <-h.log.fatal:
		return err
	}
}

func awaitNamespace(ctx context.Context, address string) error {
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	defer conn.Close()
	service := workflowservice.NewWorkflowServiceClient(conn)
	for {
		_, err := service.DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: Namespace})
		if err == nil || ctx.Err() != nil {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// stop waits no longer than stopTimeout. The lock is kept for as long as the
// services might still write, which at worst is until the process ends.
func (h *host) stop() {
	if h.stopUI != nil {
		h.stopUI()
	}
	h.gate.close()
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if h.services != nil {
			if err := h.services.Stop(); err != nil {
				h.Log.Debug("stopping the embedded Temporal server", zap.Error(err))
			}
			if err := checkpoint(h.Database); err != nil {
				h.Log.Debug("folding the write-ahead log into the database", zap.Error(err))
			}
		}
		h.ports.close()
		_ = h.lock.Close()
	}()
	select {
	case <-stopped:
	case <-time.After(stopTimeout):
		h.Log.Debug("gave up waiting for the embedded Temporal server to stop")
	}
}
