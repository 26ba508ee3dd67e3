package bmc

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/stmcginnis/gofish/common"

	"github.com/rejoin/rejoin/internal/config"
)

const tokenHeader = "X-Auth-Token"

// logoutTimeout is how long a caller that is done, or has given up, waits so that no session stays open.
const logoutTimeout = 5 * time.Second

// A door is what is known of the way in which one BMC takes one credential.
type door struct {
	basic     bool      // Basic authentication has worked
	sessions  string    // where it has given a session, after refusing Basic
	refusedAt time.Time // when it last refused both
}

// A session stands in for Basic authentication on a BMC that takes only tokens.
// BMCs have few sessions to give, so one lasts no longer than a [client.visit].
//
// Such a BMC answers Basic as others answer a wrong password. So that this
// costs no second failed login where it can be helped, a session is tried only
// if the refusal does not ask for Basic, Basic has never worked there, and the
// service root offers sessions; and after a refusal, not until a stop would lapse.
type session struct {
	c       *client
	http    *http.Client // adds no credential
	visits  int
	open    bool
	refused bool   // the latest login was
	path    string // to log out at
	failure *Error // why the try after the last refusal of Basic came to nothing, unless it was refused too
}

// visit lets requests share a session until it is left. Visits may nest.
func (c *client) visit() (leave func()) {
	s := c.transport.session
	s.visits++
	return func() {
		if s.visits--; s.visits == 0 {
			s.logOut()
		}
	}
}

// send puts a token in place of a request's password if the BMC wants that.
// Only a GET is sent twice, and only a GET logs in: see [session.prepare].
func (s *session) send(next http.RoundTripper, req *http.Request) (*http.Response, error) {
	if req.Header.Get("Authorization") == "" {
		return next.RoundTrip(req)
	}
	if sessions := s.c.login.door().sessions; sessions != "" && !s.open && req.Method == http.MethodGet {
		if refusal, err := s.logIn(req.Context(), sessions); err != nil {
			return nil, err
		} else if refusal != nil {
			return refusal, nil
		}
	}
	if s.open {
		req = req.Clone(req.Context())
		req.Header.Del("Authorization")
		req.Header.Set(tokenHeader, s.c.credential.token.Reveal())
		return next.RoundTrip(req)
	}
	resp, err := next.RoundTrip(req)
	switch s.failure = nil; {
	case err != nil || req.Method != http.MethodGet:
	case resp.StatusCode == http.StatusOK && path.Clean(req.URL.Path) != path.Clean(serviceRoot):
		s.c.login.learn(func(d *door) { d.basic = true })
	case resp.StatusCode == http.StatusUnauthorized && !asksForBasic(resp):
		if buffer(resp); s.try(req.Context()) {
			return s.send(next, req)
		}
	}
	return resp, err
}

func asksForBasic(resp *http.Response) bool {
	return slices.ContainsFunc(resp.Header.Values("WWW-Authenticate"), func(challenge string) bool {
		return strings.Contains(strings.ToLower(challenge), "basic")
	})
}

// try reports whether a BMC that has refused Basic has given a session.
func (s *session) try(ctx context.Context) bool {
	login := s.c.login
	if d := login.door(); d.basic || login.now().Sub(d.refusedAt) < stopLapsesAfter {
		return false
	}
	sessions := s.collection(ctx)
	if sessions == "" {
		return false
	}
	refusal, err := s.logIn(ctx, sessions) //nolint:bodyclose // it is buffered
	if s.failure = err; refusal != nil {
		login.learn(func(d *door) { d.refusedAt = login.now() })
	} else if s.open {
		login.learn(func(d *door) { d.sessions = sessions })
	}
	return s.open
}

