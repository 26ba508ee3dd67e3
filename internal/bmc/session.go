package bmc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/stmcginnis/gofish"
	"github.com/stmcginnis/gofish/common"

	"github.com/rejoin/rejoin/internal/inventory"
)

const serviceRoot = common.DefaultServiceRoot

// A session is a sequence of requests to one BMC, with Basic authentication:
// a token would need a logout that a crashed worker never sends.
//
// Of gofish it uses only Get and Post. Its typed helpers list systems in
// random order, ignore ActionInfo, and send an If-Match that OpenBMC refuses.
type session struct {
	entry      inventory.Entry
	credential credential
	login      *login
	client     *http.Client
	transport  *transport
	api        *gofish.APIClient
}

// read connects to m's BMC and runs f under the rules against lock-out.
func (d *Driver) read(ctx context.Context, m Machine, p patience, f func(*session) error) error {
	s, err := d.newSession(m)
	if err == nil {
		err = s.run(ctx, p, f)
	}
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

func (d *Driver) newSession(m Machine) (*session, error) {
	if m.Entry.BMC == nil {
		return nil, &Error{NoAddress, fmt.Sprintf("the inventory has no BMC address for %s", m.Node), "fill in its bmc column, or set reboot_command"}
	}
	c, err := d.credentialFor(m.Entry)
	if err != nil {
		return nil, err
	}
	s := &session{entry: m.Entry, credential: c, login: d.logins.at(m.Entry.BMC.Host, c, m.Trusted)}
	s.client, s.transport = d.httpClient(m.Entry)
	return s, nil
}

func (s *session) run(ctx context.Context, p patience, f func(*session) error) error {
	if err := s.login.stopped(); err != nil {
		return err
	}
	// Connecting is anonymous, so it needs no turn, and a BMC that is down
	// holds up nobody.
	if err := s.connect(ctx); err != nil {
		if err.Kind != Auth {
			return err
		}
		// Redfish says that the root is public, but a gateway may disagree.
		s.transport.authorization = "Basic " + s.credential.basic()
	}
	return s.login.use(ctx, p, func() error {
		if s.api == nil {
			if err := s.connect(ctx); err != nil {
				return err
			}
		}
		return f(s)
	})
}

// connect reads the service root, and binds later requests to ctx.
func (s *session) connect(ctx context.Context) *Error {
	api, err := gofish.ConnectContext(ctx, gofish.ClientConfig{
		Endpoint:   s.entry.BMC.String(),
		Username:   s.credential.username,
		Password:   s.credential.password.Reveal(),
		BasicAuth:  true,
		HTTPClient: s.client,
	})
	if err != nil {
		return s.readError(serviceRoot, err)
	}
	s.api = api
	return nil
}

// get decodes the resource at a link that the BMC gave us.
func (s *session) get(link string, into any) error {
	found, err := s.find(link, into)
	if err == nil && !found {
		return s.errorf(Unreachable, fixService, "answered 404 to GET %s", s.credential.quote(link))
	}
	return err
}

// find is get for a resource that need not exist.
func (s *session) find(link string, into any) (found bool, err error) {
	path, err := s.localPath(link)
	if err != nil {
		return false, err
	}
	resp, err := s.api.Get(path)
	if statusOf(err) == http.StatusNotFound {
		return false, nil
	}
	if err != nil {
		return false, s.readError(path, err)
	}
	defer resp.Body.Close()
	if path != serviceRoot { // which is served whatever the password
		s.login.admitted()
	}
	if err := json.NewDecoder(resp.Body).Decode(into); err != nil {
		return false, s.readError(path, err)
	}
	return true, nil
}

// localPath keeps the credential on this BMC: gofish would append any link to
// the endpoint, and "@host/" would make that another machine's URL.
func (s *session) localPath(link string) (string, error) {
	u, err := url.Parse(link)
	if err != nil || !s.isSelf(u) || !strings.HasPrefix(u.Path, "/redfish/") || strings.Contains(u.Path, "/..") {
		return "", s.errorf(Unreachable, fixService, "links to %q, which is outside its own Redfish service", s.credential.quote(link))
	}
	return u.RequestURI(), nil
}

func (s *session) isSelf(u *url.URL) bool {
	if u.Scheme == "" && u.Host == "" {
		return true
	}
	self := s.entry.BMC
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme == self.Scheme && u.User == nil && strings.EqualFold(strings.TrimSuffix(u.Host, defaultPort), self.Host)
}

const fixService = "check that the address is a BMC's and that its Redfish service is enabled and has finished starting"

func (s *session) readError(path string, err error) *Error {
	path = oneLine(path)
	_, noAnswer := errors.AsType[net.Error](err)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch status := statusOf(err); {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return s.loginError(err)
	case status/100 == 3:
		return s.errorf(Unreachable, "put the BMC's final address in the inventory, with https if it redirects there",
			"answered %d to GET %s, and redirects are never followed", status, path)
	case status != 0:
		return s.errorf(Unreachable, fixService, "answered GET %s with %s", path, s.describe(err))
	case noAnswer:
		return s.noAnswer(err)
	case tooLarge:
		return s.errorf(Unreachable, fixService, "answered GET %s with more than %d MiB", path, maxReplyBytes>>20)
	}
	return s.errorf(Unreachable, fixService, "did not answer GET %s with Redfish JSON: %s", path, s.credential.quote(err.Error()))
}

func (s *session) loginError(err error) *Error {
	fix := s.credential.fix()
	if statusOf(err) == http.StatusForbidden {
		fix = "give the account the right to control power, or log in once if the BMC demands a new password"
	}
	return s.errorf(Auth, fix, "refused the login of %s with %s", s.credential.username, s.describe(err))
}

func (s *session) errorf(kind Kind, fix, format string, args ...any) *Error {
	return &Error{kind, fmt.Sprintf("BMC %s ", s.entry.BMC) + fmt.Sprintf(format, args...), fix}
}

// statusOf returns the HTTP status of a failed request, or 0 if none came.
func statusOf(err error) int {
	if reply, ok := errors.AsType[*common.Error](err); ok {
		return reply.HTTPReturnedStatusCode
	}
	return 0
}

// describe gives the status of an error reply and its Redfish message.
func (s *session) describe(err error) string {
	reply, _ := errors.AsType[*common.Error](err)
	status := strings.TrimSpace(fmt.Sprintf("%d %s", reply.HTTPReturnedStatusCode, http.StatusText(reply.HTTPReturnedStatusCode)))
	id, message := reply.Code, reply.Message
	if len(reply.ExtendedInfos) > 0 {
		id, message = reply.ExtendedInfos[0].MessageID, reply.ExtendedInfos[0].Message
	} else if id == "" {
		id, message = propertyMessage(reply.Message)
	}
	if said := s.credential.quote(id + " " + message); said != "" {
		return status + " (" + said + ")"
	}
	return status
}

// propertyMessage reads OpenBMC's other form of error, which hangs on the
// offending property. Any other body, such as a proxy's page, is dropped.
func propertyMessage(body string) (id, message string) {
	var reply struct {
		Messages []common.ErrExtendedInfo `json:"ResetType@Message.ExtendedInfo"`
	}
	if json.Unmarshal([]byte(body), &reply) != nil || len(reply.Messages) == 0 {
		return "", ""
	}
	return reply.Messages[0].MessageID, reply.Messages[0].Message
}
