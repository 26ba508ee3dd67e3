package kube

// LinkTable is what an IMEX daemon prints of its domain: a row for each slot.
// Only its own row is its own knowledge, and nothing marks that one.
type LinkTable []LinkRow

// LinkRow is one daemon, and its connections to the others.
type LinkRow struct {
	Slot
	Version string
	Links   []Slot
}

// Slot is a place in an IMEX domain, with a daemon's or a connection's status.
type Slot struct {
	Index int64
	// IP is set if the domain lists addresses, and not names.
	IP     string
	Status string
}

// Holds reports whether the slot is an entry's. Addresses are listed in an order
// of their own. A name has had three formats, so there only its index tells.
func (s Slot) Holds(e Entry) bool {
	if s.IP != "" {
		return s.IP == e.IP
	}
	return e.Index != nil && s.Index == *e.Index
}

// RowOf finds the row of an entry, if exactly one is its.
func (t LinkTable) RowOf(e Entry) (LinkRow, bool) { return only(t, e) }

// LinkTo finds the row's connection to an entry, if exactly one is to it.
func (r LinkRow) LinkTo(e Entry) (Slot, bool) { return only(r.Links, e) }

func only[T interface{ Holds(Entry) bool }](slots []T, e Entry) (found T, ok bool) {
	for _, slot := range slots {
		if !slot.Holds(e) {
			continue
		}
		if ok {
			return found, false
		}
		found, ok = slot, true
	}
	return found, ok
}
