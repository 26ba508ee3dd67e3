package bmc

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const redfishError = `{"error": {"code": "Base.1.0.GeneralError",
	"@Message.ExtendedInfo": [{"MessageId": "Base.1.0.ResourceInUse", "Message": "busy\u001b[2J\nnow"}]}}`

func tcpReset(w http.ResponseWriter, _ *http.Request) {
	conn, _, _ := http.NewResponseController(w).Hijack()
	tcp := conn.(*tls.Conn).NetConn().(*net.TCPConn)
	_ = tcp.SetLinger(0)
	_ = tcp.Close()
}

func TestEveryReplyCostsOnePOST(t *testing.T) {
	for name, c := range map[string]struct {
		reply   http.HandlerFunc
		outcome Outcome
		kind    Kind
		detail  string
	}{
		"200":                 {answer(200, "not JSON"), Accepted, "", "200"},
		"200 cut short":       {answer(200, "{", "Content-Length", "99"), Accepted, "", "200"},
		"201":                 {answer(201, ""), Accepted, "", "201"},
		"202 with a task":     {answer(202, "", "Location", "/redfish/v1/Tasks/7"), Accepted, "", "task /redfish/v1/Tasks/7"},
		"204":                 {answer(204, ""), Accepted, "", "204"},
		"301":                 {answer(301, "", "Location", hostPath), Unknown, "", "301"},
		"302":                 {answer(302, "", "Location", hostPath), Unknown, "", "302"},
		"303":                 {answer(303, "", "Location", hostPath), Unknown, "", "303"},
		"307 loop":            {answer(307, "", "Location", resetPath), Unknown, "", "307"},
		"308 loop":            {answer(308, "", "Location", resetPath), Unknown, "", "308"},
		"400":                 {answer(400, `{"ResetType@Message.ExtendedInfo": [{"MessageId": "Base.NotInList"}]}`), Rejected, Refused, "Base.NotInList"},
		"401":                 {answer(401, `{"error": {"code": "Denied", "message": "`+password+`"}}`), Rejected, Auth, "Denied [redacted]"},
		"403":                 {answer(403, ""), Rejected, Auth, "403"},
		"404":                 {answer(404, "<html>"), Rejected, Refused, "404"},
		"405":                 {answer(405, ""), Rejected, Refused, "405"},
		"409":                 {answer(409, redfishError), Rejected, Refused, "409 Conflict (Base.1.0.ResourceInUse busy [2J now)"},
		"412":                 {answer(412, ""), Rejected, Refused, "412"},
		"428":                 {answer(428, ""), Rejected, Refused, "428"},
		"429":                 {answer(429, "", "Retry-After", "0"), Rejected, Refused, "429"},
		"500":                 {answer(500, redfishError), Unknown, "", "ResourceInUse"},
		"503 Retry-After":     {answer(503, "", "Retry-After", "0"), Unknown, "", "503"},
		"EOF":                 {hangUp, Unknown, "", "EOF"},
		"connection reset":    {tcpReset, Unknown, "", "did not answer"},
		"status 0":            {answer(400, "{", "Content-Length", "99"), Unknown, "", "EOF"},
		"error body too long": {answer(400, strings.Repeat("x", 2*maxReplyBytes)), Unknown, "", "too large"},
	} {
		t.Run(name, func(t *testing.T) {
			f, r := serve(t, tray()).on(resetPath, c.reply), newRig(t)
			system := r.identify(f.machine())
			reply := r.Reset(t.Context(), system, allClear)
			assert.Equal(t, c.outcome, reply.Outcome)
			assert.Contains(t, reply.Detail, c.detail)
			if c.kind == "" {
				assert.Nil(t, reply.Err)
			} else if assert.NotNil(t, reply.Err) {
				assert.Equal(t, c.kind, reply.Err.Kind)
			}
			assert.Equal(t, reply, r.Reset(t.Context(), system, allClear))
			assert.Len(t, f.received(), 1)
		})
	}
}

func TestTimeoutAfterThePOSTIsUnknown(t *testing.T) {
	f, r := serve(t, tray()), newRig(t)
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	f.on(resetPath, func(w http.ResponseWriter, req *http.Request) {
		giveUp()
		hang(w, req)
	})
	assert.Equal(t, Unknown, r.Reset(ctx, r.identify(f.machine()), allClear).Outcome)
	assert.Len(t, f.received(), 1)
}

func TestNotSent(t *testing.T) {
	t.Run("dial fails for the POST itself", func(t *testing.T) {
		f, r := serve(t, tray()), newRig(t)
		system := r.identify(f.machine())
		f.on("/redfish/v1", func(w http.ResponseWriter, req *http.Request) {
			_ = f.Listener.Close()
			answer(200, "{}")(w, req)
		})
		reply := r.Reset(t.Context(), system, allClear)
		require.Equal(t, NotSent, reply.Outcome, reply.Detail)
		assert.Equal(t, Unreachable, reply.Err.Kind)
	})

	for name, failure := range map[string]error{
		"DNS": &net.DNSError{Err: "no such host", IsNotFound: true},
		"TLS": nil,
	} {
		t.Run(name+" fails for the POST itself, which is then safe to repeat", func(t *testing.T) {
			f, r := serve(t, tray()), newRig(t)
			s, err := r.newClient(f.machine(), mayWait)
			require.NoError(t, err)
			dials := 0
			s.transport.next.DialContext = func(_ context.Context, network, address string) (net.Conn, error) {
				if dials++; dials != 2 {
					return net.Dial(network, address)
				}
				conn, peer := net.Pipe()
				_ = peer.Close()
				if failure != nil {
					return nil, failure
				}
				return conn, nil
			}
			system := &System{request: newResetRequest(func(ctx context.Context, lastLook func() error) Reply {
				return s.reset(ctx, resetPath, "ForceRestart", lastLook)
			})}
			assert.Equal(t, NotSent, r.Reset(t.Context(), system, allClear).Outcome)
			assert.Empty(t, f.received())
			assert.Equal(t, Accepted, r.Reset(t.Context(), system, allClear).Outcome)
			assert.Len(t, f.received(), 1)
		})
	}

	t.Run("context already over", func(t *testing.T) {
		f, r := serve(t, tray()), newRig(t)
		ctx, cancel := context.WithDeadline(t.Context(), time.Time{})
		defer cancel()
		assert.Equal(t, NotSent, r.Reset(ctx, r.identify(f.machine()), allClear).Outcome)
		assert.Empty(t, f.received())
		_, err := r.Identify(ctx, f.machine())
		assert.Equal(t, context.DeadlineExceeded, err)
	})

	t.Run("system was never identified", func(t *testing.T) {
		assert.Equal(t, NotSent, newRig(t).Reset(t.Context(), &System{Method: MethodRedfish}, allClear).Outcome)
	})
}

func TestNothingLetsGoRepeatThePOST(t *testing.T) {
	f, r := serve(t, tray()), newRig(t)
	system := r.identify(f.machine())
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() { r.Reset(t.Context(), system, allClear) })
	}
	callers.Wait()
	require.Len(t, f.received(), 1)
	sent := f.received()[0]
	assert.Equal(t, "HTTP/1.1", sent.protocol, "though the BMC offers HTTP/2")
	assert.Equal(t, "close", sent.header.Get("Connection"))
	assert.Empty(t, sent.header.Get("Idempotency-Key")+sent.header.Get("X-Idempotency-Key"))
}