// collection is where the service root says that sessions are made, if anywhere.
func (s *session) collection(ctx context.Context) string {
	var root struct {
		SessionService link
		Links          struct{ Sessions link }
	}
	_, body, err := s.do(ctx, http.MethodGet, serviceRoot, nil) //nolint:bodyclose // it is buffered
	if err != nil || json.Unmarshal(body, &root) != nil {
		return ""
	}
	for _, offered := range []string{root.Links.Sessions.Path, path.Join(root.SessionService.Path, "Sessions")} {
		// A POST anywhere else might do anything.
		if local, err := s.c.localPath(offered); err == nil && strings.EqualFold(path.Base(local), "Sessions") {
			return local
		}
	}
	return ""
}

// prepare logs in ahead of a request that must leave at once.
func (s *session) prepare(ctx context.Context) *Error {
	sessions := s.c.login.door().sessions
	if sessions == "" || s.open {
		return nil
	}
	refusal, err := s.logIn(ctx, sessions)
	if refusal != nil {
		return s.c.loginError(common.ConstructError(refusal.StatusCode, buffer(refusal)))
	}
	return err
}

// logIn opens the session, or returns the reply that refuses the password, or another failure.
func (s *session) logIn(ctx context.Context, sessions string) (refusal *http.Response, _ *Error) {
	if err := ctx.Err(); err != nil {
		return nil, s.c.noAnswer(err)
	}
	// A login that is cut off may yet open a session, which nobody could close.
	patient, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(logoutTimeout, cancel) })()

	login, _ := json.Marshal(struct{ UserName, Password string }{s.c.credential.username, s.c.credential.password.Reveal()})
	resp, body, err := s.do(patient, http.MethodPost, sessions, bytes.NewReader(login))
	switch s.refused = err == nil && refusesLogin(resp.StatusCode); {
	case err != nil:
		return nil, s.c.noAnswer(err)
	case s.refused:
		return resp, nil
	case resp.StatusCode/100 != 2 || resp.Header.Get(tokenHeader) == "":
		if resp.StatusCode == http.StatusBadRequest { // it may mean a wrong password, which the next refusal of Basic will count
			s.c.login.learn(func(d *door) { d.sessions, d.refusedAt = "", s.c.login.now() })
		}
		return nil, s.c.errorf(Unreachable, "close some of the BMC's sessions, or enable Basic authentication on it",
			"gave no session, but %s", s.c.describe(common.ConstructError(resp.StatusCode, body)))
	}
	s.open, s.path = true, sessionPath(sessions, resp.Header.Get("Location"), body)
	s.c.credential.token = config.NewSecret(resp.Header.Get(tokenHeader))
	return nil, nil
}

// sessionPath disregards a link's host, since a BMC may call itself by a name that we do not know.
func sessionPath(sessions, location string, body []byte) string {
	var created struct {
		link
		ID string `json:"Id"`
	}
	_ = json.Unmarshal(body, &created) // The header may be all there is.
	for _, named := range []string{location, created.Path, path.Join(sessions, url.PathEscape(created.ID))} {
		u, err := url.Parse(named)
		if err == nil && strings.HasPrefix(u.Path, "/redfish/") && strings.EqualFold(path.Base(path.Dir(path.Clean(u.Path))), "Sessions") {
			return u.EscapedPath()
		}
	}
	return ""
}

func (s *session) logOut() {
	if s.open && s.path != "" {
		ctx, cancel := context.WithTimeout(context.Background(), logoutTimeout)
		defer cancel()
		_, _, _ = s.do(ctx, http.MethodDelete, s.path, nil) //nolint:bodyclose // it is buffered; and if this fails, the session expires
	}
	s.open = false
}

func (s *session) do(ctx context.Context, method, path string, body io.Reader) (*http.Response, []byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, s.c.entry.BMC.String()+path, body)
	if err != nil {
		return nil, nil, err
	}
	req.Header.Set("Accept", "application/json")
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if s.open {
		req.Header.Set(tokenHeader, s.c.credential.token.Reveal())
	}
	resp, err := s.http.Do(req)
	if err != nil {
		return nil, nil, err
	}
	return resp, buffer(resp), nil
}

func (l *login) door() door {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.bmc.door
}

func (l *login) learn(change func(*door)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.bmc.door)
}
