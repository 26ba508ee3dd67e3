package bmc

import (
	"context"
	"crypto/tls"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/config"
)

func TestNothingSlowFollowsTheLastLook(t *testing.T) {
	var handshakes, atTheLook, looks atomic.Int32
	f, r := serveTLS(t, tray(), &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		handshakes.Add(1)
		return nil, nil //nolint:nilnil // which keeps the server's own
	}}), newRig(t)
	reply := r.Reset(t.Context(), r.identify(f.machine()), func() error {
		looks.Add(1)
		atTheLook.Store(handshakes.Load())
		assert.Empty(t, f.received())
		return nil
	})
	assert.Equal(t, Accepted, reply.Outcome)
	assert.EqualValues(t, 1, looks.Load())
	assert.Equal(t, atTheLook.Load(), handshakes.Load())
}

func TestTheLastLookWithholdsTheRequest(t *testing.T) {
	f, r := serve(t, tray()), newRig(t)
	system := r.identify(f.machine())
	reply := r.Reset(t.Context(), system, func() error { return assert.AnError })
	assert.Equal(t, NotSent, reply.Outcome)
	assert.Same(t, assert.AnError, reply.Withheld)
	assert.Nil(t, reply.Err)
	assert.Empty(t, f.received())

	ctx, cancel := context.WithCancel(t.Context())
	assert.Equal(t, NotSent, r.Reset(ctx, system, func() error { cancel(); return nil }).Outcome)
	assert.Empty(t, f.received())
}

func TestTheLastLookMayOutlastTheTimeout(t *testing.T) {
	const timeout = time.Second
	slowly := func() error { <-time.After(timeout + timeout/5); return nil }
	for name, command := range map[string][]string{"Redfish": nil, "a command": {"true"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, r := serve(t, tray()), newRig(t, func(c *config.Config) {
				c.BMC.Timeout, c.RebootCommandTimeout, c.RebootCommand = timeout, timeout, command
			})
			reply := r.Reset(t.Context(), r.identify(f.machine()), slowly)
			assert.Equal(t, Accepted, reply.Outcome, reply.Detail)
		})
	}
}

func TestTheBMCHangsUpDuringTheLastLook(t *testing.T) {
	f, r := serve(t, tray()), newRig(t)
	c, err := r.newClient(f.machine(), mayWait)
	require.NoError(t, err)
	reply := c.reset(t.Context(), resetPath, "ForceRestart", func() error {
		f.CloseClientConnections()
		require.Eventually(t, func() bool { return c.transport.held.conn.Err() != nil }, time.Minute, time.Millisecond)
		return nil
	})
	require.Equal(t, NotSent, reply.Outcome)
	assert.Equal(t, Unreachable, reply.Err.Kind)
	assert.Contains(t, reply.Detail, "closed the connection")
	assert.Empty(t, f.received())

	assert.Equal(t, Accepted, c.reset(t.Context(), resetPath, "ForceRestart", allClear).Outcome)
	assert.Len(t, f.received(), 1)
}
