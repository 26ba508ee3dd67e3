//go:build !slim

package embedded

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	"github.com/temporalio/ui-server/v2/server/api"
	"github.com/temporalio/ui-server/v2/server/config"
	"github.com/temporalio/ui-server/v2/server/csrf"
	"github.com/temporalio/ui-server/v2/server/headers"
	"github.com/temporalio/ui-server/v2/server/route"
	"github.com/temporalio/ui-server/v2/ui"
)

func serveUI(l net.Listener, frontend string) (stop func(), err error) {
	handler, err := uiHandler(frontend)
	if err != nil {
		return nil, fmt.Errorf("the Temporal UI did not start: %w", err)
	}
	server := &http.Server{Handler: localOnly(handler), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(l) }()
	return func() { _ = server.Close() }, nil
}

// uiHandler assembles the UI from its routes. The stock server opens a port of
// its own, which no guard of ours could stand in front of.
func uiHandler(frontend string) (http.Handler, error) {
	cfg, err := config.NewConfigProviderWithRefresh(&config.Config{
		TemporalGRPCAddress:  frontend,
		EnableUI:             true,
		DefaultNamespace:     Namespace,
		DisableNewsFetch:     true,
		BatchActionsDisabled: true,
		CORS:                 config.CORS{CookieInsecure: true},
	})
	if err != nil {
		return nil, err
	}
	assets, err := ui.Assets()
	if err != nil {
		return nil, err
	}
	if assets, err = fs.Sub(assets, "local"); err != nil {
		return nil, err
	}

	const secureCookie = false // plain HTTP
	e := echo.New()
	e.Logger.SetOutput(io.Discard)
	e.Use(
		middleware.Recover(),
		middleware.Secure(),
		csrf.EnsureTokenCookie(secureCookie),
		middleware.CSRFWithConfig(csrf.MiddlewareConfig(cfg, secureCookie)),
	)
	route.SetHealthRoute(e)
	route.SetRenderRoute(e, "/")
	return e, errors.Join(
		route.SetAPIRoutes(e, cfg, []api.Middleware{headers.WithForwardHeaders([]string{"Caller-Type"})}),
		route.SetUIRoutes(e, "", assets, cfg),
	)
}

// localOnly keeps other web sites from using the operator's browser to reach
// the UI, from which a node can be rebooted.
func localOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !isLoopbackHost(r.Host):
			http.Error(w, "This UI answers only as localhost or 127.0.0.1. From another machine, use an SSH tunnel.", http.StatusForbidden)
		case isCrossOrigin(r):
			http.Error(w, "This UI refuses requests from other web origins.", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// isLoopbackHost defeats DNS rebinding, in which a site points its own name at
// 127.0.0.1. Any port will do, since a tunnel may change it.
func isLoopbackHost(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && addr.IsLoopback()
}

// isCrossOrigin lets another origin do one thing: link to a page.
func isCrossOrigin(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" && !strings.EqualFold(origin, "http://"+r.Host) {
		return true
	}
	switch r.Header.Get("Sec-Fetch-Site") {
	case "", "none", "same-origin":
		return false
	}
	followsLink := r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
	return !followsLink || strings.HasPrefix(r.URL.Path, "/api/")
}
