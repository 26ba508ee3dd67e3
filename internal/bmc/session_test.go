package bmc

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const sessionsPath = "/redfish/v1/SessionService/Sessions"

// A gate stands before a fake, and gives sessions for it.
type gate struct {
	*fake
	address string

	takesBasic bool
	challenge  string           // the WWW-Authenticate of a refusal
	onLogin    http.HandlerFunc // in place of a session
	onOpened   func()

	mu             sync.Mutex
	open           map[string]bool
	logins, denied int // tries for a session; requests whose password did not get in
}

func serveGate(t *testing.T, edits ...func(*gate)) *gate {
	r := tray().with("/redfish/v1", "Links", map[string]link{"Sessions": {sessionsPath}}).with(hostPath, "BootProgress", Progress{State: "OSRunning"})
	g := &gate{fake: serve(t, r), open: map[string]bool{}, onOpened: func() {}}
	for _, edit := range edits {
		edit(g)
	}
	server := httptest.NewTLSServer(g)
	g.address = server.Listener.Addr().String()
	t.Cleanup(func() {
		server.Close()
		assert.Empty(t, g.open, "sessions were left open")
	})
	return g
}

func (g *gate) machine() Machine {
	m := g.fake.machine()
	m.Entry.BMC.Host = g.address
	return m
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) { g.route(r)(w, r) }

func (g *gate) route(r *http.Request) http.HandlerFunc {
	g.mu.Lock()
	defer g.mu.Unlock()
	token := r.Header.Get(tokenHeader)
	_, given, basic := r.BasicAuth()
	switch {
	case r.URL.Path == sessionsPath:
		return g.logIn(r)
	case r.Method == http.MethodDelete && g.open[token] && path.Base(r.URL.Path) == token[len("t0k3n-"):]:
		delete(g.open, token)
		return answer(204, "")
	case g.open[token] && !basic, g.takesBasic && given == password, r.URL.Path == serviceRoot:
		r.SetBasicAuth("admin", password)
		return g.fake.ServeHTTP
	}
	g.denied++
	return answer(401, "Unauthorized", "WWW-Authenticate", g.challenge)
}

func (g *gate) logIn(r *http.Request) http.HandlerFunc {
	var login struct{ UserName, Password string }
	if g.logins++; g.onLogin != nil {
		return g.onLogin
	}
	if json.NewDecoder(r.Body).Decode(&login) != nil || login.UserName != "admin" || login.Password != password {
		g.denied++
		return answer(401, "")
	}
	token := fmt.Sprint("t0k3n-", g.logins)
	g.open[token] = true
	g.onOpened()
	return answer(201, "{}", tokenHeader, token, "Location", fmt.Sprint(sessionsPath, "/", g.logins))
}

func (g *gate) counts() (logins, denied int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.logins, g.denied
}

func (g *gate) set(edit func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	edit()
}

// https://github.com/kubevirtbmc/kubevirtbmc/issues/43
func TestBMCThatTakesOnlySessions(t *testing.T) {
	g, r := serveGate(t), newRig(t)
	g.on(taskPath, answer(200, `{"TaskState": "Completed"}`))
	system := r.identify(g.machine())
	reply := r.Reset(t.Context(), system, func() error {
		logins, _ := g.counts()
		assert.Equal(t, 2, logins, "one for all the reads, and the reset's before its last look")
		return nil
	})
	assert.Equal(t, Accepted, reply.Outcome, reply.Detail)
	assert.Len(t, g.received(), 1)

	task, err := r.Task(t.Context(), g.machine(), taskPath)
	require.NoError(t, err)
	assert.True(t, task.Over)
	_, denied := g.counts()
	assert.Equal(t, 1, denied, "Basic is tried once")
}

func TestEvidenceThroughASession(t *testing.T) {
	g := serveGate(t)
	g.on(systemsPath, answer(308, "", "Location", systemsPath+"?moved")).on(systemsPath+"?moved", answer(200, tray()[systemsPath]))
	inspector, err := newRig(t).Inspect(g.machine())
	require.NoError(t, err)
	for range 2 {
		progress, err := inspector.Progress(t.Context())
		require.NoError(t, err)
		assert.Equal(t, "OSRunning", progress.State)
	}
	logins, _ := g.counts()
	assert.Equal(t, 2, logins)
}

func TestForbiddenLoginEndsInspections(t *testing.T) {
	g, r := serveGate(t), newRig(t)
	r.identify(g.machine())
	g.set(func() { g.onLogin = answer(403, "") })
	for range 3 {
		inspector, err := r.Inspect(g.machine())
		require.NoError(t, err)
		_, err = inspector.Progress(t.Context())
		require.Error(t, err)
	}
	logins, _ := g.counts()
	assert.Equal(t, 2, logins, "the one that worked, and one more")
}

