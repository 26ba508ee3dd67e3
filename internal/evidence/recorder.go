// Package evidence keeps what a person needs to explain a failure: objects, logs
// and the BMC's word, read before the clean-up removes them.
//
// None of it decides anything. Every reading is bounded in time and size, and one
// that fails becomes a line that says so. It is kept in the state folder, without
// secrets and without anything of a tenant's; only a few facts go into the report.
package evidence

import (
	"context"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/redact"
	"github.com/rejoin/rejoin/internal/site"
	"github.com/rejoin/rejoin/internal/state"
	"github.com/rejoin/rejoin/internal/step"
)

const (
	// beforeLimit bounds the readings that delay a reset.
	beforeLimit = 10 * time.Second
	// afterLimit bounds those that delay a clean-up.
	afterLimit = 30 * time.Second
	// forgotten is when a recorder goes whose run has ended elsewhere, or been terminated.
	forgotten = 24 * time.Hour
)

// Recorders holds this worker's recorder of each run.
type Recorders struct {
	site *site.Site

	mu   sync.Mutex
	open map[string]*Recorder
}

// New returns the recorders of a site that has a state folder.
func New(s *site.Site) *Recorders { return &Recorders{site: s, open: map[string]*Recorder{}} }

// A Recorder gathers the evidence of one run. What a later worker needs of it is on disk.
type Recorder struct {
	site    *site.Site
	spec    gate.Spec
	name    string
	folder  state.Evidence
	entry   inventory.Entry
	secrets redact.Secrets
	machine *machine
	forget  func()
}

// Of returns a run's recorder.
func (rs *Recorders) Of(workflowID string, spec gate.Spec) *Recorder {
	// A user may give two runs one ID. The token tells them apart, and survives a Reset.
	name := workflowID + "@" + spec.Holder.Token[max(0, len(spec.Holder.Token)-8):]
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r := rs.open[name]; r != nil {
		return r
	}
	r := &Recorder{site: rs.site, spec: spec, name: name, folder: rs.site.State.Evidence(name)}
	if nodes, err := rs.site.Inventory(); err == nil {
		r.entry, _ = nodes.Lookup(spec.Subject.Node)
	}
	r.secrets = rs.site.Secrets(r.entry)
	r.machine = newMachine(r)
	drop := func() {
		rs.mu.Lock()
		defer rs.mu.Unlock()
		if rs.open[name] == r {
			delete(rs.open, name)
		}
	}
	expiry := time.AfterFunc(forgotten, drop)
	r.forget = func() {
		expiry.Stop()
		drop()
	}
	rs.open[name] = r
	return r
}

// Before reads what the reset will destroy. When it returns, nothing of it is still at the BMC.
func (r *Recorder) Before(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, beforeLimit)
	defer cancel()
	if _, err := load[Case](r.folder, beforeFile); err == nil && r.rebooted(ctx) {
		return // a Reset has taken the run back, and the boot that this was to show is over
	}
	var fromBMC []Exhibit
	var meanwhile sync.WaitGroup
	meanwhile.Go(func() { fromBMC = r.machine.before(ctx) })
	view := r.look(ctx, r.spec.Subject, "")
	exhibits := together(ctx, append(view.objects(Before), view.oldDaemonLog()...))
	meanwhile.Wait()
	_ = save(r.folder, beforeFile, Case{append(exhibits, fromBMC...)}) // the bundle says what it lacks
}

func (r *Recorder) rebooted(ctx context.Context) bool {
	_, found, err := r.site.Writer.Recorded(ctx, r.spec.Subject.Node, r.spec.Holder)
	return found || err != nil
}

// Run is a run that is being watched.
type Run interface {
	// Until returns its ledger once that is done, or when ctx ends.
	Until(ctx context.Context, done func(judge.Ledger) bool) judge.Ledger
	ShowBoot(api.Boot)
}

// Follow reads the BMC during the waits of a run whose reset has been sent.
func (r *Recorder) Follow(ctx context.Context, run Run) { r.machine.follow(ctx, run) }

// A receipt is what Collect has answered, in one life of a workflow.
type receipt struct {
	RunID     string         `json:"run_id"`
	Rebooted  bool           `json:"rebooted"`
	Collected step.Collected `json:"collected"`
}

const receiptFile = "collected.json"

// Collect takes the last readings. Of a pass it keeps nothing but the report's part.
// What it has kept stays through a retry, and through a Reset once there has been a
// reboot: by then the clean-up may have removed what there was to see.
func (r *Recorder) Collect(ctx context.Context, runID string, e step.Ending) step.Collected {
	defer r.forget()
	earlier, err := load[receipt](r.folder, receiptFile)
	if err == nil && e.Keep && (earlier.RunID == runID || earlier.Rebooted) || e.Over {
		return earlier.Collected
	}
	c := r.collect(ctx, e)
	if c.Kept != "" && ctx.Err() == nil {
		_ = save(r.folder, receiptFile, receipt{runID, !e.RequestedAt.IsZero(), c}) // or else a retry reads again
	}
	return c
}

// CollectOfMember is Collect for a member that spoilt another's run. Its BMC is
// left alone, since no plan may have logged in to it.
func (r *Recorder) CollectOfMember(ctx context.Context, runID string) step.Collected {
	r.machine.off = absent("the tray was set aside before its test")
	return r.Collect(ctx, runID, step.Ending{Spec: r.spec, Keep: true})
}

func (r *Recorder) collect(ctx context.Context, e step.Ending) (c step.Collected) {
	ctx, cancel := context.WithTimeout(ctx, afterLimit)
	defer cancel()
	var exhibits []Exhibit
	var meanwhile sync.WaitGroup
	if e.Keep {
		meanwhile.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, afterLimit/2)
			defer cancel()
			view := r.look(ctx, e.Spec.Subject, e.Peer)
			exhibits = together(ctx, slices.Concat(view.objects(After), view.events(), view.logs(e.Down)))
			c.Quotes = view.quotes(exhibits)
		})
	}
	var fromBMC []Exhibit
	c.Hardware, c.Boot, fromBMC = r.machine.after(ctx, e)
	meanwhile.Wait()
	c.Warnings = oddities(r.spec.Subject.Node, c.Hardware, r.entry.Serial)
	if !e.Keep {
		_ = r.folder.Remove() // or else it is pruned
	} else if save(r.folder, afterFile, Case{append(exhibits, fromBMC...)}) == nil {
		c.Kept = r.name
		c.KeptOn, _ = os.Hostname() // it is only a hint
	}
	_ = r.site.State.PruneEvidence() // the next run tries again
	return c
}

// A reading yields one exhibit.
type reading func(context.Context) Exhibit

func together(ctx context.Context, readings []reading) []Exhibit {
	all := make([]Exhibit, len(readings))
	var group sync.WaitGroup
	for i, read := range readings {
		group.Go(func() { all[i] = read(ctx) })
	}
	group.Wait()
	return all
}
