package inventory

import (
	"net/netip"
	"strings"
)

// An index numbers node names in the order in which they are added.
type index struct {
	byName  map[string]int
	byShort map[string][]int // by the name's first label
}

func newIndex() index { return index{map[string]int{}, map[string][]int{}} }

// add returns a name's number, and whether it had one already.
func (x index) add(node string) (i int, taken bool) {
	name := fold(node)
	if i, taken = x.byName[name]; !taken {
		i = len(x.byName)
		x.byName[name], x.byShort[shortName(name)] = i, append(x.byShort[shortName(name)], i)
	}
	return i, taken
}

func (x index) find(node string) (int, bool) {
	name := fold(node)
	if i, ok := x.byName[name]; ok {
		return i, true
	}
	short := shortName(name)
	if candidates := x.byShort[short]; len(candidates) == 1 {
		_, listedShort := x.byName[short]
		return candidates[0], name == short || listedShort
	}
	return 0, false
}

func fold(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

func shortName(name string) string {
	if _, err := netip.ParseAddr(name); err == nil {
		return name
	}
	short, _, _ := strings.Cut(name, ".")
	return short
}
