package bmc

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
)

// entriesKept bounds an extract of a log. The grave entries stay before the others.
const entriesKept = 200

// Log is one of a BMC's event logs, by what it tells of.
type Log string

// The logs. The GPUs have their own where they have their own controller.
const (
	HostLog Log = "host"
	GPULog  Log = "hgx"
)

// Mark is where a log stood at one moment.
type Mark struct {
	Entries string `json:"entries"` // the path of its collection
	Latest  int64  `json:"latest_id"`
	// Clock is its controller's time, and ReadAt ours.
	Clock  string    `json:"bmc_clock,omitempty"`
	ReadAt time.Time `json:"read_at"`
}

// Entry is a line of an event log.
type Entry struct {
	ID        string `json:"Id"`
	Created   string
	Severity  string
	MessageID string `json:"MessageId,omitempty"`
	Message   string
}

// number is -1 for an ID that is none. OpenBMC sorts them as text.
func (e Entry) number() int64 {
	id, _, _ := strings.Cut(e.ID, "_") // a log that is kept in a file counts the entries of one second after it
	n, err := strconv.ParseInt(id, 10, 64)
	if err != nil {
		return -1
	}
	return n
}

// Extract is the entries that have come since a mark, oldest first.
type Extract struct {
	Since Mark `json:"since"`
	// Cleared is true if the log has begun anew, so that all of it is here.
	Cleared bool    `json:"cleared,omitempty"`
	Dropped int     `json:"dropped,omitempty"`
	Entries []Entry `json:"entries"`
}

type logService struct {
	DateTime string
	Entries  link
	Oem      struct {
		Nvidia struct{ LatestEntryID string }
	}
}

// otherLogs are what other makers call the host's event log, best first.
var otherLogs = []string{"EventLog", "IML", "PlatformLog", "Log1", "Sel", "SEL"}

func (i *Inspector) service(ctx context.Context, log Log) (service logService, err error) {
	if !i.listed || log == GPULog {
		err = i.systems(ctx)
	}
	system := map[Log]link{HostLog: i.host.link, GPULog: i.baseboard}[log]
	if err != nil || system.Path == "" {
		return service, cmp.Or(err, ErrNotOffered)
	}
	// The usual name first, since the reset waits for this.
	if err = i.fetch(ctx, system.Path+"/LogServices/EventLog", &service); log == GPULog || !errors.Is(err, ErrNotOffered) {
		return service, err
	}
	managers, _ := i.links(ctx, serviceRoot+"Managers") // the system's own may do
	for _, owner := range append([]link{system}, managers[:min(1, len(managers))]...) {
		services, _ := i.links(ctx, owner.Path+"/LogServices") // likewise
		for _, name := range otherLogs {
			if at := slices.IndexFunc(services, func(l link) bool { return l.id() == name }); at >= 0 {
				err = i.fetch(ctx, services[at].Path, &service)
				return service, err
			}
		}
	}
	return service, ErrNotOffered
}

// Mark notes where a log stands.
func (i *Inspector) Mark(ctx context.Context, log Log) (Mark, error) {
	defer i.visit()()
	mark, _, err := i.mark(ctx, log)
	return mark, err
}

// mark returns the entries too, if it had to read them to find the latest.
func (i *Inspector) mark(ctx context.Context, log Log) (_ Mark, all []Entry, _ error) {
	service, err := i.service(ctx, log)
	if err != nil {
		return Mark{}, nil, err
	}
	mark := Mark{Entries: i.taskPath(service.Entries.Path), Latest: Entry{ID: service.Oem.Nvidia.LatestEntryID}.number(), Clock: i.word(service.DateTime), ReadAt: time.Now().UTC()}
	if mark.Latest < 0 {
		all, err = i.entries(ctx, mark.Entries)
		for _, e := range all {
			mark.Latest = max(mark.Latest, e.number())
		}
	}
	return mark, all, err
}

func (i *Inspector) entries(ctx context.Context, next string) (all []Entry, _ error) {
	for pages := 0; next != "" && pages < maxPages && len(all) < 50_000; pages++ {
		var page struct {
			Members []Entry
			Next    string `json:"Members@odata.nextLink"`
		}
		if err := i.fetch(ctx, next, &page); err != nil {
			return all, err
		}
		all, next = append(all, page.Members...), page.Next
	}
	return all, nil
}

// Since selects by number: the times in a log can be years out, and its order is not theirs.
func (i *Inspector) Since(ctx context.Context, log Log, before Mark) (Extract, error) {
	defer i.visit()()
	now, all, err := i.mark(ctx, log)
	extract := Extract{Since: before, Cleared: err == nil && now.Latest < before.Latest, Entries: []Entry{}}
	if err == nil && all == nil && now.Latest != before.Latest {
		all, err = i.entries(ctx, now.Entries)
	}
	all = slices.DeleteFunc(all, func(e Entry) bool { return !extract.Cleared && e.number() <= before.Latest })
	if len(all) > entriesKept {
		gravity := func(e Entry) int { return slices.Index([]string{"Warning", "Critical"}, e.Severity) }
		slices.SortStableFunc(all, func(a, b Entry) int { return cmp.Or(gravity(b)-gravity(a), cmp.Compare(b.number(), a.number())) })
		all, extract.Dropped = all[:entriesKept], len(all)-entriesKept
	}
	slices.SortStableFunc(all, func(a, b Entry) int { return cmp.Compare(a.number(), b.number()) })
	for _, e := range all {
		extract.Entries = append(extract.Entries, Entry{i.word(e.ID), i.word(e.Created), i.word(e.Severity), i.word(e.MessageID), i.credential.quote(e.Message)})
	}
	return extract, err
}

// PostCode is one step of the host's firmware.
type PostCode struct {
	// Created is on the BMC's clock, and Seconds counts from the first code since the host was off.
	Created time.Time `json:"created"`
	Seconds string    `json:"seconds"`
	Code    string    `json:"code"`
}

// PostCodes returns the codes of the present power cycle that are later than one, oldest first.
func (i *Inspector) PostCodes(ctx context.Context, after time.Time) (codes []PostCode, err error) {
	defer i.visit()()
	if !i.listed {
		if err := i.systems(ctx); err != nil {
			return nil, err
		}
	}
	var page struct {
		Members []struct {
			ID, Created string
			MessageArgs []string
		}
	}
	path := i.host.Path + "/LogServices/PostCodes/Entries"
	if err = i.fetch(ctx, path+"?$top=512", &page); err != nil && !i.hopeless(err) {
		err = i.fetch(ctx, path, &page)
	}
	for _, m := range page.Members {
		created, _ := time.Parse(time.RFC3339, m.Created) // one that has no time is too old
		if strings.HasPrefix(m.ID, "B1-") && len(m.MessageArgs) == 3 && created.After(after) && created.Year() < 9999 {
			codes = append(codes, PostCode{created, i.word(m.MessageArgs[1]), i.word(m.MessageArgs[2])})
		}
	}
	return codes[max(0, len(codes)-512):], err
}
