package telemetry

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const readyTimeout = 3 * time.Second

// Serve answers on listen until stop is called, and returns the address it got.
//
//	/healthz  200 while the process lives
//	/readyz   200 if ready is nil or returns nil, else 503 and the reason
//	/metrics  m, for Prometheus
func Serve(listen string, m *Metrics, ready func(context.Context) error) (addr string, stop func(), err error) {
	l, err := net.Listen("tcp", listen)
	if errors.Is(err, syscall.EADDRINUSE) {
		return "", nil, fmt.Errorf("cannot serve metrics: %s is already in use; stop what listens there, or set metrics.listen to another port", listen)
	}
	if err != nil {
		return "", nil, fmt.Errorf("cannot serve metrics: %w; set metrics.listen to a host:port of this machine, such as 127.0.0.1:9090", err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", probe(nil))
	mux.Handle("GET /readyz", probe(ready))
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	go func() { _ = server.Serve(l) }()
	return l.Addr().String(), func() {
		_ = server.Close()
		_ = l.Close() // in case Serve has not been reached yet
	}, nil
}

func probe(check func(context.Context) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if check != nil {
			ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
			defer cancel()
			if err := check(ctx); err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
				return
			}
		}
		fmt.Fprintln(w, "ok")
	}
}