func TestResetInASessionIsSentOnce(t *testing.T) {
	for name, c := range map[string]struct {
		reply   http.HandlerFunc
		outcome Outcome
	}{
		"refused":    {answer(401, `{"error": {"code": "Expired", "message": "t0k3n-2"}}`), Rejected},
		"redirected": {answer(307, "", "Location", resetPath), Unknown},
		"unanswered": {hangUp, Unknown},
	} {
		t.Run(name, func(t *testing.T) {
			g := serveGate(t)
			g.on(resetPath, c.reply)
			reply := newRig(t).reboot(g.machine())
			assert.Equal(t, c.outcome, reply.Outcome)
			assert.NotContains(t, reply.Detail, "t0k3n")
			assert.Len(t, g.received(), 1)
		})
	}
}

func TestResetWithoutASessionIsNotSent(t *testing.T) {
	g, r := serveGate(t), newRig(t)
	system := r.identify(g.machine())
	assert.Equal(t, NotSent, r.Reset(t.Context(), system, func() error { return assert.AnError }).Outcome)
	for _, c := range []struct {
		status int
		kind   Kind
	}{{503, Unreachable}, {401, Auth}, {201, Auth}} { // the last is stopped by the one before
		g.set(func() { g.onLogin = answer(c.status, "") })
		reply := r.Reset(t.Context(), system, allClear)
		require.Equal(t, NotSent, reply.Outcome)
		assert.Equal(t, c.kind, reply.Err.Kind, reply.Detail)
	}
	assert.Empty(t, g.received())
}

func TestCancelledLoginLeavesNoSession(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	g := serveGate(t, func(g *gate) { g.onOpened = cancel })
	_, err := newRig(t).Identify(ctx, g.machine())
	assert.Equal(t, context.Canceled, err)
}

func TestSessionsAndLockOut(t *testing.T) {
	wrong := func(g *gate, trusted bool) []int {
		r, m := newRig(t), g.machine()
		r.savePassword("hunter2-wrong")
		m.Trusted = trusted
		for range 3 {
			r.refuse(m, Auth, "401")
		}
		logins, denied := g.counts()
		return []int{logins, denied}
	}
	assert.Equal(t, []int{0, 1}, wrong(serveGate(t, func(g *gate) { g.challenge = `Basic realm="bmc"` }), false), "it asks for Basic")
	assert.Equal(t, []int{0, 1}, wrong(serveGate(t, func(g *gate) { g.resources.with("/redfish/v1", "Links", nil) }), false), "it offers no session")
	assert.Equal(t, []int{0, 1}, wrong(serveGate(t, func(g *gate) {
		g.resources.with("/redfish/v1", "Links", map[string]link{"Sessions": {resetPath}})
	}), false), "its link is to something else")
	assert.Equal(t, []int{1, 2}, wrong(serveGate(t), false), "it does not say")
	assert.Equal(t, []int{1, 3}, wrong(serveGate(t), true), "a second chance is one login")

	g, r := serveGate(t, func(g *gate) { g.takesBasic = true }), newRig(t)
	r.identify(g.machine())
	g.refuseNext(1)
	r.identify(g.machine())
	logins, _ := g.counts()
	assert.Zero(t, logins, "Basic has worked there")
}

func TestLoginThatGivesNoSession(t *testing.T) {
	for _, reply := range []http.HandlerFunc{answer(503, redfishError), answer(307, "", "Location", sessionsPath), answer(302, "", "Location", serviceRoot)} {
		g := serveGate(t, func(g *gate) { g.onLogin = reply })
		assert.Contains(t, newRig(t).refuse(g.machine(), Auth, "gave no session").Fix, "enable Basic")
		logins, _ := g.counts()
		assert.Equal(t, 1, logins)
	}
}

func TestWhereASessionIsClosed(t *testing.T) {
	for _, c := range []struct{ location, body, want string }{
		{"https://its-own-name" + sessionsPath + "/1", "", sessionsPath + "/1"},
		{"", `{"@odata.id": "` + sessionsPath + `/2/"}`, sessionsPath + "/2/"},
		{"", `{"Id": "3"}`, sessionsPath + "/3"},
		{hostPath, "", ""},
		{sessionsPath + "/..", "", ""},
	} {
		assert.Equal(t, c.want, sessionPath(sessionsPath, c.location, []byte(c.body)))
	}
}
