// Package embedded runs the real Temporal server and its web UI inside this
// process, on one SQLite file.
//
// What the server has acknowledged survives kill -9 and a power cut. It listens
// on loopback only, contacts nobody, and never ends the process: whatever
// stops it from starting is an error from [Start]. It has no login, and needs
// none: the kernel tells who owns a connection, and every port serves only
// root, the user who started it and [Options.AllowUsers].
//
// No other package imports the server. The build tag slim leaves it out.
package embedded

import (
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"
)

// Namespace is the server's one namespace.
const Namespace = "default"

// ErrInUse means that another server, in any process, is running on the database.
var ErrInUse = errors.New("another Temporal server is using the database")

// A SetupError is one that trying again will not mend: the user has to change
// something, and the message says what.
type SetupError struct{ error }

// Unwrap returns the cause.
func (e *SetupError) Unwrap() error { return e.error }

// Options configure [Start]. Only Database is required.
type Options struct {
	// Database is the SQLite file. It is created if absent; its folder must exist.
	Database string
	// Listen is the loopback host:port for clients. Empty, or port 0, picks a free one.
	Listen string
	// UIListen is the loopback host:port of the web UI. Empty means no UI.
	UIListen string
	// ListenOptional and UIOptional accept a free port in place of a taken one.
	ListenOptional, UIOptional bool
	// AllowUsers is asked, at each connection, for the IDs of further users who are served. It may be nil.
	AllowUsers func() []int
	// Keywords are the search attributes that a new database starts with.
	Keywords []string
	// Retention is how long a new database keeps closed workflows. The default is 90 days.
	Retention time.Duration
	// Log receives the server's own warnings and errors, at debug level.
	Log *zap.Logger
}

// Server is a running server.
type Server struct {
	address, ui string
	failed      <-chan error

	once sync.Once
	stop func()
}

// Address returns the host:port to dial.
func (s *Server) Address() string { return s.address }

// UI returns the base URL of the web UI, or "".
func (s *Server) UI() string { return s.ui }

// Failed delivers the error after which a stand-alone server would have
// exited. Stop the server then.
func (s *Server) Failed() <-chan error { return s.failed }

// Stop ends the server within a few seconds, and frees its ports and database.
// Calls in flight fail as unavailable, which clients retry.
func (s *Server) Stop() { s.once.Do(s.stop) }
