// Package bmc reboots a machine out of band, over Redfish or by the site's
// own command.
//
// [Driver.Identify] only reads. It proves that a BMC controls the Node in
// question and returns the [System] that [Driver.Reset] needs, so nothing can
// be reset unproved. Reset sends one request, never repeats or escalates it,
// and says which of four things became of it. Whether the machine rebooted is
// for the Node's boot ID to say.
//
// A wrong password costs one failed login, however many callers share it. No
// error, reply or System holds a password, and whatever a BMC or a command
// said is printable and short by the time it is returned.
package bmc

import (
	"context"
	"crypto/x509"
	"fmt"
	"sync"
	"time"

	"github.com/rejoin/rejoin/internal/config"
	"github.com/rejoin/rejoin/internal/inventory"
)

// Machine is a node as the inventory and the cluster know it.
type Machine struct {
	Entry      inventory.Entry
	Node       string // the Node's name
	SystemUUID string // the Node's status.nodeInfo.systemUUID
	UUIDShared bool   // another Node reports the same
	Trusted    bool   // its credential has already worked in this run or campaign
}

// The values of System.Method.
const (
	MethodRedfish = "redfish"
	MethodCommand = "command"
)

// The values of System.Proof.
const (
	ProofUUID   = "uuid"   // the system's UUID is the Node's
	ProofSerial = "serial" // its serial number is the inventory's
	ProofNone   = "none"   // a command is trusted to find the node itself
)

// System is a machine that is ready to be reset, and the evidence for it. It
// is good for one reset, in the process that identified it.
type System struct {
	Method       string
	Address      string // the BMC's endpoint, or the command's program
	ID           string
	UUID         string
	Serial       string
	Proof        string
	Manufacturer string
	Model        string
	PowerState   string
	ResetType    string

	ResetTypeChecked bool // the BMC lists ResetType as allowed
	Insecure         bool // the BMC's certificate was not verified, or it has none

	// SendBy, if set, is when the request is no longer sent, even if it is a
	// slow BMC that has held it up.
	SendBy time.Time

	request *resetRequest
}

// A resetRequest remembers its reply, so that it is sent once.
type resetRequest struct {
	mu   sync.Mutex
	send func(context.Context) Reply
	last Reply
}

func newResetRequest(send func(context.Context) Reply) *resetRequest {
	return &resetRequest{send: send, last: Reply{Outcome: NotSent}}
}

// Outcome is what became of a reboot request.
type Outcome string

// Only a request that was not sent is safe to try again.
const (
	NotSent  Outcome = "not_sent"
	Rejected Outcome = "rejected"
	Accepted Outcome = "accepted"
	Unknown  Outcome = "unknown"
)

// Reply is the result of [Driver.Reset].
type Reply struct {
	Outcome Outcome
	Detail  string
	Err     *Error // set for NotSent, Rejected, and a command that failed
}

func failed(outcome Outcome, err *Error) Reply {
	return Reply{Outcome: outcome, Detail: err.Message, Err: err}
}

// Driver reboots machines. It is safe for concurrent use, and a worker needs
// exactly one: it is what remembers the passwords that were refused.
type Driver struct {
	cfg    *config.Config
	roots  *x509.CertPool // nil for the system's
	logins *logins
}

// New returns a driver for cfg's reboot command, or else for Redfish. It
// reads no password: that waits until a BMC needs one.
func New(cfg *config.Config) (*Driver, error) {
	d := &Driver{cfg: cfg, logins: &logins{now: time.Now, after: time.After, accounts: map[credentialID]*account{}}}
	if cfg.BMC.CAFile != "" && !d.byCommand() {
		var err error
		if d.roots, err = readRoots(cfg.BMC.CAFile); err != nil {
			return nil, fmt.Errorf("bmc.ca_file %s: %w", cfg.BMC.CAFile, err)
		}
	}
	return d, nil
}

func (d *Driver) byCommand() bool { return len(d.cfg.RebootCommand) > 0 }

// Identify finds m's system and checks that it can be reset. It changes
// nothing. It takes a minute longer if the BMC refuses a password that has
// worked before. Its error is an [*Error], or that of ctx.
func (d *Driver) Identify(ctx context.Context, m Machine) (*System, error) {
	if d.byCommand() {
		return d.identifyCommand(m)
	}
	var system *System
	err := d.read(ctx, m, mayWait, func(c *client) (err error) {
		system, err = d.identifyRedfish(c, m)
		return err
	})
	return system, err
}

// PowerState reads the power state of m's system, to explain a node that did
// not come back. It neither retries nor waits for its turn at the BMC. With a
// reboot command there is nothing to ask, and it returns "".
func (d *Driver) PowerState(ctx context.Context, m Machine) (string, error) {
	if d.byCommand() {
		return "", nil
	}
	var state string
	err := d.read(ctx, m, noWait, func(c *client) error {
		chosen, err := c.choose(m)
		state = oneLine(chosen.PowerState)
		return err
	})
	return state, err
}

// Reset asks for the reboot. Once a request for s may have left, further
// calls send nothing and return the same reply.
func (d *Driver) Reset(ctx context.Context, s *System) Reply {
	if s == nil || s.request == nil {
		return failed(NotSent, &Error{Mismatch, "the machine was not identified by this process", "identify it just before the reset"})
	}
	r := s.request
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.last.Outcome == NotSent && !overdue(s.SendBy) {
		r.last = r.send(ctx)
	}
	if r.last.Outcome == NotSent && overdue(s.SendBy) {
		return failed(NotSent, &Error{Unreachable, "the reboot request was not sent: the time for it had passed", "start a new run"})
	}
	return r.last
}

func overdue(sendBy time.Time) bool { return !sendBy.IsZero() && time.Now().After(sendBy) }
