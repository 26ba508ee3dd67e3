package track

import (
	"context"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/judge"
)

// Beside starts a job that lasts no longer than the watching, unless one has been started.
func (t *Tracker) Beside(job func(context.Context)) { t.beside.Do(func() { go job(t.life) }) }

// Until returns the ledger once it is done, be it current or not, or when ctx ends.
func (t *Tracker) Until(ctx context.Context, done func(judge.Ledger) bool) judge.Ledger {
	for {
		t.mu.Lock()
		l, changed := t.sight.ledger, t.changed
		t.mu.Unlock()
		if done(l) || ctx.Err() != nil {
			return l
		}
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
}

// ShowBoot notes how far the BMC says that the boot has come.
func (t *Tracker) ShowBoot(b api.Boot) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sight.ledger.Boot = b
}
