package bundle

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// aliases replace what tells of a site: names that have been learnt, and whatever
// has the shape of an address or an identifier. The nil aliases replace nothing.
type aliases struct {
	// key makes an alias the same in all bundles of a cluster, and of no use to
	// someone who would try names until one fits.
	key string
	// known is by lower-case name. An empty alias protects a name from the shapes.
	known  map[string]string
	starts map[string][]int // the lengths of the names that begin with a word
}

func newAliases(key string) *aliases {
	return &aliases{key: cmp.Or(key, rand.Text()), known: map[string]string{}, starts: map[string][]int{}}
}

func (a *aliases) of(kind, value string) string {
	sum := hmac.New(sha256.New, []byte(a.key))
	sum.Write([]byte(strings.ToLower(value)))
	return fmt.Sprintf("%s-%.4x", kind, sum.Sum(nil))
}

// hide has names replaced wherever they stand as whole words, in any letter case.
func (a *aliases) hide(kind string, names ...string) {
	for _, name := range names {
		a.enter(name, a.of(kind, name))
	}
}

// spare keeps a value that only looks like an address, as a firmware's version may.
func (a *aliases) spare(value string) {
	if _, err := netip.ParseAddr(value); err == nil {
		a.enter(value, "")
	}
}

var word = regexp.MustCompile(`[\pL\pN]+`)

// In a quoted log line, a name may follow an escaped line break.
var wordOrEscape = regexp.MustCompile(`\\[nrt]|` + word.String())

func (a *aliases) enter(name, alias string) {
	words := word.FindAllStringIndex(name, -1)
	if words == nil {
		return
	}
	name, first := name[words[0][0]:words[len(words)-1][1]], strings.ToLower(name[words[0][0]:words[0][1]])
	if _, entered := a.known[strings.ToLower(name)]; entered {
		return
	}
	a.known[strings.ToLower(name)] = alias
	if !slices.Contains(a.starts[first], len(name)) {
		a.starts[first] = append(a.starts[first], len(name))
	}
}

// A match is a part of a text, and what is to stand in its place.
type match struct {
	start, end int
	alias      string
}

// apply takes the longest of the matches that begin together, and leaves nothing of one that overlaps it.
func (a *aliases) apply(text string) string {
	if a == nil {
		return text
	}
	all := append(a.byName(text), a.byShape(text)...)
	slices.SortStableFunc(all, func(x, y match) int { return cmp.Or(x.start-y.start, y.end-x.end) })
	var out strings.Builder
	done := 0
	for _, m := range all {
		if m.start >= done {
			out.WriteString(text[done:m.start] + cmp.Or(m.alias, text[m.start:m.end]))
		}
		done = max(done, m.end)
	}
	return out.String() + text[done:]
}

var goesOn = regexp.MustCompile(`^[\pL\pN]`)

func (a *aliases) byName(text string) (all []match) {
	for _, at := range wordOrEscape.FindAllStringIndex(text, -1) {
		for _, length := range a.starts[strings.ToLower(text[at[0]:at[1]])] {
			end := min(at[0]+length, len(text))
			if alias, found := a.known[strings.ToLower(text[at[0]:end])]; found && !goesOn.MatchString(text[end:]) {
				all = append(all, match{at[0], end, alias})
			}
		}
	}
	return all
}

// A shape finds candidates, and tells which of them are real.
type shape struct {
	kind    string
	pattern *regexp.Regexp
	real    func(string) bool
}

var shapes = []shape{
	{"uuid", regexp.MustCompile(`(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{32}\b`), always},
	{"address", regexp.MustCompile(`(?i)\b[0-9a-f]{2}(?:[:-][0-9a-f]{2}){5,}\b`), always},
	{"address", regexp.MustCompile(`\d+(?:\.\d+){3,}`), isAddress},
	{"address", regexp.MustCompile(`(?i)\b[0-9a-f]{1,4}(?:::?[0-9a-f]{1,4})+\b`), isAddress},
	{"person", regexp.MustCompile(`(?i)\b[\w.+-]+@(?:[a-z0-9-]+\.)+[a-z]{2,}\b`), always},
	{"host", regexp.MustCompile(`(?i)\b(?:[a-z0-9-]+\.)+(?:com|net|org|io|ai|dev|edu|gov|cloud|corp|internal|intra|lan|local|example|test|` +
		`au|ca|ch|cn|de|eu|fi|fr|in|jp|kr|nl|no|se|sg|tw|uk|us)\b`), func(host string) bool { return !publicName.MatchString(host) }},
}

// publicName matches the domains that name APIs, labels and source code.
var publicName = regexp.MustCompile(`(?i)(?:^|\.)(?:nvidia\.com|kubernetes\.io|(?:x-)?k8s(?:-sigs)?\.io|github\.com|golang\.org)$`)

func always(string) bool { return true }

func isAddress(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && !address.IsUnspecified()
}

func (a *aliases) byShape(text string) (all []match) {
	for _, s := range shapes {
		for _, at := range s.pattern.FindAllStringIndex(text, -1) {
			if found := text[at[0]:at[1]]; s.real(found) {
				all = append(all, match{at[0], at[1], a.of(s.kind, found)})
			}
		}
	}
	return all
}
