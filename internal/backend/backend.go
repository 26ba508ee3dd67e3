// Package backend gets a command its Temporal.
//
// Given an address, [Connect] dials that server. Given none, the commands on a
// state folder share an embedded one: the first hosts it, the others are its
// clients, and one of those takes over when the host exits or is killed. A
// client and its workers see the hand-over only as a slow call.
package backend

import (
	"cmp"
	"context"
	"net/url"
	"strings"
	"sync"

	"go.temporal.io/sdk/client"
	"go.uber.org/zap"

	"github.com/rejoin/rejoin/internal/state"
)

// Options say which Temporal to use.
type Options struct {
	// Address is the host:port of an external server. Empty means embedded.
	Address string
	// Namespace and UIURL, the base of links, apply to an external server.
	Namespace, UIURL string

	// Listen and UIListen are loopback addresses, used if this command is the
	// first to host the embedded server. An empty Listen picks a free port; an
	// empty UIListen means no UI.
	Listen, UIListen string
	// UIOptional picks a free port for the UI, rather than fail, if UIListen is taken.
	UIOptional bool
	// AllowUsers are the IDs of the other users whom that server serves. They count if this
	// command starts it, or is the worker Service, and then whichever process takes over.
	AllowUsers []int
	Service    bool
	// State is the folder whose embedded server is wanted.
	State *state.Dir

	// Log and Metrics may be nil.
	Log     *zap.Logger
	Metrics client.MetricsHandler
}

// A ConfigError is one that the user must fix, such as a taken port or a
// damaged database. Its message says how.
type ConfigError struct{ Err error }

func (e *ConfigError) Error() string { return e.Err.Error() }

// Unwrap returns the cause.
func (e *ConfigError) Unwrap() error { return e.Err }

// Backend is a connection to Temporal. It is safe for concurrent use.
type Backend struct {
	// Client stays valid until Close, whichever process hosts the server.
	Client client.Client

	namespace   string
	address, ui string  // of an external server
	shared      *shared // nil with an external server
	log         *zap.Logger
	closeOnce   sync.Once

	polls      polls
	attributes attributes
}

// Connect returns once Temporal answers. ctx bounds only the connecting.
func Connect(ctx context.Context, o Options) (*Backend, error) {
	o.Log = cmp.Or(o.Log, zap.NewNop())
	if o.Address != "" {
		return connectExternal(ctx, o)
	}
	return connectEmbedded(ctx, o)
}

// Embedded reports whether the server is the state folder's own.
func (b *Backend) Embedded() bool { return b.shared != nil }

// Hosting reports whether this process runs the server at the moment.
func (b *Backend) Hosting() bool { return b.Embedded() && b.shared.hosting.Load() }

// Namespace returns the Temporal namespace of Client.
func (b *Backend) Namespace() string { return b.namespace }

// Address returns the server's host:port at the moment.
func (b *Backend) Address() string {
	if b.Embedded() {
		return b.shared.lastSeen().Address
	}
	return b.address
}

// UI returns the base URL of the web UI, or "" if none is known.
func (b *Backend) UI() string {
	if b.Embedded() {
		return b.shared.lastSeen().UI
	}
	return strings.TrimRight(b.ui, "/")
}

// Link returns the URL of a workflow's page in the UI, or "".
func (b *Backend) Link(workflowID string) string {
	ui := b.UI()
	if ui == "" {
		return ""
	}
	return ui + "/namespaces/" + url.PathEscape(b.namespace) + "/workflows/" + url.PathEscape(workflowID)
}

// Close ends the connection, and the server if this process hosts it.
// Stop any worker first.
func (b *Backend) Close() {
	b.closeOnce.Do(func() {
		b.Client.Close()
		if b.Embedded() {
			b.shared.leave()
		}
	})
}
