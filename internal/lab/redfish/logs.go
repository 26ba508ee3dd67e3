package redfish

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Log is one of a tray's two event logs.
type Log int

// The logs.
const (
	HostLog Log = iota
	HGXLog
)

// What every boot writes, a good one too.
const (
	PowerEvent = "The resource property FW_CPLD_0 has detected errors of type 'Host Main Power is Off'."
	HMCEvent   = "HMC: FPGA0_READY-I starts with 1"
)

// OldEvent is in both logs from before the lab began.
const OldEvent = "The resource property GPU_2 Driver Event Message has detected errors of type 'XID 149 NETIR_LINK_DOWN Nonfatal XC0 i0 Link 01'."

const (
	// oldEventsEnd is the last ID from before the lab, so that new ones sort before it as text.
	oldEventsEnd  = 9998
	longLogEvents = 4000
)

var hmcFactoryDate = time.Date(2024, 2, 27, 17, 26, 42, 0, time.UTC)

type event struct {
	at                time.Time
	severity, message string
}

// An eventLog is what has been written since the lab began.
type eventLog struct {
	cleared bool
	events  []event
}

// Log adds an entry to an event log. Its severity is "OK", "Warning" or "Critical".
func (b *BMC) Log(log Log, severity, message string) {
	b.locked(func() { b.logs[log].add(event{time.Now(), severity, message}) })
}

func (l *eventLog) add(events ...event) { l.events = append(l.events, events...) }

func (b *BMC) logBoot(now time.Time) {
	if b.quirks.ClearsLogs {
		b.logs = [2]eventLog{{cleared: true}, {cleared: true}}
	}
	b.logs[HostLog].add(event{now, "Critical", PowerEvent}, event{now, "OK", ""}, event{now, "OK", "Host Powered ON."})
	if b.quirks.WrongClock {
		now = hmcFactoryDate.AddDate(1, 0, 0) // which stamp takes off again
	}
	b.logs[HGXLog].add(event{now, "OK", HMCEvent})
}

// entries are sorted as text by their IDs, as OpenBMC does.
func (t testimony) entries(log Log, path string) (all []object, latest int) {
	byID := map[string]object{}
	add := func(e event) {
		latest++
		id := strconv.Itoa(latest)
		byID[id] = object{
			"@odata.id": path + "/" + id, "@odata.type": "#LogEntry.v1_15_0.LogEntry", "Id": id, "EntryType": "Event",
			"Created": t.stamp(e.at), "Severity": e.severity, "Message": e.message,
		}
	}
	if old := 3; !t.logs[log].cleared {
		if log == HGXLog && t.LongLog {
			old = longLogEvents
		}
		for latest = oldEventsEnd - old; latest < oldEventsEnd; {
			add(event{firstCycle[0].at, "Critical", OldEvent})
		}
	}
	for _, e := range t.logs[log].events {
		add(e)
	}
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		all = append(all, byID[id])
	}
	return all, latest
}

func (t testimony) addLogs(tree map[string]object, path string) {
	log, services := HostLog, t.system()+"/LogServices"
	if strings.HasPrefix(path, baseboard) {
		log, services = HGXLog, baseboard+"/LogServices"
	}
	events, codes := services+"/EventLog", services+"/PostCodes"
	entries, latest := t.entries(log, events+"/Entries")
	tree[services] = collection(events)
	tree[events] = object{
		"Id": "EventLog", "DateTime": t.stamp(t.now), "Entries": link(events + "/Entries"),
		"Oem": nvidia(object{"LatestEntryID": strconv.Itoa(latest)}),
	}
	tree[events+"/Entries"] = object{"Members": entries}
	if log == HostLog {
		tree[services] = collection(events, codes)
		tree[codes] = object{"Id": "PostCodes", "DateTime": t.stamp(t.now), "Entries": link(codes + "/Entries")}
		tree[codes+"/Entries"] = object{"Members": t.postCodes(codes + "/Entries")}
	}
}
