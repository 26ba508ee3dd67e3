package track

import (
	"cmp"
	"context"

	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/judge"
)

// consultRecord learns what the history may not know. A run whose probe has
// been removed must not blame the node for that. If a worker died with the
// request on its way, the reboot's deadline has been running since. And a Reset
// takes from the history what the run had seen.
func (t *Tracker) consultRecord(ctx context.Context) error {
	reboot, found, err := t.source.recorded(ctx, t.spec)
	if reboot.Closed {
		return finding.Stop(gate.AlreadyRebooted(reboot.Node, reboot.At))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if l := t.sight.ledger; found && l.Baseline.BootID == reboot.BootID && !l.Baseline.At.After(reboot.At) {
		l.RequestedAt, l.Task.Path = cmp.Or(l.RequestedAt, reboot.At), reboot.Reset.Task
		t.sight.ledger = l.Hear(reboot.Against)
	}
	return err
}

// testify keeps in the reboot record all that the ledger holds against the
// node. If it cannot, it tries again with the next view.
func (t *Tracker) testify(ctx context.Context, l judge.Ledger) {
	now := l.Testimony().Fingerprint()
	if now == t.testified || l.RequestedAt.IsZero() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, stall/3)
	defer cancel()
	if t.source.amend(ctx, t.spec, func(r *gate.Reboot) { r.Against = l.Hear(r.Against).Testimony() }) == nil {
		t.testified = now
	}
}
