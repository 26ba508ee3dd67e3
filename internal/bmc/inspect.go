package bmc

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stmcginnis/gofish/common"

	"github.com/rejoin/rejoin/internal/kube"
)

// Limits of an inspection. A GPU baseboard's log can be over a MiB.
const (
	maxLogBytes = 16 << 20
	maxMembers  = 128 // of any collection but a log
)

// ErrNotOffered means that the BMC has no such thing to read.
var ErrNotOffered = errors.New("the BMC does not report it")

// An Inspector reads evidence from one machine's BMC, by GET alone and one
// request at a time. It repeats no request that was refused or timed out, and
// a refused login ends all inspections of that BMC for a while, and nothing else.
// It is for one goroutine at a time, and keeps no [session] between calls.
type Inspector struct {
	*client
	machine Machine

	host       computer
	baseboard  link // the GPUs' own system, where they have one
	listed     bool
	plain      bool // the BMC has refused $expand
	accepted   bool
	refusal    error                     // of a login, after which it asks no more
	unanswered bool                      // the last request got no answer at all
	askedAt    atomic.Pointer[time.Time] // of the request that is under way
	// BeforeReset makes a refusal of the first request count as the reset's own
	// first try, so that the BMC sees no more failed logins than without evidence.
	BeforeReset bool
}

// computer is a ComputerSystem, as far as evidence needs it.
type computer struct {
	link
	UUID, SerialNumber, SKU, Manufacturer, Model string
	BootProgress                                 Progress
}

// Progress is what a BMC says of its host's boot. It is zero if that is nothing.
type Progress struct {
	State string `json:"LastState"`
	Code  string `json:"OemLastState,omitempty"`
	// Time is on a clock that may be days out. It tells only of a change.
	Time string `json:"LastStateTime,omitempty"`
}

// Inspect sends nothing yet. With a reboot command there is no BMC to ask.
func (d *Driver) Inspect(m Machine) (*Inspector, error) {
	if d.byCommand() {
		return nil, ErrNotOffered
	}
	c, err := d.newClient(m, noWait)
	if err != nil {
		return nil, err
	}
	c.transport.limit = maxLogBytes
	return &Inspector{client: c, machine: m}, nil
}

// fetch decodes as much of a resource as has the types that we expect.
func (i *Inspector) fetch(ctx context.Context, link string, into any) error {
	if link == "" {
		return ErrNotOffered
	}
	path, err := i.localPath(link)
	if err != nil {
		return err
	}
	if err := cmp.Or(i.refusal, i.login.mayInspect()); err != nil {
		return err
	}
	i.askedAt.Store(new(time.Now()))
	status, body, err := i.inTurn(ctx, path)
	i.askedAt.Store(nil)
	switch i.unanswered = err != nil; {
	case err != nil:
		return cmp.Or(ctx.Err(), err)
	case status == http.StatusUnauthorized, status == http.StatusForbidden && i.transport.session.refused:
		refused := i.loginError(common.ConstructError(status, body))
		i.login.stopInspections(refused, i.BeforeReset && !i.accepted)
		i.refusal = refused
		return refused
	case status == http.StatusNotFound:
		return ErrNotOffered
	case status != http.StatusOK:
		return i.errorf(Unreachable, "", "answered GET %s with %s", oneLine(path), i.describe(common.ConstructError(status, body)))
	}
	i.accepted = i.accepted || path != serviceRoot
	err = json.Unmarshal(body, into)
	if _, odd := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !odd {
		return i.readError(path, err)
	}
	return nil
}

// WhenSilent calls giveUp if any request has to wait that long, until stop is
// called. Any goroutine may call it.
func (i *Inspector) WhenSilent(patience time.Duration, giveUp func()) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for ticks := time.Tick(patience / 10); ctx.Err() == nil; <-ticks {
			if at := i.askedAt.Load(); at != nil && time.Since(*at) > patience {
				giveUp()
			}
		}
	}()
	return stop
}

// hopeless reports whether an error would meet every further request too.
func (i *Inspector) hopeless(err error) bool {
	return err != nil && (i.unanswered || i.login.mayInspect() != nil)
}

func (i *Inspector) links(ctx context.Context, collection string) ([]link, error) {
	var page struct{ Members []link }
	err := i.fetch(ctx, collection, &page)
	return page.Members[:min(len(page.Members), maxMembers)], err
}

// A member knows whether it came with more than its link.
type member interface {
	location() string
	whole() bool
}

func (l link) location() string { return l.Path }

// membersOf asks for a collection expanded, and then singly for each wanted
// member that did not come whole. If one cannot be read, it returns the rest and an error.
func membersOf[T member](ctx context.Context, i *Inspector, collection string, wanted func(T) bool) (all []T, err error) {
	var page struct{ Members []T }
	if !i.plain && collection != "" {
		if err = i.fetch(ctx, collection+"?$expand=.($levels=1)", &page); i.hopeless(err) {
			return nil, err
		}
	}
	if i.plain || err != nil {
		if err = i.fetch(ctx, collection, &page); err != nil {
			return nil, err
		}
		i.plain = true
	}
	for _, m := range page.Members[:min(len(page.Members), maxMembers)] {
		var unread error
		if !m.whole() && wanted(m) {
			unread = i.fetch(ctx, m.location(), &m)
		}
		if err = cmp.Or(err, unread); i.hopeless(unread) {
			break
		} else if unread == nil && wanted(m) {
			all = append(all, m)
		}
	}
	return all, err
}

// systems finds and reads the host's. It looks for the baseboard's until it has
// found one, since that controller may be away for a while.
func (i *Inspector) systems(ctx context.Context) error {
	if i.listed && i.baseboard.Path != "" {
		return nil
	}
	defer i.visit()()
	members, err := i.members(serviceRoot+"Systems", func(link string, into any) error { return i.fetch(ctx, link, into) })
	var hosts []link
	for _, m := range members {
		if named := i.machine.Entry.System; strings.HasPrefix(m.id(), "HGX_") && !strings.EqualFold(m.id(), named) {
			i.baseboard = cmp.Or(i.baseboard, m)
		} else if named == "" || strings.EqualFold(m.id(), named) {
			hosts = append(hosts, m)
		}
	}
	if i.listed {
		return nil
	}
	for _, candidate := range hosts[:min(len(hosts), maxSystems)] {
		var system computer
		err = i.fetch(ctx, candidate.Path, &system)
		if err == nil && (len(hosts) == 1 || kube.SameUUID(system.UUID, i.machine.SystemUUID)) {
			i.host, i.host.link, i.listed = system, candidate, true
			return nil
		} else if i.hopeless(err) {
			break
		}
	}
	return cmp.Or(err, ErrNotOffered)
}

// Progress reads the host's system afresh.
func (i *Inspector) Progress(ctx context.Context) (Progress, error) {
	var system computer
	var err error
	if i.listed {
		err = i.fetch(ctx, i.host.Path, &system)
	} else {
		err = i.systems(ctx)
		system = i.host
	}
	p := system.BootProgress
	if err == nil && p.State == "" {
		err = ErrNotOffered
	}
	return Progress{i.word(p.State), i.word(p.Code), i.word(p.Time)}, err
}

// word is a short value of the BMC's, fit for a report.
func (i *Inspector) word(text string) string {
	runes := []rune(i.credential.quote(text))
	return string(runes[:min(len(runes), 64)])
}

func (i *Inspector) fact(text string) string {
	if text = i.word(text); strings.HasPrefix(text, "$") || slices.Contains([]string{"-*", "N/A"}, text) { // an unfilled template, or an empty slot
		return ""
	}
	return text
}
