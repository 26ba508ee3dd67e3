package bmc

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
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

// logins remembers how each credential has fared.
type logins struct {
	now   func() time.Time
	after func(time.Duration) <-chan time.Time

	mu       sync.Mutex // guards accounts, and all that they hold but bmcRecord.first
	accounts map[credentialID]*account
}

// An account is a credential's record on all BMCs.
type account struct {
	firstUse *semaphore.Weighted
	worked   bool
	stop     failedLogin
	bmcs     map[string]*bmcRecord
}

// A bmcRecord is a credential's record on one BMC.
type bmcRecord struct {
	inUse *semaphore.Weighted
	first failedLogin // since it last worked; only the holder of inUse touches it
	stop  failedLogin
	poll  failedLogin // of a poll, which stops only polls

	inspection failedLogin         // of an inspection, which stops only those
	turn       *semaphore.Weighted // keeps polls and inspections to one request at a time

	door door
}

// The zero failedLogin is too old to matter.
type failedLogin struct {
	at  time.Time
	err *Error
}

// A login is one caller's use of a credential on a BMC.
type login struct {
	*logins
	account       *account
	bmc           *bmcRecord
	trusted       bool
	wait          bool // for other callers, and for a second chance
	holdsFirstUse bool
}

func (ls *logins) at(host string, c credential, trusted, wait bool) *login {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	a := ls.accounts[c.id()]
	if a == nil {
		a = &account{firstUse: semaphore.NewWeighted(1), bmcs: map[string]*bmcRecord{}}
		ls.accounts[c.id()] = a
	}
	if a.bmcs[host] == nil {
		a.bmcs[host] = &bmcRecord{inUse: semaphore.NewWeighted(1), turn: semaphore.NewWeighted(1)}
	}
	return &login{logins: ls, account: a, bmc: a.bmcs[host], trusted: trusted, wait: wait}
}

// use runs read if the rules allow it, and once more if it earns a second
// chance. read must call accepted once the BMC has taken the credential.
func (l *login) use(ctx context.Context, read func() error) error {
	if err := l.acquire(ctx, l.bmc.inUse); err != nil {
		return err
	}
	defer l.bmc.inUse.Release(1)
	defer l.releaseFirstUse()

	for {
		if err := l.await(ctx); err != nil {
			return err
		}
		err := read()
		failure, ok := errors.AsType[*Error](err)
		switch {
		case err != nil && (!ok || failure.Kind == Unreachable):
			return err // which says nothing about the credential
		case err == nil || failure.Kind != Auth:
			l.bmc.first = failedLogin{}
			return err
		}
		if again := l.refused(failure); !again || !l.wait {
			return failure
		}
	}
}

func (l *login) acquire(ctx context.Context, lock *semaphore.Weighted) error {
	if l.wait {
		return lock.Acquire(ctx, 1)
	}
	if !lock.TryAcquire(1) {
		return &Error{Unreachable, "another login with the same password is still under way", "try again in a minute"}
	}
	return nil
}

// await returns once the credential may be sent.
func (l *login) await(ctx context.Context) error {
	if !l.hasWorked() {
		if err := l.acquire(ctx, l.account.firstUse); err != nil {
			return err
		}
		if l.holdsFirstUse = true; l.hasWorked() {
			l.releaseFirstUse() // the caller before us proved it
		}
	}
	if err := l.stopped(); err != nil {
		return err
	}
	pause := l.bmc.first.at.Add(secondChanceAfter).Sub(l.now())
	switch {
	case pause <= 0:
		return nil
	case !l.wait:
		return l.bmc.first.err
	}
	select {
	case <-l.after(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *login) hasWorked() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.account.worked || l.trusted
}

func (l *login) releaseFirstUse() {
	if l.holdsFirstUse {
		l.holdsFirstUse = false
		l.account.firstUse.Release(1)
	}
}

// stopped says why the credential must not be sent to this BMC, if so.
func (l *login) stopped() *Error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, stop := range []failedLogin{l.account.stop, l.bmc.stop} {
		if left := stop.at.Add(stopLapsesAfter).Sub(l.now()); left > 0 {
			fix := fmt.Sprintf("%s; unchanged, it is tried again in %s", stop.err.Fix, left.Round(time.Second))
			return &Error{Auth, "not logging in, to avoid a lock-out: " + stop.err.Message, fix}
		}
	}
	return nil
}

// mayPoll says why a poll must not be sent, if so. A poll is repeated and can
// be done without, so one refusal ends the polls, and nothing else.
func (l *login) mayPoll() *Error {
	if err := l.stopped(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stands(l.bmc.poll) {
		return l.bmc.poll.err
	}
	return nil
}

// stands is true of a refusal that has not lapsed.
func (l *login) stands(refusal failedLogin) bool { return l.now().Sub(refusal.at) < stopLapsesAfter }

func (l *login) stopPolls(err *Error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bmc.poll = failedLogin{l.now(), err}
}

func (l *login) accepted() {
	l.mu.Lock()
	l.account.worked = true
	l.mu.Unlock()
	l.releaseFirstUse()
}

// refused records a failed login, and reports whether it earns a second chance.
func (l *login) refused(err *Error) (again bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	this := failedLogin{l.now(), err}
	switch {
	case l.holdsFirstUse:
		l.account.stop = this
	case this.at.Sub(l.bmc.first.at) < stopLapsesAfter:
		err.Message += ", twice; it has worked before, so this may be transient"
		l.bmc.stop = this
	default:
		l.bmc.first = this
		return true
	}
	return false
}

// stopHere ends the credential's use on this BMC, with no second chance.
func (l *login) stopHere(err *Error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bmc.stop = failedLogin{l.now(), err}
}

// mayInspect says why no evidence may be read, if so.
func (l *login) mayInspect() error {
	if err := l.mayPoll(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stands(l.bmc.inspection) {
		return l.bmc.inspection.err
	}
	return nil
}

// refusedToBoth is why not to ask for a power state: with a poll and an
// inspection that would make three failed logins, and one more than without evidence.
func (l *login) refusedToBoth() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stands(l.bmc.poll) && l.stands(l.bmc.inspection) {
		return l.bmc.poll.err
	}
	return nil
}

func (l *login) stopInspections(err *Error, asFirstTry bool) {
	refusal := failedLogin{l.now(), err}
	if asFirstTry && l.bmc.inUse.TryAcquire(1) {
		l.bmc.first = refusal
		l.bmc.inUse.Release(1)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bmc.inspection = refusal
}
