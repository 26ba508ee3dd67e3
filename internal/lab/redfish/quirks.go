package redfish

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Quirks are the ways in which a tray's BMC makes a poor witness. None of them
// keeps it from saying who it is, or from resetting. The zero value is a GB300's.
type Quirks struct {
	NoBootProgress bool // as on HPE and Lenovo
	StaleProgress  bool // it goes on reporting the first boot's OSRunning
	// WrongClock puts the BMC a year behind, its boot progress three days ahead
	// of that, and the HMC at its factory date from the next boot on.
	WrongClock bool
	ClearsLogs bool // each boot empties the event logs, so their IDs begin again
	LongLog    bool // the HGX log is over 1 MiB
	NoHMC      bool // HGX resources answer 502, and collections leave them out
	NoPorts    bool // the GPUs' lists of ports are empty, as in the GB200 capture
	LinksDown  int  // of the first GPU
	// Firmware has the versions that are not the usual ones, by ID.
	Firmware map[string]string
	Queries  Queries
	Evidence Answer
}

// Queries is what a BMC makes of $expand and $top.
type Queries int

// The treatments of a query.
const (
	Honoured Queries = iota
	Ignored
	Refused // 501
)

// Answer is how a BMC answers for logs, firmware, position and ports.
type Answer int

// The answers.
const (
	Given        Answer = iota
	Withheld            // nothing, until the client gives up
	Unauthorized        // 401 whatever the password, which counts as a failed login
)

// SetQuirks takes effect with the next request, or the next boot.
func (b *BMC) SetQuirks(quirks Quirks) { b.locked(func() { b.quirks = quirks }) }

// Mend ends all quirks, delays and odd replies, and sets the password.
func (b *BMC) Mend(password string) {
	b.SetDelays(Delays{})
	b.locked(func() {
		b.quirks, b.reply, b.refuse, b.busy = Quirks{}, Accept, 0, 0
		b.power, b.machine.Password = "On", password
	})
}

// IsEvidence reports whether a path is one that a reset has no need of.
func IsEvidence(path string) bool {
	return slices.ContainsFunc([]string{"/LogServices", "/Processors", "/UpdateService", "/CBC_", "/HGX_ProcessorModule_"},
		func(part string) bool { return strings.Contains(path, part) })
}

func onHMC(path string) bool { return strings.Contains(path, "/HGX_") }

// obstructs deals with a read that a quirk keeps from its resource.
func (b *BMC) obstructs(w http.ResponseWriter, r *http.Request, quirks Quirks) bool {
	switch evidence := IsEvidence(r.URL.Path); {
	case evidence && quirks.Evidence == Withheld:
		select {
		case <-r.Context().Done():
		case <-b.closed.Done():
		}
		panic(http.ErrAbortHandler)
	case evidence && quirks.Evidence == Unauthorized:
		b.locked(func() { b.counts.FailedLogins++ })
		writeError(w, http.StatusUnauthorized, "ResourceAtUriUnauthorized")
	case quirks.Queries == Refused && r.URL.RawQuery != "":
		writeError(w, http.StatusNotImplemented, "QueryNotSupported")
	case quirks.NoHMC && onHMC(r.URL.Path):
		writeError(w, http.StatusBadGateway, "InternalError")
	default:
		return false
	}
	return true
}

// shape applies a query, and the HMC's absence, to a collection.
func (q Quirks) shape(tree map[string]object, path string, query url.Values) object {
	resource := tree[path]
	members, isCollection := resource["Members"].([]object)
	if !isCollection {
		return resource
	}
	where := func(member object) string {
		at, _ := member["@odata.id"].(string)
		return at
	}
	members = slices.DeleteFunc(members, func(m object) bool { return q.NoHMC && onHMC(where(m)) })
	resource["Members@odata.count"] = len(members)
	if top, err := strconv.Atoi(query.Get("$top")); err == nil && q.Queries == Honoured && top >= 0 && top < len(members) {
		members, resource["Members@odata.nextLink"] = members[:top], path+"?$skip="+strconv.Itoa(top)
	}
	if query.Has("$expand") && q.Queries == Honoured {
		for i, member := range members {
			if whole, found := tree[where(member)]; found {
				members[i] = whole
			}
		}
	}
	resource["Members"] = members
	return resource
}

// stamp is a true time as the BMC's clock has it.
func (q Quirks) stamp(at time.Time) string {
	if q.WrongClock {
		at = at.AddDate(-1, 0, 0)
	}
	return at.UTC().Format("2006-01-02T15:04:05.000000-07:00")
}
