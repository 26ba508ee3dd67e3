package bmc

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/stmcginnis/gofish/common"
)

// Kind classifies an [Error]. Its values are the report's reasons.
type Kind string

// The kinds of error.
const (
	Unreachable      Kind = "bmc_unreachable"
	Auth             Kind = "bmc_auth"
	Refused          Kind = "bmc_rejected"
	Mismatch         Kind = "identity_mismatch"
	PoweredOff       Kind = "powered_off"
	UnsupportedReset Kind = "reset_type_unsupported"
	CommandFailed    Kind = "command_failed"
	NoAddress        Kind = "not_in_inventory"
)

// Error says what went wrong and what the operator can do about it.
type Error struct {
	Kind    Kind
	Message string
	Fix     string
}

func (e *Error) Error() string { return e.Message }

const fixService = "check that the address is a BMC's and that its Redfish service is enabled and has finished starting"

func (c *client) readError(path string, err error) *Error {
	path = oneLine(path)
	_, noAnswer := errors.AsType[net.Error](err)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch status := statusOf(err); {
	case refusesLogin(status):
		return c.loginError(err)
	case status/100 == 3:
		return c.errorf(Unreachable, "put the BMC's final address in the inventory, with https if it redirects there",
			"answered %d to GET %s, and redirects that leave its Redfish service, or go in circles, are never followed", status, path)
	case status != 0:
		return c.errorf(Unreachable, fixService, "answered GET %s with %s", path, c.describe(err))
	case noAnswer:
		return c.noAnswer(err)
	case tooLarge:
		return c.errorf(Unreachable, fixService, "answered GET %s with more than %d MiB", path, c.transport.limit>>20)
	}
	return c.errorf(Unreachable, fixService, "did not answer GET %s with Redfish JSON: %s", path, c.credential.quote(err.Error()))
}

func refusesLogin(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}

func (c *client) loginError(err error) *Error {
	fix := c.credential.fix()
	if statusOf(err) == http.StatusForbidden {
		fix = "give the account the right to control power, or log in once if the BMC demands a new password"
	}
	refused := c.errorf(Auth, fix, "refused the login of %s with %s", c.credential.user, c.describe(err))
	if s := c.transport.session; s.failure != nil {
		refused.Message += "; " + s.failure.Message
		refused.Fix += "; or " + s.failure.Fix
	}
	return refused
}

func (c *client) errorf(kind Kind, fix, format string, args ...any) *Error {
	return &Error{kind, fmt.Sprintf("BMC %s ", c.entry.BMC) + fmt.Sprintf(format, args...), fix}
}

// statusOf returns the HTTP status of a failed request, or 0 if none came.
func statusOf(err error) int {
	if reply, ok := errors.AsType[*common.Error](err); ok {
		return reply.HTTPReturnedStatusCode
	}
	return 0
}

// describe gives the status of an error reply and its Redfish message.
func (c *client) describe(err error) string {
	reply, _ := errors.AsType[*common.Error](err)
	status := strings.TrimSpace(fmt.Sprintf("%d %s", reply.HTTPReturnedStatusCode, http.StatusText(reply.HTTPReturnedStatusCode)))
	id, message := reply.Code, reply.Message
	if len(reply.ExtendedInfos) > 0 {
		id, message = reply.ExtendedInfos[0].MessageID, reply.ExtendedInfos[0].Message
	} else if id == "" {
		id, message = propertyMessage(reply.Message)
	}
	if said := c.credential.quote(id + " " + message); said != "" {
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

// noAnswer explains a request that got no HTTP status.
func (c *client) noAnswer(err error) *Error {
	if u, ok := errors.AsType[*url.Error](err); ok {
		err = u.Err
	}
	cause := c.credential.quote(err.Error())
	if other, ok := errors.AsType[pinError](err); ok {
		return c.notPinned(other)
	}
	if unknown, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return c.untrusted(unknown)
	}
	if noSession, ok := errors.AsType[*Error](err); ok {
		return noSession
	}
	timeout, _ := errors.AsType[net.Error](err)
	switch {
	case timeout != nil && timeout.Timeout():
		return c.errorf(Unreachable, "check the route to the management network, or raise bmc.timeout", "did not answer within %s", c.http.Timeout)
	case errors.Is(err, http.ErrSchemeMismatch):
		return c.errorf(Unreachable, "check the port, or write its address with http://", "speaks plain HTTP, not HTTPS")
	case strings.Contains(cause, "tls:"):
		return c.errorf(Unreachable, "enable TLS 1.2 or later with an ECDHE cipher suite on the BMC, or use reboot_command", "failed the TLS handshake: %s", cause)
	}
	return c.errorf(Unreachable, fmt.Sprintf("check the address on inventory line %d, and the route to the management network", c.entry.Line), "did not answer: %s", cause)
}
