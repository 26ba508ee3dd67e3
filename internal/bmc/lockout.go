package bmc

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// BMCs lock an account after as few as three failed logins, and a fleet tends
// to share one password. So every use of a credential goes through here:
//
//   - One that has never worked is tried by one caller at a time. Refused, it
//     is stopped on every BMC.
//   - One that has worked gets a second chance after a pause, because GB200
//     BMCs sometimes refuse a good password. Refused again, it is stopped on
//     that BMC only.
//   - A stop lapses, so that a service recovers once the BMC is put right.
const (
	secondChanceAfter = time.Minute
	stopLapsesAfter   = 15 * time.Minute
)

// patience says whether a caller waits for its turn and for a second chance.
type patience bool

const (
	patient patience = true
	hurried patience = false
)

// logins remembers how each credential has fared.
type logins struct {
	now   func() time.Time
	after func(time.Duration) <-chan time.Time

	mu       sync.Mutex // guards accounts and all that they hold
	accounts map[credentialID]*account
}

type account struct {
	firstUse turn
	worked   bool
	stop     refusal // on every BMC
	bmcs     map[string]*standing
}

// standing is an account's record at one BMC.
type standing struct {
	turn    turn
	warning refusal // the first refusal since it last worked
	stop    refusal
}

// A refusal is a failed login. The zero one is too old to matter.
type refusal struct {
	at  time.Time
	err *Error
}

func newLogins() *logins {
	return &logins{now: time.Now, after: time.After, accounts: map[credentialID]*account{}}
}

// A login is one caller's use of a credential on a BMC.
type login struct {
	*logins
	account  *account
	standing *standing
	trusted  bool
	probing  bool // it holds account.firstUse
}

func (ls *logins) at(host string, c credential, trusted bool) *login {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	a := ls.accounts[c.id()]
	if a == nil {
		a = &account{firstUse: make(turn, 1), bmcs: map[string]*standing{}}
		ls.accounts[c.id()] = a
	}
	if a.bmcs[host] == nil {
		a.bmcs[host] = &standing{turn: make(turn, 1)}
	}
	return &login{logins: ls, account: a, standing: a.bmcs[host], trusted: trusted}
}

// use runs read if the rules allow it, and once more if it earns a second
// chance. read must call admitted once the BMC has taken the credential.
func (l *login) use(ctx context.Context, p patience, read func() error) error {
	if err := l.standing.turn.take(ctx, p); err != nil {
		return err
	}
	defer l.standing.turn.leave()
	defer l.endProbe()

	for {
		if err := l.await(ctx, p); err != nil {
			return err
		}
		err := read()
		failure, ok := errors.AsType[*Error](err)
		switch {
		case err != nil && (!ok || failure.Kind == Unreachable):
			return err // which says nothing about the credential
		case err == nil || failure.Kind != Auth:
			l.forgive()
			return err
		}
		if again := l.refused(failure); !again || p == hurried {
			return failure
		}
	}
}

// await returns once the credential may be sent.
func (l *login) await(ctx context.Context, p patience) error {
	if !l.proven() {
		if err := l.account.firstUse.take(ctx, p); err != nil {
			return err
		}
		if l.probing = true; l.proven() {
			l.endProbe() // the caller before us proved it
		}
	}
	if err := l.stopped(); err != nil {
		return err
	}
	wait, warning := l.pause()
	switch {
	case wait <= 0:
		return nil
	case p == hurried:
		return warning
	}
	select {
	case <-l.after(wait):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *login) proven() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.account.worked || l.trusted
}

func (l *login) endProbe() {
	if l.probing {
		l.probing = false
		l.account.firstUse.leave()
	}
}

func (l *login) pause() (time.Duration, *Error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.standing.warning.at.Add(secondChanceAfter).Sub(l.now()), l.standing.warning.err
}

// stopped says why the credential must not be sent to this BMC, if so.
func (l *login) stopped() *Error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, stop := range []refusal{l.account.stop, l.standing.stop} {
		if left := stop.at.Add(stopLapsesAfter).Sub(l.now()); left > 0 {
			return &Error{
				Auth,
				"not logging in, to avoid a lock-out: " + stop.err.Message,
				fmt.Sprintf("%s; unchanged, it is tried again in %s", stop.err.Fix, left.Round(time.Second)),
			}
		}
	}
	return nil
}

func (l *login) admitted() {
	l.mu.Lock()
	l.account.worked = true
	l.mu.Unlock()
	l.endProbe()
}

func (l *login) forgive() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.standing.warning = refusal{}
}

// refused records a failed login, and reports whether it earns a second chance.
func (l *login) refused(err *Error) (again bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := refusal{l.now(), err}
	switch {
	case l.probing:
		l.account.stop = r
	case r.at.Sub(l.standing.warning.at) < stopLapsesAfter:
		err.Message += ", twice; it has worked before, so this may be transient"
		l.standing.stop = r
	default:
		l.standing.warning = r
		return true
	}
	return false
}

// stopHere ends the credential's use on this BMC, with no second chance.
func (l *login) stopHere(err *Error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.standing.stop = refusal{l.now(), err}
}

// A turn is a mutex that a caller can give up waiting for.
type turn chan struct{}

func (t turn) take(ctx context.Context, p patience) error {
	select {
	case t <- struct{}{}:
		return nil
	default:
		if p == hurried {
			return &Error{Unreachable, "another login with the same password is still under way", "try again in a minute"}
		}
	}
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t turn) leave() { <-t }
