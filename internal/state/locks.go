package state

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// guardPatience bounds the wait for a process that was stopped in mid-step.
const guardPatience = 10 * time.Second

// held keeps every lock reachable until it is released. Otherwise the garbage
// collector would close the file of a caller that holds on until exit.
var held sync.Map

// TryLock takes the lock of that name if nobody holds or announces it. It does
// not wait. The lock lasts until release is called or the process ends.
func (d *Dir) TryLock(name string) (release func(), ok bool, err error) {
	return d.acquire(name, (*flock.Flock).TryLock)
}

// Announce makes [Dir.Present] true for name until release is called or the
// process ends. Any number of processes may announce the same name.
func (d *Dir) Announce(name string) (release func(), err error) {
	release, ok, err := d.acquire(name, (*flock.Flock).TryRLock)
	if err == nil && !ok {
		err = fmt.Errorf("%q is locked by another rejoin command in %s", name, d.path)
	}
	return release, err
}

// Present reports whether a live process, this one included, announces or
// locks name. Asking never gets in the way of one that is about to.
func (d *Dir) Present(name string) bool {
	lock := d.lock(name)
	if _, err := os.Stat(lock.Path()); err != nil {
		return false
	}
	var free bool
	err := d.guarded(func() (err error) {
		defer lock.Close()
		free, err = lock.TryLock()
		return err
	})
	return err == nil && !free
}

func (d *Dir) lock(name string) *flock.Flock {
	return flock.New(d.join(locksDir, fileName(name)))
}

func (d *Dir) acquire(name string, try func(*flock.Flock) (bool, error)) (release func(), ok bool, err error) {
	lock := d.lock(name)
	err = d.guarded(func() (err error) {
		ok, err = try(lock)
		return err
	})
	if err != nil || !ok {
		return func() {}, false, err
	}
	held.Store(lock, nil)
	return sync.OnceFunc(func() {
		_ = lock.Close()
		held.Delete(lock)
		d.sweep(name)
	}), true, nil
}

// sweep removes the file of a lock that nobody holds. Leaving it does no harm.
func (d *Dir) sweep(name string) {
	lock := d.lock(name)
	_ = d.guarded(func() error {
		defer lock.Close()
		if free, err := lock.TryLock(); !free {
			return err
		}
		return os.Remove(lock.Path())
	})
}

// guarded runs step while no other process or goroutine is running one. A lock
// can only be tested by taking it, and this hides that moment from the others.
func (d *Dir) guarded(step func() error) error {
	ctx, cancel := context.WithTimeout(context.Background(), guardPatience)
	defer cancel()
	guard := flock.New(d.join(locksDir, ".guard"))
	defer guard.Close()
	if _, err := guard.TryLockContext(ctx, time.Millisecond); err != nil {
		return fmt.Errorf("locking %s: %w", guard.Path(), err)
	}
	return step()
}
