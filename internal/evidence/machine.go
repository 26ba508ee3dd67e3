package evidence

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/bmc"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/step"
)

// The exhibits from the BMC.
const (
	marksPath     = "bmc/before.json"
	ProgressPath  = "bmc/boot-progress.json"
	hardwarePath  = "bmc/hardware.json"
	nvlinksPath   = "bmc/nvlink.json"
	PostCodesPath = "bmc/post-codes.json"
)

// EventsPath is the exhibit of a log's entries since the reset.
func EventsPath(log bmc.Log) string { return "bmc/events-" + string(log) + ".json" }

// Logs lists those that are read.
func Logs() []bmc.Log { return []bmc.Log{bmc.HostLog, bmc.GPULog} }

const redfish = "the BMC, over Redfish"

// snapshotLimit bounds a reading of the hardware. Some BMCs take minutes over their firmware.
const snapshotLimit = time.Minute

// marks are how the BMC stood just before the reset.
type marks struct {
	Progress bmc.Progress         `json:"boot_progress,omitzero"`
	Logs     map[bmc.Log]bmc.Mark `json:"logs,omitempty"`
	LastCode time.Time            `json:"last_post_code,omitzero"`
	// CodesRead is false if old POST codes cannot be told from new.
	CodesRead bool `json:"post_codes_read,omitempty"`
}

// A machine is the BMC's side of a recorder.
type machine struct {
	*Recorder
	// life ends when the last reading has had its time.
	life context.Context
	end  context.CancelFunc

	mu        sync.Mutex // is held for each reading
	inspector *bmc.Inspector
	off       error // why there is none
	boot      *boot
	hardware  snapshot[api.Hardware]
	nvlinks   snapshot[bmc.Ports]
}

// A snapshot is read once, and not tried again.
type snapshot[T any] struct {
	value T
	err   error
	taken bool
}

func newMachine(r *Recorder) *machine {
	m := &machine{Recorder: r, off: absent("bmc.evidence is false")}
	m.life, m.end = context.WithCancel(context.Background())
	if r.site.Config.BMC.Evidence {
		// No run gets this far unless its plan has logged in.
		m.inspector, m.off = r.site.BMC.Inspect(bmc.Machine{Entry: r.entry, Node: r.spec.Subject.Node, SystemUUID: r.spec.Subject.SystemUUID, Trusted: true})
	}
	return m
}

func (m *machine) before(ctx context.Context) []Exhibit {
	if m.off != nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inspector.BeforeReset = true
	defer func() { m.inspector.BeforeReset = false }()
	was := marks{Logs: map[bmc.Log]bmc.Mark{}}
	var err error
	if was.Progress, err = m.inspector.Progress(ctx); err != nil && !errors.Is(err, bmc.ErrNotOffered) {
		return []Exhibit{m.exhibit(marksPath, redfish, "", err)}
	}
	for _, log := range Logs() {
		if mark, err := m.inspector.Mark(ctx, log); err == nil {
			was.Logs[log] = mark
		}
	}
	codes, err := m.inspector.PostCodes(ctx, time.Time{})
	if was.CodesRead = err == nil; len(codes) > 0 {
		was.LastCode = codes[len(codes)-1].Created
	}
	return []Exhibit{valued(m.Recorder, marksPath, redfish, was, ctx.Err())}
}

func (m *machine) marks() marks {
	before, _ := load[Case](m.folder, beforeFile) // another worker may have it
	return Value[marks](before, marksPath)
}

// follow polls while the node is down, then reads the hardware, and the NVLinks once the domain is ready.
func (m *machine) follow(ctx context.Context, run Run) {
	if m.off != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.life, cancel)()
	back := func(l judge.Ledger) bool { return l.Resolved(api.RebootConfirmed) }
	l := run.Until(ctx, func(judge.Ledger) bool { return true })
	for last := false; !last && ctx.Err() == nil; {
		waiting, cancel := context.WithTimeout(ctx, pollInterval(time.Since(l.RequestedAt)))
		l = run.Until(waiting, back)
		cancel()
		seen, offered := m.poll(ctx, l.RequestedAt, l.Boot)
		run.ShowBoot(seen)
		last = back(l) || !offered || seen.LastState == judge.HandedOver
	}
	if run.Until(ctx, back).Confirmed() {
		take(ctx, m, &m.hardware, m.inspector.Hardware)
		run.Until(ctx, func(l judge.Ledger) bool { return l.Resolved(api.DomainReady) })
		take(ctx, m, &m.nvlinks, m.inspector.NVLinks)
	}
}

// pollInterval keeps a time to a tenth, and a BMC to one request in 10 s for most of a boot.
func pollInterval(elapsed time.Duration) time.Duration {
	return min(max(500*time.Millisecond, elapsed/10), 10*time.Second)
}

