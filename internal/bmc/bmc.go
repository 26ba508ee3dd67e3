// Package bmc reboots a machine out of band, over Redfish or by the site's
// own command.
//
// [Driver.Identify] only reads. It proves that a BMC controls the Node in
// question and returns the [System] that [Driver.Reset] needs, so nothing can
// be reset unproved. Reset sends one request, never repeats or escalates it,
// and says which of four things became of it. Whether the machine rebooted is
// for the Node's boot ID to say.
//
// A wrong password costs one failed login, however many callers share it, or
// two where a BMC hides which kind of login it takes. No error, reply or
// System holds a password, and whatever a BMC or a command said is printable
// and short by the time it is returned.
package bmc

import (
	"context"
	"crypto/x509"
	"fmt"
	"sync"
	"time"

	"github.com/rejoin/rejoin/internal/config"
	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/textfile"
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

	request *resetRequest
}

// A resetRequest remembers its reply, so that it is sent once.
type resetRequest struct {
	mu   sync.Mutex
	send func(ctx context.Context, lastLook func() error) Reply
	last Reply
}

func newResetRequest(send func(context.Context, func() error) Reply) *resetRequest {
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
	Err     *Error // set for Rejected, a command that failed, and NotSent unless it was withheld

	// Withheld is what the last look returned, if that stopped the request.
	Withheld error
	// Task is the path of the task that the BMC made of the request, for [Driver.Task].
	Task string
	// TaskFailure is set if the answer already said that the task had failed.
	TaskFailure string
}

func withheld(err error) Reply {
	return Reply{Outcome: NotSent, Detail: "the reboot request was not sent: " + oneLine(err.Error()), Withheld: err}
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

	passwords textfile.Cache[*inventory.Passwords]
	known     textfile.Cache[inventory.Known]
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
// not come back. It gives a refused login no second chance. With a
// reboot command there is nothing to ask, and it returns "".
func (d *Driver) PowerState(ctx context.Context, m Machine) (string, error) {
	if d.byCommand() {
		return "", nil
	}
	c, err := d.newClient(m, noWait)
	if err != nil {
		return "", err
	}
	if err := c.login.bmc.turn.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer c.login.bmc.turn.Release(1)
	if err := c.login.refusedToBoth(); err != nil {
		return "", err
	}
	var state string
	err = d.read(ctx, m, noWait, func(c *client) error {
		chosen, err := c.choose(m)
		state = oneLine(chosen.PowerState)
		return err
	})
	return state, err
}

// Reset asks for the reboot. Once a request for s may have left, further
// calls send nothing and return the same reply.
//
// It calls lastLook once, when nothing slow is left to do: the connection that
// will carry the request is up, or the command is about to start. If lastLook
// returns an error, nothing is sent. Its time counts against no timeout of the
// driver's. A try that fails earlier does not call it.
func (d *Driver) Reset(ctx context.Context, s *System, lastLook func() error) Reply {
	if s == nil || s.request == nil {
		return failed(NotSent, &Error{Mismatch, "the machine was not identified by this process", "identify it just before the reset"})
	}
	r := s.request
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.last.Outcome == NotSent {
		r.last = r.send(ctx, lastLook)
	}
	return r.last
}
