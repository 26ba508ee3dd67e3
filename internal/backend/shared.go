package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/rejoin/rejoin/internal/embedded"
	"github.com/rejoin/rejoin/internal/state"
)

const (
	// watchInterval is how often a guest looks whether the host is still there.
	watchInterval = 100 * time.Millisecond
	// retryInterval spaces attempts to take over that fail.
	retryInterval = 2 * time.Second
	// joinTimeout bounds the wait for a host that is still starting or stopping.
	joinTimeout = time.Minute
)

// shared is this process's part in the embedded server of a state folder: its
// host, or a guest that stands by. Whoever locks the database is the host.
type shared struct {
	dir     *state.Dir
	options embedded.Options
	log     *zap.Logger

	hosting atomic.Bool
	seen    atomic.Pointer[state.Server]

	// After join, only standBy touches these.
	server   *embedded.Server
	withdraw func()

	quit context.CancelFunc
	done chan struct{}
}

// join returns once the folder has a server, here or in another process.
func join(ctx context.Context, o Options) (*shared, error) {
	s := &shared{dir: o.State, log: o.Log, done: make(chan struct{}), options: embedded.Options{
		Database:   o.State.Database(),
		Listen:     o.Listen,
		UIListen:   o.UIListen,
		UIOptional: o.UIOptional,
		AllowUsers: o.State.AllowedUsers,
		Keywords:   keywords,
		Log:        o.Log,
	}}
	s.seen.Store(&state.Server{})
	if _, up := s.look(); !up || o.Service {
		if err := o.State.AllowUsers(o.AllowUsers); err != nil {
			return nil, cmp.Or(o.State.Full(), err)
		}
	}
	if err := s.hostOrFind(ctx); err != nil {
		if errors.As(err, new(*embedded.SetupError)) {
			return nil, &ConfigError{err}
		}
		return nil, err
	}
	var life context.Context
	life, s.quit = context.WithCancel(context.Background())
	go s.standBy(life)
	return s, nil
}

func (s *shared) hostOrFind(ctx context.Context) error {
	for deadline := time.Now().Add(joinTimeout); time.Now().Before(deadline); {
		if full := s.dir.Full(); full != nil {
			if _, up := s.look(); !up {
				return full
			}
		}
		if err := s.host(ctx, s.options); !errors.Is(err, embedded.ErrInUse) {
			return err
		}
		if _, up := s.look(); up {
			return nil
		}
		if !pause(ctx, watchInterval) {
			return ctx.Err()
		}
	}
	return fmt.Errorf("another process holds the database in %s but does not serve it; resume or end that rejoin command", s.dir.Path())
}

// standBy keeps the folder served until ctx ends.
func (s *shared) standBy(ctx context.Context) {
	defer close(s.done)
	for wait := watchInterval; ; {
		if s.server != nil {
			s.serve(ctx)
		}
		if !pause(ctx, wait) {
			return
		}
		wait = watchInterval
		if _, up := s.look(); up {
			continue
		}
		if s.dir.Full() != nil { // a server has to write before it answers
			wait = state.RoomInterval
			continue
		}
		switch err := s.host(ctx, s.takeoverOptions()); {
		case err == nil:
			s.log.Debug("took over the embedded Temporal server", zap.String("address", s.server.Address()))
		case !errors.Is(err, embedded.ErrInUse) && ctx.Err() == nil:
			s.log.Warn("cannot take over the embedded Temporal server; trying again", zap.Error(err))
			wait = retryInterval
		}
	}
}

// takeoverOptions keep the last host's ports, so that open pages and printed
// links go on working. But no port is worth stalling a run for.
func (s *shared) takeoverOptions() embedded.Options {
	o, last := s.options, s.seen.Load()
	o.Listen, o.ListenOptional, o.UIOptional = last.Address, true, true
	if last.UI != "" {
		o.UIListen = strings.TrimPrefix(last.UI, "http://")
	}
	return o
}

func (s *shared) host(ctx context.Context, o embedded.Options) error {
	server, err := embedded.Start(ctx, o)
	if err != nil {
		return err
	}
	withdraw, err := s.dir.Publish(server.Address(), server.UI())
	if err != nil {
		server.Stop()
		return fmt.Errorf("publishing the embedded server's address: %w", err)
	}
	s.server, s.withdraw = server, withdraw
	s.seen.Store(&state.Server{Address: server.Address(), UI: server.UI(), PID: os.Getpid()})
	s.hosting.Store(true)
	return nil
}

// serve waits until ctx ends or the server fails, and then stops hosting.
func (s *shared) serve(ctx context.Context) {
	select {
	case <-ctx.Done():
	case err := <-s.server.Failed():
		s.log.Warn("the embedded Temporal server failed; starting it again", zap.Error(err))
	}
	s.hosting.Store(false)
	s.withdraw()
	s.server.Stop()
	s.server = nil
}

func (s *shared) leave() {
	s.quit()
	<-s.done
}

// look returns the folder's server, and remembers it if it is up.
func (s *shared) look() (state.Server, bool) {
	server, up := s.dir.Server()
	if up {
		s.seen.Store(&server)
	}
	return server, up
}

// lastSeen returns the server that is up or, during a hand-over, the one that was.
func (s *shared) lastSeen() *state.Server {
	s.look()
	return s.seen.Load()
}

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