// poll goes on from what an earlier worker has seen.
func (m *machine) poll(ctx context.Context, requestedAt time.Time, known api.Boot) (_ api.Boot, offered bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.boot == nil {
		m.boot = &boot{last: m.marks().Progress, Boot: known}
	}
	if m.boot.LastState == judge.HandedOver {
		return m.boot.Boot, true
	}
	now, err := m.inspector.Progress(ctx)
	if err == nil {
		m.boot.see(now, time.Since(requestedAt))
	}
	m.boot.err, m.boot.Unanswered = err, err != nil && m.boot.LastState != ""
	return m.boot.Boot, !errors.Is(err, bmc.ErrNotOffered)
}

func take[T any](ctx context.Context, m *machine, s *snapshot[T], read func(context.Context) (T, error)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s.taken {
		return
	}
	limited, cancel := context.WithTimeout(ctx, snapshotLimit)
	defer cancel()
	if s.err = ctx.Err(); s.err == nil {
		s.value, s.err = read(limited)
	}
	s.taken = ctx.Err() == nil || m.life.Err() != nil
}

// after reads whatever the waits have left unread. A pass does not wait for a BMC that has fallen silent.
func (m *machine) after(ctx context.Context, e step.Ending) (api.Hardware, api.Boot, []Exhibit) {
	if m.off != nil {
		return api.Hardware{}, e.Boot, []Exhibit{m.exhibit(hardwarePath, redfish, "", m.off)}
	}
	defer m.end()
	defer context.AfterFunc(ctx, m.end)()
	if !e.Keep {
		defer m.inspector.WhenSilent(passPatience, m.end)()
	}
	seen := e.Boot
	if !e.RequestedAt.IsZero() {
		seen, _ = m.poll(m.life, e.RequestedAt, e.Boot)
	}
	var exhibits []Exhibit
	if e.Keep && !e.RequestedAt.IsZero() {
		exhibits = m.sinceTheReset(m.life)
	}
	take(m.life, m, &m.hardware, m.inspector.Hardware)
	take(m.life, m, &m.nvlinks, m.inspector.NVLinks)

	m.mu.Lock()
	defer m.mu.Unlock()
	hardware := m.hardware.value
	hardware.NVLinks, hardware.NVLinkGbps = m.nvlinks.value.NVLinks, m.nvlinks.value.Gbps
	return hardware, seen, append(exhibits,
		valued(m.Recorder, hardwarePath, redfish, m.hardware.value, m.hardware.err), valued(m.Recorder, nvlinksPath, redfish, m.nvlinks.value, m.nvlinks.err))
}

// passPatience is how long a pass waits for any one answer.
const passPatience = 3 * time.Second

const errUnmarked = absent("where it stood before the reset is unknown")

func (m *machine) sinceTheReset(ctx context.Context) []Exhibit {
	m.mu.Lock()
	defer m.mu.Unlock()
	was := m.marks()
	var codes []bmc.PostCode
	var err error = errUnmarked
	if was.CodesRead {
		codes, err = m.inspector.PostCodes(ctx, was.LastCode)
	}
	all := []Exhibit{valued(m.Recorder, ProgressPath, redfish, m.boot.steps, m.boot.err), valued(m.Recorder, PostCodesPath, redfish, codes, err)}
	for _, log := range Logs() {
		var extract bmc.Extract
		mark, marked := was.Logs[log]
		if err = errUnmarked; marked {
			extract, err = m.inspector.Since(ctx, log, mark)
		}
		e := valued(m.Recorder, EventsPath(log), redfish, extract, err)
		if extract.Dropped > 0 {
			e.Status = Truncated
		}
		all = append(all, e)
	}
	return all
}

// A boot is what the polls have shown of the new one.
type boot struct {
	api.Boot
	last      bmc.Progress // at first, the old boot's
	changedAt time.Duration
	steps     []Step
	err       error
}

// Step is a boot's progress, and when it was first seen.
type Step struct {
	Seconds float64 `json:"seconds_after_request"`
	bmc.Progress
}

const stepsKept = 200

// see believes a state only once something has changed: the old boot's stays until the first new POST code.
func (b *boot) see(now bmc.Progress, elapsed time.Duration) {
	elapsed = elapsed.Round(100 * time.Millisecond)
	switch {
	case b.last != now && (b.last != bmc.Progress{} || b.LastState != ""):
		b.Boot, b.changedAt = api.Boot{LastState: now.State, LastCode: now.Code}, elapsed
		b.steps = append(b.steps[max(0, len(b.steps)+1-stepsKept):], Step{elapsed.Seconds(), now})
		if now.State == judge.HandedOver {
			b.FirmwareSeconds = elapsed.Seconds()
		}
	case b.LastState != "":
		b.UnchangedSeconds = (elapsed - cmp.Or(b.changedAt, elapsed)).Seconds()
	}
	b.last = now
}
