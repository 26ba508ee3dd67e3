package bmc

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/stmcginnis/gofish"
	"github.com/stmcginnis/gofish/common"

	"github.com/rejoin/rejoin/internal/inventory"
)

const serviceRoot = common.DefaultServiceRoot

// A client makes requests to one BMC. It prefers Basic authentication: a
// [session] needs a logout that a crashed worker never sends.
//
// Of gofish it uses only Get and Post. Its typed helpers list systems in
// random order, ignore ActionInfo, and send an If-Match that OpenBMC refuses.
type client struct {
	entry      inventory.Entry
	pin        pin
	credential credential
	login      *login
	http       *http.Client
	transport  *transport
	api        *gofish.APIClient
}

// Whether a read waits where the rules against lock-out ask it to, or gives up.
const mayWait, noWait = true, false

// read connects to m's BMC and runs f under the rules against lock-out.
func (d *Driver) read(ctx context.Context, m Machine, wait bool, f func(*client) error) error {
	c, err := d.newClient(m, wait)
	if err == nil {
		err = c.run(ctx, f)
	}
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

func (d *Driver) newClient(m Machine, wait bool) (*client, error) {
	if m.Entry.BMC == nil {
		return nil, &Error{NoAddress, fmt.Sprintf("the inventory has no BMC address for %s", m.Node), "fill in its bmc column, or set reboot_command"}
	}
	cred, err := d.credentialFor(m.Entry)
	if err != nil {
		return nil, err
	}
	pin, err := d.pinFor(m.Entry)
	if err != nil {
		return nil, &Error{Unreachable, err.Error(), "correct that file"}
	}
	c := &client{entry: m.Entry, pin: pin, credential: cred, login: d.logins.at(m.Entry.BMC.Host, cred, m.Trusted, wait)}
	d.equip(c)
	return c, nil
}

func (c *client) run(ctx context.Context, f func(*client) error) error {
	if err := c.login.stopped(); err != nil {
		return err
	}
	// Connecting is anonymous, so it needs no turn, and a BMC that is down
	// holds up nobody.
	if err := c.connect(ctx); err != nil {
		if err.Kind != Auth {
			return err
		}
		// Redfish says that the root is public, but a gateway may disagree.
		c.transport.authorization = "Basic " + c.credential.basic()
	}
	return c.login.use(ctx, func() error {
		defer c.visit()()
		if c.api == nil {
			if err := c.connect(ctx); err != nil {
				return err
			}
		}
		return f(c)
	})
}

// connect reads the service root, and binds later requests to ctx.
func (c *client) connect(ctx context.Context) *Error {
	api, err := gofish.ConnectContext(ctx, gofish.ClientConfig{
		Endpoint:   c.entry.BMC.String(),
		Username:   c.credential.username,
		Password:   c.credential.password.Reveal(),
		BasicAuth:  true,
		HTTPClient: c.http,
	})
	if err != nil {
		return c.readError(serviceRoot, err)
	}
	c.api = api
	return nil
}

// get decodes the resource at a link that the BMC gave us.
func (c *client) get(link string, into any) error {
	found, err := c.find(link, into)
	if err == nil && !found {
		return c.errorf(Unreachable, fixService, "answered 404 to GET %s", c.credential.quote(link))
	}
	return err
}

// find is get for a resource that need not exist.
func (c *client) find(link string, into any) (found bool, err error) {
	path, err := c.localPath(link)
	if err != nil {
		return false, err
	}
	resp, err := c.api.Get(path)
	if statusOf(err) == http.StatusNotFound {
		return false, nil
	}
	if err != nil {
		return false, c.readError(path, err)
	}
	defer resp.Body.Close()
	if path != serviceRoot { // which is served whatever the password
		c.login.accepted()
	}
	if err := json.NewDecoder(resp.Body).Decode(into); err != nil {
		return false, c.readError(path, err)
	}
	return true, nil
}

// localPath keeps the credential on this BMC: gofish would append any link to
// the endpoint, and "@host/" would make that another machine's URL.
func (c *client) localPath(link string) (string, error) {
	u, err := url.Parse(link)
	if err != nil || !c.isSelf(u) || !strings.HasPrefix(u.Path, "/redfish/") || strings.Contains(u.Path, "/..") {
		return "", c.errorf(Unreachable, fixService, "links to %q, which is outside its own Redfish service", c.credential.quote(link))
	}
	return u.RequestURI(), nil
}

func (c *client) isSelf(u *url.URL) bool {
	if u.Scheme == "" && u.Host == "" {
		return true
	}
	self := c.entry.BMC
	return u.Scheme == self.Scheme && u.User == nil && strings.EqualFold(strings.TrimSuffix(u.Host, ":"+defaultPorts[u.Scheme]), self.Host)
}
